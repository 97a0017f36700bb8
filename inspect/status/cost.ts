// What the running nodes cost. It leaves out volumes, traffic and any discount that the prices do not have.
import { groupBy } from '../../core/base/collections.ts';
import { count } from '../../core/base/text.ts';
import { formatDollars, type Prices } from '../../core/ec2/prices.ts';
import type { ClusterStatus } from '../../delivery/observe/rows.ts';

export interface Cost {
  /** In US dollars for a month, of the nodes whose price is known, and of the spot nodes among them. */
  readonly usd: number;
  readonly spotUsd: number;
  readonly unpricedNodes: number;
}

export interface MonthlyCost extends Cost {
  readonly estimatedFrom: string;
  readonly pools?: Readonly<Record<string, Cost>>;
}

export type PricedStatus = ClusterStatus & { readonly monthlyCost?: MonthlyCost };

export function addCosts(costs: readonly Cost[]): Cost {
  const sum = (key: keyof Cost): number => Math.round(100 * costs.reduce((total, each) => total + each[key], 0)) / 100;
  return { usd: sum('usd'), spotUsd: sum('spotUsd'), unpricedNodes: sum('unpricedNodes') };
}

export function withCost(row: ClusterStatus, prices: Prices): PricedStatus {
  const { census: { instances = [] } = {}, region, nodes: all } = row;
  if (all === undefined) return row;
  const toCost = ({ instanceType, capacityType, nodes }: (typeof instances)[number]): Cost => {
    const price = prices.monthly(instanceType, region, capacityType);
    const usd = (price ?? 0) * nodes;
    return { usd, spotUsd: capacityType === 'spot' ? usd : 0, unpricedNodes: price === undefined ? nodes : 0 };
  };
  const pools = [...groupBy(instances, ({ pool }) => pool)].map(
    ([pool, own]) => [pool, addCosts(own.map(toCost))] as const,
  );
  const unlisted = {
    usd: 0,
    spotUsd: 0,
    unpricedNodes: Math.max(
      instances.reduce((left, { nodes }) => left - nodes, all),
      0,
    ),
  };
  const total = addCosts([unlisted, ...pools.map(([, cost]) => cost)]);
  return { ...row, monthlyCost: { ...total, estimatedFrom: prices.source, pools: Object.fromEntries(pools) } };
}

export function sumFleet(rows: readonly PricedStatus[]): MonthlyCost | undefined {
  const costs = rows.flatMap(({ monthlyCost }) => monthlyCost ?? []);
  return costs[0] && { ...addCosts(costs), estimatedFrom: costs[0].estimatedFrom };
}

/** For a cell of a table. A `+` says that some nodes are not in it. */
export function abbreviateCost({ usd, unpricedNodes }: Cost): string {
  if (!usd && unpricedNodes) return 'unknown';
  return `${formatDollars(usd)}${unpricedNodes ? '+' : ''}`;
}

export function describeCost({ usd, spotUsd, unpricedNodes }: Cost): string {
  const unknown = `${count(unpricedNodes, 'node')} of unknown price`;
  if (!usd && unpricedNodes) return unknown;
  return `about ${formatDollars(usd)} a month, ${Math.round((100 * spotUsd) / (usd || 1))}% of it spot${unpricedNodes ? `, and ${unknown}` : ''}`;
}

export const describeEstimate = (cost: MonthlyCost): string =>
  `${describeCost(cost)}. That is an estimate, from ${cost.estimatedFrom}.`;
