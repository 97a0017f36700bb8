// A plan as a reviewer reads it: by object, with clusters that change alike put together.
import { structuredPatch } from 'diff';
import { loadAll } from 'js-yaml';
import { groupBy } from '../base/collections.ts';
import { digest, sameJson } from '../base/json.ts';
import { isManifest, type Manifest } from '../base/manifest.ts';
import { toYaml } from '../base/yaml.ts';
import { INDEX_FILE } from '../contract/tree.ts';
import type { Snapshot } from '../git/snapshot.ts';
import { unsafeRemovals } from './guards.ts';
import { impactsOf, type Impact } from './impact.ts';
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
  readonly groups: ChangeGroup[];
}

type Compared = { objects: ObjectChange[]; impacts: Impact[] };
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
  let documents: unknown[] = [];
  try {
    documents = loadAll(text);
  } catch {
    // A file that was broken by hand on the branch is compared as text.
  }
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

function isUnchanged(old?: Item, now?: Item): boolean {
  if (!old || !now) return false;
  return old.text === now.text || (!!old.manifest && sameJson(old.manifest, now.manifest));
}

function changeOf(object: string, oldText?: string, newText?: string): ObjectChange {
  const patch = patchOf(oldText ?? '', newText ?? '');
  if (newText === undefined) return { object, action: 'removed', patch };
  return { object, action: oldText === undefined ? 'added' : 'changed', patch };
}

function compareFile(name: string, oldText?: string, newText?: string): Compared {
  const before = itemsOf(name, oldText);
  const after = itemsOf(name, newText);
  const compared: Compared = { objects: [], impacts: [] };
  for (const object of new Set([...after.keys(), ...before.keys()])) {
    const old = before.get(object);
    const now = after.get(object);
    if (isUnchanged(old, now)) continue;
    compared.objects.push(changeOf(object, old?.text, now?.text));
    compared.impacts.push(...impactsOf(object, old?.manifest, now?.manifest));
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

/** `memo` holds each comparison by its two sides, since many clusters usually have the same change. */
async function compareUnit(tree: BranchFiles, change: UnitChange, memo: Map<string, Compared>): Promise<Compared> {
  const whole: Compared = { objects: [], impacts: [] };
  if (isCluster(change) && change.action !== 'changed') return whole;
  for (const [path, text] of change.edits) {
    if (path.endsWith(INDEX_FILE) && change.edits.length > 1) continue;
    const name = shortName(path);
    const key = `${name} ${(await tree.entry(path))?.oid} ${digest(text ?? '')}`;
    const compared = memo.get(key) ?? compareFile(name, await tree.text(path), text);
    memo.set(key, compared);
    whole.objects.push(...compared.objects);
    whole.impacts.push(...compared.impacts);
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
  const essence = ({ object, action, patch }: ObjectChange): unknown => [
    object,
    action,
    patch.filter((line) => !line.startsWith(' ')),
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
    groups: [...alike.values()].map((its) => ({
      action: its[0].change.action,
      subjects: its.map(({ change }) => change.subject),
      objects: its[0].objects,
    })),
  };
}
