// What differs between Karpenter's releases. No other file compares versions: it asks for a capability.
import type { ControllerSettingName } from './settings.ts';

/** The releases whose CRDs are defined here. They serve every patch of their minors; any other needs `karpenter.crdDir`. */
export const SUPPORTED_VERSIONS = ['1.0.7', '1.9.2', '1.14.1'];
export const DEFAULT_VERSION = '1.14.1';

export const isSameMinor = (a: string, b: string): boolean => a.split('.')[1] === b.split('.')[1];

export const hasBuiltInCrds = (version: string): boolean =>
  SUPPORTED_VERSIONS.some((builtIn) => isSameMinor(builtIn, version));

/** The fields and rules that the CRDs of some built-in releases have, and those of others lack. */
export type SchemaFeature =
  | 'anchoredDurations'
  | 'balancedConsolidation'
  | 'boundedBudgetReasons'
  | 'capacityReservations'
  | 'checkedClassReference'
  | 'connectionTracking'
  | 'cpuOptions'
  | 'deprecatedAmis'
  | 'driftColumns'
  | 'inclusiveOperators'
  | 'interruptibleReservations'
  | 'ipPrefixCount'
  | 'mutableRole'
  | 'networkInterfaces'
  | 'nodeClassGeneration'
  | 'openKubernetesLabels'
  | 'placementGroups'
  | 'serverSideApplyMarkers'
  | 'ssmParameter'
  | 'staticPools'
  | 'volumeInitializationRate'
  | 'windows2025';

export interface Capabilities {
  /** The OpenShift 4 minors that the release works on. */
  readonly oldestOpenShift: number;
  readonly newestOpenShift: number;
  /** Whether the cluster's CA bundle is part of a class's hash. Nodes may drift in an upgrade that changes this. */
  readonly hashesCa: boolean;
  /** Whether a class's Ready condition says which generation of the spec Karpenter has seen. */
  readonly writesObservedGeneration: boolean;
  /** Whether it deletes a node that registers without the taint `karpenter.sh/unregistered`. */
  readonly needsUnregisteredTaint: boolean;
  /** Whether it serves a conversion webhook unless told not to. */
  readonly hasWebhook: boolean;
  /** The environment variable that names the namespace of its leader election Lease. */
  readonly leaseNamespaceVariable: string;
  /** Whether it deletes the Leases of departed nodes, and so needs rights in `kube-node-lease`. */
  readonly collectsNodeLeases: boolean;
  /** Whether its AWS SDK reads the variables `AWS_ENDPOINT_URL_<SERVICE>`. */
  readonly takesServiceEndpoints: boolean;
  readonly readsEvents: boolean;
  readonly readsNodeOverlays: boolean;
  /** Whether it calls `iam:ListInstanceProfiles`. */
  readonly listsInstanceProfiles: boolean;
  /** What it calls `ec2:Describe…` for, beyond what every release does. */
  readonly ec2Reads: readonly string[];
  /** The EC2 resource types that a launch may name, beyond images, snapshots, security groups and subnets. */
  readonly launchResources: readonly string[];
  /** Whether `limits.nodes` holds while it schedules, in a pool without replicas too. */
  readonly limitsNodesOfAnyPool: boolean;
  /** Whether it can schedule pods by their dynamic resource claims, and then reads the API resource.k8s.io. */
  readonly readsResourceClaims: boolean;
  /** Whether a pod's do-not-disrupt may be a duration. */
  readonly readsDisruptionDurations: boolean;
  /** Whether upstream has stopped making fixes for it. */
  readonly hasEnded: boolean;
  readonly gates: readonly string[];
  /** The gates of the AWS provider, which it reads from a variable of their own. */
  readonly providerGates: readonly string[];
  readonly gatesOnByDefault: readonly string[];
  /** The controller's settings that it reads. */
  readonly settings: readonly ControllerSettingName[];
  /** The feature gates that need a CRD of their own. */
  readonly gatesWithCrds: readonly string[];
  /** Well-known labels under karpenter.k8s.aws, beyond those of the first release. */
  readonly instanceLabels: readonly string[];
  /** The same, for labels that describe where an instance runs. A NodeOverlay may not use these. */
  readonly placementLabels: readonly string[];
  readonly schema: Readonly<Partial<Record<SchemaFeature, true>>>;
}

const FIRST_RELEASE: Capabilities = {
  oldestOpenShift: 12,
  newestOpenShift: 18,
  hashesCa: false,
  writesObservedGeneration: false,
  needsUnregisteredTaint: true,
  hasWebhook: true,
  leaseNamespaceVariable: 'SYSTEM_NAMESPACE',
  collectsNodeLeases: true,
  takesServiceEndpoints: false,
  readsEvents: false,
  readsNodeOverlays: false,
  listsInstanceProfiles: false,
  ec2Reads: ['AvailabilityZones'],
  launchResources: [],
  limitsNodesOfAnyPool: false,
  readsResourceClaims: false,
  readsDisruptionDurations: false,
  hasEnded: true,
  gates: ['SpotToSpotConsolidation'],
  providerGates: [],
  gatesOnByDefault: [],
  settings: ['batchMaxDuration', 'batchIdleDuration', 'vmMemoryOverheadPercent', 'isolatedVPC', 'reservedENIs'],
  gatesWithCrds: [],
  instanceLabels: [],
  placementLabels: [],
  schema: {},
};

