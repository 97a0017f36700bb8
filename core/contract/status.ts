import * as z from 'zod/mini';
import { isObject, parseJson } from '../base/json.ts';
import { oneLine } from '../base/text.ts';
import { backlogSchema, censusSchema, driftSchema } from './census.ts';
import { holdSchema } from './hold.ts';
import { probeProgressSchema } from './probe.ts';
import { replacementProgressSchema } from './replacement.ts';

/** In the order of the chain: the first that is not True is the reason why a cluster is not Ready. */
export const CONDITION_TYPES = [
  'ManagementReachable',
  'ConfigValid',
  'Active',
  'GuestReachable',
  'BundleApplied',
  'AccessCurrent',
  'BootDataValid',
  'NodeClassesCurrent',
  'TokenCurrent',
  'KarpenterAvailable',
  'NodePoolsReady',
  'CSRsHandled',
  'SubnetsPublished',
  'NodesJoining',
  'ReplacementHealthy',
  'WithinBounds',
  'NothingStuck',
  'TeardownHealthy',
  'RevisionApplied',
] as const;
export type ConditionType = (typeof CONDITION_TYPES)[number];

const condition = z.object({
  type: z.string(),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string(),
  message: z.string(),
  remedy: z.optional(z.string()),
  /** The reasons of further warnings, which the message has too. */
  otherWarnings: z.optional(z.array(z.string())),
  lastTransitionTime: z.string(),
});

const statusSchema = z.object({
  format: z.literal(1),
  cluster: z.optional(z.string()),
  agentVersion: z.string(),
  /** As configured. */
  karpenterVersion: z.optional(z.string()),
  /** The image that Karpenter's available pods run. */
  karpenterImage: z.optional(z.string()),
  /** The revision of the cluster's rendered directory that is applied in full. Absent while another is being applied. */
  revision: z.optional(z.string()),
  revisionAppliedAt: z.optional(z.string()),
  conditions: z.array(condition),
  amis: z.optional(z.record(z.string(), z.string())),
  /** When HyperShift wrote the userData that the classes hold. */
  tokenIssuedAt: z.optional(z.string()),
  nodes: z.number(),
  nodeClaims: z.number(),
  vcpus: z.number(),
  pools: z.optional(
    z.array(
      z.object({
        name: z.string(),
        nodeClass: z.optional(z.string()),
        nodes: z.number(),
        drifted: z.number(),
        launching: z.number(),
        /** Of its nodes: their vCPUs, and how many have each architecture. */
        vcpus: z.optional(z.number()),
        architectures: z.optional(z.record(z.string(), z.number())),
        /** The `limits.cpu` that its owner asks for, and its share of the cluster's limit if that is lower. */
        cpuLimit: z.optional(z.number()),
        cpuShare: z.optional(z.number()),
        /** For a pool that has left Git: since when, and with `teardown.retireSeconds` when it is deleted, whatever nodes it has. */
        retiringSince: z.optional(z.string()),
        retiringUntil: z.optional(z.string()),
      }),
    ),
  ),
  /** The sums of the pools for which `pools` has no room. */
  unlistedPools: z.optional(
    z.object({ pools: z.number(), nodes: z.number(), drifted: z.number(), launching: z.number() }),
  ),
  /** Since when the guest's nodes have been ours. From then on, nothing in the guest can say otherwise. */
  oursSince: z.optional(z.string()),
  /** Since when no node has been drifted, and no pool retiring. Absent while one is. */
  nodesCurrentSince: z.optional(z.string()),
  probe: z.optional(probeProgressSchema),
  /** The OpenShift release that the default class was last found to boot. */
  release: z.optional(z.string()),
  hold: z.optional(holdSchema),
  /** By resource: how much of the cluster's limit is used. */
  limits: z.optional(z.record(z.string(), z.object({ used: z.number(), limit: z.number() }))),
  /** The nodes of HyperShift's own NodePools, which are not Karpenter's. */
  fixedNodes: z.optional(z.array(z.object({ pool: z.string(), nodes: z.number() }))),
  census: z.optional(censusSchema),
  /** What has drifted the nodes that are drifted now. */
  drift: z.optional(driftSchema),
  backlog: z.optional(backlogSchema),
  /** The last replacement of nodes that the agent has guarded. */
  replacement: z.optional(replacementProgressSchema),
  /** The hand-over of running nodes from another Karpenter. */
  adoption: z.optional(
    z.object({
      withoutKarpenterSince: z.string(),
      /** False if the other Karpenter had gone before this agent looked, so that the time above is too late. */
      sinceIsKnown: z.boolean(),
      startedAt: z.optional(z.string()),
      /** When the claims had been prepared, and our Karpenter could start. */
      handedOverAt: z.optional(z.string()),
      /** Once our Karpenter runs and the claims have its hash. */
      result: z.optional(
        z.object({ nodesKept: z.number(), nodesDrifted: z.number(), secondsWithoutKarpenter: z.number() }),
      ),
    }),
  ),
  teardown: z.optional(
    z.object({
      cause: z.enum(['draining', 'deletion']),
      startedAt: z.string(),
      /** When the present pause began, and how long earlier ones lasted. Neither counts against a deadline. */
      pausedAt: z.optional(z.string()),
      pausedSeconds: z.optional(z.number()),
      finished: z.boolean(),
      leakedInstances: z.array(z.string()),
    }),
  ),
});

export type Condition = z.infer<typeof condition>;
/** `status.json` in the ConfigMap `hcp-karpenter-status`. */
export type AgentStatus = z.infer<typeof statusSchema>;
export type Adoption = NonNullable<AgentStatus['adoption']>;
export type PoolCounts = NonNullable<AgentStatus['pools']>[number];
export type TeardownProgress = NonNullable<AgentStatus['teardown']>;

/** Messages quote the guest, whose tenant must not be able to make the status too large to store. */
const MAX_TEXT_LENGTH = 5000;

function withPlainText(value: unknown): unknown {
  if (typeof value === 'string') return oneLine(value, MAX_TEXT_LENGTH);
  if (Array.isArray(value)) return value.map(withPlainText);
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, withPlainText(inner)]));
}

/** The status with each of its texts as one printable line of bounded length. The writer and every reader apply it. */
export const plainStatus = <T extends Partial<AgentStatus>>(status: T): T => withPlainText(status) as T;

export function parseStatus(text: string | undefined): AgentStatus | undefined {
  const status = statusSchema.safeParse(parseJson(text)).data;
  return status && plainStatus(status);
}

/** A condition that is True and yet has a remedy is a warning: nodes can come, but someone should look. */
export const isWarning = ({ status, remedy }: Pick<Condition, 'status' | 'remedy'>): boolean =>
  status === 'True' && !!remedy;

export const listWarnings = (each: Condition): string[] =>
  isWarning(each) ? [each.reason, ...(each.otherWarnings ?? [])] : [];
