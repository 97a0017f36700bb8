// What the new nodes show of a change. Stopping needs only doubt, and blaming the change needs evidence.
import { groupBy } from '../../core/base/collections.ts';
import type { PodFacts } from '../pods.ts';
import type { Baseline } from './baseline.ts';
import { findLimits, isSince, stalled, type NodeFacts, type Snapshot, type Verdict } from './snapshot.ts';

/** A pod or a node that is not well yet. Without a `verdict` it still has time, which its own probes extend by `allowanceMs`. */
export interface Concern {
  readonly node?: string;
  readonly verdict?: Verdict;
  readonly awaited: string;
  readonly allowanceMs: number;
}

export interface Evidence {
  /** The workloads of which a pod has been Ready on a new node for `settleSeconds`. */
  readonly tried: ReadonlySet<string>;
  /** The pools with a new node on which such a pod runs, other than a DaemonSet's. */
  readonly workingPools: ReadonlySet<string>;
  readonly concerns: readonly Concern[];
}

/** A pod's time starts when it is on an initialized node. It is judged as of when it was read. */
export function judgePod(pod: PodFacts, node: NodeFacts, snapshot: Snapshot): 'well' | 'starting' | 'broken' {
  const { readyMs, settleMs } = findLimits(snapshot);
  const { initializedAt = Infinity, readAt } = node;
  if (pod.state === 'ready') return readAt - pod.since >= settleMs ? 'well' : 'starting';
  const limitMs = readyMs + pod.allowanceMs;
  // A pod without a readiness probe is Ready for a moment between its crashes.
  const keepsCrashing = (pod.crashedAt ?? 0) - Math.max(pod.scheduledAt, initializedAt) >= limitMs;
  return keepsCrashing || readAt - Math.max(pod.since, initializedAt) >= limitMs ? 'broken' : 'starting';
}

interface Placed {
  readonly pod: PodFacts;
  readonly node: NodeFacts;
  readonly health: ReturnType<typeof judgePod>;
}

/** Why a pod that fails on a new node does not show that the change is at fault, if it does not. */
export function findDoubt({ workload, lacksInput }: PodFacts, { known, failing }: Baseline): string | undefined {
  if (!known.has(workload.id)) return 'The agent has no record of how it did on the old nodes.';
  if (failing.has(workload.id)) return 'It is failing on an old node too.';
  return lacksInput ? 'It waits for a volume, an image or a Secret.' : undefined;
}

function blame({ pod, node }: Placed, doubt?: string): Verdict {
  const how = pod.state === 'failed' ? 'has failed' : 'has not been Ready';
  const what = `${pod.workload.title} (the pod ${pod.name}) ${how} on the new node ${node.name}${pod.reason ? ` (${pod.reason})` : ''}.`;
  return doubt
    ? stalled('WorkloadInDoubt', `${what} ${doubt}`)
    : { state: 'Regressed', reason: 'WorkloadRegressed', message: `${what} It ran on the old nodes.` };
}

/** `pods` are all that one workload has on new nodes. */
function judgeWorkload(pods: readonly [Placed, ...Placed[]], baseline: Baseline, { progress }: Snapshot): Concern[] {
  const { id, title } = pods[0].pod.workload;
  if (!baseline.known.has(id) && (!baseline.stored.isPartial || baseline.failing.has(id))) return [];
  const isTried = pods.some(({ health }) => health === 'well');
  // A pod that has failed stays after its controller has made another. One alone may be chance.
  const failed = isTried ? [] : pods.filter(({ pod }) => pod.state === 'failed');
  const unwell = pods.filter(({ pod, health }) => health !== 'well' && pod.state !== 'failed');
  const broken = [...unwell, ...failed].filter(
    ({ pod, health }) => health === 'broken' || (pod.state === 'failed' && failed.length > 1),
  );
  const unexcused = broken.slice(baseline.excused.get(id) ?? 0).map((each) => {
    const isChance = each.pod.state === 'failed' && failed.length === 1;
    return { ...each, verdict: blame(each, isChance ? 'That has happened only once.' : findDoubt(each.pod, baseline)) };
  });
  // In a busy cluster some pod is always starting. Of a workload that is tried, only those count that a wave has moved.
  const leftAt = Date.parse(progress.leftAt ?? '');
  const starting = [...unwell, ...failed].filter(
    (each) => !broken.includes(each) && !(isTried && each.pod.createdAt > leftAt),
  );
  return [...unexcused, ...starting].map(({ pod, node, verdict }: Placed & { verdict?: Verdict }) => ({
    node: node.name,
    verdict,
    awaited: `${title} to be Ready and stay so`,
    allowanceMs: pod.allowanceMs,
  }));
}

