// A plan's causes as a report shows them.
import { groupBy } from '../../core/base/collections.ts';
import { listSome, oneLine } from '../../core/base/text.ts';
import { removesNodes, type Cause } from './causes/cause.ts';
import type { ClusterPlan } from './cluster-plan.ts';
import type { Impact, Report } from './report.ts';
import type { UnitChange } from './unit-change.ts';

const MAX_VALUE_LENGTH = 80;

export function showValue(value: unknown): string {
  if (value === undefined) return 'none';
  const text = oneLine(typeof value === 'string' ? value : JSON.stringify(value), MAX_VALUE_LENGTH + 1);
  return text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH - 1)}…` : text;
}

/** Which of a tenant's pools share the fate. They are not in Git, so they cannot be named. */
function describeTenantPools({ reach }: Cause): string | undefined {
  if (reach.type === 'pool') return undefined;
  if (reach.type === 'cluster') return 'all';
  const classes = `those on the class ${listSome(reach.names)}`;
  return reach.bootProfile ? `${classes}, or on a class of their own with the same boot profile` : classes;
}

/** A cause gives two impacts if it is certain for some pools and not for others. */
export function listImpacts({ causes, pools }: ClusterPlan): Impact[] {
  return causes.flatMap((cause) => {
    const reached = pools.flatMap(({ name, causes: own }) =>
      own.filter((each) => each.cause === cause).map(({ fate }) => ({ name, fate })),
    );
    const byFate = reached.length ? groupBy(reached, ({ fate }) => fate) : new Map([[cause.fate, []]]);
    return [...byFate].map(([fate, own]) => ({
      object: cause.object,
      field: cause.field,
      nodes: removesNodes(cause) ? 'removed' : (fate as Impact['nodes']),
      pools: own.map(({ name }) => name).sort(),
      tenantPools: describeTenantPools(cause),
      ...(cause.fate === 'retired' ? {} : { from: showValue(cause.from), to: showValue(cause.to) }),
    }));
  });
}

/** Takes a cluster's own names out of a text, so that like changes compare equal. */
export function anonymous(text: string, { before, after }: UnitChange): string {
  const entry = after ?? before;
  if (!entry) return text;
  const name = entry.id.slice(entry.id.indexOf('/') + 1);
  return text
    .replaceAll(`${name}-karpenter`, '<name>-karpenter')
    .replaceAll(`${entry.managementCluster}/${entry.id}/`, '<cluster>/')
    .replaceAll(entry.application, '<application>');
}

type Valued = { readonly from?: string; readonly to?: string };

/**
 * Each finding once, with the clusters that have it. If there are several, it is shown without any one's names. Findings
 * that differ only in `from` and `to` count as one, which lists the first few of those values.
 */
export function groupFindings<Found extends object>(
  plans: readonly ClusterPlan[],
  find: (plan: ClusterPlan) => readonly (Found & Valued)[],
): (Found & { clusters: string[] })[] {
  const all = plans.flatMap((plan) => find(plan).map((found) => ({ found, change: plan.change })));
  const groups = groupBy(all, ({ found, change }) =>
    anonymous(JSON.stringify({ ...found, from: undefined, to: undefined }), change),
  );
  return [...groups].map(([shared, its]) => {
    const values = (key: keyof Valued): string =>
      listSome([...new Set(its.flatMap(({ found }) => found[key] ?? []))], 3);
    const common = its.length > 1 ? (JSON.parse(shared) as Found) : its[0].found;
    return {
      ...common,
      ...(values('to') ? { from: values('from'), to: values('to') } : {}),
      clusters: [...new Set(its.map(({ change }) => change.subject))],
    };
  });
}

export const summarizeImpacts = (plans: readonly ClusterPlan[]): Report['nodeImpacts'] =>
  groupFindings(plans, listImpacts);
