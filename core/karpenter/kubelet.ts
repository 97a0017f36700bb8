// What Karpenter's scheduler is told of a node's kubelet.
import { formatPath, isObject, mergeJson, omit, sameJson, valueAt, type JsonObject, type Path } from '../base/json.ts';
import { parseQuantity } from '../base/quantity.ts';
import { kubelet } from './instance.ts';

/**
 * OpenShift's kubelet, where it differs from what Karpenter assumes. Karpenter would otherwise limit pods by network
 * interfaces, as on EKS, and reserve 11 MiB for each of them.
 */
export const OPENSHIFT_KUBELET = {
  maxPods: 250,
  systemReserved: { cpu: '500m', memory: '1Gi', 'ephemeral-storage': '1Gi' },
  kubeReserved: { cpu: '0', memory: '0', 'ephemeral-storage': '0' },
};

/** The fields of a kubelet's configuration that a class's `kubelet` can hold. */
export function schedulingKubelet(config: JsonObject = {}): JsonObject | undefined {
  const known = omit(config, (key) => valueAt(kubelet.properties, [key]) === undefined);
  return Object.keys(known).length ? known : undefined;
}

/** A class's `kubelet` that is true of nodes which boot with this configuration. */
export const trueKubelet = (config?: JsonObject): JsonObject =>
  mergeJson(OPENSHIFT_KUBELET, schedulingKubelet(config) ?? {});

/** The kubelet's own defaults, which Karpenter also assumes. */
export const UPSTREAM_KUBELET = {
  cpuCFSQuota: true,
  podsPerCore: 0,
  imageGCHighThresholdPercent: 85,
  imageGCLowThresholdPercent: 80,
  evictionHard: {
    'memory.available': '100Mi',
    'nodefs.available': '10%',
    'nodefs.inodesFree': '5%',
    'imagefs.available': '15%',
  },
};

function untrueFields(claimed: unknown, actual: unknown, at: Path): string[] {
  if (isObject(claimed))
    return Object.entries(claimed).flatMap(([key, value]) => untrueFields(value, valueAt(actual, [key]), [...at, key]));
  return sameJson(claimed, actual) || parseQuantity(claimed) === parseQuantity(actual) ? [] : [formatPath(at)];
}

/** The fields of a class's `kubelet` that are not true of nodes which boot with this configuration. */
export const kubeletDisagreements = (claimed: unknown, config?: JsonObject): string[] =>
  untrueFields(claimed ?? {}, mergeJson(UPSTREAM_KUBELET, trueKubelet(config)), ['kubelet']);
