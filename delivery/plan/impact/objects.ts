// Which changes to one class, pool or boot profile make Karpenter replace nodes.
import { formatPath, isObject, sameJson, valueAt, type JsonObject, type Path } from '../../../core/base/json.ts';
import type { Manifest } from '../../../core/base/manifest.ts';
import { ANNOTATIONS } from '../../../core/contract/names.ts';
import { isHashedField } from '../../../core/karpenter/names.ts';
import {
  Allowed,
  ARCHITECTURE_LABEL,
  CAPACITY_TYPE_LABEL,
  CAPACITY_TYPES,
  OS_LABEL,
  poolRequirements,
  requirementsAt,
} from '../../../core/karpenter/requirements.ts';
import type { Impact } from '../report.ts';
import { asHashed } from './hashed.ts';
import { bootPoolRelease, configNames, type BootInputs } from './node-setup.ts';

export type Effect = Pick<Impact, 'field' | 'nodes'>;

/** The paths under `at` whose values differ, followed down for at most `depth` more levels. */
export function changedPaths(before: unknown, after: unknown, at: Path, depth: number): Path[] {
  const old = valueAt(before, at);
  const now = valueAt(after, at);
  if (sameJson(old, now)) return [];
  if (!depth || ![old, now].every((side) => side === undefined || isObject(side))) return [at];
  return Object.keys({ ...(old as object), ...(now as object) })
    .sort()
    .flatMap((key) => changedPaths(before, after, [...at, key], depth - 1));
}

const effect = (path: Path, nodes: Impact['nodes']): Effect[] => [{ field: formatPath(path), nodes }];

/** An instance needs one of the subnets or reservations, so more of them change nothing. It needs all of the groups. */
function selectsLess(field: string, before: unknown, after: unknown): boolean {
  const termsOf = (terms: unknown): Set<string> =>
    new Set((Array.isArray(terms) ? terms : []).map((term) => JSON.stringify(term)));
  const old = termsOf(before);
  const now = termsOf(after);
  return [...old].some((term) => !now.has(term)) || (field === 'securityGroupSelectorTerms' && old.size !== now.size);
}

export function classEffects(before: Manifest, after: Manifest): Effect[] {
  const old = asHashed(before);
  const now = asHashed(after);
  return changedPaths(old, now, ['spec'], 1).flatMap((path) => {
    const field = String(path[1]);
    if (isHashedField(field)) return effect(path, 'replaced');
    const narrower = field.endsWith('SelectorTerms') && selectsLess(field, valueAt(old, path), valueAt(now, path));
    return narrower ? effect(path, 'may be replaced') : [];
  });
}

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
  return effect(REQUIREMENTS, excludesAll ? 'replaced' : 'may be replaced');
}

export function poolEffects(before: Manifest, after: Manifest, architectures: readonly string[]): Effect[] {
  const hashed = changedPaths(asHashed(before), asHashed(after), ['spec', 'template'], 2).filter(
    (path) => path[3] !== 'requirements',
  );
  return [...hashed.flatMap((path) => effect(path, 'replaced')), ...requirementEffects(before, after, architectures)];
}

/** The ConfigMaps that a boot pool lists, apart from our own KubeletConfig: by the fleet's name, and with the data if that is in Git. */
function listedIn({ pool, delivered }: BootInputs, field: 'config' | 'tuningConfig'): JsonObject[] {
  return configNames(pool, field)
    .slice(field === 'config' ? 1 : 0)
    .map((name) => {
      const copy = delivered.get(name);
      return { name: copy?.metadata.annotations?.[ANNOTATIONS.source] ?? name, data: copy?.data };
    });
}

const KUBELET_FIELD = 'kubelet config (nodes.kubelet)';

/** What a class boots with, by the field that says so. A move to another boot pool with the same inputs is only a token rotation. */
export const bootFields = (inputs: BootInputs): JsonObject => ({
  'spec.release.image': bootPoolRelease(inputs.pool),
  'spec.platform.aws.ami': valueAt(inputs.pool, ['spec', 'platform', 'aws', 'ami']),
  'spec.config': listedIn(inputs, 'config'),
  'spec.tuningConfig': listedIn(inputs, 'tuningConfig'),
  [KUBELET_FIELD]: inputs.kubelet?.data,
});

export function bootEffects(old: BootInputs, now: BootInputs): (Effect & { object: string })[] {
  const before = bootFields(old);
  const objectOf = (field: string): string =>
    field === KUBELET_FIELD ? `ConfigMap ${now.kubelet?.metadata.name}` : `NodePool ${now.pool.metadata.name}`;
  return Object.entries(bootFields(now))
    .filter(([field, value]) => !sameJson(before[field], value))
    .map(([field]) => ({ object: objectOf(field), field, nodes: 'replaced' }));
}
