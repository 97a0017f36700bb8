import * as z from 'zod';
import { isObject, omit, valueAt, type JsonObject, type Path, type StringMap } from '../core/base/json.ts';
import { printable } from '../core/base/text.ts';
import { ANNOTATIONS, AUTO_NODE_PROFILE, hypershift } from '../core/contract/names.ts';
import { versionInTag } from '../core/contract/release.ts';
import { itemsAt } from './checks/fault.ts';
import { DEFAULT_HOST_PREFIX } from './checks/kubelet.ts';
import type { ClusterFacts, HostedPlatform } from './cluster.ts';
import type { Document, Origin } from './document.ts';
import * as field from './fields.ts';
import type { PlacedLayer } from './layers.ts';
import { recordedVersions, releaseBeforeUpgrade } from './release-history.ts';
import type { Layer } from './settings.ts';
import { located, notOnAws, tagMap, type Source } from './source.ts';

export const AUTO_NODE_ROLE = ['spec', 'autoNode', 'provisionerConfig', 'karpenter', 'aws', 'roleARN'];
const POD_ANNOTATIONS = [
  'debug-deployments',
  'restart-date',
  'control-plane-priority-class',
  'control-plane-operator-image',
].map(hypershift);

/** Whether this annotation of a HostedCluster bears on what is rendered. */
export const isReadAnnotation = (key: string): boolean =>
  POD_ANNOTATIONS.includes(key) ||
  key === AUTO_NODE_PROFILE ||
  key.startsWith('resource-request-override.hypershift.openshift.io/') ||
  key.startsWith('hcp-karpenter.dev/');

const metadata = z.object({
  name: field.dnsName,
  namespace: field.dnsLabel,
  labels: field.labels.default({}),
  annotations: field.annotations.default({}),
});

const toleration = z
  .strictObject({
    key: z.string(),
    operator: z.enum(['Equal', 'Exists']),
    value: z.string(),
    effect: z.enum(['', 'NoSchedule', 'PreferNoSchedule', 'NoExecute']),
    tolerationSeconds: z.number(),
  })
  .partial();

const spec = z.object({
  infraID: field.infraID,
  issuerURL: z.string().optional(),
  controlPlaneRelease: z.object({ image: field.image }).optional(),
  controlPlaneReleaseImage: field.image.optional(),
  platform: z.object({
    aws: z.object({ region: field.region, resourceTags: field.resourceTags, serviceEndpoints: field.serviceEndpoints }),
  }),
  configuration: z.object({ proxy: z.object({ trustedCA: z.object({ name: field.dnsName }) }) }).optional(),
  networking: z
    .object({
      clusterNetwork: z.array(z.object({ hostPrefix: z.int().min(1).max(32) })).default([]),
      networkType: z.string().optional(),
    })
    .default({ clusterNetwork: [] }),
  labels: field.labels.default({}),
  nodeSelector: field.labels.optional(),
  tolerations: z.array(toleration).default([]),
});

const SHAPES = {
  HostedCluster: z.object({ spec: spec.extend({ release: z.object({ image: field.image }) }) }),
  HostedControlPlane: z.object({ spec: spec.extend({ releaseImage: field.image }) }),
};

const only = (source: unknown, keys: readonly string[]): unknown =>
  isObject(source) ? omit(source, (key) => !keys.includes(key)) : source;

/** The IPv4 cluster networks whose nodes get another number of addresses than is usual, and a network plugin that is not the default. */
function readUnusualNetworks(spec: JsonObject): JsonObject | undefined {
  const clusterNetwork = itemsAt(spec, ['networking', 'clusterNetwork'])
    .map(({ item }) => only(item, ['cidr', 'hostPrefix']))
    .filter((network) => !String(valueAt(network, ['cidr'])).includes(':'))
    .filter((network) => (valueAt(network, ['hostPrefix']) || DEFAULT_HOST_PREFIX) !== DEFAULT_HOST_PREFIX);
  const networkType = valueAt(spec, ['networking', 'networkType']) ?? 'OVNKubernetes';
  const unusual = {
    ...(clusterNetwork.length && { clusterNetwork }),
    ...(networkType !== 'OVNKubernetes' && { networkType }),
  };
  return Object.keys(unusual).length ? unusual : undefined;
}

/** The part of a spec that is read, so that the rest of a large export can be let go. */
export function readSpec(object: JsonObject): JsonObject {
  const whole = isObject(object.spec) ? object.spec : {};
  const kept = only(whole, [...Object.keys(spec.shape), 'release', 'releaseImage']) as JsonObject;
  const at = (...path: Path): unknown => valueAt(whole, ['platform', ...path]);
  const name = valueAt(whole, ['configuration', 'proxy', 'trustedCA', 'name']);
  return {
    ...kept,
    networking: readUnusualNetworks(whole),
    configuration: name ? { proxy: { trustedCA: { name } } } : undefined,
    platform: { type: at('type'), aws: only(at('aws'), ['region', 'resourceTags', 'serviceEndpoints']) },
  };
}

const anyText = z.string();

