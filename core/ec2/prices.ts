// What instances cost, and the most that a pool or a cluster can cost within its limits. All of it is an estimate.
import { once } from '../base/once.ts';
import { isObject, type JsonObject } from '../base/json.ts';
import { parseQuantity } from '../base/quantity.ts';
import { count } from '../base/text.ts';
import type { Ec2Type } from './catalogue.ts';
import { instanceLabel } from './labels.ts';
import { memoryCapacity } from './launchable.ts';
import type { OwnPrices } from './own-prices.ts';
import { PRICE_TABLE } from './price-table.ts';

const HOURS_IN_A_MONTH = 730;
const LIST_PRICES = 'on-demand list prices for us-east-1 of July 2026';

const listPrices = once(
  () =>
    new Map(
      PRICE_TABLE.split('\n')
        .map((row) => row.split(','))
        .map(([name, price]) => [name, Number(price)]),
    ),
);

export class Prices {
  readonly #own: ReadonlyMap<string, number>;
  /** Which prices these are, in words. */
  readonly source: string;

  constructor(own?: OwnPrices) {
    this.#own = new Map(
      own?.rows.map(({ instanceType, region = '', capacityType = '', usdPerHour }) => [
        [instanceType, region, capacityType].join(),
        usdPerHour,
      ]),
    );
    this.source = own ? `${own.file}, and else ${LIST_PRICES}` : LIST_PRICES;
  }

  /** In US dollars for a month. The most exact row counts, and spot costs the same as on-demand unless a row says otherwise. */
  monthly(instanceType: string, region = '', capacityType = 'on-demand'): number | undefined {
    const keys = [capacityType, '', 'on-demand'].flatMap((kind) =>
      [region, ''].map((place) => [instanceType, place, kind].join()),
    );
    const hourly =
      keys.map((key) => this.#own.get(key)).find((price) => price !== undefined) ?? listPrices().get(instanceType);
    return hourly === undefined ? undefined : hourly * HOURS_IN_A_MONTH;
  }
}

/** Such as $3,500. An estimate has no more than three digits that count. */
export const formatDollars = (amount: number): string =>
  `$${Number(amount.toPrecision(3)).toLocaleString('en', { maximumFractionDigits: 0 })}`;

/** By extended resource: the labels that say who makes such a device, and how many a type has. */
const DEVICES: Record<string, readonly [string, string]> = {
  'nvidia.com/gpu': ['gpu', 'nvidia'],
  'amd.com/gpu': ['gpu', 'amd'],
  'habana.ai/gaudi': ['gpu', 'habana'],
  'aws.amazon.com/neuron': ['accelerator', 'aws'],
};

/** How much of a limit one node of this type uses up. */
function measure(type: Ec2Type, resource: string): number {
  if (resource === 'cpu') return type.vcpus;
  if (resource === 'nodes') return 1;
  if (resource === 'memory') return memoryCapacity(type, { architectures: [] });
  const [kind, maker] = Object.hasOwn(DEVICES, resource) ? (DEVICES[resource] ?? []) : [];
  return kind && type.labels[instanceLabel(`${kind}-manufacturer`)] === maker
    ? Number(type.labels[instanceLabel(`${kind}-count`)])
    : 0;
}

export interface CostBound {
  /** In US dollars for a month. Infinity if no limit bounds it. */
  readonly most: number;
  /** How many of the types that fit have no price, and so are not in `most`. */
  readonly unpriced: number;
}

/** Each limit alone gives a bound: all of it spent on the type that costs the most for each unit. The lowest of those holds. */
export function boundCost(
  types: readonly Ec2Type[],
  limits: readonly unknown[],
  priceOf: (type: string) => number | undefined,
): CostBound {
  const amounts = limits
    .filter(isObject)
    .flatMap((each: JsonObject) =>
      Object.entries(each).map(([resource, limit]) => ({ resource, limit: parseQuantity(limit) })),
    );
  const fitting = types.filter((type) => amounts.every(({ resource, limit }) => measure(type, resource) <= limit));
  const priced = fitting.flatMap((type) => {
    const price = priceOf(type.name);
    return price === undefined ? [] : { type, price };
  });
  const bounds = amounts.map(({ resource, limit }) =>
    Math.max(
      0,
      ...priced.map(({ type, price }) =>
        measure(type, resource) ? (price * limit) / measure(type, resource) : Infinity,
      ),
    ),
  );
  return { most: Math.min(Infinity, ...bounds), unpriced: fitting.length - priced.length };
}

export function describeBound({ most, unpriced }: CostBound): string {
  if (most === Infinity) return 'no bound';
  if (!most && unpriced) return 'unknown, since none of its types has a price';
  return `${formatDollars(most)}${unpriced ? ` (without ${count(unpriced, 'type')} of unknown price)` : ''}`;
}
