import * as z from 'zod';
import * as field from './fields.ts';
import { mergeJson, omit, type JsonObject } from '../base/json.ts';
import { FLEET_API_VERSION } from '../contract/names.ts';
import { ARCHITECTURES } from '../contract/node-class.ts';
import { isBranchName } from '../git/branch-name.ts';
import { DEFAULT_VERSION, KNOWN_GATES } from '../karpenter/releases.ts';

type Section<T extends z.ZodRawShape> = z.ZodObject<{ -readonly [K in keyof T]: z.ZodOptional<T[K]> }, z.core.$strict>;
const section = <T extends z.ZodRawShape>(shape: T): Section<T> => z.strictObject(shape).partial();

const seconds = z.number().min(0).max(86_400);
const amounts = section({ cpu: field.quantity, memory: field.quantity, 'ephemeral-storage': field.quantity });

/** Karpenter's Helm chart spells gates in lower camel case, which the controller itself ignores. */
function withControllerSpelling(gates: Record<string, boolean>): Record<string, boolean> {
  const spelt = (gate: string): string =>
    KNOWN_GATES.find((known) => known.toLowerCase() === gate.toLowerCase()) ?? gate;
  return Object.fromEntries(Object.entries(gates).map(([gate, on]) => [spelt(gate), on]));
}