export const readSecurityGroup = (object: JsonObject): string | undefined =>
  anyText.safeParse(valueAt(object, ['status', 'platform', 'aws', 'defaultWorkerSecurityGroupID'])).data;

export const controlPlaneNamespace = (namespace: string, name: string): string =>
  `${namespace}-${name.replaceAll('.', '-')}`;

/** The namespace of the HostedCluster behind a HostedControlPlane. */
function ownerNamespace(
  origin: Origin,
  { name, namespace, annotations }: z.infer<typeof metadata>,
): string | undefined {
  const key = hypershift('cluster');
  const suffix = controlPlaneNamespace('', name);
  const derived = namespace.endsWith(suffix) ? namespace.slice(0, -suffix.length) : undefined;
  if (field.dnsLabel.safeParse(derived).success && [undefined, `${derived}/${name}`].includes(annotations[key]))
    return derived;
  const message = `A HostedControlPlane lives in the namespace <HostedCluster namespace>${suffix}, and ${key} is <HostedCluster namespace>/${name}. Correct one of them.`;
  origin.error('invalid-field', ['metadata', 'namespace'], namespace, message);
  return undefined;
}

/** The settings that a cluster's annotations give. */
function annotatedSettings(origin: Origin, annotations: StringMap): Pick<Source, 'under' | 'over' | 'recordedOn'> {
  const toAnnotationPath = (key: string): Path => ['metadata', 'annotations', key];
  const read = (key: string, form: z.ZodString): string | undefined =>
    annotations[key] === undefined ? undefined : origin.read(form, annotations[key], toAnnotationPath(key));
  const layer = (key: string, settings: Layer): PlacedLayer[] =>
    annotations[key] ? [{ settings, origin, locateSetting: () => toAnnotationPath(key) }] : [];
  const imageKey = hypershift('control-plane-operator-image');
  const recordedOn = read(ANNOTATIONS.managementCluster, field.dnsLabel);
  return {
    recordedOn,
    under: [
      ...layer(imageKey, { images: { controlPlaneOperator: field.image.safeParse(annotations[imageKey]).data } }),
      ...layer(ANNOTATIONS.instanceProfile, {
        nodes: { instanceProfile: read(ANNOTATIONS.instanceProfile, field.iamName) },
      }),
    ],
    over: layer(ANNOTATIONS.managementCluster, { managementCluster: recordedOn }),
  };
}

/** A cluster that cannot take part, and whose names therefore need not be valid. */
function unjudgedSource({ origin, kind, value }: Document, unfit: string): Source {
  const id = printable(['namespace', 'name'].map((key) => String(valueAt(value, ['metadata', key]))).join('/'));
  return { id, kind, labels: {}, origin, unfit, infraIDPath: [], infraID: undefined, facts: () => undefined };
}

/** Reads a HostedCluster or a HostedControlPlane. */
export function hostedSource(document: Document): Source | undefined {
  const { origin, kind, value } = document;
  const unfit = notOnAws(valueAt(value, ['spec', 'platform', 'type']));
  if (unfit && !metadata.safeParse(value.metadata).success) return unjudgedSource(document, unfit);
  const meta = origin.read(metadata, value.metadata, ['metadata']);
  const namespace = meta && (kind === 'HostedCluster' ? meta.namespace : ownerNamespace(origin, meta));
  if (!meta || !namespace) return undefined;
  const { name, labels } = meta;
  const id = `${namespace}/${name}`;
  const annotations = omit(meta.annotations, (key) => !isReadAnnotation(key));
  const rest = { spec: readSpec(value) };
  const completed = releaseBeforeUpgrade(value);
  return {
    id,
    kind,
    labels,
    origin,
    unfit,
    roleAnnotation: located(origin, ['metadata', 'annotations', ANNOTATIONS.roleARN], annotations[ANNOTATIONS.roleARN]),
    autoNodeRole: located(origin, AUTO_NODE_ROLE, valueAt(value, AUTO_NODE_ROLE)),
    autoNode: valueAt(value, ['spec', 'autoNode']) !== undefined,
    infraIDPath: ['spec', 'infraID'],
    infraID: rest.spec.infraID,
    ...annotatedSettings(origin, annotations),
    facts: factsReader(
      {
        origin,
        kind,
        rest,
        completed,
        annotations,
        versions: recordedVersions(value),
        securityGroup: readSecurityGroup(value),
      },
      { id, namespace, name, labels },
    ),
  };
}

/** What is kept of a cluster's document until it is known whether the cluster takes part. */
interface KeptDocument {
  readonly origin: Origin;
  readonly kind: string;
  readonly rest: JsonObject;
  readonly completed?: string;
  readonly securityGroup?: string;
  readonly versions: ReadonlyMap<unknown, string>;
  readonly annotations: StringMap;
}

type ClusterIdentity = Pick<ClusterFacts, 'id' | 'namespace' | 'name' | 'labels'>;

function checkedIssuer(origin: Origin, text: string | undefined): string | undefined {
  const issuerURL = field.httpsURL.safeParse(text).data;
  if (text && !issuerURL) {
    origin.warn(
      'issuer-url',
      ['spec', 'issuerURL'],
      text,
      'This is not an https:// URL, so aws iam cannot write a trust policy. Copy it from the live cluster.',
    );
  }
  return issuerURL;
}

