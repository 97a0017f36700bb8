// A plan as a reviewer reads it: by object, with clusters that change alike put together.
import { structuredPatch } from 'diff';
import { groupBy } from '../../core/base/collections.ts';
import { digest, sameJson, valueAt } from '../../core/base/json.ts';
import { isManifest, type Manifest } from '../../core/base/manifest.ts';
import { listSome } from '../../core/base/text.ts';
import { readYaml, toYaml } from '../../core/base/yaml.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { INDEX_FILE, type ClusterEntry } from '../../core/contract/tree.ts';
import { isOlderRelease } from '../../core/karpenter/releases.ts';
import type { Edits, Snapshot } from '../../clients/git/snapshot.ts';
import type { RolloutSettings } from '../../inventory/cluster.ts';
import { findRing, resolvePolicy } from '../../inventory/rollout.ts';
import { unsafeRemovals } from './guards.ts';
import { planNodes, type ClusterPlan } from './cluster-plan.ts';
import { anonymous, groupFindings, summarizeImpacts } from './impacts.ts';
import { findNotices } from './notices.ts';
import { findWeakenedGates } from './policy-change.ts';
import { findRefusals } from './refusals.ts';
import type { Notice, Downgrade, ObjectChange, Report } from './report.ts';
import { summarizeRings, writeSummary, type ReadLive } from './summary.ts';
import { findLateStart, findWindowNotices } from './waits.ts';
import type { OwnPrices } from '../../core/ec2/own-prices.ts';
import { Prices } from '../../core/ec2/prices.ts';
import { isCluster, type UnitChange } from './unit-change.ts';
import type { Selector } from '../../core/contract/selector.ts';

type Item = { text: string; manifest?: Manifest };

function diffLines(before: string, after: string): string[] {
  const hunks = structuredPatch('', '', before, after, '', '', { context: 2, maxEditLength: 2000 })?.hunks;
  return hunks
    ? hunks.flatMap(({ lines }) => ['@@', ...lines]).slice(1)
    : [`@@ too large to show: ${digest(before)} becomes ${digest(after)}`];
}

