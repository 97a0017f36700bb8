import { uniqWith } from 'es-toolkit';
import * as z from 'zod';
import { mergeJson, omit, sameJson, type JsonObject, type StringMap } from '../core/base/json.ts';
import { FLEET_API_VERSION, isReservedKey, LABELS } from '../core/contract/names.ts';
import { ARCHITECTURES } from '../core/contract/node-class.ts';
import { STATES } from '../core/contract/tree.ts';
import { DEFAULT_REPLACEMENT } from '../core/contract/windows.ts';
import { DEFAULT_VERSION, KNOWN_GATES } from '../core/karpenter/releases.ts';
import { CAPACITY_TYPES } from '../core/karpenter/requirements.ts';
import { DEFAULT_POLICY } from '../core/karpenter/tenant-policy.ts';
import { controllerEnvSchema, controllerSettingsSchema } from './controller-settings.ts';
import * as field from './fields.ts';
import { gitopsSchema } from './gitops.ts';
import { matchSchema } from './match.ts';
import { patchesSchema } from './patches/schema.ts';
import { replacementFields } from './replacement.ts';
import { rolloutSchema } from './rollout.ts';
import { waiversSchema } from './waivers.ts';

type Section<T extends z.ZodRawShape> = z.ZodObject<{ -readonly [K in keyof T]: z.ZodOptional<T[K]> }, z.core.$strict>;
const section = <T extends z.ZodRawShape>(shape: T): Section<T> => z.strictObject(shape).partial();

const seconds = field.seconds(0, field.MAX_WAIT_SECONDS);
const amounts = section({
  cpu: field.quantity.describe('CPU, such as 500m.'),
  memory: field.quantity.describe('Memory, such as 1Gi.'),
  'ephemeral-storage': field.quantity.describe('Local disk, such as 1Gi.'),
});
const resources = section({
  requests: amounts.describe('What the container is sure of.'),
  limits: amounts.describe('The most that it may use.'),
});

const unreserved = (map: StringMap): boolean => !Object.keys(map).some(isReservedKey);
const RESERVED = `hcp-karpenter sets ${LABELS.managedBy}, ${LABELS.name} and hcp-karpenter.dev/* itself. Use other keys.`;

/** A name, or `{name: …}` as in a pod's spec. */
const secretName = z.union(
  [field.dnsName, z.strictObject({ name: field.dnsName.describe("The Secret's name.") }).transform(({ name }) => name)],
  { error: "Give a Secret's name." },
);

/** Karpenter's Helm chart spells gates in lower camel case, which the controller itself ignores. */
function withControllerSpelling(gates: Record<string, boolean>): Record<string, boolean> {
  const spelt = (gate: string): string =>
    KNOWN_GATES.find((known) => known.toLowerCase() === gate.toLowerCase()) ?? gate;
  return Object.fromEntries(Object.entries(gates).map(([gate, on]) => [spelt(gate), on]));
}

