// What a rollout tells one cluster's agent. It is the data of the ConfigMap `hcp-karpenter-rollout`, which is rendered
// empty into a file of its own. That file is the only one of a cluster that a rollout writes anything into.

/** From the cluster's directory. */
export const ROLLOUT_FILE = 'management/rollout.yaml';

export interface Orders {
  /** `true` for a cluster that has left the fleet. The agent then acts as with `state: draining`. */
  readonly drain?: string;
  /** The revision whose nodes may be replaced outside a window. */
  readonly urgent?: string;
  /** The revision to which the cluster is rolled back. It is delivered during a hold too. */
  readonly rollback?: string;
}
