// The field `replacement` of the agent's status: how far the guarded replacement of a cluster's nodes has come.
import * as z from 'zod/mini';

export const replacementProgressSchema = z.object({
  /** When the agent last held nodes for a change. */
  changedAt: z.string(),
  /** When the first of the changes began that have yet to finish. The nodes launched since then are watched. */
  startedAt: z.string(),
  /** The revision that brought the change, and the release that the nodes had before it. */
  revision: z.optional(z.string()),
  fromRelease: z.optional(z.string()),
  /** Unset if the revision had been applied before, so that the change came from HyperShift or from AWS. */
  isFromGit: z.optional(z.boolean()),
  /** Set once a node has been let go. */
  hasBegun: z.optional(z.boolean()),
  /**
   * - `Replacing`: nodes are on their way out, or their successors are being watched.
   * - `Waiting`: a hold or a closed window keeps the next nodes from going.
   * - `Blocked`: every node that is left has a budget or a pod that keeps it.
   * - `Regressed`: a workload that ran on the old nodes does not run on the new.
   */
  state: z.enum(['Replacing', 'Waiting', 'Blocked', 'Regressed', 'Finished']),
  message: z.string(),
  /** Whether workloads have run on a new node for `replacement.settleSeconds`. */
  proved: z.optional(z.boolean()),
  /** The pools in which they have. The first node of any other pool goes alone. */
  provedPools: z.array(z.string()),
  /** The nodes that were let go last. They have yet to be followed by a time of health. */
  wave: z.array(z.object({ node: z.string(), pool: z.string() })),
  /** How many nodes may go at once. */
  size: z.number(),
  healthySince: z.optional(z.string()),
  /** Digests of the workloads that were seen Ready on old nodes. */
  baseline: z.array(z.string()),
  /** Set if the change is a rollback, or urgent. Neither waits for a window. */
  priority: z.optional(z.enum(['rollback', 'urgent'])),
  /** In a rollback: when the change that failed began. The nodes that were launched since then go first. */
  failedSince: z.optional(z.string()),
});

export type ReplacementProgress = z.infer<typeof replacementProgressSchema>;
