import { Failure } from '../base/errors.ts';
import { valueAt, type StringMap } from '../base/json.ts';

export interface Selectable {
  readonly id: string;
  readonly labels: StringMap;
}
export type Selector = (cluster: Selectable) => boolean;

const KEY = String.raw`[A-Za-z0-9](?:[\w./-]*[A-Za-z0-9])?`;
const EXISTS = new RegExp(String.raw`^(!?)\s*(${KEY})$`);
const EQUALS = new RegExp(String.raw`^(${KEY})\s*(==?|!=)\s*([\w.-]*)$`);
const IN_SET = new RegExp(String.raw`^(${KEY})\s+(in|notin)\s*\(([\w.,\s-]+)\)$`);

function parseTerm(term: string, whole: string): Selector {
  const [, not, bare] = EXISTS.exec(term) ?? [];
  if (bare) return ({ id, labels }) => (id === bare || Object.hasOwn(labels, bare)) !== (not === '!');
  const [, key, operator, list = ''] = EQUALS.exec(term) ?? IN_SET.exec(term) ?? [];
  if (!key) {
    throw new Failure(
      `${JSON.stringify(whole)} is not a label selector. Write terms such as ring=canary, ring!=stable, "ring in (a,b)" or NAMESPACE/NAME, joined by commas.`,
    );
  }
  const values: unknown[] = list.split(',').map((value) => value.trim());
  const negated = operator === '!=' || operator === 'notin';
  return ({ labels }) => values.includes(valueAt(labels, [key])) !== negated;
}

/** A Kubernetes label selector, in which a bare `NAMESPACE/NAME` also picks that cluster. Empty picks all. */
export function parseSelector(text: string): Selector {
  if (!text.trim()) return () => true;
  const terms = text.split(/,(?![^()]*\))/).map((term) => parseTerm(term.trim(), text));
  return (cluster) => terms.every((term) => term(cluster));
}
