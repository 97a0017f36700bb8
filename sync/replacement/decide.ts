// The guard's one decision. It is pure: a snapshot goes in, and a verdict and the marks that each node should have come out.
import { memoize } from 'es-toolkit';
import { isoTime } from '../../core/base/clock.ts';
import { sameJson } from '../../core/base/json.ts';
import { count } from '../../core/base/text.ts';
import type { ReplacementProgress } from '../../core/contract/replacement.ts';
import type { Mark } from '../../clients/guest/nodes.ts';
import { findBudgetBlocker } from '../blockers.ts';
import { isEvicted, type PodFacts } from '../pods.ts';
import { takeBaseline, type Baseline } from './baseline.ts';
import { findDoubt, judgePod, weighEvidence } from './evidence.ts';
import { finish, moveOn, type Situation } from './pace.ts';
import { findLimits, isUnproved, type NodeFacts, type Snapshot } from './snapshot.ts';
import { findObstacle, isEmpty } from './waves.ts';

/** How many empty nodes are free to go at a time. Each is read again in every turn. */
const MAX_EMPTY = 20;

export interface Decision {
  readonly progress: ReplacementProgress;
  /** By node. A node that is not here has no mark. */
  readonly marks: ReadonlyMap<string, Mark['state']>;
  /** The nodes of a failed change that have never initialized. Karpenter would leave them running. */
  readonly stillborn: readonly string[];
  /** In a rollback: the pods that the failed change has broken, and that block their own eviction by using up their budget. */
  readonly stuck: readonly { readonly node: string; readonly pod: PodFacts }[];
}

/** With `guard: false`, nodes are pinned only outside their windows, and nothing is proved. */
function decideUnguarded({ progress, stop }: Snapshot): ReplacementProgress {
  if (!progress.oldNodes) return finish(progress);
  const message = stop ?? "The nodes are replaced within their pools' budgets.";
  return { ...progress, proved: undefined, state: stop ? 'Waiting' : 'Replacing', reason: undefined, message };
}

function judge(situation: Situation): ReplacementProgress {
  const { progress, evidence, stop } = situation;
  const verdicts = evidence.concerns.flatMap(({ verdict }) => verdict ?? []);
  const trouble = verdicts.find(({ state }) => state === 'Regressed') ?? verdicts[0];
  const stopped = { ...progress, movedAt: undefined };
  if (trouble)
    return {
      ...stopped,
      ...trouble,
      message: `${trouble.message} Pinned: ${count(progress.oldNodes ?? 0, 'old node')}.`,
    };
  const isDue = situation.nodes.some(({ isOld, leavingSince }) => isOld && !leavingSince);
  return stop && isDue ? { ...stopped, state: 'Waiting', reason: undefined, message: stop } : moveOn(situation);
}

/** A cluster proves a change when each of its workloads is tried, or is named as blocked. Without a workload it proves nothing. */
function isProved({ state }: ReplacementProgress, { nodes, evidence, listUntried }: Situation): boolean {
  if (evidence.concerns.length || !evidence.workingPools.size) return false;
  return state === 'Blocked' || nodes.every((node) => !node.isOld || (node.pods && !listUntried(node).length));
}

function chooseReleased({ settings, stop, isStored, progress }: Snapshot): (node: NodeFacts) => boolean {
  if (!settings.guard) return ({ keptBy }) => !stop && !keptBy;
  const isMoving = !stop && (progress.state === 'Replacing' || progress.reason === 'NodeNotTaken');
  const wave = new Set(isMoving ? progress.wave.map(({ node }) => node) : []);
  // A node was chosen by what it ran some time ago, so it goes only once it has been read again.
  const movedAt = Date.parse(progress.movedAt ?? '');
  return ({ name, isReleased, readAt }) => wave.has(name) && (!!isReleased || (isStored && readAt > movedAt));
}

