import type { JsonObject, JsonValue, StringMap } from '../core/base/json.ts';
import type { Manifest } from '../core/base/manifest.ts';
import type { Architecture } from '../core/contract/node-class.ts';
import type { Selectable } from '../core/contract/selector.ts';
import type { Replacement } from '../core/contract/windows.ts';
import type { Crd } from '../core/karpenter/crds.ts';
import type { TenantPolicy } from '../core/karpenter/tenant-policy.ts';
import type { FilePlace } from './problems.ts';

type Amounts = { cpu?: string | number; memory?: string | number; 'ephemeral-storage'?: string | number };

/** What HyperShift makes a node's boot data from. */
export interface BootSettings {
  release?: string;
  kubelet?: Record<string, JsonValue>;
  /** The names of ConfigMaps in the HostedCluster's namespace. */
  config?: string[];
  tuningConfig?: string[];
}

/** Boot data that differs from the default class's, with the classes that have it. */
export interface BootProfile extends BootSettings {
  readonly classes: readonly string[];
}

/**
 * A cluster's settings with their defaults filled in. docs/settings.md describes each. The type is written out rather
 * than inferred from the schema, so that users of the package's types do not need zod.
 */
export interface Settings {
  readonly managementCluster: string;
  readonly state: 'active' | 'draining' | 'detached';
  readonly adopt?: boolean;
  readonly labels?: StringMap;
  readonly annotations?: StringMap;
  readonly runAsUser?: number;
  readonly admissionPolicies?: boolean;
  readonly imagePullSecrets?: string[];
  readonly agent?: {
    logLevel?: 'debug' | 'info' | 'warn' | 'error';
    resources?: { requests?: Amounts; limits?: Amounts };
  };
  readonly images: { agent: string; karpenter?: string; controlPlaneOperator?: string };
  readonly karpenter: {
    version: string;
    roleARN?: string;
    logLevel: 'debug' | 'info' | 'error';
    interruptionQueue?: string;
    featureGates: Record<string, boolean>;
    resources: { requests?: Amounts; limits?: Amounts };
    credentials: 'agent' | 'tokenMinter';
    crdDir?: string;
    replicas?: number;
    env?: StringMap;
    settings?: Record<string, string | number | boolean>;
  };
  readonly nodes: BootSettings & {
    osImageStream?: 'rhel-9' | 'rhel-10';
    edition: 1 | 2 | 3;
    architectures: Architecture[];
    instanceProfile?: string;
    role?: string;
    machineSet?: string;
    amis?: 'follow' | Partial<Record<Architecture, string>>;
  };
  readonly proxy?: { httpProxy?: string; httpsProxy?: string; noProxy?: string; trustedCA?: string };
  readonly monitoring: boolean;
  readonly alerts?: 'cluster' | 'fleet';
  readonly issuerURL?: string;
  readonly rotation: { preserveNodes: boolean; maxWaitSeconds: number };
  readonly limits?: Record<string, string | number>;
  readonly policy: TenantPolicy;
  readonly replacement: Replacement;
  readonly teardown: {
    gracefulSeconds?: number;
    unreachableSeconds: number;
    deadlineSeconds: number;
    retireSeconds?: number;
  };
}

export interface Patch {
  readonly target: { kind: string; name?: string; group?: string; labelSelector?: string };
  readonly merge?: Record<string, JsonValue>;
  readonly json?: readonly { op: string; path: string; from?: string; value?: JsonValue }[];
  /** Where it is written. */
  readonly place: FilePlace;
}

/** `spec.gitops` of a Fleet, with its defaults filled in. */
export interface GitOps {
  repoURL?: string;
  branch: string;
  path: string;
  argocd?: {
    namespace: string;
    project?: string;
    destination?: { server?: string; name?: string };
    serviceAccount?: string;
    labels?: StringMap;
    annotations?: StringMap;
    autoSync?: boolean;
    retrySeconds?: number;
  };
  flux?: {
    namespace: string;
    secretRef?: string;
    interval?: string;
    serviceAccountName?: string;
    verify?: { secretRef: string };
    healthCheck?: boolean;
    sources?: number;
  };
  /** By management cluster: its context in the kubeconfig. */
  contexts?: StringMap;
  patches?: readonly Patch[];
}

export interface Match {
  readonly name?: string;
  readonly names?: readonly string[];
  readonly labels?: StringMap;
  readonly selector?: string;
}

/** How fast a ring is rolled out. */
export interface Pace {
  readonly batchSize?: number;
  readonly soakSeconds?: number;
  readonly maxUnhealthy?: number;
  readonly waitForNodes?: boolean;
  /** A ring has these besides those of the whole rollout. */
  readonly checks?: readonly TeamCheck[];
}

