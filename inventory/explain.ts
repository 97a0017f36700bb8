// Why one cluster has the settings and objects that it has.
import { formatPath, isObject, valueAt, type Path, type StringMap } from '../core/base/json.ts';
import { type Manifest } from '../core/base/manifest.ts';
import { byText } from '../core/base/text.ts';
import { Roster } from '../core/contract/roster.ts';
import { ClusterNames } from '../core/contract/cluster-names.ts';
import { DEFAULT_CLASS } from '../core/contract/node-class.ts';
import { describeLaunchable, findLaunchable, type Surroundings } from '../core/ec2/launchable.ts';
import { boundCluster, boundPool } from '../core/ec2/bounds.ts';
import { describeBound, Prices } from '../core/ec2/prices.ts';
import type { Cluster, Patch } from './cluster.ts';
import * as field from './fields.ts';
import type { GuestDocuments } from './guest/resolve.ts';
import { keyOfPatch } from './patches/apply.ts';
import type { Outcome, resolveFleet } from './resolve.ts';

export interface ExplainedSetting {
  readonly setting: string;
  readonly value: unknown;
  /** Both absent for a built-in default. */
  readonly file?: string;
  readonly line?: number;
}

export interface ExplainedItem {
  readonly kind: string;
  readonly name: string;
  readonly file?: string;
  readonly line?: number;
  readonly reaches: boolean;
  readonly why: string;
}

export interface Explanation {
  /** `NAMESPACE/NAME`, with the management cluster in front if two have it. */
  readonly cluster: string;
  readonly file: string;
  /** Why it gets no Karpenter, if it gets none. */
  readonly skipped?: string;
  /** By class: the release image that its nodes boot. A standalone cluster's nodes boot what its workers do. */
  readonly releases?: StringMap;
  /** By pool: the instance types that it can launch, in words. */
  readonly launches?: StringMap;
  /** In words: the most that the cluster, with the tenant's pools, and each of the fleet's pools can cost within their limits. */
  readonly mostMonthlyCost?: { readonly cluster: string; readonly pools: StringMap; readonly estimatedFrom: string };
  readonly settings: ExplainedSetting[];
  readonly objects: ExplainedItem[];
  readonly patches: ExplainedItem[];
}

/** A list is one value. */
function listLeaves(value: unknown, at: Path): Path[] {
  if (!isObject(value)) return value === undefined ? [] : [at];
  return Object.keys(value)
    .sort()
    .flatMap((key) => listLeaves(value[key], [...at, key]));
}

function explainSettings({ placed, layers, role }: Outcome): ExplainedSetting[] {
  const infraID = typeof placed.source.infraID === 'string' ? placed.source.infraID : field.CLUSTER_NAME;
  const explained = listLeaves(layers.merged, []).map((path) => {
    const { file, line } = layers.findPlace(path) ?? {};
    return {
      setting: formatPath(path),
      value: field.withClusterName(valueAt(layers.merged, path), infraID),
      file,
      line,
    };
  });
  if (!role) return explained;
  const { file, line } = role.origin.findPlace(role.path);
  return [...explained, { setting: 'karpenter.roleARN', value: role.value, file, line }].sort((a, b) =>
    byText(a.setting, b.setting),
  );
}

function explainObjects({ placed, skipped }: Outcome, { classes, pools, gated }: GuestDocuments): ExplainedItem[] {
  const items = [...classes, ...pools, ...gated].map((document): ExplainedItem => {
    const { file, line } = document.origin.findPlace(['metadata', 'name']);
    const picks = document.targets(placed);
    const selector = document.selectorText;
    const why = selector
      ? `its selector "${selector}" ${picks ? 'picks' : 'does not pick'} the cluster`
      : 'it has no selector, so it goes to every cluster';
    return {
      kind: document.content.manifest.kind,
      name: document.name,
      file,
      line,
      reaches: picks && !skipped,
      why: picks && skipped ? 'the cluster is skipped' : why,
    };
  });
  if (skipped || items.some(({ kind, name, reaches }) => reaches && kind === 'EC2NodeClass' && name === DEFAULT_CLASS))
    return items;
  return [{ kind: 'EC2NodeClass', name: DEFAULT_CLASS, reaches: true, why: 'it is built in' }, ...items];
}

