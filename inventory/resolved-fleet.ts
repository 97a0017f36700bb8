import type { OwnPrices } from '../core/ec2/own-prices.ts';
import type { Cluster, GitOps, Patch, RolloutSettings } from './cluster.ts';
import type { Problem } from './problems.ts';

export interface Fleet {
  readonly gitops?: GitOps;
  readonly rollout?: RolloutSettings;
  /** What the file of `spec.prices` holds. */
  readonly prices?: OwnPrices;
  /** In order of id. */
  readonly clusters: readonly Cluster[];
  readonly skipped: readonly { readonly id: string; readonly reason: string }[];
  readonly warnings: readonly Problem[];
  /** The patches of all layers of settings, as they are written. */
  readonly patches?: readonly Patch[];
}
