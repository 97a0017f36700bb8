// The clusters that join the fleet, leave it, or return to the revision that is proved there. None of them needs a gate.
import { checkStateReached } from '../observe/drained.ts';
import { listNames, type Draft } from './draft.ts';
import type { Changing } from './eligibility.ts';
import type { Action, Commit, FleetCluster } from './state.ts';

const actions = (type: Action['type'], clusters: readonly FleetCluster[]): Action[] =>
  clusters.map((cluster) => ({ type, cluster }));

/** Why it is not proved that a cluster may lose its Karpenter, if it is not. */
export function checkLeaver(draft: Draft, { pending: { leaving } }: Changing): string | undefined {
  if (!leaving) return undefined;
  const { row, error, isGone } = draft.state.observe(leaving);
  return isGone ? undefined : (error ?? checkStateReached(leaving.state, row));
}

/** A new cluster has no nodes to lose, so it gets its Karpenter whatever holds the others up. */
export function addClusters(draft: Draft, pending: readonly Changing[]): Commit | undefined {
  const isDue = (cluster: Changing): boolean =>
    !draft.state.observe(cluster.entry).error && !checkLeaver(draft, cluster);
  const added = pending.filter((cluster) => cluster.pending.action === 'added' && isDue(cluster));
  if (!added.length) return undefined;
  for (const cluster of added) draft.ledger.clusters[cluster.key] = {};
  return draft.commit(`Add ${listNames(added, 2)}`, actions('publish', added), [listNames(added, Infinity)]);
}

/** If the fleet directory takes back a change that has not passed, its clusters need no proof of what they ran before. */
export function returnToProved(draft: Draft, pending: readonly Changing[]): Commit | undefined {
  const returning = pending.filter((cluster) => {
    const { phase, tried } = draft.entry(cluster);
    return phase && tried?.base && cluster.pending.action === 'changed' && cluster.pending.revision === tried.from;
  });
  if (!returning.length) return undefined;
  for (const cluster of returning) {
    const { tried } = draft.entry(cluster);
    draft.setPhase(cluster, 'returning', {
      tried: tried && { ...tried, revision: tried.from, base: undefined, from: undefined },
    });
  }
  return draft.commit(`Take back the change of ${listNames(returning, 2)}`, actions('publish', returning));
}

export function removeClusters(draft: Draft, pending: readonly Changing[]): Commit | undefined {
  const removed = pending.filter((cluster) => cluster.pending.action === 'removed' && !checkLeaver(draft, cluster));
  if (!removed.length) return undefined;
  for (const { key } of removed) delete draft.ledger.clusters[key];
  const gone = removed.filter(({ entry }) => draft.state.observe(entry).isGone);
  const notes = gone.length ? [`Gone from the management cluster, and so not drained: ${listNames(gone, 20)}.`] : [];
  return draft.commit(`Remove ${listNames(removed, 2)}`, actions('publish', removed), [
    listNames(removed, Infinity),
    ...notes,
  ]);
}

export const needsDrain = (draft: Draft, cluster: Changing): boolean =>
  cluster.pending.action === 'removed' &&
  cluster.pending.leaving?.state === 'active' &&
  draft.entry(cluster).phase !== 'draining';

/** Drains the leavers of one ring, as many at a time as its `batchSize`, and one if it has none. */
export function drainClusters(draft: Draft, leavers: readonly Changing[]): Commit | undefined {
  const seen = leavers.filter((cluster) => needsDrain(draft, cluster) && draft.state.observe(cluster.entry).row);
  const [first] = seen.toSorted((a, b) => draft.ring(a.ring).index - draft.ring(b.ring).index);
  if (!first) return undefined;
  const batch = seen.filter(({ ring }) => ring === first.ring).slice(0, draft.ring(first.ring).batchSize ?? 1);
  draft.beginRollout();
  for (const cluster of batch) draft.setPhase(cluster, 'draining', { tried: undefined });
  return draft.commit(`Ring ${first.ring}: drain ${listNames(batch, 2)}`, actions('drain', batch));
}
