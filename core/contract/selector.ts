// The one grammar for picking clusters, in flags and in the fleet's files. `roster.ts` checks a selector against the
// clusters that exist.
import { partition } from 'es-toolkit';
import { Failure } from '../base/errors.ts';
import { valueAt, type StringMap } from '../base/json.ts';
import { isNamed, type Placed } from './cluster-names.ts';

export interface Selectable extends Placed {
  readonly labels: StringMap;
}
export type Selector = (cluster: Selectable) => boolean;

const KEY = String.raw`[A-Za-z0-9](?:[\w./-]*[A-Za-z0-9])?`;
const WORD = new RegExp(String.raw`^(!?)\s*(${KEY})$`);
const EQUALS = new RegExp(String.raw`^(${KEY})\s*(==?|!=)\s*([\w.-]*)$`);
const IN_SET = new RegExp(String.raw`^(${KEY})\s+(in|notin)\s*\(([\w.,\s-]+)\)$`);

/** Without `values` it is a bare word: a cluster's name, or the key of a label that has to exist. */
export interface Term {
  readonly key: string;
  readonly negated: boolean;
  readonly values?: readonly string[];
}

export const isWantedWord = ({ negated, values }: Term): boolean => !negated && !values;

function holds({ key, negated, values }: Term, cluster: Selectable): boolean {
  const { labels } = cluster;
  if (!values) return (isNamed(cluster, key) || Object.hasOwn(labels, key)) !== negated;
  return values.includes(valueAt(labels, [key]) as string) !== negated;
}

function parseTerm(term: string, whole: string): Term {
  const [, not, bare] = WORD.exec(term) ?? [];
  if (bare) return { key: bare, negated: not === '!' };
  const [, key, operator, list = ''] = EQUALS.exec(term) ?? IN_SET.exec(term) ?? [];
  if (!key) {
    throw new Failure(
      `${JSON.stringify(whole)} is not a label selector. Write terms such as ring=canary, ring!=stable, "ring in (a,b)" or NAMESPACE/NAME, joined by commas, or '*' for all.`,
    );
  }
  const values = list.split(',').map((value) => value.trim());
  const negated = operator === '!=' || operator === 'notin';
  if (negated && values.includes(''))
    throw new Failure(`${JSON.stringify(term)} lacks a value, and so would pick nearly every cluster. Add the value.`);
  return { key, negated, values };
}

export const EVERY: Selector = () => true;
export const NONE: Selector = () => false;

/** An empty selector is refused, since that is what an unset variable or a half-written line gives. */
export function parseTerms(text: string | undefined): Term[] {
  if (text === undefined) return [];
  if (!text.trim())
    throw new Failure('The selector is empty. Write one, such as ring=canary, or leave it out to pick all.');
  const terms = text.split(/,(?![^()]*\))/).map((term) => term.trim());
  return terms.filter((term) => term !== '*').map((term) => parseTerm(term, text));
}

function parseOne(text: string): Selector {
  const [words, others] = partition(parseTerms(text), isWantedWord);
  return (cluster) =>
    others.every((term) => holds(term, cluster)) &&
    (words.every((word) => holds(word, cluster)) || words.some(({ key }) => isNamed(cluster, key)));
}

/**
 * A Kubernetes label selector that may also hold names, of which a cluster needs one. `*` picks all, and so does no
 * selector at all. Several selectors add up.
 */
export function parseSelector(given: string | readonly string[] | undefined): Selector {
  if (given === undefined) return EVERY;
  const all = [given].flat().map(parseOne);
  return (cluster) => all.some((picks) => picks(cluster));
}
