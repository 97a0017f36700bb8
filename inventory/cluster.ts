import type { JsonObject, Manifest, StringMap } from '../contract/json.ts';
import type { Crd } from '../karpenter/crds.ts';
import type { Settings } from './settings.ts';

export interface HostedPlatform {
  readonly type: 'hosted';
  /** The release that the nodes boot. */
  readonly nodeRelease: string;
  readonly controlPlaneRelease: string;
  readonly annotations: StringMap;
  readonly podLabels: StringMap;
  readonly nodeSelector?: StringMap;
  readonly tolerations: readonly JsonObject[];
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
  readonly platform: HostedPlatform | StandalonePlatform;
}

/** One cluster of a fleet, validated and with every setting resolved. `loadFleet` makes these. */
export interface Cluster extends ClusterFacts {
  readonly roleARN: string;
  readonly settings: Settings;
  readonly crds: readonly Crd[];
  /** The first is `default`. */
  readonly nodeClasses: readonly Manifest[];
  readonly nodePools: readonly Manifest[];
}