/** It is evidence only in a pool of the fleet's, whose old nodes did initialize, and no new one has. */
function blameUninitialized(
  { name, pool, uninitialized }: NodeFacts,
  hasWorked: boolean,
  { progress, nodes, pools }: Snapshot,
): Verdict {
  const old = nodes.filter((each) => each.pool === pool && each.isOld && each.isDrifted);
  const hadOld = old.length
    ? old.some(({ initializedAt }) => initializedAt)
    : progress.wave.some((each) => each.pool === pool);
  const message = `The new node ${name} of the pool ${pool} does not initialize (${uninitialized}).`;
  return hadOld && !hasWorked && pools.get(pool)?.isTenants === false
    ? { state: 'Regressed', reason: 'NodesNotInitializing', message }
    : stalled('ReplacementOverdue', message);
}

function judgeJoining(node: NodeFacts, fresh: readonly NodeFacts[], snapshot: Snapshot): Concern[] {
  const { name, pool, launchedAt, uninitialized, pods = [] } = node;
  const allowanceMs = Math.max(0, ...pods.map((pod) => (pod.state === 'ready' ? 0 : pod.allowanceMs)));
  const hasWorked = fresh.some((each) => each.pool === pool && each.initializedAt);
  if (hasWorked && launchedAt > Date.parse(snapshot.progress.leftAt ?? '')) return [];
  const isOverdue = uninitialized && snapshot.now - launchedAt >= findLimits(snapshot).joinMs + allowanceMs;
  const verdict = isOverdue ? blameUninitialized(node, hasWorked, snapshot) : undefined;
  return [{ node: name, awaited: `the new node ${name} to initialize`, allowanceMs, verdict }];
}

/** A pod without a node is never evidence. While a node is joining, its clock stands still. */
function judgePending(fresh: readonly NodeFacts[], baseline: Baseline, snapshot: Snapshot): Concern[] {
  const { pending, progress, now } = snapshot;
  if (!pending) return [{ awaited: 'fewer pods to be pending', allowanceMs: 0 }];
  const roomAt = fresh.reduce((latest, { initializedAt = now }) => Math.max(latest, initializedAt), 0);
  return pending
    .filter(({ workload, createdAt }) => baseline.known.has(workload.id) && isSince(createdAt, progress.startedAt))
    .flatMap(({ workload, name, createdAt, reason }): Concern[] => {
      const concern = { awaited: `${workload.title} to find a node`, allowanceMs: 0 };
      if (now - Math.max(createdAt, roomAt) < findLimits(snapshot).readyMs)
        return createdAt > Date.parse(progress.leftAt ?? '') ? [] : [concern];
      const message = `${workload.title} (the pod ${name}) finds no node${reason ? ` (${reason})` : ''}.`;
      return [{ ...concern, verdict: stalled('NoRoomForPods', message) }];
    });
}

export function weighEvidence(snapshot: Snapshot, baseline: Baseline): Evidence {
  const { progress, nodes } = snapshot;
  // Until a node has drifted, nothing says that new nodes differ from the old.
  const isChanging =
    progress.hasBegun || baseline.known.size > 0 || nodes.some(({ isOld, isDrifted }) => isOld && isDrifted);
  const fresh = nodes.filter(
    (node) => isChanging && !node.isDrifted && !node.leavingSince && isSince(node.launchedAt, progress.startedAt),
  );
  const placed = fresh.flatMap((node) =>
    (node.pods ?? []).map((pod): Placed => ({ pod, node, health: judgePod(pod, node, snapshot) })),
  );
  // A new node that is pinned may yet turn out to be drifted by a further change.
  const well = placed.filter(({ node, health }) => health === 'well' && !node.isOld);
  const byWorkload = groupBy(
    placed.filter(({ pod }) => pod.workload.kind !== 'task'),
    ({ pod }) => pod.workload.id,
  );
  // A node that was last read before the wave had left may have got its pods since.
  const unread = fresh.filter(
    ({ pods, readAt, initializedAt }) => initializedAt && (!pods || readAt < Date.parse(progress.leftAt ?? '')),
  );
  return {
    tried: new Set(well.map(({ pod }) => pod.workload.id)),
    workingPools: new Set(well.filter(({ pod }) => pod.workload.kind !== 'daemon').map(({ node }) => node.pool)),
    concerns: [
      ...[...byWorkload.values()].flatMap((pods) => judgeWorkload(pods, baseline, snapshot)),
      ...fresh.filter(({ initializedAt }) => !initializedAt).flatMap((node) => judgeJoining(node, fresh, snapshot)),
      ...(progress.hasBegun ? judgePending(fresh, baseline, snapshot) : []),
      ...unread.map(({ name }) => ({ awaited: `the pods of ${name} to be read`, allowanceMs: 0 })),
    ],
  };
}
