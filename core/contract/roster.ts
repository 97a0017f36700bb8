// Checks names and selectors against the clusters that exist, so that a slip picks nothing other than what was meant.
import { closest, distance } from 'fastest-levenshtein';
import { groupBy } from '../base/collections.ts';
import { Failure } from '../base/errors.ts';
import { listSome } from '../base/text.ts';
import { ClusterNames, namesOf, qualifiedName } from './cluster-names.ts';
import { isWantedWord, parseSelector, parseTerms, type Selectable, type Selector, type Term } from './selector.ts';

export interface SelectionFault {
  readonly check: 'unknown-cluster' | 'ambiguous-name';
  readonly message: string;
}

/** The values of the flags that pick clusters, by flag. */
export type Selections = Readonly<Record<string, readonly string[] | undefined>>;

const ambiguous = (message: string): SelectionFault => ({ check: 'ambiguous-name', message });

export class Roster<T extends Selectable = Selectable> {
  readonly #byName: ReadonlyMap<string, readonly { cluster: T }[]>;
  readonly #labelKeys: ReadonlySet<string>;
  readonly #names: ClusterNames;

  /** `owner` begins a message, as in "The fleet has no cluster shop". */
  constructor(
    private readonly clusters: readonly T[],
    private readonly owner: string,
  ) {
    const distinct = new Map(clusters.map((cluster) => [qualifiedName(cluster), cluster]));
    const named = [...distinct.values()].flatMap((cluster) =>
      [...new Set(namesOf(cluster))].map((name) => ({ name, cluster })),
    );
    this.#byName = groupBy(named, ({ name }) => name);
    this.#labelKeys = new Set(clusters.flatMap(({ labels }) => Object.keys(labels)));
    this.#names = new ClusterNames(clusters);
  }

  #called(name: string): T[] {
    return (this.#byName.get(name) ?? []).map(({ cluster }) => cluster);
  }

  /** Why this is not the name of exactly one cluster, if it is not. */
  checkName(name: string): SelectionFault | undefined {
    const fitting = this.#called(name).map((each) => this.#names.of(each));
    if (fitting.length > 1)
      return ambiguous(`Several clusters are called ${name}. Write ${fitting.slice(0, 5).join(' or ')}.`);
    if (fitting.length) return undefined;
    const [nearest] = this.clusters.length ? this.#called(closest(name, [...this.#byName.keys()])) : [];
    const hint = nearest ? `Did you mean ${this.#names.of(nearest)}?` : 'It has none at all.';
    return { check: 'unknown-cluster', message: `${this.owner} has no cluster ${name}. ${hint}` };
  }

  /** `!legacy` stays right after the last cluster has lost that label, so such a word is doubted only if it is near a name. */
  #isAbsentLabel({ key, negated }: Term): boolean {
    return negated && !key.includes('/') && ![...this.#byName.keys()].some((name) => distance(name, key) <= 2);
  }

  #checkWord(term: Term): SelectionFault | undefined {
    const { key: word } = term;
    if (!this.#labelKeys.has(word)) return this.#isAbsentLabel(term) ? undefined : this.checkName(word);
    const namesake = this.#called(word).find(({ labels }) => !Object.hasOwn(labels, word));
    return (
      namesake &&
      ambiguous(`${word} is both a label and a cluster. Write ${word}=VALUE or ${this.#names.of(namesake)}.`)
    );
  }

  /** What is wrong with the bare words of a selector, each of which has to be one cluster's name or a label's key. */
  checkSelector(text: string | undefined): SelectionFault | undefined {
    const words = parseTerms(text).filter(({ values }) => !values);
    const fault = words.map((word) => this.#checkWord(word)).find(Boolean);
    const wanted = words.filter(isWantedWord).map(({ key }) => key);
    const labels = wanted.filter((word) => this.#labelKeys.has(word));
    if (fault || !labels.length || labels.length === wanted.length) return fault;
    return ambiguous(`Beside a cluster's name, the label ${listSome(labels)} needs a value. Write ${labels[0]}=VALUE.`);
  }

  /** The one cluster that a name means. */
  find(name: string): T {
    const fault = this.checkName(name);
    if (fault) throw new Failure(fault.message);
    return this.#called(name)[0] as T;
  }

  /** For the values of a flag, each of which has to pick some cluster. Without any, it picks all. */
  select(flag: string, values: readonly string[] | undefined): Selector {
    for (const value of values ?? []) {
      const fault = this.checkSelector(value)?.message ?? this.#describeMiss(value);
      if (fault) throw new Failure(`${flag} ${value}: ${fault}`);
    }
    return parseSelector(values);
  }

  requireAll(selections: Selections): void {
    for (const [flag, values] of Object.entries(selections)) this.select(flag, values);
  }

  #describeMiss(selector: string): string | undefined {
    if (this.clusters.some(parseSelector(selector))) return undefined;
    const labels = this.clusters.flatMap(({ labels: own }) => Object.entries(own).map((pair) => pair.join('=')));
    const known = [...new Set([...labels, ...this.clusters.map((each) => this.#names.of(each))])];
    const hint = known.length ? `Did you mean ${closest(selector, known)}?` : 'It has none at all.';
    return `${this.owner} has no cluster that this picks. ${hint}`;
  }
}
