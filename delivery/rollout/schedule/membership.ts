// The clusters that join the fleet or leave it.
import { shortHash } from '../../../core/contract/names.ts';
import type { ClusterEntry } from '../../../core/contract/tree.ts';
import { checkStateReached } from '../../observe/drained.ts';
import type { Draft } from '../model/draft.ts';
import type { Cause, FleetCluster } from '../model/state.ts';

export const LEAVING = 'it has left the fleet, and is drained first';

export const listNew = (draft: Draft): FleetCluster[] =>
  draft.state.clusters.filter(
    (cluster) => !draft.ledger.clusters[cluster.key] && !cluster.isLeaving && draft.isPicked(cluster),
  );

export const listLeaving = (draft: Draft): FleetCluster[] =>
  draft.state.clusters.filter(
    (cluster) => cluster.isLeaving && draft.ledger.clusters[cluster.key] && draft.isPicked(cluster),
  );

/** Why it is not proved that a cluster may lose its Karpenter, if it is not. */
function checkLeaver({ state }: Draft, entry?: ClusterEntry): string | undefined {
  if (!entry || state.request.allowRemove(entry)) return undefined;
  const { row, error, isGone } = state.observe(entry);
  return isGone ? undefined : (error ?? checkStateReached(entry.state, row));
}

export const needsDrain = (draft: Draft, cluster: FleetCluster): boolean =>
  cluster.entry.state === 'active' &&
  !!checkLeaver(draft, cluster.entry) &&
  draft.entry(cluster).progress.phase !== 'draining';

/** A new cluster has no nodes to lose, so it waits for no ring. It waits only while what it would get is in doubt. */
function findWait(draft: Draft, cluster: FleetCluster, heldBack?: Cause): Cause | undefined {
  if (draft.ledger.pause) return { type: 'paused' };
  if (draft.isSkipped(cluster)) return { type: 'skipped' };
  const why = draft.state.observe(cluster.entry).error ?? checkLeaver(draft, cluster.movedFrom);
  return heldBack ?? (why ? { type: 'leave', why } : undefined);
}

const KINDS: Partial<Record<Cause['type'], 'indefinite' | 'putOff'>> = { paused: 'indefinite', skipped: 'putOff' };

/** `heldBack` is set if another cluster holds the newest build back from new ones. */
export function addClusters(draft: Draft, heldBack?: Cause): void {
  const build = draft.newest;
  for (const cluster of listNew(draft)) {
    const { key, entry, movedFrom } = cluster;
    const cause = findWait(draft, cluster, heldBack);
    if (cause) {
      draft.obstruct(cluster, KINDS[cause.type] ?? 'blocked', cause);
      continue;
    }
    const { revision } = draft.state.facts.change(key, build, build);
    draft.emit({
      type: 'added',
      key,
      stop: { build, version: draft.version(cluster, build) ?? '', revision, state: entry.state, settled: true },
    });
    if (movedFrom) draft.emit({ type: 'removed', key: `${movedFrom.managementCluster}/${movedFrom.id}` });
  }
}

export function removeClusters(draft: Draft): void {
  for (const cluster of listLeaving(draft)) {
    const why = checkLeaver(draft, cluster.entry);
    const { progress } = draft.entry(cluster);
    if (draft.ledger.pause) draft.obstruct(cluster, 'indefinite', { type: 'paused' });
    else if (draft.isSkipped(cluster)) draft.obstruct(cluster, 'putOff', { type: 'skipped' });
    else if (draft.isLater(cluster)) draft.obstruct(cluster, 'putOff', { type: 'later' });
    else if (!why) draft.emit({ type: 'removed', key: cluster.key });
    else if (progress.phase !== 'draining') draft.obstruct(cluster, 'blocked', { type: 'leave', why });
    else
      draft.obstruct(cluster, draft.elapsedMs(progress.since) >= draft.timeoutMs ? 'halted' : 'moving', {
        type: 'drain',
        why,
      });
  }
}

/** Drains the leavers of one ring, as many at a time as its `batchSize`, and one if it has none. */
export function drainClusters(draft: Draft): void {
  const leaving = draft.ledger.pause ? [] : listLeaving(draft);
  if (leaving.some((each) => draft.entry(each).progress.phase === 'draining')) return;
  const due = leaving
    .filter((each) => needsDrain(draft, each) && draft.row(each) && !draft.isSkipped(each) && !draft.isLater(each))
    .filter((each) => draft.entry(each).consent === shortHash(LEAVING))
    .sort((a, b) => draft.ringIndex(a.ring) - draft.ringIndex(b.ring));
  const ring = due[0]?.ring ?? '';
  for (const { key } of due.filter((each) => each.ring === ring).slice(0, draft.ring(ring).batchSize ?? 1))
    draft.emit({ type: 'stood', key, progress: { phase: 'draining', since: draft.nowText } });
}

/** A cluster that comes back to the fleet during its drain is active again. */
export function endDrains(draft: Draft): void {
  for (const cluster of draft.members)
    if (draft.entry(cluster).progress.phase === 'draining')
      draft.emit({ type: 'stood', key: cluster.key, progress: { phase: 'settled' } });
}
