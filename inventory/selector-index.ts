// Finds the overrides or documents that may pick a cluster, without trying them all. A fleet may have one for each cluster.
import { minBy, sumBy } from 'es-toolkit';
import { groupBy } from '../core/base/collections.ts';
import { isWantedWord, parseTerms, type Selectable } from '../core/contract/selector.ts';

/** What a cluster must have to be picked: from each list, at least one trait. */
export type Conditions = readonly (readonly string[])[];

/** A cluster can be named in several ways, which all end in its bare name. */
export const nameTrait = (name: string): string => `name ${name.slice(name.lastIndexOf('/') + 1)}`;
export const labelTrait = (key: string, value?: string): string => (value === undefined ? key : `${key}=${value}`);

const listTraits = ({ id, labels }: Selectable): string[] => [
  nameTrait(id),
  ...Object.entries(labels).flatMap(([key, value]) => [labelTrait(key), labelTrait(key, value)]),
];

/** A term that is negated asks for no trait, and the bare words together ask for one. */
export function selectorConditions(selector: string | undefined): Conditions {
  const terms = parseTerms(selector);
  const words = terms.filter(isWantedWord).flatMap(({ key }) => [labelTrait(key), nameTrait(key)]);
  const labels = terms.flatMap(({ key, negated, values }) =>
    values && !negated ? [values.map((value) => labelTrait(key, value))] : [],
  );
  return words.length ? [words, ...labels] : labels;
}

const ANY = '';

export class SelectorIndex {
  readonly #positions: ReadonlyMap<string, readonly { position: number }[]>;

  /** `all` has the conditions of each item of a list. */
  constructor(all: readonly Conditions[]) {
    const uses = groupBy(all.flat(2), (trait) => trait);
    // Each is filed under the condition that the fewest others share.
    const findRarest = (conditions: Conditions): readonly string[] =>
      minBy(conditions, (traits) => sumBy(traits, (trait) => uses.get(trait)?.length ?? 0)) ?? [ANY];
    const filed = all.flatMap((conditions, position) => findRarest(conditions).map((trait) => ({ trait, position })));
    this.#positions = groupBy(filed, ({ trait }) => trait);
  }

  /** The positions in the list, rising. Each of those items has still to be tried. */
  candidatesFor(cluster: Selectable): number[] {
    const filed = [ANY, ...listTraits(cluster)].flatMap((trait) => this.#positions.get(trait) ?? []);
    const positions = new Set(filed.map(({ position }) => position));
    return [...positions].sort((a, b) => a - b);
  }
}
