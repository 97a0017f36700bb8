// The change to one cluster's directory, or to one bootstrap.
import type { RolloutPolicy } from '../../core/contract/rollout-policy.ts';
import type { ClusterEntry, MovingDefault } from '../../core/contract/tree.ts';
import type { Edits } from '../../clients/git/snapshot.ts';
import type { ChangeAction } from './report.ts';

/** With the shortest name that means this cluster alone, in the fleet and on the branch. */
export type NamedEntry = ClusterEntry & { readonly name: string };

/** A cluster as the branch has it. */
export interface StoredCluster {
  /** From the root of the repository. */
  readonly dir: string;
  readonly entry: ClusterEntry;
  /** The `gitops.path` of its tree, if that is not the tree which is being published. */
  readonly otherTree?: string;
}

export interface UnitChange {
  /** A cluster's shortest name, or a bootstrap's directory. */
  readonly subject: string;
  /** From the root of the repository. */
  readonly dir: string;
  readonly action: ChangeAction;
  readonly before?: ClusterEntry;
  readonly after?: ClusterEntry;
  /** For a cluster that is added here: the cluster with the same infraID that the branch has elsewhere. */
  readonly formerly?: StoredCluster;
  /** The settings that the fleet leaves to a default which moves with our releases. */
  readonly defaulted?: readonly MovingDefault[];
  /** For a bootstrap: the rollout settings that its index records. */
  readonly policy?: { readonly before?: RolloutPolicy; readonly after?: RolloutPolicy };
  /** The revision that the branch has, and the one that the change brings. */
  readonly revisions?: { readonly before?: string; readonly after?: string };
  /** Set if the change would drop what a user's own app has written. It says what. */
  readonly lostCustomization?: string;
  /** By path from the root of the repository. */
  readonly edits: Edits;
  /** The clusters whose objects the GitOps engine deletes because of this change, as the branch has them now. */
  readonly pruned: readonly NamedEntry[];
}

export const isCluster = (change: UnitChange): boolean => !!(change.before ?? change.after);