/** A file's objects by title; or the file as one item, if it holds anything else. */
function parseItems(name: string, text?: string): Map<string, Item> {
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

function compareObject(object: string, oldText?: string, newText?: string): ObjectChange {
  const patch = diffLines(oldText ?? '', newText ?? '');
  if (newText === undefined) return { object, action: 'removed', patch };
  return { object, action: oldText === undefined ? 'added' : 'changed', patch };
}

const CRD = 'CustomResourceDefinition ';

/** The paths of all fields that a CRD's schema has, without the words that JSON Schema puts between them. */
function listFields(schema: unknown, path = ''): string[] {
  const properties = Object.entries(valueAt(schema, ['properties']) ?? valueAt(schema, ['items', 'properties']) ?? {});
  return properties.flatMap(([name, inner]) => [`${path}${name}`, ...listFields(inner, `${path}${name}.`)]);
}

/** A schema runs to thousands of lines, so only the fields that come and go are named. */
function summarizeCrd(object: string, old: Partial<Item>, now: Partial<Item>): ObjectChange {
  const fieldsIn = ({ manifest }: Partial<Item>): string[] =>
    listFields(valueAt(manifest, ['spec', 'versions', 0, 'schema', 'openAPIV3Schema']));
  const only = (sign: string, own: readonly string[], other: readonly string[]): string[] => {
    const fields = own.filter((field) => !other.includes(field));
    const outermost = fields.filter((field) => !fields.includes(field.replace(/\.?[^.]*$/, '')));
    return outermost.length ? [`${sign} fields: ${listSome(outermost, 12)}`] : [];
  };
  const patch = [...only('-', fieldsIn(old), fieldsIn(now)), ...only('+', fieldsIn(now), fieldsIn(old))];
  const action = old.text ? 'changed' : 'added';
  return {
    object,
    action: now.text ? action : 'removed',
    patch: patch.length ? patch : [' the same fields, with other rules'],
  };
}

function compareFile(name: string, oldText?: string, newText?: string): ObjectChange[] {
  const before = parseItems(name, oldText);
  const after = parseItems(name, newText);
  const changes: ObjectChange[] = [];
  for (const object of new Set([...after.keys(), ...before.keys()])) {
    const old: Partial<Item> = before.get(object) ?? {};
    const now: Partial<Item> = after.get(object) ?? {};
    if (old.text === now.text || (old.manifest && sameJson(old.manifest, now.manifest))) continue;
    changes.push(object.includes(CRD) ? summarizeCrd(object, old, now) : compareObject(object, old.text, now.text));
  }
  // If the objects are equal, only comments or layout differ.
  return changes.length ? changes : [compareObject(name, oldText, newText)];
}

/** A file's name as the report shows it: with `guest/` or `management/`, and without the cluster's directory. */
const shortName = (path: string): string => /(?:(?:guest|management)\/)?[^/]+$/.exec(path)?.[0] ?? path;

type BranchFiles = Pick<Snapshot, 'entry' | 'text'>;

/** Whether a line of kustomization.yaml only repeats, as a digest, that other files have changed. */
const isDigestLine = (line: string): boolean =>
  line.includes(`${ANNOTATIONS.revision}:`) || line.includes(`${ANNOTATIONS.files}:`);

export const withoutDigests = (text = ''): string =>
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

function findDowngrades({ sides }: ClusterPlan): Downgrade[] {
  const from = sides?.old.config?.karpenterVersion;
  const to = sides?.now.config?.karpenterVersion;
  return from && to && isOlderRelease(to, from) ? [{ from, to }] : [];
}

function leftWithoutKarpenter(changes: readonly UnitChange[]): string[] {
  const takenOver = new Set(
    changes.filter(({ after }) => after && after.state !== 'detached').map(({ subject }) => subject),
  );
  const left = changes.filter(({ before, after }) =>
    after ? after.state === 'detached' && before?.state !== 'detached' : before?.state === 'detached',
  );
  return [...new Set(left.map(({ subject }) => subject))].filter((subject) => !takenOver.has(subject));
}

export interface ReportOptions {
  readonly allowRemove?: Selector;
  readonly rollout?: RolloutSettings;
  readonly prices?: OwnPrices;
  /** What the ledger has against a cluster's change. */
  readonly findHolds?: (plan: ClusterPlan) => Promise<Notice[]>;
  /** For a live report: asks the management clusters about the clusters of these plans. */
  readonly observe?: (plans: readonly ClusterPlan[]) => Promise<ReadLive>;
}

export async function describeChanges(
  tree: BranchFiles,
  changes: readonly UnitChange[],
  { allowRemove, rollout, observe, findHolds, prices }: ReportOptions = {},
): Promise<Report> {
  const memo = new Map<string, ObjectChange[]>();
  const units = [];
  for (const plan of await planNodes(tree, changes))
    units.push({ ...plan, objects: await compareUnit(tree, plan.change, memo) });
  const holds = new Map<ClusterPlan, Notice[] | undefined>();
  for (const unit of units) holds.set(unit, await findHolds?.(unit));
  const now = Date.now();
  const priced = new Prices(prices);
  const readLive = await observe?.(units);
  const nodeImpacts = summarizeImpacts(units);
  const names = resolvePolicy(rollout).rings.map(({ name }) => name);
  const ringOfPlan = ({ change }: ClusterPlan): string =>
    findRing(rollout, (change.after ?? change.before) as ClusterEntry);
  const rings = summarizeRings(units, { names, of: ringOfPlan }, readLive);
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
    summary: writeSummary(nodeImpacts, rings),
    rings,
    notices: groupFindings(units, (plan) => [
      ...findNotices(plan, priced, readLive?.(plan)),
      ...(holds.get(plan) ?? []),
      ...findWindowNotices(plan, now),
      ...(isCluster(plan.change) ? findLateStart(ringOfPlan(plan), plan, rings, names) : []),
      ...findWeakenedGates(plan.change.policy?.before, plan.change.policy?.after),
    ]),
    clusters: { added: ids('added'), changed: ids('changed'), removed: ids('removed') },
    nodeImpacts,
    unsafeRemovals: unsafeRemovals(changes, allowRemove),
    withoutKarpenter: leftWithoutKarpenter(changes),
    refusals: findRefusals(units),
    downgrades: groupFindings(units, findDowngrades),
    rejections: groupFindings(units, ({ rejections }) => rejections),
    groups: [...alike.values()].map((its) => ({
      action: its[0].change.action,
      subjects: its.map(({ change }) => change.subject),
      objects: its[0].objects,
    })),
  };
}
