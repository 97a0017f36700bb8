// The counts of each pool's nodes in the status.
import { isoTime, SECOND_MS } from '../../core/base/clock.ts';
import { groupBy } from '../../core/base/collections.ts';
import { valueAt } from '../../core/base/json.ts';
import { parseQuantity } from '../../core/base/quantity.ts';
import { byText } from '../../core/base/text.ts';
import type { AgentStatus, PoolCounts } from '../../core/contract/status.ts';
import { retiringSince } from '../bundle/retirement.ts';
import { classOfPool, type Claim, type Pool } from '../../clients/guest/objects.ts';
import { isTenantsPool } from '../../clients/guest/ownership.ts';

/** The status lists at most this many pools, the fleet's first, so that a tenant cannot make it too large. */
const MAX_LISTED_POOLS = 100;

const parseShare = (amount: unknown): number | undefined =>
  amount === undefined ? undefined : parseQuantity(amount) || 0;

function countPool(pool: Pool, claims: readonly Claim[], retireSeconds?: number): PoolCounts {
  const since = isTenantsPool(pool) ? undefined : retiringSince(pool);
  const hasDeadline = since !== undefined && retireSeconds !== undefined;
  const running = claims.filter(({ node }) => node);
  const byArchitecture = groupBy(running, ({ architecture = 'unknown' }) => architecture);
  return {
    name: pool.metadata.name,
    nodeClass: classOfPool(pool),
    nodes: running.length,
    drifted: claims.filter(({ drifted }) => drifted).length,
    launching: claims.filter(({ node, metadata }) => !node && !metadata.deletionTimestamp).length,
    vcpus: running.reduce((sum, { cpus }) => sum + cpus, 0),
    architectures: byArchitecture.has('unknown')
      ? undefined
      : Object.fromEntries([...byArchitecture].map(([name, own]) => [name, own.length])),
    cpuLimit: parseQuantity(valueAt(pool.spec, ['limits', 'cpu'])) || undefined,
    cpuShare:
      pool.share?.inForce.cpu === valueAt(pool.spec, ['limits', 'cpu'])
        ? undefined
        : parseShare(pool.share?.inForce.cpu),
    retiringSince: since === undefined ? undefined : isoTime(since),
    retiringUntil: hasDeadline ? isoTime(since + retireSeconds * SECOND_MS) : undefined,
  };
}

export interface PoolTally extends Pick<AgentStatus, 'pools' | 'unlistedPools'> {
  /** Whether no node is drifted and no pool retiring, in all pools, listed or not. */
  readonly nodesAreCurrent: boolean;
}

export function tallyPools(pools: readonly Pool[], claims: readonly Claim[], retireSeconds?: number): PoolTally {
  const byPool = groupBy(claims, (claim) => claim.pool ?? '');
  const all = pools
    .toSorted((a, b) => Number(isTenantsPool(a)) - Number(isTenantsPool(b)) || byText(a.metadata.name, b.metadata.name))
    .map((pool) => countPool(pool, byPool.get(pool.metadata.name) ?? [], retireSeconds));
  const unlisted = all.slice(MAX_LISTED_POOLS);
  const sum = (key: 'nodes' | 'drifted' | 'launching'): number =>
    unlisted.reduce((total, pool) => total + pool[key], 0);
  const sums = { pools: unlisted.length, nodes: sum('nodes'), drifted: sum('drifted'), launching: sum('launching') };
  return {
    pools: all.slice(0, MAX_LISTED_POOLS),
    unlistedPools: unlisted.length ? sums : undefined,
    nodesAreCurrent: !claims.some(({ drifted }) => drifted) && !all.some((pool) => pool.retiringSince),
  };
}
