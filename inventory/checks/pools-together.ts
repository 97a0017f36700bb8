// What Karpenter does with a pool beside the cluster's other pools, and on the cluster's own network.
import type { JsonObject } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { oncePerObject } from '../../core/base/once.ts';
import { byText } from '../../core/base/text.ts';
import { ACCELERATOR_LABEL, GPU_LABEL } from '../../core/ec2/labels.ts';
import { matchTypes, typeRequirements } from '../../core/ec2/launchable.ts';
import type { Ec2Type } from '../../core/ec2/catalogue.ts';
import { poolRequirements } from '../../core/karpenter/requirements.ts';
import { itemsAt, warningAt, type Fault } from './fault.ts';

const TAINTS = ['template', 'spec', 'taints'];

const takesAnyPod = ({ spec = {} }: Manifest): boolean =>
  spec.replicas === undefined && itemsAt(spec, TAINTS).every(({ item }) => item.effect === 'PreferNoSchedule');

const allHaveAccelerators = oncePerObject(
  (types: readonly Ec2Type[]) =>
    types.length > 0 && types.every(({ labels }) => labels[GPU_LABEL] ?? labels[ACCELERATOR_LABEL]),
);

/** Karpenter takes the first pool that fits a pod: by weight, and among equal weights the last by name. */
const byPrecedence = (a: Manifest, b: Manifest): number =>
  Number(b.spec?.weight ?? 0) - Number(a.spec?.weight ?? 0) || byText(b.metadata.name, a.metadata.name);

/** The pool that gives every ordinary pod an accelerator, although an ordinary pool is there too. */
export function findGreedyPool(
  pools: readonly Manifest[],
  architectures: readonly string[],
): { pool: Manifest; fault: Fault } | undefined {
  const isAccelerated = ({ spec }: Manifest): boolean =>
    allHaveAccelerators(matchTypes(typeRequirements(poolRequirements(spec), architectures)));
  const [pool, ...later] = pools.filter(takesAnyPod).sort(byPrecedence);
  if (!pool || !later.length || !isAccelerated(pool) || later.every(isAccelerated)) return undefined;
  const message =
    'This pool has only instances with accelerators and no taint, and Karpenter tries it first: by weight, and then the last by name. So every pod gets such an instance. Add a taint, such as nvidia.com/gpu with the effect NoSchedule.';
  return { pool, fault: warningAt('gpu-for-every-pod', TAINTS, message) };
}

/** Only the agent of another network plugin removes these. */
const NETWORK_TAINT = /(^|\.)(cilium\.io|projectcalico\.org|tigera\.io)\//;

export function startupTaintFaults(spec: JsonObject, networkType = 'OVNKubernetes'): Fault[] {
  if (networkType !== 'OVNKubernetes') return [];
  return itemsAt<{ key: string }>(spec, ['template', 'spec', 'startupTaints']).flatMap(({ item: { key }, path }) => {
    const message = `Nothing removes the taint ${key} in a cluster whose network is OVNKubernetes, so its nodes never run a workload. Remove it. If the cluster has another spec.networking.networkType, run import.`;
    return NETWORK_TAINT.test(key) ? warningAt('lasting-startup-taint', path, message) : [];
  });
}
