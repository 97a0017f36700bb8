// What an API server accepts in a NodePool, and Karpenter then rejects or ignores.
import { groupBy } from '../../core/base/collections.ts';
import { durationSeconds } from '../../core/base/duration.ts';
import { valueAt, type JsonObject, type Path } from '../../core/base/json.ts';
import { parseQuantity } from '../../core/base/quantity.ts';
import { cronFault } from '../../core/karpenter/cron.ts';
import { Allowed, CAPACITY_TYPE_LABEL, poolRequirements } from '../../core/karpenter/requirements.ts';
import * as field from '../fields.ts';
import { entriesAt, errorAt, formFaults, itemsAt, warningAt, type CheckContext, type Fault } from './fault.ts';
import { lookalikeFaults } from './lookalikes.ts';
import { intentFaults } from './pool-intent.ts';
import { requirementFaults } from './requirements.ts';

const TEMPLATE_SPEC = ['template', 'spec'];
const DURATIONS = [
  [...TEMPLATE_SPEC, 'expireAfter'],
  [...TEMPLATE_SPEC, 'terminationGracePeriod'],
  ['disruption', 'consolidateAfter'],
];
const BUDGETS = ['disruption', 'budgets'];

export function durationFaults(value: unknown, path: Path): Fault[] {
  if (value === undefined || value === 'Never' || durationSeconds(value) >= 0) return [];
  return [
    errorAt(
      'invalid-field',
      path,
      'Karpenter cannot read this duration, and then fails on every object of the kind. Write it like 12h or 1h30m, under 292 years.',
    ),
  ];
}

function scheduleFaults(spec: unknown): Fault[] {
  return itemsAt<{ schedule?: string; duration?: string }>(spec, BUDGETS).flatMap(({ item, path }) => {
    const fault = item.schedule && cronFault(item.schedule);
    const ofSchedule = fault
      ? [
          errorAt(
            'invalid-field',
            [...path, 'schedule'],
            `Karpenter cannot parse this schedule, and then allows no disruption at all. ${fault}`,
          ),
        ]
      : [];
    return [...ofSchedule, ...durationFaults(item.duration, [...path, 'duration'])];
  });
}

function taintFaults(spec: unknown): Fault[] {
  const taints = ['taints', 'startupTaints'].flatMap((list) =>
    itemsAt<{ key: string; value?: string; effect: string }>(spec, [...TEMPLATE_SPEC, list]),
  );
  const repeats = [...groupBy(taints, ({ item }) => `${item.key}:${item.effect}`)].flatMap(([taint, [, ...later]]) =>
    later.map(({ path }) =>
      errorAt('duplicate', path, `The pool has the taint ${taint} twice, so Karpenter marks it not Ready. Keep one.`),
    ),
  );
  const malformed = taints.flatMap(({ item, path }) => [
    ...formFaults(field.labelKey, item.key, [...path, 'key']),
    ...formFaults(field.labelValue, item.value ?? '', [...path, 'value']),
  ]);
  return [...repeats, ...malformed];
}

function limitFaults(spec: unknown): Fault[] {
  return entriesAt(spec, ['limits']).flatMap(({ key, value, path }) => {
    const tiny = key === 'memory' && parseQuantity(value) > 0 && parseQuantity(value) < 2 ** 28;
    return tiny
      ? [
          errorAt(
            'limit-admits-no-node',
            path,
            'No instance has so little memory, so nothing can launch. Give a unit such as Gi.',
          ),
        ]
      : [];
  });
}

function gateFaults(spec: JsonObject, { featureGates }: CheckContext): Fault[] {
  if (spec.replicas === undefined || featureGates.StaticCapacity) return [];
  return [
    errorAt(
      'feature-gate',
      ['replicas'],
      'Karpenter ignores a pool with replicas while its gate is off. Set karpenter.featureGates.StaticCapacity: true, or remove replicas.',
    ),
  ];
}

function referenceFaults(spec: unknown): Fault[] {
  return Object.entries({ group: 'karpenter.k8s.aws', kind: 'EC2NodeClass' }).flatMap(([key, expected]) => {
    const path = [...TEMPLATE_SPEC, 'nodeClassRef', key];
    return valueAt(spec, path) === expected ? [] : [errorAt('invalid-field', path, `This must be ${expected}.`)];
  });
}

export function poolFaults(spec: JsonObject, context: CheckContext): Fault[] {
  const annotations = ['template', 'metadata', 'annotations'];
  const faults = [
    ...referenceFaults(spec),
    ...DURATIONS.flatMap((path) => durationFaults(valueAt(spec, path), path)),
    ...scheduleFaults(spec),
    ...taintFaults(spec),
    ...limitFaults(spec),
    ...gateFaults(spec, context),
    ...formFaults(field.deliveredAnnotations, valueAt(spec, annotations) ?? {}, annotations),
    ...requirementFaults(poolRequirements(spec), context),
    ...lookalikeFaults(spec),
  ];
  return faults.some(({ severity }) => severity === 'error') ? faults : [...faults, ...intentFaults(spec, context)];
}

/** A pool that wants only reserved capacity, from a class that selects none. */
export function reservationFaults(spec: JsonObject, classSpec: JsonObject): Fault[] {
  if (classSpec.capacityReservationSelectorTerms) return [];
  const requirements = poolRequirements(spec);
  if (new Allowed(requirements, CAPACITY_TYPE_LABEL).listed?.join() !== 'reserved') return [];
  const path = requirements.findLast(({ key }) => key === CAPACITY_TYPE_LABEL)?.path ?? [];
  return [
    errorAt(
      'impossible-requirement',
      path,
      'The pool takes only reserved capacity, and its class selects none. Give the class capacityReservationSelectorTerms.',
    ),
  ];
}

/** A class that selects capacity reservations, for pools of which none launches into one. The path is the class's. */
export function unusedReservationFaults(classSpec: JsonObject, poolSpecs: readonly unknown[]): Fault[] {
  const takesReserved = (spec: unknown): boolean =>
    new Allowed(poolRequirements(spec), CAPACITY_TYPE_LABEL).has('reserved');
  // A class that no pool of the fleet uses is there for tenants' pools.
  if (!classSpec.capacityReservationSelectorTerms || !poolSpecs.length || poolSpecs.some(takesReserved)) return [];
  const message = `No pool of this class allows reserved as its ${CAPACITY_TYPE_LABEL}, so the reservation is billed and stays empty. Add it to a pool.`;
  return [warningAt('unused-reservation', ['capacityReservationSelectorTerms'], message)];
}
