// A probe tries a change out on one node. `rollout` publishes it, and the agent carries it out and reports on it.
import * as z from 'zod/mini';
import { parseJson } from '../base/json.ts';
import { bootPoolsSchema, standaloneSchema } from './config.ts';
import { fitName } from './names.ts';
import { ARCHITECTURES, type Architecture } from './node-class.ts';

export const PROBE_KEY = 'probe.json';

const anyObject = z.record(z.string(), z.unknown());

/** One node to launch. */
const trial = z.object({
  architecture: z.enum(ARCHITECTURES),
  /** The fleet's class and pool that it stands for. A class that no pool of the fleet uses is tried without one. */
  nodeClass: z.string(),
  pool: z.optional(z.string()),
  classSpec: anyObject,
  labels: z.record(z.string(), z.string()),
  requirements: z.array(anyObject),
  taints: z.array(anyObject),
  startupTaints: z.array(anyObject),
});

/** `probe.json` in the ConfigMap `hcp-karpenter-probe`. */
const probeSchema = z.object({
  format: z.literal(1),
  id: z.string(),
  /** Counted from when the agent first sees it. */
  timeoutSeconds: z.number(),
  /** Where the candidate boot data comes from. */
  platform: z.discriminatedUnion('type', [
    z.object({ type: z.literal('hosted'), nodePools: bootPoolsSchema }),
    standaloneSchema,
  ]),
  /** Launched one after the other, up to the first that fails. */
  trials: z.array(trial).check(z.minLength(1)),
});

export type Probe = z.infer<typeof probeSchema>;
export type Trial = z.infer<typeof trial>;

export const parseProbe = (text: string | undefined): Probe | undefined => probeSchema.safeParse(parseJson(text)).data;

/** The field `probe` of the agent's status. */
export const probeProgressSchema = z.object({
  id: z.string(),
  deadline: z.string(),
  /** The index of the present trial, and the step that it has yet to pass. */
  trial: z.number(),
  step: z.enum([
    'BootData',
    'Class',
    'Launch',
    'ClientCertificate',
    'Registration',
    'ServingCertificate',
    'NodeReady',
    'Initialized',
  ]),
  /** When Karpenter removes the present trial's node by itself. It is stored before the claim is created. */
  expiresAt: z.optional(z.string()),
  /** Whether the present trial's claim has been seen. It is never created a second time. */
  claimed: z.optional(z.boolean()),
  instances: z.array(z.string()),
  result: z.optional(z.enum(['Passed', 'Failed'])),
  /** What the step waits for, or why it failed. */
  message: z.string(),
  remedy: z.optional(z.string()),
  /** Whether its claims and classes have gone from the guest. */
  removed: z.optional(z.boolean()),
});

export type ProbeProgress = z.infer<typeof probeProgressSchema>;

/** Every probe of a cluster uses the same boot pools, so that the agent's Role can name them. */
export const probePoolName = (cluster: string, architecture: Architecture): string =>
  fitName(cluster, `-karpenter-probe-${architecture}`);
