// The controller's settings, by the names that its Helm chart has for them.
import type { StringMap } from '../base/json.ts';

export interface ControllerSetting {
  readonly variable: string;
  readonly form: 'duration' | 'fraction' | 'count' | 'flag' | readonly [string, ...string[]];
  readonly description: string;
  /** Whether `karpenter.env` may set the variable too. Fleets that are older than the setting do. */
  readonly alsoInEnv?: true;
}

export const CONTROLLER_SETTINGS = {
  batchMaxDuration: {
    variable: 'BATCH_MAX_DURATION',
    form: 'duration',
    description: 'The longest that pending pods are collected before a launch.',
  },
  batchIdleDuration: {
    variable: 'BATCH_IDLE_DURATION',
    form: 'duration',
    description: 'How long no new pod may have come before a launch.',
  },
  vmMemoryOverheadPercent: {
    variable: 'VM_MEMORY_OVERHEAD_PERCENT',
    form: 'fraction',
    description: "The share of an instance's memory that the hypervisor is assumed to take, such as 0.075.",
  },
  isolatedVPC: {
    variable: 'ISOLATED_VPC',
    form: 'flag',
    description: 'Whether to do without the AWS APIs that have no VPC endpoint, such as pricing.',
  },
  reservedENIs: {
    variable: 'RESERVED_ENIS',
    form: 'count',
    description: 'Network interfaces that do not count toward the limit of pods.',
  },
  preferencePolicy: {
    variable: 'PREFERENCE_POLICY',
    form: ['Respect', 'Ignore'],
    description: "Whether the scheduler heeds pods' preferences.",
  },
  minValuesPolicy: {
    variable: 'MIN_VALUES_POLICY',
    form: ['Strict', 'BestEffort'],
    description: 'Whether a launch fails when minValues cannot be met.',
  },
  ignoreDRARequests: {
    variable: 'IGNORE_DRA_REQUESTS',
    form: 'flag',
    description: "Whether the scheduler ignores pods' dynamic resource claims.",
  },
  disableDryRun: {
    variable: 'DISABLE_DRY_RUN',
    form: 'flag',
    description: 'Whether to skip the dry runs that check a class.',
  },
  disableClusterStateObservability: {
    variable: 'DISABLE_CLUSTER_STATE_OBSERVABILITY',
    form: 'flag',
    description: 'Whether to drop the metrics and events on cluster state.',
  },
  legacyNodeRepair: {
    variable: 'LEGACY_NODE_REPAIR',
    form: 'flag',
    description: 'Whether unhealthy nodes are repaired outside the disruption budgets, as before 1.15.',
    alsoInEnv: true,
  },
  amiRefreshInterval: {
    variable: 'AMI_REFRESH_INTERVAL',
    form: 'duration',
    description: "How often a class's AMIs are looked up.",
    alsoInEnv: true,
  },
  subnetRefreshInterval: {
    variable: 'SUBNET_REFRESH_INTERVAL',
    form: 'duration',
    description: "How often a class's subnets are looked up.",
    alsoInEnv: true,
  },
  securityGroupRefreshInterval: {
    variable: 'SECURITY_GROUP_REFRESH_INTERVAL',
    form: 'duration',
    description: "How often a class's security groups are looked up.",
    alsoInEnv: true,
  },
} as const satisfies Record<string, ControllerSetting>;

export type ControllerSettingName = keyof typeof CONTROLLER_SETTINGS;

const FROM_THE_CLUSTER = 'hcp-karpenter sets this from the cluster. Remove it.';
const EKS_ONLY = 'This works only on EKS. Remove it.';

/** The chart's settings that cannot be set here, with what to do instead. */
export const REFUSED_SETTINGS = {
  clusterName: FROM_THE_CLUSTER,
  clusterEndpoint: FROM_THE_CLUSTER,
  clusterCABundle: FROM_THE_CLUSTER,
  eksControlPlane: EKS_ONLY,
  enableZonalShift: EKS_ONLY,
  interruptionQueue: 'Write this as karpenter.interruptionQueue.',
  featureGates: 'Write this as karpenter.featureGates.',
};

export const settingsEnv = (settings: Readonly<Record<string, string | number | boolean>> = {}): StringMap =>
  Object.fromEntries(
    Object.entries(settings).map(([name, value]) => [
      CONTROLLER_SETTINGS[name as ControllerSettingName].variable,
      String(value),
    ]),
  );
