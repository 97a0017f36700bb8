// A pool's requirements and limits, against the catalogue of instance types. EC2 adds types, so none of this is an error.
import { minBy } from 'es-toolkit';
import { closest } from 'fastest-levenshtein';
import { sameJson, valueAt, type JsonObject, type Path } from '../../core/base/json.ts';
import { parseQuantity } from '../../core/base/quantity.ts';
import { count, listSome } from '../../core/base/text.ts';
import { knownValues, listValues, mayBeNewer, type Ec2Type } from '../../core/ec2/catalogue.ts';
import {
  ACCELERATOR_LABEL,
  CATEGORY_LABEL,
  FAMILY_LABEL,
  GPU_LABEL,
  instanceLabel,
  SIZE_LABEL,
  TYPE_LABELS,
} from '../../core/ec2/labels.ts';
import {
  findLaunchable,
  matchTypes,
  memoryCapacity,
  typeRequirements,
  type Surroundings,
} from '../../core/ec2/launchable.ts';
import { consolidatesUnderused } from '../../core/karpenter/budgets.ts';
import {
  Allowed,
  ARCHITECTURE_LABEL,
  CAPACITY_TYPE_LABEL,
  INSTANCE_TYPE_LABEL,
  poolRequirements,
  type PlacedRequirement,
  type Requirement,
} from '../../core/karpenter/requirements.ts';
import { entriesAt, itemsAt, warningAt, type CheckContext, type Fault } from './fault.ts';
import { fitsLabel } from './requirements.ts';
import { ROOT_DEVICE } from './volumes.ts';

/** Karpenter replaces one spot node by another only if it has this many cheaper types. */
const SPOT_TO_SPOT_TYPES = 15;
const FEWEST_FOR_SPOT = 5;
/** For a pool that names no type, and so probably does not know how few its requirements leave. */
const FEWEST_BY_ACCIDENT = 3;

const NAMING_LABELS = [INSTANCE_TYPE_LABEL, FAMILY_LABEL, GPU_LABEL, ACCELERATOR_LABEL];
/** The labels whose values are names, in which a typing error can be told. */
const WORD_LABELS = [
  ...NAMING_LABELS,
  CATEGORY_LABEL,
  SIZE_LABEL,
  ...['cpu-manufacturer', 'gpu-manufacturer', 'accelerator-manufacturer', 'hypervisor'].map(instanceLabel),
];

interface Pool {
  readonly spec: JsonObject;
  readonly requirements: readonly PlacedRequirement[];
  readonly context: CheckContext;
  readonly surroundings: Surroundings;
  /** The spec of its class. */
  readonly nodeClass: JsonObject;
}

const REQUIREMENTS = ['template', 'spec', 'requirements'];
const pathOfLabel = ({ requirements }: Pool, label: string): Path =>
  requirements.findLast(({ key }) => key === label)?.path ?? REQUIREMENTS;

function findNearest(wanted: string, values: readonly string[]): string {
  const areNumbers = [wanted, ...values].every((value) => /^\d+$/.test(value));
  if (!areNumbers) return closest(wanted.toLowerCase(), values);
  return minBy(values, (value) => Math.abs(Number(value) - Number(wanted))) ?? '';
}

function isUnreal({ key, operator }: Requirement, value: string): boolean {
  if (!WORD_LABELS.includes(key) || knownValues(key).has(value)) return false;
  const isName = key === INSTANCE_TYPE_LABEL || key === FAMILY_LABEL;
  if (isName && mayBeNewer(value)) return false;
  // Lists of what to avoid are passed around for years, and name types that EC2 has withdrawn.
  const isOldExclusion = operator === 'NotIn' && (isName || key === CATEGORY_LABEL);
  return !isOldExclusion || !fitsLabel(key, value);
}

function unrealValueFaults({ requirements }: Pool): Fault[] {
  return requirements.flatMap((requirement) => {
    const { key, operator, values = [], path } = requirement;
    // The checks of a value's shape report what is allowed and cannot be a name at all.
    const unreal = values.filter(
      (value) => isUnreal(requirement, value) && (operator !== 'In' || fitsLabel(key, value)),
    );
    if (!unreal[0]) return [];
    const nearest = findNearest(unreal[0], [...knownValues(key)]);
    const message = `No known instance type has ${listSome(unreal)} as its ${key}. Did you mean ${nearest}?`;
    return [warningAt('unknown-instance-type', path, message)];
  });
}

