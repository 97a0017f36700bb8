// EC2's instance types, as they were when the table was generated.
import { memoize } from 'es-toolkit';
import { once } from '../base/once.ts';
import { Allowed, type Requirement } from '../karpenter/requirements.ts';
import {
  CATEGORY_LABEL,
  COLUMNS,
  FAMILY_LABEL,
  GENERATION_LABEL,
  instanceLabel,
  labelsFromName,
  SIZE_LABEL,
  SIZE_PATTERN,
  type Labels,
} from './labels.ts';
import { TABLE } from './table.ts';

export interface Ec2Type {
  readonly name: string;
  readonly labels: Labels;
  readonly vcpus: number;
  readonly memoryMiB: number;
}

function parseRow(row: string): Ec2Type {
  const [name = '', ...cells] = row.split(',');
  const labels: Record<string, string | undefined> = labelsFromName(name);
  for (const [i, label] of COLUMNS.entries()) labels[label] = cells[i] || undefined;
  // Karpenter gives bare metal this label with an empty value.
  labels[instanceLabel('hypervisor')] ??= '';
  return {
    name,
    labels,
    vcpus: Number(labels[instanceLabel('cpu')]),
    memoryMiB: Number(labels[instanceLabel('memory')]),
  };
}

export const allTypes = once((): readonly Ec2Type[] => TABLE.split('\n').map(parseRow));

/** The values that these types have for a label, each once. */
export const listValues = (types: readonly Ec2Type[], label: string): string[] => [
  ...new Set(types.flatMap(({ labels }) => labels[label] ?? [])),
];

export const knownValues = memoize((label: string): ReadonlySet<string> => new Set(listValues(allTypes(), label)));

/** Those of the types that meet every requirement on one label. */
export function meeting(types: readonly Ec2Type[], requirements: readonly Requirement[], label: string): Ec2Type[] {
  const allowed = new Allowed(requirements, label);
  const values = new Set([...knownValues(label)].filter((value) => allowed.has(value)));
  const { mayBeAbsent } = allowed;
  return types.filter(({ labels: { [label]: value } }) => (value === undefined ? mayBeAbsent : values.has(value)));
}

/**
 * Whether a type or family that the table lacks may be one that EC2 has added since: it is well formed, and of the newest
 * generation of its category or a later one. Any other is taken for a typing error.
 */
export function mayBeNewer(name: string): boolean {
  const {
    [FAMILY_LABEL]: family,
    [CATEGORY_LABEL]: category,
    [GENERATION_LABEL]: generation,
    [SIZE_LABEL]: size,
  } = labelsFromName(name);
  if (size !== undefined && !SIZE_PATTERN.test(size)) return false;
  // EC2 often adds a family's bare-metal sizes later.
  if (size?.startsWith('metal') && knownValues(FAMILY_LABEL).has(family ?? '')) return true;
  const relatives = allTypes().filter(({ labels }) => labels[CATEGORY_LABEL] === category);
  return Number(generation) >= Math.max(...listValues(relatives, GENERATION_LABEL).map(Number));
}