export interface PrometheusQuery {
  readonly url: string;
  readonly query: string;
  readonly min?: number;
  readonly max?: number;
  readonly tokenEnv?: string;
}

/** One of the team's own signals. It has either `prometheus` or `command`. */
export interface TeamCheck {
  readonly name: string;
  readonly prometheus?: PrometheusQuery;
  readonly command?: readonly string[];
  readonly timeoutSeconds?: number;
}

export type ArgoCdSettings = NonNullable<GitOps['argocd']>;

/** `spec.rollout` of a Fleet, as it is written. Its own pace is that of every ring that gives no other. */
export interface RolloutSettings extends Pace {
  readonly rings?: readonly (Pace & { readonly name: string; readonly match: Match; readonly approval?: boolean })[];
  readonly timeoutSeconds?: number;
  readonly probe?: 'first' | 'every' | 'never';
  readonly onFailure?: 'rollback' | 'halt';
}

export interface HostedPlatform {
  readonly type: 'hosted';
  /** The release that the nodes boot. */
  readonly nodeRelease: string;
  /** Its version. Absent if neither the image's tag nor the cluster's status gives it. */
  readonly nodeVersion?: string;
  readonly controlPlaneRelease: string;
  /** Such as `4.18.3`. Absent if neither the image's tag nor the cluster's status gives it. */
  readonly controlPlaneVersion?: string;
  readonly annotations: StringMap;
  readonly podLabels: StringMap;
  readonly nodeSelector?: StringMap;
  readonly tolerations: readonly JsonObject[];
  /** The ConfigMap with the CA of the cluster's proxy. HyperShift copies it into the control plane namespace. */
  readonly proxyCA?: string;
  /** The prefix of each node's share of the IPv4 cluster network, if it is not the usual 23. */
  readonly hostPrefix?: number;
  /** Set if it is not OVNKubernetes. */
  readonly networkType?: string;
  /** The id of its own security group, if its status says. */
  readonly securityGroup?: string;
}

export interface StandalonePlatform {
  readonly type: 'standalone';
  readonly apiServerURL: string;
}

/** What a cluster's own document says of it. */
export interface ClusterFacts {
  /** `namespace/name` */
  readonly id: string;
  readonly namespace: string;
  readonly name: string;
  /** Where the agent and Karpenter run. */
  readonly podNamespace: string;
  readonly labels: StringMap;
  readonly infraID: string;
  readonly region: string;
  readonly issuerURL?: string;
  readonly resourceTags: StringMap;
  /** The keys of those tags that have `overridePolicy: Allow`. */
  readonly overridableTags?: readonly string[];
  /** By the name of an AWS service: where the cluster reaches it, if not at its public endpoint. */
  readonly serviceEndpoints?: readonly { readonly name: string; readonly url: string }[];
  readonly platform: HostedPlatform | StandalonePlatform;
}

/** One cluster of a fleet, validated and with every setting resolved. `loadFleet` makes these. */
export interface Cluster extends ClusterFacts {
  readonly roleARN: string;
  /** Its ring in a rollout or, in a fleet without rings, its label `ring`. */
  readonly ring?: string;
  readonly settings: Settings;
  /** Of `nodes.edition` and `karpenter.version`, those that no layer of its settings gives. */
  readonly defaulted?: readonly ('nodes.edition' | 'karpenter.version')[];
  readonly crds: readonly Crd[];
  /** The first is `default`. */
  readonly nodeClasses: readonly Manifest[];
  /** Karpenter's NodePools, for the guest. */
  readonly nodePools: readonly Manifest[];
  /** NodeOverlays and CapacityBuffers. */
  readonly gatedObjects?: readonly Manifest[];
  /** The team's own ValidatingAdmissionPolicies and their bindings. */
  readonly ownPolicies?: readonly Manifest[];
  /** The profiles besides the default one, which `settings.nodes` holds. */
  readonly bootProfiles?: readonly BootProfile[];
  /** By name: the data of the fleet's ConfigMaps that its boot profiles name. */
  readonly bootConfigs?: Readonly<Record<string, StringMap>>;
  /** Its patches, in order. Its classes, pools and gated objects have had theirs. */
  readonly patches?: readonly Patch[];
  /** By the field of each patch: the titles of those objects that it was applied to. */
  readonly patchedEarly?: Readonly<Record<string, readonly string[]>>;
}

export const toSelectable = ({ id, labels, settings }: Pick<Cluster, 'id' | 'labels' | 'settings'>): Selectable => ({
  id,
  labels,
  managementCluster: settings.managementCluster,
});
