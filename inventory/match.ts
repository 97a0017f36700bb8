// How an override or a ring picks its clusters.
import * as z from 'zod';
import { valueAt } from '../core/base/json.ts';
import { isNamed } from '../core/contract/cluster-names.ts';
import { parseSelector, type Selectable } from '../core/contract/selector.ts';
import type { Match } from './cluster.ts';
import * as field from './fields.ts';
import { labelTrait, nameTrait, selectorConditions, type Conditions } from './selector-index.ts';

const clusterName = z.string().min(1, "The name is empty. Write a cluster's name.");

export const matchSchema = z
  .strictObject({
    name: clusterName.describe('[MANAGEMENT/]NAMESPACE/NAME, or NAME if only one cluster has it.'),
    names: z.array(clusterName).min(1, 'The list is empty. Name a cluster.').describe('Any of these names.'),
    labels: field.labels
      .refine(
        (labels) => Object.keys(labels).length,
        'There is no label here, which would pick every cluster. Add one.',
      )
      .describe('Labels that a cluster must all have.'),
    selector: field.selector.describe('A label selector, such as "tier in (gold, silver)".'),
  })
  .partial()
  .refine((match) => Object.keys(match).length, 'Give a name, names, labels or a selector.');

/** As in a selector, commas part several names. */
export const listNames = ({ name, names }: Match): readonly string[] | undefined =>
  (name === undefined ? names : [name, ...(names ?? [])])?.flatMap((each) => each.trim().split(/\s*,\s*/));

export function matches(match: Match, cluster: Selectable): boolean {
  const { labels = {}, selector } = match;
  const named = listNames(match)?.some((name) => isNamed(cluster, name)) ?? true;
  const labelled = Object.entries(labels).every(([key, value]) => valueAt(cluster.labels, [key]) === value);
  return named && labelled && parseSelector(selector)(cluster);
}

export function matchConditions(match: Match): Conditions {
  const names = listNames(match);
  return [
    ...(names ? [names.map(nameTrait)] : []),
    ...Object.entries(match.labels ?? {}).map(([key, value]) => [labelTrait(key, value)]),
    ...selectorConditions(match.selector),
  ];
}
