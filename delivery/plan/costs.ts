// The changes of a pool that can cost money: other instance types, accelerators, or a higher limit.
import { difference } from 'es-toolkit';
import { sameJson } from '../../core/base/json.ts';
import { count, listSome } from '../../core/base/text.ts';
import {
  describeLaunchable,
  findLaunchable,
  listAccelerators,
  type Launchable,
  type Surroundings,
} from '../../core/ec2/launchable.ts';
import { boundCluster, boundPool, type Bounded } from '../../core/ec2/bounds.ts';
import { describeBound, type CostBound, type Prices } from '../../core/ec2/prices.ts';
import { poolRequirements } from '../../core/karpenter/requirements.ts';
import { CONTROLLER_SETTINGS } from '../../core/karpenter/settings.ts';
import { readVariables } from './causes/karpenter.ts';
import { NodeSetup, type Sides } from './node-setup.ts';
import { type Notice } from './report.ts';

const getSurroundings = (setup: NodeSetup, pool: string): Surroundings => ({
  architectures: setup.architectures,
  kubelet: setup.classes.get(setup.getClassName(pool) ?? '')?.spec?.kubelet,
  overhead: readVariables(setup)[CONTROLLER_SETTINGS.vmMemoryOverheadPercent.variable],
});

const launchableIn = (setup: NodeSetup, pool: string): Launchable =>
  findLaunchable(setup.pools.get(pool)?.spec, getSurroundings(setup, pool));

/** All that decides a pool's types. Most changes leave it as it was, and then no instance type is looked at. */
const collectInputs = (setup: NodeSetup, pool: string): unknown => [
  poolRequirements(setup.pools.get(pool)?.spec),
  getSurroundings(setup, pool),
];

const listTypeNames = ({ types, newer }: Launchable): string[] => [...types.map(({ name }) => name), ...newer];

function typeNotices(pool: string, before: Launchable, after: Launchable): Notice[] {
  const gained = difference(listTypeNames(after), listTypeNames(before));
  const lost = difference(listTypeNames(before), listTypeNames(after));
  const changes = [
    ...(gained.length ? [`widens by ${count(gained.length, 'instance type')} (${listSome(gained, 3)})`] : []),
    ...(lost.length ? [`narrows by ${count(lost.length, 'instance type')} (${listSome(lost, 3)})`] : []),
  ];
  if (!changes.length) return [];
  const message = `The pool ${pool} ${changes.join(', and ')}. Before: ${describeLaunchable(before)}. After: ${describeLaunchable(after)}.`;
  return [{ kind: 'instance-types', message }, ...acceleratorNotices(pool, before.types, after.types)];
}

function acceleratorNotices(pool: string, before: Launchable['types'], after: Launchable['types']): Notice[] {
  const added = difference(listAccelerators(after), listAccelerators(before));
  if (!added.length) return [];
  return [{ kind: 'accelerators', message: `The pool ${pool} can now launch instances with ${listSome(added)}.` }];
}

function limitNotices(pool: string, { old, now }: Sides): Notice[] {
  const limitsIn = (setup: NodeSetup): string[] => Object.keys(setup.pools.get(pool)?.spec?.limits ?? {});
  const dropped = difference(limitsIn(old), limitsIn(now));
  if (!dropped.length) return [];
  const rest = limitsIn(now).length ? '' : ' Nothing bounds its size any more.';
  return [{ kind: 'limit-dropped', message: `The pool ${pool} loses its limit on ${dropped.join(' and ')}.${rest}` }];
}

function newPoolNotices(pool: string, now: NodeSetup): Notice[] {
  const launchable = launchableIn(now, pool);
  const { limits, replicas } = now.pools.get(pool)?.spec ?? {};
  const bound = (limits ?? replicas) === undefined ? ' It has no limits.' : '';
  return [
    { kind: 'instance-types', message: `The new pool ${pool} can launch ${describeLaunchable(launchable)}.${bound}` },
  ];
}

const toBounded = ({ config }: NodeSetup): Bounded => ({
  region: config?.region,
  limits: config?.limits,
  policy: config?.policy,
});

function describeRise(subject: string, before: CostBound | undefined, after: CostBound, { source }: Prices): Notice[] {
  if (after.most <= (before?.most ?? 0) || (before && describeBound(before) === describeBound(after))) return [];
  const amounts = [before, after].flatMap((each) => (each ? describeBound(each) : [])).join(' → ');
  return [
    { kind: 'cost-rises', message: `${subject}: at most ${amounts} a month. That is an estimate, from ${source}.` },
  ];
}

function boundNotices({ old, now }: Sides, prices: Prices): Notice[] {
  const isSame = sameJson(toBounded(old), toBounded(now));
  const ofPool = (setup: NodeSetup, pool: string): CostBound | undefined => {
    const { limits, replicas, template } = setup.pools.get(pool)?.spec ?? {};
    return template
      ? boundPool(prices, toBounded(setup), { limits, replicas, template }, getSurroundings(setup, pool))
      : undefined;
  };
  const ofPools = [...now.pools].flatMap(([pool, manifest]) => {
    const after = isSame && manifest === old.pools.get(pool) ? undefined : ofPool(now, pool);
    const before = after && ofPool(old, pool);
    // A new pool without any limit has a notice of its own.
    return after && (before ?? after.most < Infinity) ? describeRise(pool, before, after, prices) : [];
  });
  if (isSame || !old.config?.limits) return ofPools;
  return [
    ...ofPools,
    ...describeRise(
      'The whole cluster',
      boundCluster(prices, toBounded(old)),
      boundCluster(prices, toBounded(now)),
      prices,
    ),
  ];
}

export const findCostNotices = (sides: Sides, prices: Prices): Notice[] => [
  ...boundNotices(sides, prices),
  ...poolNotices(sides),
];

function poolNotices(sides: Sides): Notice[] {
  const { old, now } = sides;
  return [...now.pools.keys()].flatMap((pool) => {
    if (!old.pools.has(pool)) return newPoolNotices(pool, now);
    const isSame = sameJson(collectInputs(old, pool), collectInputs(now, pool));
    const ofTypes = isSame ? [] : typeNotices(pool, launchableIn(old, pool), launchableIn(now, pool));
    return [...ofTypes, ...limitNotices(pool, sides)];
  });
}
