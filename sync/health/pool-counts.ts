// The counts of each pool's nodes in the status.
import { isoTime } from '../../core/base/clock.ts';
import { groupBy } from '../../core/base/collections.ts';
import { byText } from '../../core/base/text.ts';
import { retireSecondsOf } from '../../core/contract/config.ts';
import type { PoolCounts } from '../../core/contract/status.ts';
import { classOfPool, retirementDeadline } from '../bundle/retirement.ts';
import type { Context } from '../context.ts';
import type { Claim, Pool } from '../guest-objects.ts';
import { isTenantsPool } from '../ownership.ts';

/** The status lists at most this many pools, the fleet's first, so that a tenant cannot make it too large. */
const MAX_LISTED_POOLS = 100;

function countsOf(pool: Pool, claims: readonly Claim[], retireSeconds: number): PoolCounts {
  const deadline = isTenantsPool(pool) ? undefined : retirementDeadline(pool, retireSeconds);
  return {
    name: pool.metadata.name,
    nodeClass: classOfPool(pool)?.slice(0, 253),
    nodes: claims.filter(({ node }) => node).length,
    drifted: claims.filter(({ drifted }) => drifted).length,
    launching: claims.filter(({ node, metadata }) => !node && !metadata.deletionTimestamp).length,
    retiringUntil: deadline === undefined ? undefined : isoTime(deadline),
  };
}

export function notePoolCounts({ guest, findings, config, clock }: Context): void {
  const claims = guest.claims.all();
  const byPool = groupBy(claims, (claim) => claim.pool ?? '');
  const pools = guest.pools
    .all()
    .sort((a, b) => Number(isTenantsPool(a)) - Number(isTenantsPool(b)) || byText(a.metadata.name, b.metadata.name))
    .slice(0, MAX_LISTED_POOLS)
    .map((pool) => countsOf(pool, byPool.get(pool.metadata.name) ?? [], retireSecondsOf(config())));
  const current = !claims.some(({ drifted }) => drifted) && !pools.some(({ retiringUntil }) => retiringUntil);
  const since = findings.facts().nodesCurrentSince ?? isoTime(clock.now());
  findings.note({ pools, nodesCurrentSince: current ? since : undefined });
}
