// All that a rollout decides from. Deciding is pure: `run/` does the reading and the writing.
import type { Build, Ledger } from '../../../core/contract/ledger.ts';
import type { RolloutPolicy } from '../../../core/contract/rollout-policy.ts';
import type { Selector } from '../../../core/contract/selector.ts';
import type { ClusterEntry } from '../../../core/contract/tree.ts';
import type { Bar } from '../../builds/bars.ts';
import type { Change } from '../../builds/change.ts';
import type { Observe } from '../../observe/observer.ts';

export interface FleetCluster {
  /** MANAGEMENT/NAMESPACE/NAME, its key in the ledger. */
  readonly key: string;
  /** Its shortest name. */
  readonly name: string;
  readonly ring: string;
  /** As the fleet has it, or, if it has left the fleet, as the branch does. */
  readonly entry: ClusterEntry;
  /** Set if the fleet no longer has it in this place. */
  readonly isLeaving?: boolean;
  /** For one that is new here: the same cluster on the management cluster that it leaves. */
  readonly movedFrom?: ClusterEntry;
}

/** One look at one of the team's checks. `unknown` is no evidence either way. */
export interface CheckResult {
  readonly result: 'passed' | 'failed' | 'unknown';
  /** Unless it has passed: the value, or what went wrong. */
  readonly detail: string;
  readonly at: number;
}

/** What is costly to find out, and so is asked for only when a decision needs it. */
export interface Facts {
  /** Nothing if the build lacks the cluster. */
  version(key: string, build: number): string | undefined;
  change(key: string, from: number, to: number): Change;
  /** A recent look, if there is one. */
  check(cluster: FleetCluster, name: string, build: number): CheckResult | undefined;
}

/** What a person says once. A run makes it only until its first commit has landed. */
export type Act =
  | { readonly type: 'retry' }
  | { readonly type: 'rollback'; readonly to?: number }
  | { readonly type: 'pause'; readonly reason: string; readonly by: string }
  | { readonly type: 'resume' }
  | { readonly type: 'approve'; readonly ring: string; readonly build?: number; readonly by: string };

export interface Request {
  /** `forward` is `rollout`. `back` only waits for the clusters that go back, and `record` for nothing. */
  readonly goal: 'forward' | 'back' | 'record';
  readonly act?: Act;
  readonly until?: string;
  readonly only?: Selector;
  /** Takes the place of the stored selectors. Empty for `--skip none`. */
  readonly skip?: readonly string[];
  readonly urgent?: boolean;
  readonly consent: Selector;
  /** The clusters that may go although they are not drained. */
  readonly allowRemove: Selector;
}

export interface RolloutState {
  readonly ledger: Ledger;
  /** Set if the ledger was taken from the branch's history, and has to be committed again. */
  readonly isRestored?: boolean;
  /** The fleet directory as a build, unless the ledger's last is the same. */
  readonly newBuild?: Build;
  /** In order of name: those of the fleet, and those that only the branch still has. */
  readonly clusters: readonly FleetCluster[];
  readonly hasBranch: boolean;
  /** Whether a bootstrap differs. */
  readonly hasOtherChanges?: boolean;
  /** Why the fleet directory cannot be published. */
  readonly refusals: readonly string[];
  readonly policy: RolloutPolicy;
  readonly request: Request;
  readonly observe: Observe;
  readonly facts: Facts;
  readonly now: number;
}

/** What a cluster is kept waiting by. `report/` has the words for each. */
export type Cause =
  | { readonly type: 'paused' | 'consent' | 'later' | 'skipped' | 'turn' }
  | { readonly type: 'approval' | 'earlierRing'; readonly ring: string; readonly build: number }
  | { readonly type: 'window'; readonly opensAt: number }
  | { readonly type: 'check'; readonly name: string; readonly look?: CheckResult }
  | { readonly type: 'probe'; readonly step?: string; readonly why?: string }
  | { readonly type: 'held' | 'unseen' | 'unready' | 'ready' | 'return' | 'drain' | 'leave'; readonly why: string }
  | { readonly type: 'nodes'; readonly left: number; readonly why?: string }
  | { readonly type: 'soak'; readonly ring: string; readonly endsAt: number }
  | { readonly type: 'heldBack'; readonly by: FleetCluster; readonly build: number }
  | { readonly type: 'barred'; readonly bar: Bar }
  | { readonly type: 'failure'; readonly bar: Bar; readonly hasChange: boolean };

export interface Obstacle {
  readonly cluster: FleetCluster;
  readonly cause: Cause;
  /**
   * - `moving`: it ends by itself, or runs out of time.
   * - `indefinite`: a window or a person ends it, and it has no timeout.
   * - `blocked`: something else has to change. If nothing moves for `timeoutSeconds`, the rollout halts.
   * - `halted`: its time is up, or it has failed.
   * - `putOff`: the rollout may finish without this cluster.
   */
  readonly kind: 'moving' | 'indefinite' | 'blocked' | 'halted' | 'putOff';
}

export type Refusal =
  | { readonly type: 'source'; readonly message: string }
  | { readonly type: 'consent'; readonly cluster: FleetCluster; readonly removal: string }
  | { readonly type: 'lostFromBranch' | 'noBranch' | 'movesActive' | 'needsUrgent'; readonly cluster: FleetCluster }
  | { readonly type: 'unknownBuild' | 'endedBuild'; readonly build: number }
  | { readonly type: 'noLedger' };