function chooseEmpty(snapshot: Snapshot): Set<NodeFacts> {
  const { nodes, progress } = snapshot;
  // The pods of a wave that tries them must not land on an empty node that is free to go.
  const mayGo = !progress.reason && (progress.proved || !progress.wave.length);
  const empty = nodes.filter(
    (node) => mayGo && node.isOld && node.isDrifted && isEmpty(node, snapshot) && !findObstacle(node, snapshot),
  );
  return new Set(empty.slice(0, MAX_EMPTY));
}

/** `watched` are the new nodes on which something is not well yet. */
export function chooseMarks(snapshot: Snapshot, watched: ReadonlySet<string | undefined>): Decision['marks'] {
  const { nodes, isOnHold, isFrozen } = snapshot;
  const isReleased = chooseReleased(snapshot);
  const empty = chooseEmpty(snapshot);
  const markOld = (node: NodeFacts): Mark['state'] => {
    if (isOnHold) return 'held';
    if (isReleased(node)) return 'released';
    return empty.has(node) ? 'empty' : 'held';
  };
  const markCurrent = ({ name, pods }: NodeFacts): Mark['state'] | undefined => {
    if (isOnHold || (isFrozen && (pods?.some(isEvicted) ?? true))) return 'stopped';
    return watched.has(name) ? 'watched' : undefined;
  };
  const marks = new Map<string, Mark['state']>();
  for (const node of nodes) {
    const mark = node.isOld ? markOld(node) : markCurrent(node);
    if (mark) marks.set(node.name, mark);
  }
  return marks;
}

function findRemovals(snapshot: Snapshot, baseline: Baseline): Pick<Decision, 'stillborn' | 'stuck'> {
  const { nodes, progress, budgets, isOnHold, now } = snapshot;
  const isRollback = progress.priority === 'rollback';
  const failed = nodes.filter(
    (node) => !isOnHold && node.isOld && node.isDrifted && !node.keptBy && isUnproved(node, progress),
  );
  const isStillborn = ({ initializedAt, leavingSince, launchedAt }: NodeFacts): boolean =>
    !initializedAt && !leavingSince && (isRollback || now - launchedAt >= findLimits(snapshot).joinMs);
  const isStuck = (pod: PodFacts, node: NodeFacts): boolean =>
    judgePod(pod, node, snapshot) === 'broken' &&
    !findDoubt(pod, baseline) &&
    !pod.keptUntil &&
    !!findBudgetBlocker(pod, budgets);
  return {
    stillborn: failed.filter(isStillborn).map(({ name }) => name),
    stuck: failed.flatMap((node) =>
      (node.pods ?? []).filter((pod) => isRollback && isStuck(pod, node)).map((pod) => ({ node: node.name, pod })),
    ),
  };
}

export function decide(given: Snapshot): Decision {
  const oldNodes = given.nodes.filter(({ isOld }) => isOld).length;
  const movedAt = oldNodes < (given.progress.oldNodes ?? 0) ? isoTime(given.now) : given.progress.movedAt;
  const counted = { ...given, progress: { ...given.progress, oldNodes, movedAt } };
  if (!given.settings.guard) {
    const progress = decideUnguarded(counted);
    return { progress, marks: chooseMarks({ ...given, progress }, new Set()), stillborn: [], stuck: [] };
  }
  const baseline = takeBaseline(counted);
  const evidence = weighEvidence(counted, baseline);
  const listUntried = memoize(({ pods = [] }: NodeFacts) =>
    [...new Set(pods.map(({ workload }) => workload.id))].filter(
      (id) => baseline.known.has(id) && !evidence.tried.has(id),
    ),
  );
  const situation = { ...counted, progress: { ...counted.progress, ...baseline.stored }, evidence, listUntried };
  const judged = judge(situation);
  const progress = {
    ...judged,
    proved: judged.state !== 'Regressed' && (judged.proved || isProved(judged, situation)),
  };
  const isStored = given.isStored && sameJson(progress.baseline, given.progress.baseline);
  const watched = new Set(evidence.concerns.map(({ node }) => node));
  return {
    progress,
    marks: chooseMarks({ ...given, progress, isStored }, watched),
    ...findRemovals(counted, baseline),
  };
}
