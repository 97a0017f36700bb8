// The field `replacement` of the agent's status: how far the guarded replacement of a cluster's nodes has come.
import * as z from 'zod/mini';

export const replacementProgressSchema = z.object({
  /** When the agent last pinned nodes for a change. */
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
   * - `Replacing`: all is well so far.
   * - `Waiting`: a hold, a window or a freeze keeps the next nodes from going.
   * - `Stalled`: something is wrong or overdue, and nothing shows that the change has caused it.
   * - `Regressed`: a workload that ran on the old nodes fails on a new one, or new nodes do not initialize.
   * - `Blocked`: each node that is left has a budget or a pod that keeps it.
   */
  state: z.enum(['Replacing', 'Waiting', 'Stalled', 'Regressed', 'Blocked', 'Finished']),
  /** When it is Stalled or Regressed: a row of the table of reasons. */
  reason: z.optional(
    z.enum([
      'WorkloadRegressed',
      'NodesNotInitializing',
      'WorkloadInDoubt',
      'NoRoomForPods',
      'NodeNotTaken',
      'ReplacementOverdue',
    ]),
  ),
  message: z.string(),
  /** How many old nodes are left. */
  oldNodes: z.optional(z.number()),
  /** Whether every workload has been tried on a new node, or is named as blocked. */
  proved: z.optional(z.boolean()),
  /** The pools in which a new node has run workloads. A wave has at most one node of any other pool. */
  provedPools: z.array(z.string()),
  /** The nodes that were let go last, until their workloads have settled. */
  wave: z.array(z.object({ node: z.string(), pool: z.string() })),
  /** How many nodes may go at once. */
  size: z.number(),
  /** When a wave last began or lost a node. Deadlines count from here. Absent while the clock is stopped. */
  movedAt: z.optional(z.string()),
  /** When the last wave was found gone. The pods that were made until then are waited for. */
  leftAt: z.optional(z.string()),
  /** The nodes that Karpenter has not taken when they were let go, the latest last. They are tried after all others. */
  passedOver: z.optional(z.array(z.string())),
  /** Digests of the workloads that were seen well on old nodes. */
  baseline: z.array(z.string()),
  /** Set if `baseline` may lack some, because it is full or the status was lost. */
  isPartial: z.optional(z.boolean()),
  /** For each pod of those workloads that was failing on an old node: the digests of its workload and of that node. */
  ailing: z.optional(z.array(z.string())),
  /** Set if the change is a rollback, or urgent. Neither waits for a window. */
  priority: z.optional(z.enum(['rollback', 'urgent'])),
  /** Set if the rollout's order for this revision was meant for an earlier change. */
  ignoresOrder: z.optional(z.boolean()),
  /** In a rollback: when the change that failed began. The nodes that were launched since then go first. */
  failedSince: z.optional(z.string()),
});

export type ReplacementProgress = z.infer<typeof replacementProgressSchema>;
