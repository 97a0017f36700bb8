// All that a rollout decides from, and what it can decide.
import { SECOND_MS } from '../../core/base/clock.ts';
import type { RolloutRecord } from '../../core/contract/rollout.ts';
import type { ClusterEntry } from '../../core/contract/tree.ts';
import type { Observe } from '../observe/observer.ts';
import type { Member } from './members.ts';
import type { Policy } from './rings.ts';

export type Look = Observe;

/** How long this run has waited, in milliseconds. A new run waits anew. */
export interface Waits {
  /** Since the first of an unbroken series of decisions that have each asked for this key. */
  running(key: string): number;
  /** Since this key was first asked for. */
  total(key: string): number;
}

export interface Situation {
  readonly record: RolloutRecord;
  readonly members: readonly Member[];
  readonly policy: Policy;
  /** The ring after which to stop. */
  readonly until?: string;
  /** The commit that the branch is at. */
  readonly tip?: string;
  readonly look: Look;
  readonly waits: Waits;
  readonly now: number;
}

export interface Wait {
  readonly type: 'wait';
  /** What is waited for, in words that change only when that does. */
  readonly what: string;
  readonly detail?: string;
}

export interface Halt {
  readonly type: 'halt';
  readonly message: string;
  readonly final?: boolean;
}

/** Why a rollout cannot go on now. */
export type Hold = Wait | Halt;

export const waitFor = (what: string, detail?: string): Wait => ({ type: 'wait', what, detail });

/** Waits for as long as the timeout allows, and then halts with this message. */
export function waitOrHalt({ waits, policy }: Situation, key: string, wait: Wait, message: string): Hold {
  if (waits.running(key) < policy.timeoutMs) return wait;
  return { type: 'halt', message: `After ${policy.timeoutMs / SECOND_MS} s: ${message}` };
}

/** A management cluster that does not answer says nothing of its clusters' health. */
export function holdForSight(
  situation: Situation,
  clusters: readonly Pick<ClusterEntry, 'id' | 'managementCluster'>[],
): Hold | undefined {
  const unseen = clusters.find((each) => situation.look(each).error);
  if (!unseen) return undefined;
  const { error } = situation.look(unseen);
  const what = `the management cluster ${unseen.managementCluster}`;
  return waitOrHalt(
    situation,
    what,
    waitFor(`${what} to answer`, error),
    `${what} does not answer, so the health of its clusters is unknown. ${error}`,
  );
}
