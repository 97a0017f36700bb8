// How fast held nodes are let go: one, and after each time of health twice as many, within each pool's own budget.
import { isoTime, SECOND_MS } from '../../core/base/clock.ts';
import { count, listSome } from '../../core/base/text.ts';
import type { ReplacementProgress } from '../../core/contract/replacement.ts';
import type { Evidence } from './workloads.ts';

/** These bound the size of the status. */
const MAX_WAVE = 64;
const MAX_BASELINE = 300;
const MAX_PROVED_POOLS = 100;

interface Start extends Pick<ReplacementProgress, 'revision' | 'priority' | 'isFromGit'> {
  readonly earlier?: ReplacementProgress;
  /** The release that was applied before the change. */
  readonly release?: string;
}

/** When the change began that a rollback takes back. One revision may take several writes, and each begins the change anew. */
function findFailedSince({ revision, priority, earlier }: Start): string | undefined {
  if (earlier?.failedSince && earlier.revision === revision && earlier.state !== 'Finished') return earlier.failedSince;
  return priority === 'rollback' ? earlier?.startedAt : undefined;
}

/** A change on top of one that has not finished starts the pace again, and forgets nothing of the workloads. */
export function newProgress(changedAt: string, start: Start): ReplacementProgress {
  const { revision, priority, earlier, release } = start;
  const {
    startedAt = changedAt,
    baseline = [],
    fromRelease = release,
  } = earlier?.state === 'Finished' ? {} : (earlier ?? {});
  return {
    changedAt,
    startedAt,
    revision,
    priority,
    isFromGit: start.isFromGit,
    failedSince: findFailedSince(start),
    fromRelease,
    state: 'Replacing',
    message: 'The nodes are held, until Karpenter has seen which of them the change drifts.',
    provedPools: [],
    wave: [],
    size: 1,
    baseline,
  };
}

/** Timestamps of objects are in whole seconds. */
export const isSince = (time: number, since: string): boolean => time > Date.parse(since) - 1000;

/** Whether a drifted node was launched with a change that failed or never finished. Replacing it costs no proved node. */
export const hasUnprovedChange = (launchedAt: number, { failedSince, startedAt }: ReplacementProgress): boolean =>
  isSince(launchedAt, failedSince ?? startedAt);

/** The workloads of nodes that are about to go come first, since only they may have no other pod. */
export const addToBaseline = (
  { baseline }: ReplacementProgress,
  first: readonly string[],
  last: readonly string[] = [],
): string[] => [...new Set([...first, ...baseline, ...last])].slice(0, MAX_BASELINE);

export interface PaceFacts {
  /** The held nodes that still exist, and those of them that have been let go. */
  readonly oldNodes: number;
  readonly leaving: readonly string[];
  readonly evidence: Evidence;
  /** Whether workloads run on a new node that stands in for this pool's. */
  readonly hasWorkingSuccessor: (pool: string) => boolean;
  /** Why no node may go now, if a hold or a window says so. */
  readonly stop?: string;
  readonly settleSeconds: number;
  readonly now: number;
}

const having = (
  progress: ReplacementProgress,
  state: ReplacementProgress['state'],
  message: string,
): ReplacementProgress => ({ ...progress, state, message });

/** A wave whose pods found room on old nodes shows nothing of the change, so the next is no larger. */
function closeWave(progress: ReplacementProgress, { hasWorkingSuccessor }: PaceFacts): ReplacementProgress {
  const shown = progress.wave.map(({ pool }) => pool).filter(hasWorkingSuccessor);
  return {
    ...progress,
    wave: [],
    healthySince: undefined,
    proved: shown.length > 0 || progress.proved,
    provedPools: [...new Set([...progress.provedPools, ...shown])].slice(-MAX_PROVED_POOLS),
    size: shown.length ? Math.min(Math.max(2 * progress.wave.length, progress.size), MAX_WAVE) : progress.size,
  };
}

/** Gives the progress with an empty wave once the last has gone and its successors have settled. */
function followWave(progress: ReplacementProgress, facts: PaceFacts): ReplacementProgress {
  const { leaving, evidence, stop, settleSeconds, now } = facts;
  const unsettled = { ...progress, healthySince: undefined };
  if (leaving.length)
    return stop
      ? having(unsettled, 'Waiting', stop)
      : having(unsettled, 'Replacing', `Waiting for Karpenter to replace ${listSome(leaving)}.`);
  if (evidence.starting) return having(unsettled, 'Replacing', `Waiting for ${evidence.starting} to be Ready.`);
  const { healthySince = isoTime(now) } = progress;
  if (now - Date.parse(healthySince) >= settleSeconds * SECOND_MS) return closeWave(progress, facts);
  return having(
    { ...progress, healthySince },
    'Replacing',
    `Watching the workloads on the new nodes for ${settleSeconds} s.`,
  );
}

export interface Pace {
  readonly progress: ReplacementProgress;
  /** Whether the next wave is to be chosen. */
  readonly wantsWave: boolean;
}

export function decidePace(before: ReplacementProgress, facts: PaceFacts): Pace {
  const { oldNodes, evidence, stop } = facts;
  const stay = (progress: ReplacementProgress): Pace => ({ progress, wantsWave: false });
  if (evidence.regression)
    return stay(
      having(
        { ...before, healthySince: undefined },
        'Regressed',
        `${evidence.regression} ${count(oldNodes, 'old node')} ${oldNodes === 1 ? 'is' : 'are'} held.`,
      ),
    );
  const progress = before.wave.length ? followWave(before, facts) : before;
  if (progress.wave.length) return stay(progress);
  if (!oldNodes)
    return stay(having({ ...progress, baseline: [], provedPools: [] }, 'Finished', 'No node is being replaced.'));
  return stop ? stay(having(progress, 'Waiting', stop)) : { progress, wantsWave: true };
}

export interface Candidate {
  readonly node: string;
  readonly pool: string;
}

/** The sizes that the next wave may have: in all, and by pool. The first node of a pool goes alone. */
export function limitWave(
  { provedPools, size }: ReplacementProgress,
  first: Candidate,
): { size: number; admits: (pool: string) => boolean } {
  return provedPools.includes(first.pool)
    ? { size, admits: (pool) => provedPools.includes(pool) }
    : { size: 1, admits: () => false };
}
