// A fleet's `spec.rollout` with its defaults. Each bootstrap's index records it, so that a change of it shows in a diff.
import * as z from 'zod/mini';

const ringSchema = z.object({
  name: z.string(),
  /** Without it, batches start with one cluster and grow. */
  batchSize: z.optional(z.number()),
  soakSeconds: z.number(),
  maxUnhealthy: z.number(),
  waitForNodes: z.boolean(),
  approval: z.optional(z.boolean()),
  /** The names of the team's checks. What they run is not recorded, since the engines read this. */
  checks: z.optional(z.array(z.string())),
});

export const rolloutPolicySchema = z.object({
  /** In order. The last takes every cluster that is left. */
  rings: z.array(ringSchema),
  timeoutSeconds: z.number(),
  probe: z.enum(['first', 'every', 'never']),
  onFailure: z.enum(['rollback', 'halt']),
});

export type Ring = z.infer<typeof ringSchema>;
export type RolloutPolicy = z.infer<typeof rolloutPolicySchema>;