/** Names the first requirement that leaves no type, with what the types before it have instead. */
function emptySetFault(pool: Pool): Fault[] {
  const { requirements, context } = pool;
  const matchFirst = (length: number): readonly Ec2Type[] =>
    matchTypes(typeRequirements(requirements.slice(0, length), context.architectures));
  const index = requirements.findIndex((_, i) => !matchFirst(i + 1).length);
  const culprit = requirements[index];
  if (!culprit) return [];
  const left = matchFirst(index);
  const values = listValues(left, culprit.key);
  const wanted = culprit.values?.[0];
  let instead = `None of those has the label ${culprit.key}.`;
  if (values.length) instead = `The nearest ${culprit.key} among those is ${findNearest(wanted ?? '', values)}.`;
  return [
    warningAt(
      'no-instance-type',
      culprit.path,
      `No known instance type meets this requirement too, so the pool may launch nothing. The architectures and the requirements before it leave ${count(left.length, 'type')} (${listSome(
        left.map(({ name }) => name),
        3,
      )}). ${instead} If you mean a type that is newer than hcp-karpenter, waive this check.`,
    ),
  ];
}

/** Types or families that the pool lists by name, and that its own other requirements rule out. */
function ruledOutFaults(pool: Pool): Fault[] {
  // One list may serve a pool for each architecture.
  const others = pool.requirements.filter(({ key }) => key !== ARCHITECTURE_LABEL);
  const matching = matchTypes(typeRequirements(others, [...knownValues(ARCHITECTURE_LABEL)]));
  return [INSTANCE_TYPE_LABEL, FAMILY_LABEL].flatMap((label) => {
    const launchable = listValues(matching, label);
    const idle =
      new Allowed(others, label).listed?.filter((name) => knownValues(label).has(name) && !launchable.includes(name)) ??
      [];
    const message = `The pool's other requirements rule out ${listSome(idle)}, so it never launches those. Remove them here, or widen the others.`;
    return idle.length ? warningAt('settings-cancel-out', pathOfLabel(pool, label), message) : [];
  });
}

function roomFaults(pool: Pool, matching: readonly Ec2Type[], roomy: readonly Ec2Type[]): Fault[] {
  const areNamed = !!new Allowed(pool.requirements, INSTANCE_TYPE_LABEL).listed;
  if (roomy.length === matching.length || (roomy.length && !areNamed)) return [];
  const cramped = matching.filter((type) => !roomy.includes(type)).map(({ name }) => name);
  return [
    warningAt(
      'no-room-for-pods',
      pathOfLabel(pool, INSTANCE_TYPE_LABEL),
      `After the kubelet's reservations, no pod fits on ${listSome(cramped)}. Allow larger types, or lower systemReserved and kubeReserved.`,
    ),
  ];
}

function fewTypesFaults(pool: Pool, amount: number): Fault[] {
  const { spec, requirements, context } = pool;
  const capacityTypes = new Allowed(requirements, CAPACITY_TYPE_LABEL).listed ?? [];
  const warn = (consequence: string): Fault[] => [
    warningAt(
      'few-instance-types',
      pathOfLabel(pool, INSTANCE_TYPE_LABEL),
      `The pool can launch only ${count(amount, 'instance type')}. ${consequence} Allow more.`,
    ),
  ];
  const swapsSpotNodes = context.featureGates.SpotToSpotConsolidation && capacityTypes.includes('spot');
  if (swapsSpotNodes && consolidatesUnderused(spec) && amount <= SPOT_TO_SPOT_TYPES)
    return warn(`SpotToSpotConsolidation replaces a spot node only if ${SPOT_TO_SPOT_TYPES} types are cheaper.`);
  if (capacityTypes.join() === 'spot' && amount < FEWEST_FOR_SPOT)
    return warn('When EC2 takes that spot capacity back, there is nothing else to launch.');
  const isDeliberate = NAMING_LABELS.some((label) => new Allowed(requirements, label).listed);
  return amount < FEWEST_BY_ACCIDENT && !isDeliberate ? warn('A region may lack these, or run short of them.') : [];
}

