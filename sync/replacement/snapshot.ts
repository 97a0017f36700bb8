// All that the guard decides from. Times are in milliseconds since the epoch.
import { SECOND_MS } from '../../core/base/clock.ts';
import type { ReplacementProgress } from '../../core/contract/replacement.ts';
import type { Replacement } from '../../core/contract/windows.ts';
import type { BudgetsByNamespace, PodFacts } from '../pods.ts';

/** A claim, with its Node if it has one. */
export interface NodeFacts {
  /** The Node's name, or until there is one the claim's. */
  readonly name: string;
  readonly pool: string;
  readonly launchedAt: number;
  /** Absent while it joins. `uninitialized` says what a node lacks that has registered. */
  readonly initializedAt?: number;
  readonly uninitialized?: string;
  /** Whether it is pinned for a change, and has not turned out to be current. */
  readonly isOld: boolean;
  readonly isDrifted: boolean;
  readonly isReleased?: boolean;
  /** Whether Karpenter has begun to replace it, and since when its claim is being deleted. */
  readonly isTaken?: boolean;
  readonly leavingSince?: number;
  /** The annotation with which a tenant keeps it. */
  readonly keptBy?: string;
  readonly hasGracePeriod?: boolean;
  /** Karpenter's last word on why it does not replace the node. */
  readonly event?: string;
  /** Absent until they have been read, which `readAt` dates. */
  readonly pods?: readonly PodFacts[];
  readonly readAt: number;
}

export interface PoolFacts {
  readonly isTenants: boolean;
  /** How many more of its nodes its disruption budgets let go now. */
  readonly budget: number;
  readonly isRetiring: boolean;
  readonly isStatic?: boolean;
  /** Whether it can launch no node beyond one that replaces another, and whether it cannot launch even that. */
  readonly isFull?: boolean;
  readonly lacksSpare?: boolean;
  /** The keys of its taints. */
  readonly taints?: readonly string[];
}

export interface Snapshot {
  readonly now: number;
  readonly settings: Pick<Replacement, 'guard' | 'readySeconds' | 'settleSeconds'>;
  readonly progress: ReplacementProgress;
  /** Whether the status has that progress. A node goes only then, since a later agent could not learn its workloads. */
  readonly isStored: boolean;
  readonly nodes: readonly NodeFacts[];
  readonly pools: ReadonlyMap<string, PoolFacts>;
  /** The pods without a node. Absent if they could not be read. */
  readonly pending?: readonly PodFacts[];
  readonly budgets: BudgetsByNamespace;
  /** Why no node may go now, if a hold, a window or a freeze says so. */
  readonly stop?: string;
  readonly isOnHold?: boolean;
  readonly isFrozen?: boolean;
}

export type Verdict = Pick<ReplacementProgress, 'state' | 'reason' | 'message'>;

export const stalled = (reason: Verdict['reason'], message: string): Verdict => ({ state: 'Stalled', reason, message });

/** Timestamps of objects are in whole seconds. */
export const isSince = (time: number, since: string): boolean => time > Date.parse(since) - SECOND_MS;

/** Whether it was launched with a change that has failed or never finished. Replacing it costs no proved node. */
export const isUnproved = ({ launchedAt }: NodeFacts, { failedSince, startedAt }: ReplacementProgress): boolean =>
  isSince(launchedAt, failedSince ?? startedAt);

/** Every limit is a multiple of `readySeconds`. Its default gives a node the 15 minutes that Karpenter gives it to join. */
export function findLimits({ settings }: Snapshot): Record<'readyMs' | 'settleMs' | 'takeMs' | 'joinMs', number> {
  const readyMs = settings.readySeconds * SECOND_MS;
  return { readyMs, settleMs: settings.settleSeconds * SECOND_MS, takeMs: 2 * readyMs, joinMs: 3 * readyMs };
}
