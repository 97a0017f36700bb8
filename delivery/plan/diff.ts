// A plan as a reviewer reads it: by object, with clusters that change alike put together.
import { structuredPatch } from 'diff';
import { groupBy } from '../../core/base/collections.ts';
import { digest, sameJson } from '../../core/base/json.ts';
import { isManifest, type Manifest } from '../../core/base/manifest.ts';
import { readYaml, toYaml } from '../../core/base/yaml.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { INDEX_FILE } from '../../core/contract/tree.ts';
import type { Edits, Snapshot } from '../../clients/git/snapshot.ts';
import { unsafeRemovals } from './guards.ts';
import { assessChanges, type AssessedChange } from './impact/of-change.ts';
import { findRefusals } from './refusals.ts';
import type { ObjectChange, Report } from './report.ts';
import { isCluster, type UnitChange } from './unit-change.ts';

type Item = { text: string; manifest?: Manifest };

function patchOf(before: string, after: string): string[] {
  const hunks = structuredPatch('', '', before, after, '', '', { context: 2, maxEditLength: 2000 })?.hunks;
  return hunks
    ? hunks.flatMap(({ lines }) => ['@@', ...lines]).slice(1)
    : [`@@ too large to show: ${digest(before)} becomes ${digest(after)}`];
}

/** A file's objects by title; or the file as one item, if it holds anything else. */
function itemsOf(name: string, text?: string): Map<string, Item> {
  if (text === undefined) return new Map();
  // A file that was broken by hand on the branch is compared as text.
  const documents = readYaml(text) ?? [];
  if (!documents.length || !documents.every(isManifest)) return new Map([[name, { text }]]);
  const side = name.startsWith('guest/') ? 'guest ' : '';
  const namespace = ({ kind, metadata }: Manifest): string =>
    kind.startsWith('Role') && /^(kube|openshift)-/.test(metadata.namespace ?? '') ? `${metadata.namespace}/` : '';
  return new Map(
    documents.map((manifest) => [
      `${side}${manifest.kind} ${namespace(manifest)}${manifest.metadata.name}`,
      { manifest, text: toYaml([manifest]) },
    ]),
  );
}

function changeOf(object: string, oldText?: string, newText?: string): ObjectChange {
  const patch = patchOf(oldText ?? '', newText ?? '');
  if (newText === undefined) return { object, action: 'removed', patch };
  return { object, action: oldText === undefined ? 'added' : 'changed', patch };
}

function compareFile(name: string, oldText?: string, newText?: string): ObjectChange[] {
  const before = itemsOf(name, oldText);
  const after = itemsOf(name, newText);
  const changes: ObjectChange[] = [];
  for (const object of new Set([...after.keys(), ...before.keys()])) {
    const old: Partial<Item> = before.get(object) ?? {};
    const now: Partial<Item> = after.get(object) ?? {};
    if (old.text === now.text || (old.manifest && sameJson(old.manifest, now.manifest))) continue;
    changes.push(changeOf(object, old.text, now.text));
  }
  // If the objects are equal, only comments or layout differ.
  return changes.length ? changes : [changeOf(name, oldText, newText)];
}

/** A file's name as the report shows it: with `guest/` or `management/`, and without the cluster's directory. */
const shortName = (path: string): string => /(?:(?:guest|management)\/)?[^/]+$/.exec(path)?.[0] ?? path;

/** Takes a cluster's own names out of a text, so that like changes compare equal. */
function anonymous(text: string, { before, after }: UnitChange): string {
  const entry = after ?? before;
  if (!entry) return text;
  const name = entry.id.slice(entry.id.indexOf('/') + 1);
  return text
    .replaceAll(`${name}-karpenter`, '<name>-karpenter')
    .replaceAll(`${entry.managementCluster}/${entry.id}/`, '<cluster>/')
    .replaceAll(entry.application, '<application>');
}

type BranchFiles = Pick<Snapshot, 'entry' | 'text'>;

/** Whether a line of kustomization.yaml only repeats, as a digest, that other files have changed. */
const isDigestLine = (line: string): boolean =>
  line.includes(`${ANNOTATIONS.revision}:`) || line.includes(`${ANNOTATIONS.files}:`);

