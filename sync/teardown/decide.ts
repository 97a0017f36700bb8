// When a teardown forces nodes, when it gives up, and what it then reports.
import { isoTime, SECOND_MS } from '../../core/base/clock.ts';
import { listSome } from '../../core/base/text.ts';
import type { AgentConfig } from '../../core/contract/config.ts';
import type { TeardownProgress } from '../../core/contract/status.ts';
import { bad, healthy, type Verdict } from '../verdict.ts';

/** What a teardown is waiting for. */
export interface Blocker {
  /** Completes the sentence "Waiting for …". */
  readonly what: string;
  /** Whether it is a server that does not answer. */
  readonly unreachable?: boolean;
  /** Whether it usually passes within a second, and without any event. */
  readonly soon?: boolean;
}

/** What EC2 said of the cluster's instances: their ids, or why it gave none. */
export interface Ec2Answer {
  readonly ids?: readonly string[];
  readonly error?: string;
}

type Limits = AgentConfig['teardown'];

const secondsSince = (time: number, now: number): number => (now - time) / SECOND_MS;

export const newProgress = (cause: TeardownProgress['cause'], now: number): TeardownProgress => ({
  cause,
  startedAt: isoTime(now),
  finished: false,
  leakedInstances: [],
});

/** The start, moved later by the time that was spent paused. */
export const effectiveStart = ({ startedAt, pausedSeconds = 0 }: TeardownProgress): number =>
  Date.parse(startedAt) + pausedSeconds * SECOND_MS;

export const paused = (progress: TeardownProgress, now: number): TeardownProgress => ({
  ...progress,
  pausedAt: progress.pausedAt ?? isoTime(now),
});

export function resumed({ pausedAt, ...progress }: TeardownProgress, now: number): TeardownProgress {
  if (!pausedAt) return progress;
  return { ...progress, pausedSeconds: (progress.pausedSeconds ?? 0) + secondsSince(Date.parse(pausedAt), now) };
}

/** How long a deletion respects disruption budgets, unless `teardown.gracefulSeconds` is set. */
const DELETION_GRACE_SECONDS = 180;

/** A drain is of a living cluster, and so forces its nodes only if the user has set a time for that. */
export function isGraceOver(progress: TeardownProgress, limits: Limits, now: number): boolean {
  const { gracefulSeconds = progress.cause === 'deletion' ? DELETION_GRACE_SECONDS : Infinity } = limits;
  return secondsSince(effectiveStart(progress), now) >= gracefulSeconds;
}

/** A deletion then terminates what is left and gives up, while a drain only says so, and goes on. */
export const isPastDeadline = (progress: TeardownProgress, limits: Limits, now: number): boolean =>
  secondsSince(effectiveStart(progress), now) >= limits.deadlineSeconds;

/** Whether a server has not answered for too long. That ends a deletion only if EC2 shows that no instance is left. */
export const isUnreachableTooLong = (limits: Limits, now: number, unreachableSince?: number): boolean =>
  unreachableSince !== undefined && secondsSince(unreachableSince, now) >= limits.unreachableSeconds;

export const inProgress = ({ what }: Blocker): Verdict => healthy('InProgress', `Waiting for ${what}`);

export const drainStalled = ({ what }: Blocker): Verdict =>
  bad('DrainStalled', `The drain is overdue, and goes on. It waits for ${what}`);

export function ec2Blocker({ ids, error }: Ec2Answer): Blocker | undefined {
  if (!ids) return { what: `EC2. ${error}`, unreachable: true };
  return ids.length ? { what: `Karpenter to terminate ${listSome(ids)}.` } : undefined;
}

/** The condition `TeardownHealthy` once a teardown has ended. `blocker` is what a deletion gave up waiting for, if anything. */
export function teardownOutcome(
  blocker: Blocker | undefined,
  leaked: readonly string[],
  ec2Answered: boolean,
): Verdict {
  if (!blocker) return healthy('TeardownComplete', 'The teardown is complete. No instance is left.');
  const gaveUp = `The teardown gave up waiting for ${blocker.what}`;
  const remedy = "Terminate the instances that have this cluster's tag and the tag karpenter.sh/nodepool.";
  if (leaked.length)
    return bad('InstancesLeaked', `These instances are left running: ${listSome(leaked, 200)}. ${gaveUp}`, remedy);
  const left = ec2Answered ? 'No instance is left.' : 'It is not known whether instances are left.';
  return bad('TeardownIncomplete', `${left} ${gaveUp}`, remedy);
}
