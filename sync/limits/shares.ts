// Keeps a cluster within its limit by giving each pool its usage plus a share of the headroom. Of the ways that were tried
// beside Karpenter, only this one held a burst exactly. Refusing claims at the limit also stops drift in every pool.
import { sumBy } from 'es-toolkit';

export type Amounts = Readonly<Record<string, number>>;

export interface LimitedPool {
  readonly name: string;
  /** What its owner asks for, and what the agent last set. */
  readonly own: Amounts;
  readonly set?: Amounts;
  /** Set for a static pool, which takes no limit but `nodes`. */
  readonly replicas?: number;
  /** The capacity of each of its claims that is not leaving. It is empty until the claim has an instance. */
  readonly claims: readonly Amounts[];
  readonly hasDrift: boolean;
  /** Whether its newest node has run for a while, so that no replacement has it counted twice. */
  readonly isSteady: boolean;
  /** How many pods each of its nodes takes, if its class fixes that. */
  readonly maxPods?: number;
}

const amountOf = (capacity: Amounts, resource: string): number =>
  resource === 'nodes' ? 1 : (capacity[resource] ?? 0);

export const measureUsage = (pools: readonly LimitedPool[], resource: string): number =>
  sumBy(
    pools.flatMap(({ claims }) => claims),
    (capacity) => amountOf(capacity, resource),
  );

const largest = ({ claims }: LimitedPool, resource: string): number =>
  claims.reduce((most, each) => Math.max(most, amountOf(each, resource)), 0);

/** How much more of a resource a pool's owner lets it take. */
function findAppetite(pool: LimitedPool, resource: string): number {
  const { own, replicas, claims } = pool;
  if (replicas === undefined)
    return own.cpu === 0 ? 0 : Math.max((own[resource] ?? Infinity) - measureUsage([pool], resource), 0);
  const missing = Math.max(Math.min(replicas, own.nodes ?? Infinity) - claims.length, 0);
  return missing && claims.length ? missing * largest(pool, resource) : missing && Infinity;
}

/** Equal shares, of which what one pool cannot take goes to the others. A favoured pool takes all that it can first. */
function divide(
  pools: readonly LimitedPool[],
  resource: string,
  headroom: number,
  favoured?: string,
): Map<LimitedPool, number> {
  const hungry = pools.map((pool) => ({
    pool,
    appetite: findAppetite(pool, resource),
    isFirst: pool.name === favoured,
  }));
  hungry.sort((a, b) => Number(b.isFirst) - Number(a.isFirst) || a.appetite - b.appetite || 0);
  let left = Math.max(Math.floor(headroom), 0);
  return new Map(
    hungry.map(({ pool, appetite, isFirst }, index) => {
      const share = Math.min(appetite, isFirst ? left : Math.ceil(left / (hungry.length - index)));
      left -= share;
      return [pool, share];
    }),
  );
}

type ShareOf = (resource: string) => number;

/** A static pool gets as many nodes as its share holds, and one more while it has to replace one. Its first node shows their size. */
function limitStatic(pool: LimitedPool, resources: readonly string[], shareOf: ShareOf): Amounts {
  const { claims, replicas = 0, hasDrift, own } = pool;
  const fitting = resources.map((resource) => {
    const size = largest(pool, resource);
    if (size) return Math.floor(shareOf(resource) / size);
    return claims.length ? Infinity : Number(shareOf(resource) > 0 || !['cpu', 'memory', 'nodes'].includes(resource));
  });
  const nodes = Math.min(claims.length + Math.min(...fitting), replicas);
  return { nodes: Math.min(nodes + Number(hasDrift && nodes === replicas), own.nodes ?? Infinity) };
}

function limitDynamic(pool: LimitedPool, resources: readonly string[], shareOf: ShareOf): Amounts {
  const limitOf = (resource: string, share: number): [string, number] => {
    const used = measureUsage([pool], resource);
    // During a replacement the old node and the new one both count. A limit that followed them up would never come down.
    const kept = pool.isSteady ? used : Math.min(used, pool.set?.[resource] ?? used);
    return [resource, Math.min(share ? used + share : kept, pool.own[resource] ?? Infinity)];
  };
  const limits = resources.map((resource) => limitOf(resource, shareOf(resource)));
  // Karpenter does not count `nodes` down within one batch, but it does count pods.
  const pods = pool.maxPods && resources.includes('nodes') ? [limitOf('pods', shareOf('nodes') * pool.maxPods)] : [];
  return Object.fromEntries([...limits, ...pods]);
}

/** The limits that each pool should have. While a claim's size is not known, none is raised. */
export function planLimits(limits: Amounts, pools: readonly LimitedPool[], favoured?: string): Map<string, Amounts> {
  const resources = Object.keys(limits);
  const shares = new Map(
    resources.map((resource) => [
      resource,
      divide(pools, resource, (limits[resource] ?? 0) - measureUsage(pools, resource), favoured),
    ]),
  );
  const isLaunching = pools.some(({ claims }) => claims.some(({ cpu }) => !cpu));
  return new Map(
    pools.map((pool) => {
      const shareOf: ShareOf = (resource) => shares.get(resource)?.get(pool) ?? 0;
      const wanted = (pool.replicas === undefined ? limitDynamic : limitStatic)(pool, resources, shareOf);
      const held = Object.entries(wanted).map(
        ([resource, amount]) =>
          [resource, Math.min(amount, pool.set?.[resource] ?? measureUsage([pool], resource))] as const,
      );
      return [pool.name, isLaunching ? Object.fromEntries(held) : wanted];
    }),
  );
}