const withoutDigests = (text = ''): string =>
  text
    .split('\n')
    .filter((line) => !isDigestLine(line))
    .join('\n');

/** Leaves out the index and a mere change of digests, unless nothing else has changed. */
async function editsToShow(tree: BranchFiles, { edits }: UnitChange): Promise<Edits> {
  const shown = [];
  for (const edit of edits) {
    const [path, text] = edit;
    const name = shortName(path);
    if (name === INDEX_FILE) continue;
    if (name === 'kustomization.yaml' && withoutDigests(await tree.text(path)) === withoutDigests(text)) continue;
    shown.push(edit);
  }
  return shown.length ? shown : edits;
}

/** `memo` holds each comparison by its two sides, since many clusters usually have the same change. */
async function compareUnit(
  tree: BranchFiles,
  change: UnitChange,
  memo: Map<string, ObjectChange[]>,
): Promise<ObjectChange[]> {
  if (isCluster(change) && change.action !== 'changed') return [];
  const objects: ObjectChange[] = [];
  for (const [path, text] of await editsToShow(tree, change)) {
    const name = shortName(path);
    const key = `${name} ${(await tree.entry(path))?.oid} ${digest(text ?? '')}`;
    const compared = memo.get(key) ?? compareFile(name, await tree.text(path), text);
    memo.set(key, compared);
    objects.push(...compared);
  }
  return objects;
}

/** Each finding once, with the clusters that have it. If there are several, it is shown without any one's names. */
function byFinding<Unit extends { change: UnitChange }, Found extends object>(
  units: readonly Unit[],
  findingsOf: (unit: Unit) => readonly Found[],
): (Found & { clusters: string[] })[] {
  const all = units.flatMap((unit) => findingsOf(unit).map((found) => ({ found, change: unit.change })));
  return [...groupBy(all, ({ found, change }) => anonymous(JSON.stringify(found), change))].map(([shared, its]) => ({
    ...(its.length > 1 ? (JSON.parse(shared) as Found) : its[0].found),
    clusters: its.map(({ change }) => change.subject),
  }));
}

export const summarizeImpacts = (assessed: readonly AssessedChange[]): Report['nodeImpacts'] =>
  byFinding(assessed, ({ impacts }) => impacts);

function leftWithoutKarpenter(changes: readonly UnitChange[]): string[] {
  const takenOver = new Set(
    changes.filter(({ after }) => after && after.state !== 'detached').map(({ subject }) => subject),
  );
  const left = changes.filter(({ before, after }) =>
    after ? after.state === 'detached' && before?.state !== 'detached' : before?.state === 'detached',
  );
  return [...new Set(left.map(({ subject }) => subject))].filter((subject) => !takenOver.has(subject));
}

export async function describeChanges(
  tree: BranchFiles,
  changes: readonly UnitChange[],
  allowRemove: readonly string[] = [],
): Promise<Report> {
  const memo = new Map<string, ObjectChange[]>();
  const units = [];
  for (const assessed of await assessChanges(tree, changes))
    units.push({ ...assessed, objects: await compareUnit(tree, assessed.change, memo) });
  const ids = (action: string): string[] =>
    changes.filter((change) => isCluster(change) && change.action === action).map(({ subject }) => subject);
  const essence = ({ object, action, patch }: ObjectChange): unknown => [
    object,
    action,
    patch.filter((line) => !line.startsWith(' ') && !isDigestLine(line)),
  ];
  const alike = groupBy(units, ({ change, objects }) =>
    anonymous(JSON.stringify([change.action, isCluster(change), objects.map(essence)]), change),
  );
  return {
    clusters: { added: ids('added'), changed: ids('changed'), removed: ids('removed') },
    nodeImpacts: summarizeImpacts(units),
    unsafeRemovals: unsafeRemovals(changes, allowRemove),
    withoutKarpenter: leftWithoutKarpenter(changes),
    refusals: findRefusals(units),
    downgrades: byFinding(units, ({ downgrades }) => downgrades),
    rejections: byFinding(units, ({ rejections }) => rejections),
    groups: [...alike.values()].map((its) => ({
      action: its[0].change.action,
      subjects: its.map(({ change }) => change.subject),
      objects: its[0].objects,
    })),
  };
}
