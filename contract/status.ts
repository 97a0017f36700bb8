import * as z from 'zod/mini';
import { parseJson } from '../base/json.ts';

/** In the order of the chain: the first that is not True is the reason why a cluster is not Ready. */
export const CONDITION_TYPES = [
  'ConfigValid',
  'Active',
  'GuestReachable',
  'BundleApplied',
  'AccessCurrent',
  'BootDataValid',
  'NodeClassesCurrent',
  'TokenCurrent',
  'CSRsHandled',
  'SubnetsPublished',
  'TeardownHealthy',
] as const;
export type ConditionType = (typeof CONDITION_TYPES)[number];

const condition = z.object({
  type: z.string(),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string(),
  message: z.string(),
  remedy: z.optional(z.string()),
  lastTransitionTime: z.string(),
});

const statusSchema = z.object({
  format: z.literal(1),
  cluster: z.optional(z.string()),
  agentVersion: z.string(),
  karpenterVersion: z.optional(z.string()),
  conditions: z.array(condition),
  amis: z.optional(z.record(z.string(), z.string())),
  /** When HyperShift wrote the userData that the classes hold. */
  tokenIssuedAt: z.optional(z.string()),
  nodes: z.number(),
  nodeClaims: z.number(),
  vcpus: z.number(),
  teardown: z.optional(
    z.object({
      cause: z.enum(['draining', 'deletion']),
      startedAt: z.string(),
      finished: z.boolean(),
      leakedInstances: z.array(z.string()),
    }),
  ),
});

export type Condition = z.infer<typeof condition>;
/** `status.json` in the ConfigMap `hcp-karpenter-status`. */
export type AgentStatus = z.infer<typeof statusSchema>;
export type TeardownProgress = NonNullable<AgentStatus['teardown']>;

export const parseStatus = (text: string | undefined): AgentStatus | undefined =>
  statusSchema.safeParse(parseJson(text)).data;
