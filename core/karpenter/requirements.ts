// What a pool's requirements allow, label by label.
import { valueAt, type Path, type StringMap } from '../base/json.ts';

export const ARCHITECTURE_LABEL = 'kubernetes.io/arch';
export const OS_LABEL = 'kubernetes.io/os';
export const CAPACITY_TYPE_LABEL = 'karpenter.sh/capacity-type';
export const CAPACITY_TYPES = ['on-demand', 'spot', 'reserved'];
export const INSTANCE_TYPE_LABEL = 'node.kubernetes.io/instance-type';
export const REGION_LABEL = 'topology.kubernetes.io/region';
export const ZONE_LABEL = 'topology.kubernetes.io/zone';

/** Karpenter reads these older labels as their successors. */
const SUCCESSORS = new Map([
  ['beta.kubernetes.io/arch', ARCHITECTURE_LABEL],
  ['beta.kubernetes.io/os', OS_LABEL],
  ['beta.kubernetes.io/instance-type', INSTANCE_TYPE_LABEL],
  ['failure-domain.beta.kubernetes.io/region', REGION_LABEL],
  ['failure-domain.beta.kubernetes.io/zone', ZONE_LABEL],
  ['topology.ebs.csi.aws.com/zone', ZONE_LABEL],
]);

export interface Requirement {
  readonly key: string;
  readonly operator: string;
  readonly values?: readonly string[];
  readonly minValues?: number;
}

/** A requirement with its label's present name, and the place in the spec where it is written. */
export interface PlacedRequirement extends Requirement {
  readonly path: Path;
}

function placed(requirement: Requirement, path: Path): PlacedRequirement {
  return { ...requirement, key: SUCCESSORS.get(requirement.key) ?? requirement.key, path };
}

export function requirementsAt(spec: unknown, at: Path): PlacedRequirement[] {
  const list = valueAt(spec, at);
  return Array.isArray(list) ? list.map((each: Requirement, i) => placed(each, [...at, i])) : [];
}

/** A pool's requirements. Each label of its template counts as one that allows only that value. */
export function poolRequirements(spec: unknown): PlacedRequirement[] {
  const at = ['template', 'metadata', 'labels'];
  const labels = Object.entries((valueAt(spec, at) ?? {}) as StringMap);
  return [
    ...labels.map(([key, value]) => placed({ key, operator: 'In', values: [value] }, [...at, key])),
    ...requirementsAt(spec, ['template', 'spec', 'requirements']),
  ];
}

/** The values of one label that all of its requirements allow. */
export class Allowed {
  /** The only values that are allowed, if the requirements list them. */
  readonly listed?: readonly string[];
  readonly #all: readonly Requirement[];
  readonly #excluded: readonly string[];
  readonly #lowest: number;
  readonly #highest: number;

  constructor(requirements: readonly Requirement[], key: string) {
    this.#all = requirements.filter((each) => each.key === key);
    const collectValues = (operator: string): string[] =>
      this.#all.flatMap((each) => (each.operator === operator ? (each.values ?? []) : []));
    this.#excluded = collectValues('NotIn');
    this.#lowest = Math.max(
      ...collectValues('Gt').map((bound) => Number(bound) + 1),
      ...collectValues('Gte').map(Number),
    );
    this.#highest = Math.min(
      ...collectValues('Lt').map((bound) => Number(bound) - 1),
      ...collectValues('Lte').map(Number),
    );
    if (this.#uses('In')) this.listed = [...new Set(collectValues('In'))].filter((value) => this.has(value));
  }

  /** Whether any requirement names the label. */
  get limited(): boolean {
    return this.#all.length > 0;
  }

  /** Whether a node without the label will do. */
  get mayBeAbsent(): boolean {
    return this.#all.every(({ operator }) => operator === 'NotIn' || operator === 'DoesNotExist');
  }

  get impossible(): boolean {
    if (this.#uses('DoesNotExist')) return !this.mayBeAbsent;
    return this.listed ? !this.listed.length : this.#lowest > this.#highest;
  }

  has(value: string): boolean {
    if (this.#uses('DoesNotExist') || this.#excluded.includes(value)) return false;
    if (this.#all.some(({ operator, values }) => operator === 'In' && !values?.includes(value))) return false;
    const unbounded = this.#lowest === -Infinity && this.#highest === Infinity;
    return unbounded || (/^\d+$/.test(value) && this.#lowest <= Number(value) && Number(value) <= this.#highest);
  }

  /** Whether every node that the other allows is allowed here too. */
  covers(other: Allowed): boolean {
    if (other.listed) return other.listed.every((value) => this.has(value));
    if (other.mayBeAbsent && !this.mayBeAbsent) return false;
    if (other.#uses('DoesNotExist')) return true;
    if (this.listed || this.#uses('DoesNotExist')) return false;
    const inBounds = this.#lowest <= other.#lowest && other.#highest <= this.#highest;
    return inBounds && this.#excluded.every((value) => !other.has(value));
  }

  #uses(operator: string): boolean {
    return this.#all.some((each) => each.operator === operator);
  }
}