/** By the key of each of a cluster's patches: the titles of the objects that it applies to. Only the renderer knows all of them. */
export type PatchTargets = (cluster: Cluster) => ReadonlyMap<string, string[]>;

function explainPatches({ cluster }: Outcome, declared: readonly Patch[], findTargets: PatchTargets): ExplainedItem[] {
  const targets = cluster && findTargets(cluster);
  const ownKeys = new Set(cluster?.patches?.map(keyOfPatch));
  return declared.map((patch) => {
    const { target, place } = patch;
    const own = ownKeys.has(keyOfPatch(patch));
    const objects = targets?.get(keyOfPatch(patch)) ?? [];
    const layer = place.field?.replace(/(\.settings)?\.patches.*/, '');
    let why = `${layer} gives it to the cluster, and it patches ${objects.join(', ')}`;
    if (!cluster) why = 'the cluster is skipped';
    else if (!own) why = `the match of ${layer} does not pick the cluster`;
    else if (!objects.length) why = 'its target picks no object of the cluster';
    return {
      kind: target.kind,
      name: target.name ?? '*',
      file: place.file,
      line: place.line,
      reaches: objects.length > 0,
      why,
    };
  });
}

function listReleases({ platform, settings, nodeClasses, bootProfiles = [] }: Cluster): StringMap | undefined {
  if (platform.type !== 'hosted') return undefined;
  const getRelease = (name: string): string =>
    (bootProfiles.find(({ classes }) => classes.includes(name)) ?? settings.nodes).release ?? platform.nodeRelease;
  return Object.fromEntries(nodeClasses.map(({ metadata: { name } }) => [name, getRelease(name)]));
}

function findSurroundings({ nodeClasses, settings }: Cluster, { spec }: Manifest): Surroundings {
  const className = valueAt(spec, ['template', 'spec', 'nodeClassRef', 'name']);
  return {
    architectures: settings.nodes.architectures,
    kubelet: nodeClasses.find(({ metadata }) => metadata.name === className)?.spec?.kubelet,
    overhead: settings.karpenter.settings?.vmMemoryOverheadPercent,
  };
}

const describePools = (cluster: Cluster): StringMap =>
  Object.fromEntries(
    cluster.nodePools.map((pool) => [
      pool.metadata.name,
      describeLaunchable(findLaunchable(pool.spec, findSurroundings(cluster, pool))),
    ]),
  );

function describeCosts(cluster: Cluster, prices: Prices): Explanation['mostMonthlyCost'] {
  const bounded = { region: cluster.region, limits: cluster.settings.limits, policy: cluster.settings.policy };
  const ofPool = (pool: Manifest): string =>
    describeBound(boundPool(prices, bounded, pool.spec ?? {}, findSurroundings(cluster, pool)));
  return {
    cluster: describeBound(boundCluster(prices, bounded)),
    pools: Object.fromEntries(cluster.nodePools.map((pool) => [pool.metadata.name, ofPool(pool)])),
    estimatedFrom: prices.source,
  };
}

export function explainCluster(
  { fleet, outcomes, documents }: ReturnType<typeof resolveFleet>,
  given: string,
  findTargets: PatchTargets,
): Explanation {
  const all = outcomes.map((outcome) => ({ ...outcome.placed, outcome }));
  const names = new ClusterNames(all);
  const { outcome } = new Roster(all, 'The fleet').find(given);
  return {
    cluster: names.of(outcome.placed),
    file: outcome.placed.source.origin.file,
    skipped: outcome.skipped,
    releases: outcome.cluster && listReleases(outcome.cluster),
    launches: outcome.cluster && describePools(outcome.cluster),
    mostMonthlyCost: outcome.cluster && describeCosts(outcome.cluster, new Prices(fleet.prices)),
    settings: explainSettings(outcome),
    objects: explainObjects(outcome, documents),
    patches: explainPatches(outcome, fleet.patches ?? [], findTargets),
  };
}
