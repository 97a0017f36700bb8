import { valueAt, type JsonObject } from '../../core/base/json.ts';
import { kubelet } from '../../core/karpenter/instance.ts';
import { schedulingKubelet } from '../../core/karpenter/kubelet.ts';
import { validate } from '../validate.ts';
import { entriesAt, errorAt, type Fault } from './fault.ts';
import { durationFaults } from './pool.ts';

/** The Machine Config Operator keeps these for itself. */
const REFUSED_FIELDS = [
  ['clusterDNS'],
  ['clusterDomain'],
  ['cgroupDriver'],
  ['featureGates'],
  ['failSwapOn'],
  ['memorySwap', 'swapBehavior'],
];

export const refusedKubeletFaults = (config: unknown): Fault[] =>
  REFUSED_FIELDS.filter((path) => valueAt(config, path) !== undefined).map((path) =>
    errorAt(
      'kubelet-refused',
      path,
      'OpenShift refuses this field in a KubeletConfig, and then builds no boot data at all. Remove it.',
    ),
  );

/** Checks the fields of a kubelet configuration that Karpenter knows, and the one that hcp-karpenter adds to. */
export function kubeletConfigFaults(config: JsonObject | undefined): Fault[] {
  if (!config) return [];
  const faults = validate(kubelet, schedulingKubelet(config) ?? {}).map(({ path, message }) =>
    errorAt('invalid-field', path, message),
  );
  if (!Array.isArray(config.registerWithTaints ?? []))
    faults.push(errorAt('invalid-field', ['registerWithTaints'], 'This must be a list.'));
  faults.push(...refusedKubeletFaults(config));
  if (faults.length) return faults;
  return entriesAt(config, ['evictionSoftGracePeriod']).flatMap(({ value, path }) => durationFaults(value, path));
}
