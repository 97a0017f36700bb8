// When a teardown forces nodes, when it gives up, and what it then reports.
import { SECOND_MS } from '../../base/clock.ts';
import { listSome } from '../../base/text.ts';
import type { AgentConfig } from '../../contract/config.ts';
import type { TeardownProgress } from '../../contract/status.ts';
import { bad, good, type Verdict } from '../verdict.ts';

/** What a teardown is waiting for. */
export interface Blocker {
  /** Completes the sentence "Waiting for …". */
  readonly what: string;
  /** Whether it is a server that does not answer. */
  readonly unreachable?: boolean;
}

/** What EC2 said of the cluster's instances: their ids, or why it gave none. */
export interface Ec2Answer {
  readonly ids?: readonly string[];
  readonly error?: string;
}

type Limits = AgentConfig['teardown'];

const secondsSince = (time: number, now: number): number => (now - time) / SECOND_MS;

export const isGraceOver = ({ startedAt }: TeardownProgress, limits: Limits, now: number): boolean =>
  secondsSince(Date.parse(startedAt), now) >= limits.gracefulSeconds;

export function shouldGiveUp(
  { startedAt }: TeardownProgress,
  limits: Limits,
  now: number,
  unreachableSince?: number,
): boolean {
  if (secondsSince(Date.parse(startedAt), now) >= limits.deadlineSeconds) return true;
  return unreachableSince !== undefined && secondsSince(unreachableSince, now) >= limits.unreachableSeconds;
}

export function ec2Blocker({ ids, error }: Ec2Answer): Blocker | undefined {
  if (!ids) return { what: `EC2. ${error}`, unreachable: true };
  return ids.length ? { what: `Karpenter to terminate ${listSome(ids)}.` } : undefined;
}

/** The condition `TeardownHealthy` once a teardown has ended. `blocker` is what it gave up waiting for, if anything. */
export function teardownOutcome(
  blocker: Blocker | undefined,
  leaked: readonly string[],
  ec2Answered: boolean,
): Verdict {
  if (!blocker) return good('TeardownComplete', 'The teardown is complete. No instance is left.');
  const gaveUp = `The teardown gave up waiting for ${blocker.what}`;
  const remedy = "Terminate the instances that have this cluster's tag and the tag karpenter.sh/nodepool.";
  if (leaked.length)
    return bad('InstancesLeaked', `These instances are left running: ${listSome(leaked, 200)}. ${gaveUp}`, remedy);
  const left = ec2Answered ? 'No instance is left.' : 'It is not known whether instances are left.';
  return bad('TeardownIncomplete', `${left} ${gaveUp}`, remedy);
}