/** What each release changed, oldest first. A value replaces the earlier one, except that `schema`, `gates` and `settings` add to it. */
const CHANGES: Record<string, Partial<Capabilities>> = {
  '1.0.14': { needsUnregisteredTaint: false },
  '1.1': {
    gates: ['NodeRepair'],
    writesObservedGeneration: true,
    hasWebhook: false,
    leaseNamespaceVariable: 'LEADER_ELECTION_NAMESPACE',
    collectsNodeLeases: false,
    takesServiceEndpoints: true,
    readsEvents: true,
    readsNodeOverlays: true,
    ec2Reads: [],
  },
  '1.2': { newestOpenShift: 19 },
  '1.3': { gates: ['ReservedCapacity'], ec2Reads: ['CapacityReservations'], launchResources: ['capacity-reservation'] },
  '1.4': { settings: ['preferencePolicy'] },
  '1.5': { oldestOpenShift: 13, newestOpenShift: 20 },
  '1.6': { newestOpenShift: 21, gatesOnByDefault: ['ReservedCapacity'], settings: ['minValuesPolicy'] },
  '1.6.2': { settings: ['disableDryRun'] },
  '1.7': {
    listsInstanceProfiles: true,
    gates: ['NodeOverlay'],
    settings: ['ignoreDRARequests', 'disableClusterStateObservability'],
  },
  '1.8': { gates: ['StaticCapacity'] },
  // 1.9 and 1.14 have long-term support, until February and July 2027.
  '1.9': {
    hasEnded: false,
    newestOpenShift: 22,
    gatesWithCrds: ['NodeOverlay'],
    instanceLabels: ['ec2nodeclass', 'instance-cpu-sustained-clock-speed-mhz', 'instance-capability-flex'],
    placementLabels: ['instance-tenancy', 'capacity-reservation-type', 'capacity-reservation-id'],
    schema: {
      anchoredDurations: true,
      boundedBudgetReasons: true,
      capacityReservations: true,
      checkedClassReference: true,
      deprecatedAmis: true,
      driftColumns: true,
      inclusiveOperators: true,
      ipPrefixCount: true,
      mutableRole: true,
      nodeClassGeneration: true,
      openKubernetesLabels: true,
      ssmParameter: true,
      staticPools: true,
      volumeInitializationRate: true,
      windows2025: true,
    },
  },
  '1.10': {
    hasEnded: true,
    ec2Reads: ['CapacityReservations', 'InstanceStatus', 'PlacementGroups'],
    launchResources: ['capacity-reservation', 'placement-group'],
  },
  '1.11': { limitsNodesOfAnyPool: true },
  '1.12': { hashesCa: true, readsDisruptionDurations: true },
  '1.13': { newestOpenShift: 23 },
  '1.14': {
    hasEnded: false,
    readsResourceClaims: true,
    gates: ['CapacityBuffer'],
    gatesWithCrds: ['NodeOverlay', 'CapacityBuffer'],
    placementLabels: [
      'instance-tenancy',
      'capacity-reservation-type',
      'capacity-reservation-id',
      'capacity-reservation-interruptible',
      'placement-group-id',
      'placement-group-partition',
    ],
    schema: {
      balancedConsolidation: true,
      connectionTracking: true,
      cpuOptions: true,
      interruptibleReservations: true,
      networkInterfaces: true,
      placementGroups: true,
      serverSideApplyMarkers: true,
    },
  },
  // Its CRDs are not built in, so it needs karpenter.crdDir.
  '1.15': {
    newestOpenShift: 24,
    gates: ['TerminateFirstDrift', 'TerminateFirstRepair', 'PodDeletionCostManagement'],
    providerGates: ['NodeClassCEL', 'DRANVIDIAGPU', 'DRAEFA', 'RebootForRepair'],
    settings: ['legacyNodeRepair', 'amiRefreshInterval', 'subnetRefreshInterval', 'securityGroupRefreshInterval'],
  },
};

/** A number that orders 1.x versions. A missing patch counts as 0. */
function rankVersion(version: string): number {
  const [, minor = 0, patch = 0] = version.split('.').map(Number);
  return minor * 10_000 + patch;
}

export const isOlderRelease = (version: string, other: string): boolean => rankVersion(version) < rankVersion(other);

const known = new Map<string, Capabilities>();

/** The capabilities of any 1.x release. One that is newer than the table counts as the table's last. */
export function getCapabilities(version: string): Capabilities {
  const cached = known.get(version);
  if (cached) return cached;
  let capabilities = FIRST_RELEASE;
  for (const [since, change] of Object.entries(CHANGES)) {
    if (isOlderRelease(version, since)) break;
    const { schema, gates, settings } = capabilities;
    capabilities = {
      ...capabilities,
      ...change,
      schema: { ...schema, ...change.schema },
      gates: [...gates, ...(change.gates ?? [])],
      settings: [...settings, ...(change.settings ?? [])],
    };
  }
  known.set(version, capabilities);
  return capabilities;
}

/** The release in which a capability first changed, for messages. */
export const releaseThatChanged = (capability: keyof Capabilities): string | undefined =>
  Object.keys(CHANGES).find((version) => CHANGES[version]?.[capability] !== undefined);

/** The releases in which something changed, oldest first. */
export const KNOWN_RELEASES = Object.keys(CHANGES);

export function listGates(version: string): string[] {
  const { gates, providerGates } = getCapabilities(version);
  return [...gates, ...providerGates];
}

/** The feature gates of any release. `Drift` was one before 1.0, and older values files still set it. */
export const KNOWN_GATES = [...listGates(KNOWN_RELEASES.at(-1) ?? DEFAULT_VERSION), 'Drift'];
