import * as z from 'zod/mini';
import { parseJson } from '../base/json.ts';
import { ARCHITECTURES } from './node-class.ts';
import { STATES } from './tree.ts';
import { DAYS } from './windows.ts';

const replacementSchema = z.object({
  guard: z.boolean(),
  readySeconds: z.number(),
  settleSeconds: z.number(),
  notBefore: z.optional(z.string()),
  windows: z.optional(
    z.array(z.object({ days: z.array(z.enum(DAYS)), start: z.string(), duration: z.number(), timeZone: z.string() })),
  ),
  freezes: z.optional(
    z.array(z.object({ from: z.string(), until: z.string(), timeZone: z.string(), reason: z.optional(z.string()) })),
  ),
});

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

export const CONFIG_FORMAT = 5;
/** An agent that is rendered with an earlier format knows nothing of the guard's marks on Nodes. */
export const FIRST_FORMAT_WITH_MARKS = 4;

/** `config.json` in the agent's ConfigMap. Every earlier format has a subset of these keys, and a later one is refused. */
const agentConfigSchema = z.object({
  format: z.int().check(z.minimum(1), z.maximum(CONFIG_FORMAT)),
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
  /** Whether the management cluster takes PrometheusRules. */
  monitoring: z.optional(z.boolean()),
  platform: z.discriminatedUnion('type', [hosted, standaloneSchema]),
  /** The kinds that the bundle may hold besides those of every cluster. */
  gatedKinds: z.optional(z.array(z.string())),
  rotation: z.object({ preserveNodes: z.boolean(), maxWaitSeconds: seconds }),
  replacement: z.optional(replacementSchema),
  /** By resource: the most that all pools together may have, as a quantity. */
  limits: z.optional(z.record(z.string(), z.string())),
  policy: z.optional(
    z.object({
      requireIMDSv2: z.boolean(),
      requireEncryption: z.boolean(),
      allowPublicIP: z.boolean(),
      instanceTypes: z.optional(z.array(z.string())),
      capacityTypes: z.optional(z.array(z.string())),
    }),
  ),
  /** For `status`. */
  controlPlaneRelease: z.optional(z.string()),
  /** The OpenShift release of the default boot profile, for tenants to be told. */
  release: z.optional(z.string()),
  teardown: z.object({
    gracefulSeconds: z.optional(seconds),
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

/** The boot pools of all profiles. */
export const bootPoolNames = (platform: HostedConfig): string[] =>
  [platform, ...(platform.profiles ?? [])].flatMap(({ nodePools }) => nodePools.map(({ name }) => name));