const settingsSchema = section({
  managementCluster: field.dnsLabel.describe('The management cluster that runs this control plane.'),
  state: z
    .enum(STATES)
    .describe("draining removes all of the cluster's Karpenter nodes; detached stops Karpenter, and leaves them."),
  adopt: z
    .boolean()
    .describe(
      "Take over the nodes of HyperShift's AutoNode, or of another management cluster, without replacing them.",
    ),
  enabled: z
    .boolean()
    .describe('false takes a cluster out of the fleet, whatever its annotations say. Drain it first.'),
  labels: field.labels.refine(unreserved, RESERVED).describe('Labels for every management object and pod.'),
  annotations: field.deliveredAnnotations
    .refine(unreserved, RESERVED)
    .describe('Annotations for every management object and pod.'),
  runAsUser: z
    .int()
    .min(1)
    .max(2_147_483_647)
    .describe('The user id of both pods, on a management cluster that is not OpenShift and so assigns none.'),
  admissionPolicies: z
    .boolean()
    .describe('false for a cluster before OpenShift 4.17, which has no ValidatingAdmissionPolicy.'),
  imagePullSecrets: z.array(secretName).describe('Secrets for both pods to pull their images with.'),
  patches: patchesSchema.describe('Patches for management and guest objects. They accumulate through the layers.'),
  allow: waiversSchema.describe('The ids of the checks whose warnings are waived. They accumulate through the layers.'),
  agent: section({
    resources: resources.describe("The resources of the agent's container."),
    logLevel: z.enum(['debug', 'info', 'warn', 'error']).describe('How much the agent logs.'),
  }).describe("The agent's pod."),
  images: section({
    agent: field.versionedImage.describe(
      "The hcp-karpenter image. Required. ${VERSION} stands for the package's version.",
    ),
    karpenter: field.versionedImage.describe(
      "Karpenter's image, if not the upstream one. ${VERSION} stands for karpenter.version.",
    ),
    controlPlaneOperator: field.image.describe('The image of the token minter and the availability prober.'),
  }).describe('The container images.'),
  karpenter: section({
    version: z
      .string()
      .regex(/^1\.\d+\.\d+$/, 'Write a whole version without a v, such as 1.14.1.')
      .describe("Karpenter's release."),
    roleARN: field.roleARN.describe('The IAM role of Karpenter and the agent. Setting it opts a cluster in.'),
    logLevel: field.logLevel.describe('How much Karpenter logs.'),
    interruptionQueue: field.queueName.describe('The SQS queue for interruption events.'),
    featureGates: z
      .record(z.string().regex(/^[A-Za-z0-9]+$/, 'A gate is named like SpotToSpotConsolidation.'), z.boolean())
      .overwrite(withControllerSpelling)
      .describe("Karpenter's feature gates, in its own spelling or its Helm chart's."),
    resources: resources.describe("The resources of Karpenter's container."),
    replicas: z
      .int()
      .min(1)
      .max(9)
      .describe('How many pods Karpenter has. With several, they are spread and have a disruption budget.'),
    env: controllerEnvSchema.describe("More environment variables for Karpenter's container."),
    settings: controllerSettingsSchema.describe("Karpenter's settings, as its Helm chart spells them."),
    credentials: z.enum(['agent', 'tokenMinter']).describe("Who keeps Karpenter's tokens current."),
    crdDir: z.string().min(1).describe('A directory of CRD files, from the fleet directory, for another release.'),
  }).describe("Karpenter's controller."),
  nodes: section({
    edition: z.literal([1, 2, 3]).describe('Which defaults the classes and pools get. Changing it replaces nodes.'),
    architectures: z
      .array(z.enum(ARCHITECTURES))
      .min(1, 'Name amd64, arm64 or both.')
      .describe('The architectures that the classes get an AMI for.'),
    instanceProfile: field.iamName.describe("The default class's instance profile."),
    role: field.iamName.describe('A role for which Karpenter makes an instance profile.'),
    release: field.image.describe('The OpenShift release image of the nodes. A change replaces them.'),
    kubelet: field.kubeletConfig.describe('Kubelet configuration. A change replaces the nodes.'),
    config: field.configMapNames.describe(
      "ConfigMaps with machine configs, in the HostedCluster's namespace, for all classes.",
    ),
    osImageStream: z
      .enum(['rhel-9', 'rhel-10'])
      .describe("The nodes' operating system, where HyperShift offers the choice."),
    tuningConfig: field.configMapNames.describe(
      "ConfigMaps with tuning configs, in the HostedCluster's namespace, for all classes.",
    ),
    amis: z
      .union(
        [
          z.literal('follow'),
          section({ amd64: field.ami.describe('The AMI for amd64.'), arm64: field.ami.describe('The AMI for arm64.') }),
        ],
        { error: 'Write follow, or an AMI for each architecture, such as {amd64: ami-0123456789abcdef0}.' },
      )
      .describe("Standalone clusters: an AMI for each architecture, or follow for the MachineSets' own."),
    machineSet: field.dnsName.describe('Standalone clusters: the MachineSet to take boot data from.'),
  }).describe('What the nodes boot with.'),
  proxy: section({
    httpProxy: field.proxyURL.describe('The proxy for HTTP.'),
    httpsProxy: field.proxyURL.describe('The proxy for HTTPS.'),
    noProxy: z
      .string()
      .regex(/^[\w.,:/* -]*$/, 'Write hosts, domains and CIDRs, joined by commas.')
      .describe('What is reached without it.'),
    trustedCA: field.dnsName.describe(
      "A ConfigMap in the pods' namespace, whose ca-bundle.crt is trusted beside the usual roots.",
    ),
  }).describe('The proxy of both pods.'),
  monitoring: z.boolean().describe('Whether to render PodMonitors and alerts.'),
  alerts: z
    .enum(['cluster', 'fleet'])
    .describe("Whether the alerts are in the cluster's own namespace, or in one rule for its management cluster."),
  issuerURL: field.httpsURL.describe("The cluster's OIDC issuer, where its own object does not give one."),
  rotation: section({
    preserveNodes: z.boolean().describe('Keep nodes when only the ignition token changes.'),
    maxWaitSeconds: field.seconds(0, 7200).describe('How long a rotation may wait for launches and for Karpenter.'),
  }).describe('How a new ignition token reaches the classes.'),
  limits: z
    .record(
      z
        .string()
        .regex(
          /^(cpu|memory|nodes|[a-z\d][a-z\d.-]*\/[\w.-]+)$/,
          'A limit is for cpu, memory, nodes, or an extended resource such as nvidia.com/gpu.',
        ),
      field.quantity,
    )
    .refine((limits) => Object.keys(limits).length, 'Name a resource, such as cpu, or leave limits out.')
    .describe("The most that all of the cluster's pools may have together, the tenant's too."),
  policy: section({
    requireIMDSv2: z.boolean().describe('Whether every class has to require tokens for the instance metadata.'),
    requireEncryption: z.boolean().describe('Whether every class has to encrypt all its volumes.'),
    allowPublicIP: z.boolean().describe('Whether a class may give its nodes public addresses.'),
    instanceTypes: z
      .array(
        z
          .string()
          .regex(/^(?=.*[.*])[a-z\d.*-]+$/, 'Write a type such as m7i.large, or a pattern such as m7i.* or m7*.'),
      )
      .min(1, 'Name a pattern, or leave instanceTypes out to allow all.')
      .describe('Patterns, of which an instance type has to match one.'),
    capacityTypes: z
      .array(z.enum(CAPACITY_TYPES))
      .min(1, 'Name one, or leave capacityTypes out to allow all.')
      .describe('The capacity types that a pool may use.'),
  }).describe("What pools and classes may ask of EC2, the tenant's and the fleet's."),
  replacement: section(replacementFields).describe('How and when nodes are replaced.'),
  teardown: section({
    gracefulSeconds: seconds.describe(
      'How long a teardown respects disruption budgets. Without it a drain always does, and a deletion for 180 s.',
    ),
    unreachableSeconds: seconds.describe(
      'How long a deletion waits for a guest that does not answer, once EC2 shows no instance.',
    ),
    deadlineSeconds: seconds.describe(
      'When a deletion terminates the instances that are left, and lets the cluster go.',
    ),
    retireSeconds: seconds.describe(
      'When a pool that has left the fleet is deleted with all its nodes. Without it, only once it is empty.',
    ),
  }).describe("The deadlines of a drain, a deletion or a pool's retirement."),
});

const override = z.strictObject({
  match: matchSchema.describe(
    'The clusters that get these settings. A cluster needs one of the names, and all of the rest.',
  ),
  settings: settingsSchema.describe('The settings of those clusters.'),
});

export const fleetSchema = z.strictObject({
  apiVersion: z.literal(FLEET_API_VERSION).describe("The version of this file's format."),
  kind: z.literal('Fleet').describe('Always Fleet.'),
  metadata: z.looseObject({}).optional().describe('Not read.'),
  spec: z
    .strictObject({
      gitops: gitopsSchema.optional().describe('Where the fleet is published, and who syncs it.'),
      defaults: settingsSchema.default({}).describe('The settings of every cluster.'),
      rollout: rolloutSchema.optional().describe('How the command rollout takes a change through the fleet.'),
      prices: z
        .string()
        .min(1)
        .optional()
        .describe('A CSV file with your own prices of instance types, from the fleet directory.'),
      overrides: z.array(override).default([]).describe('Settings for some clusters, applied in order.'),
    })
    .describe('The fleet.'),
});

export type FleetSpec = z.infer<typeof fleetSchema>['spec'];
/** Settings as a user writes them. */
export type Layer = z.infer<typeof settingsSchema>;

export const NEWEST_EDITION = 3;

export const BUILT_IN: Layer = {
  managementCluster: 'local',
  state: 'active',
  images: {},
  enabled: true,
  agent: { resources: { requests: { cpu: '10m', memory: '64Mi' } } },
  karpenter: {
    version: DEFAULT_VERSION,
    logLevel: 'info',
    featureGates: {},
    resources: { requests: { cpu: '100m', memory: '512Mi' } },
    credentials: 'agent',
  },
  nodes: { edition: NEWEST_EDITION, architectures: ['amd64'] },
  monitoring: true,
  rotation: { preserveNodes: true, maxWaitSeconds: 600 },
  policy: DEFAULT_POLICY,
  replacement: DEFAULT_REPLACEMENT,
  teardown: { unreachableSeconds: 120, deadlineSeconds: 1800 },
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

/** Freezes add up, so that an override with one of its own does not lift the fleet's. */
export function mergeLayers(under: Layer, over: Layer): Layer {
  const merged = { ...mergeJson(under, over), nodes: mergeNodeSpec(under.nodes ?? {}, over.nodes ?? {}) };
  const earlier = under.replacement?.freezes;
  const later = over.replacement?.freezes;
  if (!earlier || !later) return merged;
  return mergeJson(merged, { replacement: { freezes: uniqWith([...earlier, ...later], sameJson) } });
}
