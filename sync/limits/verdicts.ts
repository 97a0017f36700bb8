// The condition WithinBounds. All of it is a warning: a cluster at its limit works, and no change is to blame.
import { pickBy } from 'es-toolkit';
import { describeUsage } from '../../core/contract/census.ts';
import { count, listSome } from '../../core/base/text.ts';
import type { AgentStatus } from '../../core/contract/status.ts';
import {
  describeRules,
  findClassBreaches,
  findPoolBreaches,
  type TenantPolicy,
} from '../../core/karpenter/tenant-policy.ts';
import type { NodeClass, Pool } from '../../clients/guest/objects.ts';
import { isProbeObject, isTenantsClass, isTenantsPool } from '../../clients/guest/ownership.ts';
import { warning, type Verdict } from '../verdict.ts';

const NEAR = 0.9;

/** `waiting` is how many pods a limit keeps waiting that is the agent's, and not the pool's own. */
export function judgeUsage(usage: NonNullable<AgentStatus['limits']>, waiting: number): Verdict[] {
  const describe = (least: number): string =>
    describeUsage(pickBy(usage, ({ used, limit }) => used > 0 && used >= least * limit));
  if (describe(1) || waiting)
    return [
      warning(
        'ClusterLimitReached',
        `The cluster is at its limit (${describe(NEAR) || describe(0) || 'no node fits'}). Waiting because of it: ${count(waiting, 'pod')}.`,
      ),
    ];
  return describe(NEAR) ? [warning('NearClusterLimit', `The cluster is near its limit: ${describe(NEAR)}.`)] : [];
}

/** Names the tenant's objects that were there before the policy, or got round it. */
export function judgePolicy(policy: TenantPolicy, pools: readonly Pool[], classes: readonly NodeClass[]): Verdict[] {
  const breaches = [
    ...classes
      .filter((each) => isTenantsClass(each) && !isProbeObject(each) && each.spec)
      .flatMap(({ metadata, spec }) =>
        findClassBreaches(policy, spec).map(({ rule }) => ({ rule, title: `EC2NodeClass/${metadata.name}` })),
      ),
    ...pools
      .filter(isTenantsPool)
      .flatMap(({ metadata, spec }) =>
        findPoolBreaches(policy, spec).map(({ rule }) => ({ rule, title: `NodePool/${metadata.name}` })),
      ),
  ];
  if (!breaches[0]) return [];
  const titles = listSome(breaches.map(({ title, rule }) => `${title} (${rule})`).sort());
  return [warning('PolicyBroken', `Against the policy: ${titles}. ${describeRules(policy)[breaches[0].rule]}`)];
}