function checkedVersion({ origin, versions }: KeptDocument, release: string): string | undefined {
  const version = versionInTag(release) ?? versions.get(release);
  if (!version) {
    origin.warn(
      'unknown-version',
      ['spec'],
      undefined,
      `The release ${release} does not name its version, so it is not checked against Karpenter's. Give the image a version tag, or run import, which copies the version from the cluster's status.`,
    );
  }
  return version;
}

function resolveNodeRelease(
  { completed, versions }: KeptDocument,
  desired: string,
): Pick<HostedPlatform, 'nodeRelease' | 'nodeVersion'> {
  const nodeRelease = completed ?? desired;
  return { nodeRelease, nodeVersion: versionInTag(nodeRelease) ?? versions.get(nodeRelease) };
}

function readFacts(kept: KeptDocument, identity: ClusterIdentity): ClusterFacts | undefined {
  const { origin, kind, rest, annotations } = kept;
  const podNamespace = controlPlaneNamespace(identity.namespace, identity.name);
  if (podNamespace.length > 63) {
    origin.error(
      'invalid-field',
      ['metadata', 'name'],
      identity.name,
      `Its control plane namespace, ${podNamespace}, would pass 63 characters. Shorten the name.`,
    );
  }
  const read =
    kind === 'HostedCluster' ? origin.read(SHAPES.HostedCluster, rest) : origin.read(SHAPES.HostedControlPlane, rest);
  if (!read) return undefined;
  const { infraID, platform, labels, nodeSelector, tolerations, configuration, networking, ...releases } = read.spec;
  const desired = 'release' in releases ? releases.release.image : releases.releaseImage;
  const controlPlaneRelease = releases.controlPlaneRelease?.image ?? releases.controlPlaneReleaseImage ?? desired;
  return {
    ...identity,
    podNamespace,
    infraID,
    issuerURL: checkedIssuer(origin, read.spec.issuerURL),
    region: platform.aws.region,
    resourceTags: tagMap(platform.aws.resourceTags),
    serviceEndpoints: platform.aws.serviceEndpoints,
    overridableTags: platform.aws.resourceTags.filter((tag) => tag.overridePolicy === 'Allow').map(({ key }) => key),
    platform: {
      type: 'hosted',
      ...resolveNodeRelease(kept, desired),
      controlPlaneRelease,
      controlPlaneVersion: checkedVersion(kept, controlPlaneRelease),
      annotations,
      podLabels: labels,
      nodeSelector,
      tolerations,
      proxyCA: configuration?.proxy.trustedCA.name,
      networkType: networking.networkType,
      securityGroup: kept.securityGroup,
      hostPrefix: networking.clusterNetwork[0]?.hostPrefix,
    },
  };
}

/** A function of its own, so that the closure keeps only these arguments alive, and not the whole document. */
const factsReader =
  (kept: KeptDocument, identity: ClusterIdentity): Source['facts'] =>
  () =>
    readFacts(kept, identity);

function choosePlacement(cluster: Source, plane: Source): Pick<Source, 'recordedOn' | 'over'> {
  const { recordedOn, over } = cluster.recordedOn ? cluster : plane;
  return { recordedOn, over };
}

/** A HostedCluster and its HostedControlPlane are one cluster. The HostedCluster has the last word. */
export function joinSources(a: Source, b: Source): Source {
  const [cluster, plane] = a.kind === 'HostedCluster' ? [a, b] : [b, a];
  if (cluster.infraID && plane.infraID && cluster.infraID !== plane.infraID) {
    plane.origin.error(
      'conflicting-settings',
      plane.infraIDPath,
      plane.infraID,
      `Its HostedCluster in ${cluster.origin.file} has another infraID. Export both again.`,
    );
  }
  return {
    ...(cluster.infraID ? cluster : plane),
    kind: 'both',
    ...choosePlacement(cluster, plane),
    labels: { ...plane.labels, ...cluster.labels },
    roleAnnotation: cluster.roleAnnotation ?? plane.roleAnnotation,
    autoNodeRole: cluster.autoNodeRole ?? plane.autoNodeRole,
    autoNode: cluster.autoNode === true || plane.autoNode,
  };
}

/** The instance profile that a HyperShift NodePool lends to its cluster. */
export function lentProfile({ value, origin }: Document): { id: string; pool: string; layer: PlacedLayer } | undefined {
  const namespace = String(valueAt(value, ['metadata', 'namespace']));
  const pool = String(valueAt(value, ['metadata', 'name']));
  const name = String(valueAt(value, ['spec', 'clusterName']));
  const path = ['spec', 'platform', 'aws', 'instanceProfile'];
  const instanceProfile = field.iamName.safeParse(valueAt(value, path)).data;
  const layer = { settings: { nodes: { instanceProfile } }, origin, locateSetting: () => path };
  return instanceProfile && pool ? { id: `${namespace}/${name}`, pool, layer } : undefined;
}
