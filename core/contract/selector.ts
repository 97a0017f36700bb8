import { Failure } from '../base/errors.ts';
import { valueAt, type StringMap } from '../base/json.ts';
import { isNamed, type Placed } from './cluster-names.ts';

export interface Selectable extends Placed {
  readonly labels: StringMap;
}
export type Selector = (cluster: Selectable) => boolean;

const KEY = String.raw`[A-Za-z0-9](?:[\w./-]*[A-Za-z0-9])?`;
const EXISTS = new RegExp(String.raw`^(!?)\s*(${KEY})$`);
const EQUALS = new RegExp(String.raw`^(${KEY})\s*(==?|!=)\s*([\w.-]*)$`);
const IN_SET = new RegExp(String.raw`^(${KEY})\s+(in|notin)\s*\(([\w.,\s-]+)\)$`);

/** Without `values` it asks for a label or a cluster's name. */
export interface Term {
  readonly key: string;
  readonly negated: boolean;
  readonly values?: readonly string[];
}

function holds({ key, negated, values }: Term, cluster: Selectable): boolean {
  const { labels } = cluster;
  if (!values) return (isNamed(cluster, key) || Object.hasOwn(labels, key)) !== negated;
  return values.includes(valueAt(labels, [key]) as string) !== negated;
}

function parseTerm(term: string, whole: string): Term {
  const [, not, bare] = EXISTS.exec(term) ?? [];
  if (bare) return { key: bare, negated: not === '!' };
  const [, key, operator, list = ''] = EQUALS.exec(term) ?? IN_SET.exec(term) ?? [];
  if (!key) {
    throw new Failure(
      `${JSON.stringify(whole)} is not a label selector. Write terms such as ring=canary, ring!=stable, "ring in (a,b)" or NAMESPACE/NAME, joined by commas.`,
    );
  }
  const values = list.split(',').map((value) => value.trim());
  const negated = operator === '!=' || operator === 'notin';
  if (negated && values.includes(''))
    throw new Failure(`${JSON.stringify(term)} lacks a value, and so would pick nearly every cluster. Add the value.`);
  return { key, negated, values };
}

const splitTerms = (text: string): string[] => text.split(/,(?![^()]*\))/).map((term) => term.trim());

/** The terms of a selector that may be names of clusters. */
export const namesInSelector = (text: string): string[] =>
  splitTerms(text).flatMap((term) => EXISTS.exec(term)?.[2] ?? []);

export const EVERY: Selector = () => true;

/** An empty selector is refused, since that is what an unset variable or a half-written line gives. */
export function parseTerms(text: string | undefined): Term[] {
  if (text === undefined) return [];
  if (!text.trim())
    throw new Failure('The selector is empty. Write one, such as ring=canary, or leave it out to pick all.');
  return splitTerms(text).map((term) => parseTerm(term, text));
}

/** A Kubernetes label selector, in which a cluster's bare name also picks it. No selector picks all. */
export function parseSelector(text: string | undefined): Selector {
  if (text === undefined) return EVERY;
  const terms = parseTerms(text);
  return (cluster) => terms.every((term) => holds(term, cluster));
}
