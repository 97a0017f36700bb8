// The record of a rollout that is under way or halted. It is a file on the rendered branch, beside `clusters/`, and
// changes in the same commit as the clusters do.
import * as z from 'zod/mini';
import { Failure } from '../base/errors.ts';
import { parseJson } from '../base/json.ts';
import { STATES } from './tree.ts';

const ROLLOUT_FILE = 'hcp-karpenter-rollout.json';

const publishedCluster = z.object({
  /** Its shortest name. */
  name: z.string(),
  id: z.string(),
  managementCluster: z.string(),
  ring: z.string(),
  state: z.enum(STATES),
  revision: z.optional(z.string()),
  wasReady: z.boolean(),
  replacesNodes: z.boolean(),
  /** The commit that has its files as they were. Absent for a cluster that was added. */
  base: z.optional(z.string()),
});

const recordSchema = z.object({
  format: z.literal(1),
  /** A digest of the rendered fleet that the rollout leads to. */
  target: z.string(),
  /** The clusters of the batches that have passed their gates. */
  passed: z.array(publishedCluster),
  /** The last commit that changed clusters, unless it is known to have passed. A drain comes before a removal. */
  batch: z.optional(
    z.object({ ring: z.string(), purpose: z.enum(['publish', 'drain']), clusters: z.array(publishedCluster) }),
  ),
  /** The clusters that an earlier rollout changed and never saw pass. They go through the gates again. */
  unproved: z.array(publishedCluster),
  /** The probe that is on the branch, with a digest of the change that each of its trials tries out. */
  probe: z.optional(
    z.object({
      id: z.string(),
      name: z.string(),
      cluster: z.object({ id: z.string(), managementCluster: z.string() }),
      ring: z.string(),
      changes: z.array(z.string()),
      trials: z.array(z.string()),
    }),
  ),
  /** The digests of the changes that have passed a probe. */
  probed: z.array(z.string()),
  /** After a halt that is `final`, running it again is not enough: that would launch or publish what is known to be bad. */
  halted: z.optional(z.object({ message: z.string(), final: z.boolean() })),
});

export type RolloutRecord = z.infer<typeof recordSchema>;
export type PublishedCluster = z.infer<typeof publishedCluster>;

/** `path` is `gitops.path`. */
export const rolloutFile = (path: string): string => (path ? `${path}/${ROLLOUT_FILE}` : ROLLOUT_FILE);

export function parseRollout(text: string | undefined): RolloutRecord | undefined {
  if (text === undefined) return undefined;
  const record = recordSchema.safeParse(parseJson(text)).data;
  if (!record)
    throw new Failure(
      `${ROLLOUT_FILE} on the branch is damaged, or comes from a newer release. Restore it, or upgrade hcp-karpenter.`,
    );
  return record;
}
