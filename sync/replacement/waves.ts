// Which old nodes can go, and which of them go next.
import { sortBy } from 'es-toolkit';
import { findPodBlocker } from '../blockers.ts';
import { isEvicted } from '../pods.ts';
import { findLimits, isUnproved, type NodeFacts, type Snapshot } from './snapshot.ts';

/** What keeps a node. Someone has asked for a `blocker`, while `noRoom` is a limit that is in the way. */
export interface Obstacle {
  readonly kind: 'blocker' | 'noRoom';
  readonly text: string;
}

/** The workloads of a node that are waited for, and have not been tried yet. */
export type ListUntried = (node: NodeFacts) => string[];

function findBlocker(node: NodeFacts, snapshot: Snapshot): string | undefined {
  const { budgets, now, pools } = snapshot;
  if (node.keptBy) return `it has the annotation ${node.keptBy}`;
  if (!node.initializedAt) return 'it has never initialized, so Karpenter does not replace it';
  const ofPods = findPodBlocker(node.pods ?? [], budgets, now);
  if (node.leavingSince) return ofPods ?? 'it does not finish draining';
  // With a grace period, Karpenter overrides pods and their budgets.
  if (ofPods && !node.hasGracePeriod) return ofPods;
  return pools.get(node.pool)?.budget ? undefined : "the pool's disruption budget allows no node to go";
}

function findLackOfRoom(node: NodeFacts, { pools, pending = [], progress }: Snapshot): string | undefined {
  const { lacksSpare, isFull, taints = [] } = pools.get(node.pool) ?? {};
  if (lacksSpare) return "its pool's limits.nodes leaves no room for the node that would replace it";
  const rival = pending.find(
    ({ tolerates = [] }) => tolerates.includes('') || taints.every((key) => tolerates.includes(key)),
  );
  return isFull && rival && !isUnproved(node, progress)
    ? `its pool is at its limit, and pending pods such as that of ${rival.workload.title} would take the next node`
    : undefined;
}

export function findObstacle(node: NodeFacts, snapshot: Snapshot): Obstacle | undefined {
  const blocker = findBlocker(node, snapshot);
  const why = blocker ?? findLackOfRoom(node, snapshot);
  const owner = snapshot.pools.get(node.pool)?.isTenants ? "the tenant's" : "the fleet's";
  return why
    ? { kind: blocker ? 'blocker' : 'noRoom', text: `${node.name} of ${owner} pool ${node.pool}: ${why}` }
    : undefined;
}

/** Whether it is draining, and has not been for too long. */
export const isLeaving = ({ leavingSince }: NodeFacts, snapshot: Snapshot): boolean =>
  snapshot.now - (leavingSince ?? -Infinity) < findLimits(snapshot).joinMs;

/** An empty node of a static pool is replaced, and so has to go in a wave. */
export const isEmpty = ({ pods, pool }: NodeFacts, { pools }: Snapshot): boolean =>
  !!pods && !pods.some(isEvicted) && !pools.get(pool)?.isStatic;

/** Nodes with untried workloads go first, and among them those whose workloads have a replica elsewhere. */
export function orderNodes(nodes: readonly NodeFacts[], listUntried: ListUntried, snapshot: Snapshot): NodeFacts[] {
  const { progress, budgets, now } = snapshot;
  const hosts = new Map<string, number>();
  for (const node of snapshot.nodes) for (const id of listUntried(node)) hosts.set(id, (hosts.get(id) ?? 0) + 1);
  const ranked = nodes.map((node) => ({ node, untried: listUntried(node) }));
  return sortBy(ranked, [
    ({ node }) => progress.passedOver?.indexOf(node.name) ?? -1,
    ({ node }) => Number(!isUnproved(node, progress)),
    ({ node }) => Number(!!node.hasGracePeriod && !!findPodBlocker(node.pods ?? [], budgets, now)),
    ({ untried }) => Number(!untried.length),
    ({ untried }) => Number(untried.some((id) => hosts.get(id) === 1)),
    ({ untried }) => -untried.length,
    ({ node }) => node.name,
  ]).map(({ node }) => node);
}

/** As many of these nodes as may go together. No wave takes an untried workload from more than one node. */
export function fillWave(nodes: readonly NodeFacts[], listUntried: ListUntried, snapshot: Snapshot): NodeFacts[] {
  const { progress, pools } = snapshot;
  const wave: NodeFacts[] = [];
  const moving = new Set<string>();
  for (const node of nodes) {
    const room = progress.provedPools.includes(node.pool) ? (pools.get(node.pool)?.budget ?? 0) : 1;
    const untried = listUntried(node);
    if (wave.filter(({ pool }) => pool === node.pool).length >= room || untried.some((id) => moving.has(id))) continue;
    if (findObstacle(node, snapshot)) continue;
    for (const id of untried) moving.add(id);
    if (wave.push(node) === progress.size) break;
  }
  return wave;
}
