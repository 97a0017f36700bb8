// What `diff` reports. These types are part of the package's interface.

export type ChangeAction = 'added' | 'changed' | 'removed';

export interface Impact {
  readonly object: string;
  readonly field: string;
  /** `replaced` and `removed` hold for all the nodes that the object governs; `may be replaced` for those that no longer match. */
  readonly nodes: 'replaced' | 'may be replaced' | 'removed';
  /** The fleet's pools whose nodes these are. A tenant's pools are not in Git, and may use the same classes. */
  readonly pools: readonly string[];
  /** In words, which of a tenant's pools share that fate. Absent if none does. */
  readonly tenantPools?: string;
  /** The old and the new value, cut short. */
  readonly from?: string;
  readonly to?: string;
}

export interface NodeCounts {
  readonly replaced: number;
  readonly mayBeReplaced: number;
  readonly removed: number;
  /** Of all these nodes. */
  readonly vcpus: number;
}

export interface RingSummary {
  readonly name: string;
  /** How many of its clusters change, and how many of those have nodes replaced or removed. */
  readonly clusters: number;
  readonly clustersLosingNodes: number;
  /** How many of the fleet's pools have each fate. */
  readonly pools: Omit<NodeCounts, 'vcpus'>;
  /** Only in a live report, and without the `uncounted` clusters, which have no status. */
  readonly nodes?: NodeCounts;
  readonly uncounted?: number;
}

/** Something that a person should know or do before the change is merged. */
export interface Notice {
  readonly kind:
    | 'iam-policy'
    | 'feature-gate'
    | 'release-goes-back'
    | 'nodes-stay-behind'
    | 'closed-budget'
    | 'class-stays'
    | 'name-taken'
    | 'instance-types'
    | 'accelerators'
    | 'limit-dropped'
    | 'cost-rises'
    | 'rollout-settings'
    | 'will-wait'
    | 'begins-in-later-ring';
  readonly message: string;
}

export interface Downgrade {
  readonly from: string;
  readonly to: string;
}

/** A change that the guest's API server will not make. */
export interface Rejection {
  readonly object: string;
  readonly reason: string;
}

export interface ObjectChange {
  readonly object: string;
  readonly action: ChangeAction;
  /** Lines that start with a space, + or -; `@@` parts the hunks. */
  readonly patch: string[];
}

export interface ChangeGroup {
  readonly action: ChangeAction;
  /** Cluster ids, or bootstrap directories. */
  readonly subjects: string[];
  /** As the first subject has them. */
  readonly objects: ObjectChange[];
}

export interface Report {
  /** The branch, if the repository does not have it. Every cluster then counts as added. */
  readonly missingBranch?: string;
  /** What the change does to nodes, in one sentence. */
  readonly summary: string;
  readonly rings: RingSummary[];
  readonly notices: (Notice & { clusters: string[] })[];
  readonly clusters: Record<ChangeAction, string[]>;
  readonly nodeImpacts: (Impact & { clusters: string[] })[];
  /** The clusters that `publish` would refuse to remove. */
  readonly unsafeRemovals: string[];
  /** The clusters that are detached, or removed while they are. Their nodes run on, and nothing looks after them. */
  readonly withoutKarpenter: string[];
  /** Why `publish` and `rollout` refuse the change, whatever their flags. */
  readonly refusals: string[];
  /** The clusters that go back to an older Karpenter, whose CRDs may lack fields that are in use. */
  readonly downgrades: (Downgrade & { clusters: string[] })[];
  /** The changes that a guest's API server will refuse. */
  readonly rejections: (Rejection & { clusters: string[] })[];
  readonly groups: ChangeGroup[];
}
