// The most that a cluster, and each of the fleet's pools in it, can cost.
import { memoize } from 'es-toolkit';
import { oncePerObject } from '../base/once.ts';
import type { JsonObject } from '../base/json.ts';
import { matchesPattern, type TenantPolicy } from '../karpenter/tenant-policy.ts';
import { allTypes } from './catalogue.ts';
import { findLaunchable, type Surroundings } from './launchable.ts';
import { boundCost, type CostBound, type Prices } from './prices.ts';

export interface Bounded {
  readonly region?: string;
  /** The cluster's own. */
  readonly limits?: JsonObject;
  readonly policy?: TenantPolicy;
}

type PoolQuestion = readonly [Bounded, JsonObject, Surroundings];

// Most clusters of a fleet have the same pools and limits.
const poolBounds = oncePerObject((prices: Prices) =>
  memoize(
    ([{ region, limits }, spec, surroundings]: PoolQuestion) => {
      const own = spec.replicas === undefined ? spec.limits : { nodes: spec.replicas };
      return boundCost(findLaunchable(spec, surroundings).types, [own, limits], (type) => prices.monthly(type, region));
    },
    { getCacheKey: (question) => JSON.stringify(question) },
  ),
);

export const boundPool = (prices: Prices, ...question: PoolQuestion): CostBound => poolBounds(prices)(question);

/** A tenant's pools may have any type that the policy allows. */
export function boundCluster(prices: Prices, { region, limits, policy }: Bounded): CostBound {
  const patterns = policy?.instanceTypes ?? ['*'];
  const types = allTypes().filter(({ name }) => matchesPattern(patterns, name));
  return boundCost(types, [limits], (type) => prices.monthly(type, region));
}
