// Loosens the setting `policy` for the clusters whose own classes broke a default before it existed.
import { groupBy } from '../core/base/collections.ts';
import { mergeJson, valueAt, type JsonObject } from '../core/base/json.ts';
import { ClusterNames } from '../core/contract/cluster-names.ts';
import { DEFAULT_POLICY, findClassBreaches } from '../core/karpenter/tenant-policy.ts';
import { toSelectable } from './cluster.ts';
import { InvalidFleetError } from './problems.ts';
import { resolveFleet } from './resolve.ts';

export interface Loosening {
  readonly rule: 'requireIMDSv2' | 'requireEncryption' | 'allowPublicIP';
  /** Absent if it is for all. */
  readonly names?: readonly string[];
}

/** None while the Fleet itself has an error, which its caller reports. */
function listOutcomes(root: string): ReturnType<typeof resolveFleet>['outcomes'] {
  try {
    return resolveFleet(root, { toleratesErrors: true }).outcomes;
  } catch (error) {
    if (error instanceof InvalidFleetError) return [];
    throw error;
  }
}

/** A rule that the fleet states itself is left alone. */
export function findLoosenings(root: string): Loosening[] {
  const outcomes = listOutcomes(root);
  const clusters = outcomes.flatMap(({ cluster, layers }) => (cluster ? { cluster, layers } : []));
  const names = new ClusterNames(clusters.map(({ cluster }) => toSelectable(cluster)));
  const breaches = clusters.flatMap(({ cluster, layers }) =>
    [
      ...new Set(
        cluster.nodeClasses.flatMap(({ spec }) =>
          findClassBreaches(cluster.settings.policy, spec).map(({ rule }) => rule),
        ),
      ),
    ]
      .filter((rule) => layers.isDefaulted(['policy', rule]))
      .map((rule) => ({ rule: rule as Loosening['rule'], name: names.of(toSelectable(cluster)) })),
  );
  return [...groupBy(breaches, ({ rule }) => rule).values()].map((own) => ({
    rule: own[0].rule,
    names: own.length < clusters.length ? own.map(({ name }) => name) : undefined,
  }));
}

export const describeLoosening = ({ rule }: Loosening): string => `policy.${rule}: ${!DEFAULT_POLICY[rule]}`;

export function loosenPolicy(fleet: JsonObject, loosenings: readonly Loosening[]): JsonObject {
  return loosenings.reduce((result, { rule, names }) => {
    const settings = { policy: { [rule]: !DEFAULT_POLICY[rule] } };
    const overrides = valueAt(result, ['spec', 'overrides']);
    const spec = names
      ? { overrides: [...(Array.isArray(overrides) ? (overrides as unknown[]) : []), { match: { names }, settings }] }
      : { defaults: settings };
    return mergeJson(result, { spec });
  }, fleet);
}
