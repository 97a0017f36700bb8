// Which instance types a pool can launch, worked out as Karpenter does. Whether a region offers them is not known here.
import { memoize, sumBy } from 'es-toolkit';
import { isObject, mergeJson, valueAt } from '../base/json.ts';
import { parseQuantity } from '../base/quantity.ts';
import { count, listSome } from '../base/text.ts';
import { trueKubelet, UPSTREAM_KUBELET } from '../karpenter/kubelet.ts';
import {
  Allowed,
  ARCHITECTURE_LABEL,
  INSTANCE_TYPE_LABEL,
  poolRequirements,
  type Requirement,
} from '../karpenter/requirements.ts';
import { allTypes, knownValues, listValues, mayBeNewer, meeting, type Ec2Type } from './catalogue.ts';
import { ACCELERATOR_LABEL, FAMILY_LABEL, GPU_LABEL, TYPE_LABELS } from './labels.ts';

const MIB = 2 ** 20;
/** Karpenter's default for the share of memory that the hypervisor takes. */
const DEFAULT_OVERHEAD = 0.075;
/** What a Graviton instance keeps for its firmware. */
const GRAVITON_RESERVE_MIB = 64;

/** What decides a pool's instance types, beside the pool itself. */
export interface Surroundings {
  /** Those that the classes have an AMI for. */
  readonly architectures: readonly string[];
  /** The `kubelet` of the pool's class. */
  readonly kubelet?: unknown;
  /** The setting vmMemoryOverheadPercent. */
  readonly overhead?: unknown;
}

/** The requirements that the instance type alone decides, with the cluster's architectures among them. */
export const typeRequirements = (all: readonly Requirement[], architectures: readonly string[]): Requirement[] => [
  { key: ARCHITECTURE_LABEL, operator: 'In', values: architectures },
  ...all.filter(({ key }) => TYPE_LABELS.includes(key)).map(({ key, operator, values }) => ({ key, operator, values })),
];

// Most pools of a fleet have the same requirements.
export const matchTypes = memoize(
  (requirements: readonly Requirement[]): readonly Ec2Type[] =>
    [...new Set(requirements.map(({ key }) => key))].reduce(
      (types, label) => meeting(types, requirements, label),
      allTypes(),
    ),
  { getCacheKey: (requirements) => JSON.stringify(requirements) },
);

/** In bytes: the memory that Karpenter expects a node of this type to have. */
export function memoryCapacity({ memoryMiB, labels }: Ec2Type, { overhead }: Surroundings): number {
  const visible = memoryMiB - (labels[ARCHITECTURE_LABEL] === 'arm64' ? GRAVITON_RESERVE_MIB : 0);
  return visible * (1 - Number(overhead ?? DEFAULT_OVERHEAD)) * MIB;
}

/** A test of whether a type has CPU and memory left for pods, after the kubelet's reservations and eviction threshold. */
export function roomTest(surroundings: Surroundings): (type: Ec2Type) => boolean {
  const kubelet = trueKubelet(isObject(surroundings.kubelet) ? surroundings.kubelet : {});
  const reserved = (resource: string): number =>
    sumBy(['systemReserved', 'kubeReserved'], (field) => parseQuantity(valueAt(kubelet, [field, resource])) || 0);
  const threshold = String(valueAt(mergeJson(UPSTREAM_KUBELET, kubelet), ['evictionHard', 'memory.available']));
  // A threshold of 100% turns eviction off.
  const share = threshold.endsWith('%') ? (parseFloat(threshold) % 100) / 100 : 0;
  const memory = reserved('memory') + (parseQuantity(threshold) || 0);
  const cpu = reserved('cpu');
  return (type) => type.vcpus > cpu && memoryCapacity(type, surroundings) * (1 - share) > memory;
}

export interface Launchable {
  readonly types: readonly Ec2Type[];
  /** The types and families that the pool names, and that may be newer than the table. */
  readonly newer: readonly string[];
}

export const findNewerNames = (requirements: readonly Requirement[]): string[] =>
  [INSTANCE_TYPE_LABEL, FAMILY_LABEL].flatMap((label) =>
    (new Allowed(requirements, label).listed ?? []).filter((name) => !knownValues(label).has(name) && mayBeNewer(name)),
  );

export function findLaunchable(poolSpec: unknown, surroundings: Surroundings): Launchable {
  const requirements = typeRequirements(poolRequirements(poolSpec), surroundings.architectures);
  return { types: matchTypes(requirements).filter(roomTest(surroundings)), newer: findNewerNames(requirements) };
}

/** The models of GPUs and other accelerators that these types have. */
export const listAccelerators = (types: readonly Ec2Type[]): string[] =>
  [GPU_LABEL, ACCELERATOR_LABEL].flatMap((label) => listValues(types, label)).sort();

/** Such as "212 types, 2 to 192 vCPUs, amd64". */
export function describeLaunchable({ types, newer }: Launchable): string {
  const unknown = newer.length ? `; also ${listSome(newer)}, which the catalogue lacks` : '';
  if (!types.length) return `no known type${unknown}`;
  const vcpus = types.map((type) => type.vcpus);
  const range = [...new Set([Math.min(...vcpus), Math.max(...vcpus)])].join(' to ');
  const accelerated = types.filter(({ labels }) => labels[GPU_LABEL] ?? labels[ACCELERATOR_LABEL]).length;
  const parts = [
    count(types.length, 'type'),
    `${range} vCPUs`,
    listValues(types, ARCHITECTURE_LABEL).sort().join(' and '),
    ...(accelerated ? [`${accelerated} with accelerators`] : []),
  ];
  return parts.join(', ') + unknown;
}
