// The fields of the agent's status that say what its nodes are, and what keeps nodes and pods from moving. All are bounded.
import * as z from 'zod/mini';

const shares = z.array(z.object({ name: z.string(), nodes: z.number(), vcpus: z.number() }));

export const censusSchema = z.object({
  /** The largest first. What does not fit is summed up as `(others)`. */
  releases: shares,
  instanceTypes: shares,
  capacityTypes: shares,
  /** For costs: how many nodes each pool has of each type. What does not fit is left out, and so has no known price. */
  instances: z.optional(
    z.array(z.object({ pool: z.string(), instanceType: z.string(), capacityType: z.string(), nodes: z.number() })),
  ),
  oldestNode: z.optional(z.object({ name: z.string(), since: z.string() })),
});

export const driftSchema = z.object({
  /** `outside` is for a change that did not come through Git: HyperShift's userData, an AMI, or what a selector finds in AWS. */
  cause: z.enum(['revision', 'outside', 'tenant']),
  revision: z.optional(z.string()),
  since: z.string(),
});

const troubles = z.object({ count: z.number(), examples: z.array(z.object({ name: z.string(), why: z.string() })) });

export const backlogSchema = z.object({
  /** Pods that Karpenter cannot place, with its reason. */
  pendingPods: z.optional(troubles),
  /** How many of those pods a pool's limits keep waiting, and which pools those are. */
  limited: z.optional(z.object({ pods: z.number(), pools: z.array(z.string()) })),
  /** Nodes that are not Ready, or have not initialized in time. */
  unreadyNodes: z.optional(troubles),
  /** The pools in which those use up the disruption budget, while drifted nodes wait. */
  spentBudgets: z.optional(z.array(z.string())),
  /** Drifted nodes that Karpenter may not disrupt, and nodes that have been draining for too long. */
  blockedNodes: z.optional(troubles),
  stuckNodes: z.optional(troubles),
});

export type Census = z.infer<typeof censusSchema>;
export type Share = Census['releases'][number];
export type Drift = z.infer<typeof driftSchema>;
export type Backlog = z.infer<typeof backlogSchema>;
export type Troubles = z.infer<typeof troubles>;

export const UNKNOWN_RELEASE = 'unknown';

/** The nodes that the status names as unable to leave. Those that are already draining come first. */
export const listKeptNodes = ({ stuckNodes, blockedNodes }: Backlog = {}): Troubles['examples'] =>
  [stuckNodes, blockedNodes].flatMap((each) => each?.examples ?? []);

export function describeDrift({ cause, revision }: Drift): string {
  if (cause === 'revision') return `the revision ${revision} from Git`;
  return cause === 'tenant' ? "the tenant's own edit of a pool or class" : 'a change from HyperShift or AWS';
}

const GIB = 2 ** 30;

/** Such as "cpu 56 of 64, memory 210Gi of 256Gi". */
export function describeUsage(usage: Partial<Record<string, { used: number; limit: number }>> = {}): string {
  const format = (resource: string, amount = 0): string =>
    resource === 'memory' ? `${Math.round(amount / GIB)}Gi` : String(amount);
  return Object.entries(usage)
    .map(([resource, own]) => `${resource} ${format(resource, own?.used)} of ${format(resource, own?.limit)}`)
    .join(', ');
}