function minValuesFaults({ requirements, context }: Pool, types: readonly Ec2Type[]): Fault[] {
  if (context.settings.minValuesPolicy === 'BestEffort') return [];
  return requirements.flatMap(({ key, minValues, path }) => {
    if (!minValues || !TYPE_LABELS.includes(key)) return [];
    const choices = listValues(types, key).length;
    if (choices >= minValues) return [];
    const message = `The types that meet all requirements have only ${count(choices, 'value')} of ${key}, so the pool launches nothing. Lower minValues, or allow more.`;
    return [warningAt('min-values', [...path, 'minValues'], message)];
  });
}

/** By resource: how much of it a node of a type counts against the pool's limit. */
function capacities({ surroundings, nodeClass }: Pool): Record<string, (type: Ec2Type) => number> {
  const countGpus =
    (maker: string) =>
    ({ labels }: Ec2Type): number =>
      labels[instanceLabel('gpu-manufacturer')] === maker ? Number(labels[instanceLabel('gpu-count')]) : 0;
  const root = itemsAt(nodeClass, ['blockDeviceMappings']).find(({ item }) => item.deviceName === ROOT_DEVICE);
  const maxPods = Number(valueAt(nodeClass, ['kubelet', 'maxPods'])) || 0;
  const podsPerCore = Number(valueAt(nodeClass, ['kubelet', 'podsPerCore'])) || Infinity;
  return {
    cpu: ({ vcpus }) => vcpus,
    memory: (type) => memoryCapacity(type, surroundings),
    pods: ({ vcpus }) => Math.min(maxPods, podsPerCore * vcpus),
    'ephemeral-storage': () => parseQuantity(valueAt(root?.item, ['ebs', 'volumeSize'])) || 0,
    'nvidia.com/gpu': countGpus('nvidia'),
    'amd.com/gpu': countGpus('amd'),
  };
}

function limitFaults(pool: Pool, types: readonly Ec2Type[]): Fault[] {
  const capacityByKey = new Map(Object.entries(capacities(pool)));
  let left = types;
  for (const { key, value, path } of entriesAt(pool.spec, ['limits'])) {
    const capacity = capacityByKey.get(key);
    const limit = parseQuantity(value);
    // A limit of 0 is the usual way to stop a pool from launching.
    if (!capacity || !limit) continue;
    const smallest = minBy(left, capacity);
    left = left.filter((type) => capacity(type) <= limit);
    if (left.length) continue;
    const message = `One node alone would be over this limit, even of ${smallest?.name}, so the pool launches nothing. Raise the limit.`;
    return [warningAt('limit-admits-no-node', path, message)];
  }
  return [];
}

export function instanceTypeFaults(spec: JsonObject, nodeClass: JsonObject, context: CheckContext): Fault[] {
  const { architectures, settings } = context;
  const requirements = poolRequirements(spec);
  const surroundings = { architectures, kubelet: nodeClass.kubelet, overhead: settings.vmMemoryOverheadPercent };
  const pool = { spec, requirements, context, surroundings, nodeClass };
  const unreal = unrealValueFaults(pool);
  const matching = matchTypes(typeRequirements(requirements, architectures));
  if (!matching.length) {
    const empty = emptySetFault(pool).filter(({ path }) => !unreal.some((each) => sameJson(each.path, path)));
    return [...unreal, ...empty];
  }
  const { types, newer } = findLaunchable(spec, surroundings);
  const faults = [...unreal, ...ruledOutFaults(pool), ...roomFaults(pool, matching, types)];
  // Nothing is known of a newer type, so it may be the one that meets the rest.
  if (!types.length || newer.length) return faults;
  return [
    ...faults,
    ...fewTypesFaults(pool, types.length),
    ...minValuesFaults(pool, types),
    ...limitFaults(pool, types),
  ];
}
