// The sentence and the table with which a report begins.
import { groupBy } from '../../core/base/collections.ts';
import { count } from '../../core/base/text.ts';
import { RELEASE_FIELD } from './causes/boot.ts';
import { removesNodes } from './causes/cause.ts';
import { countNodes, type ClusterPlan, type LivePools } from './cluster-plan.ts';
import { addCounts } from './pool-plan.ts';
import type { NodeCounts, Report, RingSummary } from './report.ts';
import { isCluster } from './unit-change.ts';

/** Gives a cluster's status, if it can be had. */
export type ReadLive = (plan: ClusterPlan) => LivePools | undefined;

function summarizeRing(name: string, plans: readonly ClusterPlan[], readLive?: ReadLive): RingSummary {
  const fates = plans.flatMap(({ pools }) => pools.map(({ fate }) => fate));
  const counts = readLive && plans.map((plan) => countNodes(plan, readLive(plan)));
  return {
    name,
    clusters: plans.length,
    clustersLosingNodes: plans.filter(({ causes }) => causes.length).length,
    pools: {
      replaced: fates.filter((fate) => fate === 'replaced').length,
      mayBeReplaced: fates.filter((fate) => fate === 'may be replaced').length,
      removed: fates.filter((fate) => removesNodes({ fate })).length,
    },
    nodes: counts && addCounts(counts.filter((each) => each !== undefined)),
    uncounted: counts?.filter((each) => !each).length,
  };
}

/** `rings.names` gives the order, and `rings.of` each cluster's ring. */
export function summarizeRings(
  plans: readonly ClusterPlan[],
  rings: { readonly names: readonly string[]; readonly of: (plan: ClusterPlan) => string },
  readLive?: ReadLive,
): RingSummary[] {
  const byRing = groupBy(
    plans.filter(({ change }) => isCluster(change)),
    rings.of,
  );
  return rings.names.flatMap((name) => {
    const own = byRing.get(name);
    return own ? [summarizeRing(name, own, readLive)] : [];
  });
}

/** Such as "replaces 412 nodes and removes 3 nodes". Empty if all three are 0. */
function describeFates(
  { replaced, mayBeReplaced, removed }: Omit<NodeCounts, 'vcpus'>,
  amount: (n: number) => string,
): string {
  return Object.entries({ replaces: replaced, 'may replace': mayBeReplaced, removes: removed })
    .flatMap(([verb, n]) => (n ? `${verb} ${amount(n)}` : []))
    .join(' and ');
}

function describeLoss(rings: readonly RingSummary[]): string {
  const nodes = addCounts(rings.flatMap((ring) => ring.nodes ?? []));
  if (rings.every(({ nodes: own, uncounted }) => own && !uncounted))
    return describeFates(nodes, (n) => count(n, 'node')) || 'affects no running node';
  const pools = addCounts(rings.map((ring) => ({ ...ring.pools, vcpus: 0 })));
  return describeFates(pools, (n) => `the nodes of ${count(n, 'pool')}`) || "may replace tenants' nodes";
}

/** Names the cause that reaches the most clusters. */
function describeCause(impacts: Report['nodeImpacts']): string {
  const [main] = impacts.toSorted((a, b) => b.clusters.length - a.clusters.length);
  const others = new Set(impacts.map(({ field }) => field)).size - 1;
  const rest = others ? `, with ${count(others, 'other change')},` : '';
  if (main?.field === RELEASE_FIELD) return `${main.from} → ${main.to}${rest}`;
  return `${main?.to ? `A change of ${main.field}` : 'A pool that leaves the fleet'}${rest}`;
}

export function writeSummary(impacts: Report['nodeImpacts'], rings: readonly RingSummary[]): string {
  const total = (key: 'clusters' | 'clustersLosingNodes'): string =>
    count(
      rings.reduce((sum, ring) => sum + ring[key], 0),
      'cluster',
    );
  if (impacts.length) return `${describeCause(impacts)} ${describeLoss(rings)} in ${total('clustersLosingNodes')}.`;
  return rings.length
    ? `This changes ${total('clusters')}. No nodes will be replaced.`
    : 'This changes no cluster. No nodes will be replaced.';
}
