// All that a rollout decides from, and what it can decide. Deciding is pure: `run.ts` does the reading and the writing.
import type { Ledger } from '../../core/contract/ledger.ts';
import type { RolloutPolicy } from '../../core/contract/rollout-policy.ts';
import type { Selector } from '../../core/contract/selector.ts';
import type { ClusterEntry } from '../../core/contract/tree.ts';
import type { Replacement } from '../../core/contract/windows.ts';
import type { Observe } from '../observe/observer.ts';
import type { ClusterChange } from '../plan/parts.ts';

export type Trials = NonNullable<Ledger['probe']>['trials'];

/** What the fleet directory has for a cluster, and the branch does not. */
export interface Pending {
  /** A cluster that moves to another management cluster is `added` there, and has `leaving` set. */
  readonly action: 'added' | 'changed' | 'removed';
  readonly revision?: string;
  readonly change: ClusterChange;
  /** Each is one probe: the trials that share a boot profile. */
  readonly probes: readonly Trials[];
  /** Why nodes are removed, if they are. That needs consent. */
  readonly removal?: string;
  /** What the branch has of a cluster that leaves or moves, unless the user has let it go as it is. */
  readonly leaving?: ClusterEntry;
  /** Set for a cluster that the branch has, under this name or another. */
  readonly isKnown?: boolean;
  /** When its nodes may be replaced. */
  readonly replacement?: Replacement;
}

export interface FleetCluster {
  /** MANAGEMENT/NAMESPACE/NAME, its key in the ledger. */
  readonly key: string;
  /** Its shortest name. */
  readonly name: string;
  readonly ring: string;
  /** As the branch has it, or, if it is new, as the fleet does. */
  readonly entry: ClusterEntry;
  /** The revision on the branch. */
  readonly revision?: string;
  readonly pending?: Pending;
}

/** What the user has asked of this run. */
export interface Request {
  readonly until?: string;
  readonly only?: Selector;
  readonly skip?: Selector;
  readonly urgent?: boolean;
  readonly consent: Selector;
  /** A run makes these requests only until its first commit has landed. */
  readonly retry?: boolean;
  readonly rollBack?: boolean;
  /** Set for `rollback`, which never goes forward. */
  readonly onlyBack?: boolean;
}

export interface RolloutState {
  readonly ledger: Ledger;
  /** Set if the branch has lost its ledger, which then has to be committed again. */
  readonly ledgerIsLost?: boolean;
  /** In order of name: those of the fleet, and those that only the branch still has. */
  readonly clusters: readonly FleetCluster[];
  /** Whether files other than the clusters' differ, such as a bootstrap's. */
  readonly hasOtherChanges?: boolean;
  /** Why the fleet directory cannot be published. */
  readonly refusals: readonly string[];
  readonly policy: RolloutPolicy;
  /** A digest of the rendered fleet. */
  readonly target: string;
  /** The commit that the branch is at. Absent if there is no branch. */
  readonly tip?: string;
  readonly request: Request;
  readonly observe: Observe;
  readonly now: number;
}

/** What a commit does to a cluster's files. `publish` also removes a cluster that has left the fleet. */
export interface Action {
  readonly type: 'publish' | 'probe' | 'drain' | 'restore';
  readonly cluster: FleetCluster;
}

export interface Commit {
  readonly type: 'commit';
  readonly subject: string;
  readonly paragraphs: readonly string[];
  readonly ledger: Ledger;
  readonly actions: readonly Action[];
  /** Set for the last commit of a rollout, which also brings the files that belong to no cluster. */
  readonly finishes?: boolean;
}

export interface Wait {
  readonly type: 'wait';
  /** What is waited for, in words that change only when that does. */
  readonly what: string;
  readonly detail?: string;
  /** No step can come before this time, unless something goes wrong. */
  readonly until?: number;
}

export interface Ending {
  readonly type: 'end';
  /** `stopped` is for a run that another has taken over from, or whose pull request was closed. */
  readonly outcome: 'completed' | 'paused' | 'waiting' | 'halted' | 'rolledBack' | 'refused' | 'stopped';
  readonly message: string;
  /** The clusters that still have a change to come, and hold nothing up. */
  readonly putOff?: readonly string[];
}

export type Decision = Commit | Wait | Ending;

export const waitFor = (what: string, detail?: string, until?: number): Wait => ({ type: 'wait', what, detail, until });
