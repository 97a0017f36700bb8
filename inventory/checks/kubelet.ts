import { durationSeconds } from '../../core/base/duration.ts';
import { valueAt, type JsonObject, type StringMap } from '../../core/base/json.ts';
import { parseQuantity } from '../../core/base/quantity.ts';
import { kubelet } from '../../core/karpenter/instance.ts';
import { schedulingKubelet, UPSTREAM_KUBELET } from '../../core/karpenter/kubelet.ts';
import { type ClusterFacts } from '../cluster.ts';
import { validate } from '../validate.ts';
import { entriesAt, errorAt, warningAt, type Fault } from './fault.ts';
import { durationFaults } from './pool.ts';

/** The Machine Config Operator keeps these for itself. */
const REFUSED_FIELDS = [
  ['clusterDNS'],
  ['clusterDomain'],
  ['cgroupDriver'],
  ['featureGates'],
  ['failSwapOn'],
  ['staticPodPath'],
  ['memorySwap', 'swapBehavior'],
];

const refusedKubeletFaults = (config: unknown): Fault[] =>
  REFUSED_FIELDS.filter((path) => valueAt(config, path) !== undefined).map((path) =>
    errorAt(
      'kubelet-refused',
      path,
      'OpenShift refuses this field in a KubeletConfig, and then builds no boot data at all. Remove it.',
    ),
  );

/** The pairs of which the first may not be above the second, or the kubelet does not start. */
function orderFaults(config: JsonObject): Fault[] {
  const { imageGCLowThresholdPercent: low, imageGCHighThresholdPercent: high } = { ...UPSTREAM_KUBELET, ...config };
  const faults: Fault[] = [];
  if (Number(low) >= Number(high)) {
    const key = 'imageGCLowThresholdPercent' in config ? 'imageGCLowThresholdPercent' : 'imageGCHighThresholdPercent';
    const message = `The kubelet does not start unless imageGCLowThresholdPercent (${low} here) is below imageGCHighThresholdPercent (${high} here). Set both.`;
    faults.push(errorAt('kubelet-conflict', [key], message));
  }
  if (durationSeconds(config.shutdownGracePeriodCriticalPods) > durationSeconds(config.shutdownGracePeriod ?? '0s')) {
    const message =
      'The kubelet does not start if this is longer than shutdownGracePeriod, of which it is a part. Raise that.';
    faults.push(errorAt('kubelet-conflict', ['shutdownGracePeriodCriticalPods'], message));
  }
  return faults;
}

/** NaN if one is a percentage and the other an amount. */
function compareThresholds(one: string, other: string): number {
  const areShares = one.endsWith('%') && other.endsWith('%');
  return areShares ? parseFloat(one) - parseFloat(other) : parseQuantity(one) - parseQuantity(other);
}

function evictionFaults(config: JsonObject): Fault[] {
  const defaults = UPSTREAM_KUBELET.evictionHard;
  const keepsDefaults = !config.evictionHard || config.mergeDefaultEvictionSettings === true;
  const hard: StringMap = { ...(keepsDefaults && defaults), ...(config.evictionHard as StringMap | undefined) };
  const faults = entriesAt(config, ['evictionSoft'])
    .filter(({ key, value }) => compareThresholds(value, hard[key] ?? '') <= 0)
    .map(({ key, path }) =>
      warningAt(
        'kubelet-conflict',
        path,
        `The hard threshold of ${hard[key]} is reached first, so pods never get this one's grace period. Raise this one.`,
      ),
    );
  if (hard['memory.available'] && hard['nodefs.available']) return faults;
  const lost = Object.entries(defaults).flatMap(([signal, threshold]) =>
    hard[signal] ? [] : `${signal}: ${threshold}`,
  );
  const message = `Naming one hard threshold drops the kubelet's others, so nothing is evicted when those run out. Add ${lost.join(', ')}.`;
  return [...faults, warningAt('partial-eviction', ['evictionHard'], message)];
}

/** OpenShift's default. */
export const DEFAULT_HOST_PREFIX = 23;

/** It judges only a maxPods that someone has written. Without one, nodes have OpenShift's own, as the fixed workers do. */
function addressFaults(maxPods: unknown, { platform }: ClusterFacts): Fault[] {
  if (platform.type !== 'hosted') return [];
  const { hostPrefix = DEFAULT_HOST_PREFIX } = platform;
  const addresses = 2 ** (32 - hostPrefix) - 2;
  if (!(Number(maxPods) > addresses)) return [];
  const message = `maxPods is ${String(maxPods)}, and with the cluster network's hostPrefix of ${hostPrefix} a node has about ${addresses} pod addresses. Further pods are scheduled there, and never start. Lower maxPods.`;
  return [warningAt('pods-over-addresses', ['maxPods'], message)];
}

/** Checks the configuration that nodes boot with: the fields that Karpenter knows, and those that can stop a node. */
export function kubeletConfigFaults(config: JsonObject | undefined, cluster: ClusterFacts): Fault[] {
  if (!config) return [];
  const faults = validate(kubelet, schedulingKubelet(config) ?? {}).map(({ path, message }) =>
    errorAt('invalid-field', path, message),
  );
  if (!Array.isArray(config.registerWithTaints ?? []))
    faults.push(errorAt('invalid-field', ['registerWithTaints'], 'This must be a list.'));
  faults.push(...refusedKubeletFaults(config));
  if (faults.length) return faults;
  return [
    ...entriesAt(config, ['evictionSoftGracePeriod']).flatMap(({ value, path }) => durationFaults(value, path)),
    ...orderFaults(config),
    ...evictionFaults(config),
    ...addressFaults(config.maxPods, cluster),
  ];
}
