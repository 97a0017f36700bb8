// A plan as a reviewer reads it: by object, with clusters that change alike put together.
import { structuredPatch } from 'diff';
import { groupBy } from '../base/collections.ts';
import { digest, sameJson } from '../base/json.ts';
import { isManifest, type Manifest } from '../base/manifest.ts';
import { readYaml, toYaml } from '../base/yaml.ts';
import { ANNOTATIONS } from '../contract/names.ts';
import { INDEX_FILE } from '../contract/tree.ts';
import type { Edits, Snapshot } from '../git/snapshot.ts';
import { unsafeRemovals } from './guards.ts';
import { downgradesOf, impactsOf, type Downgrade, type Impact } from './impact.ts';
import { isCluster, type UnitChange } from './plan.ts';

export interface ObjectChange {
  readonly object: string;
  readonly action: UnitChange['action'];
  /** Lines that start with a space, + or -; `@@` parts the hunks. */
  readonly patch: string[];
}

export interface ChangeGroup {
  readonly action: UnitChange['action'];
  /** Cluster ids, or bootstrap directories. */
  readonly subjects: string[];
  /** As the first subject has them. */
  readonly objects: ObjectChange[];
}

export interface Report {
  readonly clusters: Record<UnitChange['action'], string[]>;
  readonly nodeImpacts: (Impact & { clusters: string[] })[];
  /** The clusters that `publish` would refuse to remove. */
  readonly unsafeRemovals: string[];
  /** The clusters that go back to an older Karpenter, whose CRDs may lack fields that are in use. */
  readonly downgrades: (Downgrade & { clusters: string[] })[];
  readonly groups: ChangeGroup[];
}

type Compared = { objects: ObjectChange[]; impacts: Impact[]; downgrades: Downgrade[] };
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

function compareFile(name: string, oldText?: string, newText?: string): Compared {
  const before = itemsOf(name, oldText);
  const after = itemsOf(name, newText);
  const compared: Compared = { objects: [], impacts: [], downgrades: [] };
  for (const object of new Set([...after.keys(), ...before.keys()])) {
    const old: Partial<Item> = before.get(object) ?? {};
    const now: Partial<Item> = after.get(object) ?? {};
    if (old.text === now.text || (old.manifest && sameJson(old.manifest, now.manifest))) continue;
    compared.objects.push(changeOf(object, old.text, now.text));
    compared.impacts.push(...impactsOf(object, old.manifest, now.manifest));
    compared.downgrades.push(...downgradesOf(old.manifest, now.manifest));
  }
  // The objects are equal, so only comments or layout differ.
  if (!compared.objects.length) compared.objects.push(changeOf(name, oldText, newText));
  return compared;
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
async function compareUnit(tree: BranchFiles, change: UnitChange, memo: Map<string, Compared>): Promise<Compared> {
  const whole: Compared = { objects: [], impacts: [], downgrades: [] };
  if (isCluster(change) && change.action !== 'changed') return whole;
  for (const [path, text] of await editsToShow(tree, change)) {
    const name = shortName(path);
    const key = `${name} ${(await tree.entry(path))?.oid} ${digest(text ?? '')}`;
    const compared = memo.get(key) ?? compareFile(name, await tree.text(path), text);
    memo.set(key, compared);
    whole.objects.push(...compared.objects);
    whole.impacts.push(...compared.impacts);
    whole.downgrades.push(...compared.downgrades);
  }
  return whole;
}

export async function describeChanges(
  tree: BranchFiles,
  changes: readonly UnitChange[],
  allowRemove: readonly string[] = [],
): Promise<Report> {
  const memo = new Map<string, Compared>();
  const units = [];
  for (const change of changes) units.push({ change, ...(await compareUnit(tree, change, memo)) });
  const ids = (action: string): string[] =>
    changes.filter((change) => isCluster(change) && change.action === action).map(({ subject }) => subject);
  const impacts = units.flatMap(({ change, impacts }) => impacts.map((impact) => ({ change, impact })));
  const downgrades = units.flatMap((unit) =>
    unit.downgrades.map((each) => ({ ...each, cluster: unit.change.subject })),
  );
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
    nodeImpacts: [...groupBy(impacts, ({ change, impact }) => anonymous(JSON.stringify(impact), change)).values()].map(
      (its) => ({
        ...its[0].impact,
        object: its.length > 1 ? anonymous(its[0].impact.object, its[0].change) : its[0].impact.object,
        clusters: its.map(({ change }) => change.subject),
      }),
    ),
    unsafeRemovals: unsafeRemovals(changes, allowRemove),
    downgrades: [...groupBy(downgrades, ({ from, to }) => `${from} ${to}`).values()].map((its) => ({
      from: its[0].from,
      to: its[0].to,
      clusters: its.map(({ cluster }) => cluster),
    })),
    groups: [...alike.values()].map((its) => ({
      action: its[0].change.action,
      subjects: its.map(({ change }) => change.subject),
      objects: its[0].objects,
    })),
  };
}
