// Which changes to a Karpenter NodePool replace or remove its nodes.
import { valueAt, type JsonObject } from '../../../core/base/json.ts';
import type { Manifest } from '../../../core/base/manifest.ts';
import { closingBudgets } from '../../../core/karpenter/budgets.ts';
import {
  Allowed,
  ARCHITECTURE_LABEL,
  CAPACITY_TYPE_LABEL,
  CAPACITY_TYPES,
  OS_LABEL,
  poolRequirements,
  requirementsAt,
} from '../../../core/karpenter/requirements.ts';
import { changeAt, changedPaths, type Effect, type FieldChange } from './cause.ts';
import { asHashed } from './hashed.ts';
import { metadataEffects } from './metadata.ts';

const REQUIREMENTS = ['spec', 'template', 'spec', 'requirements'];

/** Karpenter does not hash requirements. It replaces the nodes whose labels no longer meet them. */
function requirementEffects(before: Manifest, after: Manifest, architectures: readonly string[]): Effect[] {
  const had = [
    ...poolRequirements(before.spec),
    { key: ARCHITECTURE_LABEL, operator: 'In', values: architectures },
    { key: OS_LABEL, operator: 'In', values: ['linux'] },
    { key: CAPACITY_TYPE_LABEL, operator: 'In', values: CAPACITY_TYPES },
  ];
  const wanted = requirementsAt(after, REQUIREMENTS);
  const narrowed = wanted.filter(({ key }) => !new Allowed(wanted, key).covers(new Allowed(had, key)));
  if (!narrowed.length) return [];
  const excludesAll = narrowed.some(({ key }) => new Allowed([...had, ...wanted], key).impossible);
  return [{ ...changeAt(before, after, REQUIREMENTS), fate: excludesAll ? 'replaced' : 'may be replaced' }];
}

const mayReplace = (change: FieldChange): Effect[] => [{ ...change, fate: 'may be replaced', sameLaunches: true }];

/** A budget of 0 may have been holding nodes back, which go once it is lifted. */
function budgetEffects(change: FieldChange): Effect[] {
  const staying = new Set(closingBudgets(change.to).map((budget) => JSON.stringify(budget)));
  const lifted = closingBudgets(change.from).filter((budget) => !staying.has(JSON.stringify(budget)));
  if (!lifted.length) return [];
  const isOfDriftAlone = lifted.every(({ reasons }) => reasons?.every((reason) => reason === 'Drifted'));
  return mayReplace(change).map((effect) => ({ ...effect, only: isOfDriftAlone ? { drifted: true } : undefined }));
}

/** Karpenter ignores disruption budgets when a static pool shrinks. */
function replicaEffects(change: FieldChange): Effect[] {
  const count = Number(change.from) - Number(change.to);
  return count > 0 ? [{ ...change, fate: 'removed', only: { count }, sameLaunches: true }] : [];
}

/** The fields outside the template whose effect is known. A change of any other may replace nodes. */
const KNOWN_FIELDS: Record<string, (change: FieldChange) => Effect[]> = {
  'spec.limits': () => [],
  'spec.weight': () => [],
  'spec.replicas': replicaEffects,
  'spec.disruption.budgets': budgetEffects,
  'spec.disruption.consolidationPolicy': (change) => (change.to === 'WhenEmpty' ? [] : mayReplace(change)),
  'spec.disruption.consolidateAfter': (change) => (change.from === 'Never' ? mayReplace(change) : []),
};

function effectsOutsideTemplate(old: JsonObject, now: JsonObject): Effect[] {
  return changedPaths(old, now, ['spec'], 1)
    .filter((path) => path[1] !== 'template')
    .flatMap((path) => (path[1] === 'disruption' ? changedPaths(old, now, path, 1) : [path]))
    .map((path) => changeAt(old, now, path))
    .flatMap((change) => (KNOWN_FIELDS[change.field] ?? mayReplace)(change));
}

export function poolEffects(before: Manifest, after: Manifest, architectures: readonly string[]): Effect[] {
  const old = asHashed(before);
  const now = asHashed(after);
  const hashed = changedPaths(old, now, ['spec', 'template'], 2)
    .filter((path) => path[3] !== 'requirements')
    .map((path): Effect => ({ ...changeAt(old, now, path), fate: 'replaced' }));
  return [
    ...hashed,
    ...requirementEffects(before, after, architectures),
    ...effectsOutsideTemplate(old, now),
    ...metadataEffects(before, after),
  ];
}

export const allowsArchitecture = (pool: Manifest, architecture: string): boolean =>
  new Allowed(poolRequirements(pool.spec), ARCHITECTURE_LABEL).has(architecture);

export const isStatic = (pool: Manifest): boolean => valueAt(pool, ['spec', 'replicas']) !== undefined;