const settingsSchema = section({
  managementCluster: field.dnsLabel.describe('The management cluster that runs this control plane.'),
  state: z.enum(['active', 'draining']).describe("draining removes all of the cluster's Karpenter nodes."),
  images: section({
    agent: field.image.describe('The hcp-karpenter image. Required.'),
    karpenter: field.image.describe("Karpenter's image, if not the upstream one."),
    controlPlaneOperator: field.image.describe('The image of the token minter and the availability prober.'),
  }),
  karpenter: section({
    version: z
      .string()
      .regex(/^1\.\d+\.\d+$/, 'Write a whole version without a v, such as 1.14.1.')
      .describe("Karpenter's release."),
    roleARN: field.roleARN.describe('The IAM role of Karpenter and the agent. Setting it opts a cluster in.'),
    logLevel: field.logLevel,
    interruptionQueue: field.queueName.describe('The SQS queue for interruption events.'),
    featureGates: z
      .record(z.string().regex(/^[A-Za-z0-9]+$/, 'A gate is named like SpotToSpotConsolidation.'), z.boolean())
      .overwrite(withControllerSpelling)
      .describe("Karpenter's feature gates, in its own spelling or its Helm chart's."),
    resources: section({ requests: amounts, limits: amounts }),
    credentials: z.enum(['agent', 'tokenMinter']).describe("Who keeps Karpenter's tokens current."),
    crdDir: z.string().min(1).describe('A directory of CRD files, from the fleet directory, for another release.'),
  }),
  nodes: section({
    edition: z.literal([1, 2]).describe('Which defaults the classes get. Raising it replaces nodes.'),
    architectures: z.array(z.enum(ARCHITECTURES)).min(1, 'Name amd64, arm64 or both.'),
    instanceProfile: field.iamName.describe("The default class's instance profile."),
    role: field.iamName.describe('A role for which Karpenter makes an instance profile.'),
    release: field.image.describe('The OpenShift release image of the nodes. A change replaces them.'),
    kubelet: field.kubeletConfig.describe('Kubelet configuration. A change replaces the nodes.'),
    config: field.configMapNames.describe(
      "ConfigMaps with machine configs, in the HostedCluster's namespace, for all classes.",
    ),
    tuningConfig: field.configMapNames.describe(
      "ConfigMaps with tuning configs, in the HostedCluster's namespace, for all classes.",
    ),
    machineSet: field.dnsName.describe('Standalone clusters: the MachineSet to take boot data from.'),
  }),
  proxy: section({
    httpProxy: field.proxyURL,
    httpsProxy: field.proxyURL,
    noProxy: z.string().regex(/^[\w.,:/* -]*$/, 'Write hosts, domains and CIDRs, joined by commas.'),
  }),
  monitoring: z.boolean().describe('Whether to render PodMonitors and alerts.'),
  issuerURL: field.httpsURL.describe("The cluster's OIDC issuer, where its own object does not give one."),
  rotation: section({
    preserveNodes: z.boolean().describe('Keep nodes when only the ignition token changes.'),
    maxWaitSeconds: z
      .number()
      .min(0)
      .max(7200)
      .describe('How long a rotation may wait for launches and for Karpenter.'),
  }),
  teardown: section({ gracefulSeconds: seconds, unreachableSeconds: seconds, deadlineSeconds: seconds }),
});

const SEGMENT = String.raw`\w[\w.-]*`;
const PATH = new RegExp(`^${SEGMENT}(/${SEGMENT})*$`);

const gitopsSchema = z.strictObject({
  repoURL: z
    .string()
    .regex(
      /^(?!https?:\/\/[^/]*@)[^\s{}]+$/,
      'Give the URL without credentials or spaces: it goes into Git. Pass a token in GIT_TOKEN.',
    )
    .optional()
    .describe('The repository of the rendered branch.'),
  branch: z
    .string()
    .regex(PATH, 'Write a branch name such as rendered.')
    .refine((name) => !PATH.test(name) || isBranchName(name), 'Git does not allow this branch name.')
    .default('rendered'),
  path: z
    .string()
    .overwrite((path) => path.replace(/^\.(\/|$)/, '').replace(/\/+$/, ''))
    .regex(
      new RegExp(`^$|${PATH.source}`),
      'Write a relative path of letters, digits, dots and dashes, such as fleet/rendered.',
    )
    .default(''),
  argocd: z.strictObject({ namespace: field.dnsLabel.default('argocd') }).optional(),
  flux: z
    .strictObject({
      namespace: field.dnsLabel.default('flux-system'),
      secretRef: field.dnsName.optional().describe('The Secret with credentials for the repository.'),
    })
    .optional(),
});

const override = z.strictObject({
  match: section({
    name: z.string().describe('NAMESPACE/NAME, or NAME in any namespace.'),
    labels: field.labels,
  }).refine((match) => match.name ?? match.labels, 'Give a name or labels.'),
  settings: settingsSchema,
});

export const fleetSchema = z.strictObject({
  apiVersion: z.literal(FLEET_API_VERSION),
  kind: z.literal('Fleet'),
  metadata: z.looseObject({}).optional(),
  spec: z.strictObject({
    gitops: gitopsSchema.optional(),
    defaults: settingsSchema.default({}),
    overrides: z.array(override).default([]),
  }),
});

export type FleetSpec = z.infer<typeof fleetSchema>['spec'];
/** Settings as a user writes them. */
export type Layer = z.infer<typeof settingsSchema>;

export const BUILT_IN: Layer = {
  managementCluster: 'local',
  state: 'active',
  images: {},
  karpenter: {
    version: DEFAULT_VERSION,
    logLevel: 'info',
    featureGates: {},
    resources: { requests: { cpu: '100m', memory: '512Mi' } },
    credentials: 'agent',
  },
  nodes: { edition: 1, architectures: ['amd64'] },
  monitoring: true,
  rotation: { preserveNodes: true, maxWaitSeconds: 600 },
  teardown: { gracefulSeconds: 180, unreachableSeconds: 120, deadlineSeconds: 1800 },
};

/**
 * Merges a class's spec, or the settings under `nodes`. Nodes have either a role or an instance profile, so naming one
 * drops the other. That holds only at this level: a tag named `role` is a tag like any other.
 */
export function mergeNodeSpec(under: JsonObject, over: JsonObject): JsonObject {
  const isDisplaced = (key: string): boolean =>
    (key === 'instanceProfile' && !!over.role) || (key === 'role' && !!over.instanceProfile);
  return mergeJson(omit(under, isDisplaced), over);
}

export const mergeLayers = (under: Layer, over: Layer): Layer => ({
  ...mergeJson(under, over),
  nodes: mergeNodeSpec(under.nodes ?? {}, over.nodes ?? {}),
});
