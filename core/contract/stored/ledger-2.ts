// Format 2 of the ledger, which knew no builds. It named a change by its fields, and a way back by a commit of the branch.
import * as z from 'zod/mini';

const optionalText = z.optional(z.string());
const flag = z.optional(z.literal(true));

const changeSchema = z.object({
  /**
   * One digest for each changed field: of its place, a dot, and of its new value. A part is the same in every cluster that
   * gets that value, whatever else a commit holds.
   */
  parts: z.array(z.string()),
  /** The first few fields, each with its old and new value. */
  lines: z.array(z.string()),
  replacesNodes: z.boolean(),
});

/** The last change that a rollout gave a cluster. */
const attemptSchema = z.object({
  revision: optionalText,
  /** A key of `changes`. */
  change: z.string(),
  ring: z.string(),
  /** The numbers of its rollout and of its batch. */
  rollout: z.number(),
  batch: z.number(),
  /** The commit that has the cluster's files as they were. Absent if there is no way back. */
  base: optionalText,
  /** The revision that it had in that commit. */
  from: optionalText,
  /** Set if the cluster was Ready before. Only then does it hold a batch up, or fail one. */
  wasReady: flag,
  /** What its status had as `replacement.changedAt` before. Only a later replacement says something of this change. */
  earlierReplacement: optionalText,
  urgent: flag,
});

const entrySchema = z.object({
  /** The last revision that passed here. */
  proved: optionalText,
  tried: z.optional(attemptSchema),
  /** Absent once `tried` has passed. In `waiting`, a hold or a closed window stops the clock. */
  phase: z.optional(z.enum(['applying', 'waiting', 'soaking', 'failed', 'returning', 'draining'])),
  /** When the phase began. Every time in the ledger is by the rollout's clock. */
  since: optionalText,
  /** In a soak: when the agent says that it became Ready. That is only compared with itself, to notice a break. */
  readyMark: optionalText,
  soakingSince: optionalText,
  /** Since when it has been seen not to be Ready, and since when with a fault that the change may have caused. */
  unreadySince: optionalText,
  failingSince: optionalText,
  /** A digest of the removal of nodes that someone has agreed to. */
  consent: optionalText,
});

export const secondLedgerSchema = z.object({
  format: z.literal(2),
  /** A digest of the rendered fleet that the last run worked toward. */
  target: z.string(),
  /** The number of the last rollout, whether that is still under way, and the number of its last batch. */
  rollout: z.number(),
  underWay: z.boolean(),
  batch: z.number(),
  /** Since when clusters have had changes to come, and none could get its own. */
  blockedSince: optionalText,
  probe: z.optional(
    z.object({
      id: z.string(),
      cluster: z.string(),
      since: z.string(),
      /** Each trial in words, with a digest of the change that it tries out. */
      trials: z.array(z.object({ label: z.string(), digest: z.string() })),
    }),
  ),
  /** The digests of the trials that have passed. */
  probed: z.array(z.string()),
  /** A failure without `parts` is from a record that did not name them. It stands for every change that replaces nodes. */
  failures: z.array(
    z.object({
      parts: z.optional(z.array(z.string())),
      lines: z.array(z.string()),
      message: z.string(),
      at: optionalText,
    }),
  ),
  /** By part: on how many clusters it has passed, in which rings, and whether workloads have run on a node that has it. */
  proofs: z.record(z.string(), z.object({ clusters: z.number(), rings: z.array(z.string()), workloads: flag })),
  changes: z.record(z.string(), changeSchema),
  /** By MANAGEMENT/NAMESPACE/NAME. */
  clusters: z.record(z.string(), entrySchema),
});

export type SecondLedger = z.infer<typeof secondLedgerSchema>;
export type SecondEntry = z.infer<typeof entrySchema>;
