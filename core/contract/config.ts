import * as z from 'zod/mini';
import { parseJson } from '../base/json.ts';
import { ARCHITECTURES } from './node-class.ts';
import { STATES } from './tree.ts';

const seconds = z.number().check(z.minimum(0));

export const bootPoolsSchema = z
  .array(z.object({ name: z.string(), architecture: z.enum(ARCHITECTURES) }))
  .check(z.minLength(1));

const bootProfile = {
  /** The boot pools, one for each architecture. The first one's userData serves every architecture. */
  nodePools: bootPoolsSchema,
  /** What its KubeletConfig sets of the fields that a class's `kubelet` has. */
  kubelet: z.optional(z.record(z.string(), z.unknown())),
};

const hosted = z.object({
  type: z.literal('hosted'),
  hostedControlPlane: z.string(),
  credentials: z.enum(['agent', 'tokenMinter']),
  /** The default boot profile, for every class that no other lists. */
  ...bootProfile,
  profiles: z.optional(z.array(z.object({ classes: z.array(z.string()), ...bootProfile }))),
});

export const standaloneSchema = z.object({
  type: z.literal('standalone'),
  architectures: z.array(z.enum(ARCHITECTURES)).check(z.minLength(1)),
  machineSet: z.optional(z.string()),
  /** By architecture, in place of the MachineSets' own. */
  amis: z.optional(z.record(z.string(), z.string())),
});

/** `config.json` in the agent's ConfigMap. Unknown keys are dropped, so an older agent reads a newer config. */
const agentConfigSchema = z.object({
  /**
   * 2 if there are `profiles`, and 3 with `adopt`, `amis` or `state: detached`. An older agent has to refuse these: it would give
   * classes the wrong userData, or run a Karpenter that has to be stopped.
   */
  format: z.literal([1, 2, 3]),
  cluster: z.string(),
  /** The cluster's labels, for `status -l`. */
  labels: z.optional(z.record(z.string(), z.string())),
  /** For the dashboard. */
  ring: z.optional(z.string()),
  infraID: z.string(),
  region: z.string(),
  roleARN: z.string(),
  karpenterVersion: z.string(),
  karpenterReplicas: z.optional(z.int().check(z.minimum(1))),
  state: z.enum(STATES),
  adopt: z.optional(z.boolean()),
  /**
   * Which of the rendered Roles the agent has. Absent for that of 0.1.0. From 2 it may also read its boot pools and its
   * own Deployment and, on a standalone cluster, Karpenter's Lease and Events. From 3 it may read a probe, and delete its boot pools.
   */
  rbacVersion: z.optional(z.number()),
  platform: z.discriminatedUnion('type', [hosted, standaloneSchema]),
  /** The kinds that the bundle may hold besides those of every cluster. */
  gatedKinds: z.optional(z.array(z.string())),
  rotation: z.object({ preserveNodes: z.boolean(), maxWaitSeconds: seconds }),
  teardown: z.object({
    gracefulSeconds: seconds,
    unreachableSeconds: seconds,
    deadlineSeconds: seconds,
    retireSeconds: z.optional(seconds),
  }),
});

export type AgentConfig = z.infer<typeof agentConfigSchema>;
export type HostedConfig = z.infer<typeof hosted>;
/** A HyperShift NodePool with no replicas, which exists so that HyperShift generates userData and names an AMI. */
export type BootPool = HostedConfig['nodePools'][number];
export type StandaloneConfig = z.infer<typeof standaloneSchema>;

export const parseConfig = (text: string | undefined): AgentConfig | undefined =>
  agentConfigSchema.safeParse(parseJson(text)).data;

/** Whether the agent's Role has the rights that came with `rbacVersion` 2. */
export const hasHealthRights = ({ rbacVersion = 1 }: AgentConfig): boolean => rbacVersion >= 2;

export const hasProbeRights = ({ rbacVersion = 1 }: AgentConfig): boolean => rbacVersion >= 3;

export const DEFAULT_RETIRE_SECONDS = 3600;

/** How long a pool that has left Git may keep its nodes. */
export const retireSecondsOf = (config?: AgentConfig): number =>
  config?.teardown.retireSeconds ?? DEFAULT_RETIRE_SECONDS;
