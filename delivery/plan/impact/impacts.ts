// Follows a cluster's changes to the pools whose nodes Karpenter then replaces or removes.
import { groupBy } from '../../../core/base/collections.ts';
import { sameJson } from '../../../core/base/json.ts';
import type { Manifest } from '../../../core/base/manifest.ts';
import type { AgentConfig } from '../../../core/contract/config.ts';
import { NAMES } from '../../../core/contract/names.ts';
import {
  capabilitiesOf,
  DEFAULT_VERSION,
  isOlderRelease,
  releaseThatChanged,
} from '../../../core/karpenter/releases.ts';
import { Allowed, ARCHITECTURE_LABEL, poolRequirements } from '../../../core/karpenter/requirements.ts';
import type { Downgrade, Impact, Rejection } from '../report.ts';
import type { NodeSetup } from './node-setup.ts';
import { bootEffects, classEffects, poolEffects, type Effect } from './objects.ts';

export interface Consequences {
  readonly impacts: Impact[];
  readonly downgrades: Downgrade[];
  readonly rejections: Rejection[];
}

export interface Sides {
  readonly old: NodeSetup;
  readonly now: NodeSetup;
}

/** The objects that both sides have. */
const kept = (
  old: ReadonlyMap<string, Manifest>,
  now: ReadonlyMap<string, Manifest>,
): { name: string; before: Manifest; after: Manifest }[] =>
  [...old].flatMap(([name, before]) => {
    const after = now.get(name);
    return after ? [{ name, before, after }] : [];
  });

const poolsWhere = ({ old, now }: Sides, test: (pool: string) => boolean): string[] =>
  kept(old.pools, now.pools)
    .map(({ name }) => name)
    .filter(test);

/** What changes of a class and of its boot data, as far as that replaces nodes. */
export function effectsOnClass({ old, now }: Sides, name: string): (Effect & { object: string })[] {
  const before = old.classes.get(name);
  const after = now.classes.get(name);
  if (!before || !after) return [];
  const oldBoot = old.bootOf(name);
  const newBoot = now.bootOf(name);
  const own = classEffects(before, after).map((effect) => ({ object: `guest EC2NodeClass ${name}`, ...effect }));
  return [...own, ...(oldBoot && newBoot ? bootEffects(oldBoot, newBoot) : [])];
}

function classImpacts(sides: Sides): Impact[] {
  return [...sides.old.classes.keys()].flatMap((name) => {
    const pools = poolsWhere(sides, (pool) => sides.old.classOf(pool) === name);
    return effectsOnClass(sides, name).map((effect) => ({ ...effect, pools }));
  });
}

/** What the agent does with a pool that leaves Git. */
const departure = (retireSeconds?: number): string =>
  retireSeconds === 0
    ? 'deleted'
    : `retired within its budget, and deleted once it is empty${retireSeconds ? ` or after ${retireSeconds} s` : ''}`;

function poolImpacts({ old, now }: Sides): Impact[] {
  return [...old.pools].flatMap(([name, before]) => {
    const after = now.pools.get(name);
    const effects: Effect[] = after
      ? poolEffects(before, after, old.architectures)
      : [{ field: departure(now.config?.teardown.retireSeconds), nodes: 'removed' }];
    return effects.map((effect) => ({ object: `guest NodePool ${name}`, ...effect, pools: [name] }));
  });
}

/** What a cluster's userData comes from: its first boot pool, or the MachineSet that a setting names. */
const bootSourceOf = ({ platform }: AgentConfig): string | undefined =>
  platform.type === 'hosted' ? platform.nodePools[0]?.name : platform.machineSet;

const pinnedAmisOf = ({ platform }: AgentConfig): unknown =>
  platform.type === 'standalone' ? platform.amis : undefined;

function configEffects(old: AgentConfig, now: AgentConfig): Effect[] {
  const effects: Effect[] = [];
  if (now.state === 'draining') effects.push({ field: 'state: draining', nodes: 'removed' });
  // Karpenter knows its instances by the infraID. Under another one it finds none, and deletes every claim at once.
  if (old.infraID !== now.infraID) effects.push({ field: 'infraID', nodes: 'removed' });
  if (capabilitiesOf(old.karpenterVersion).hashesCa !== capabilitiesOf(now.karpenterVersion).hashesCa)
    effects.push({ field: `karpenter.version, across ${releaseThatChanged('hashesCa')}`, nodes: 'may be replaced' });
  if (old.rotation.preserveNodes && !now.rotation.preserveNodes)
    effects.push({ field: 'rotation.preserveNodes, with a stock Karpenter', nodes: 'may be replaced' });
  if (!sameJson(pinnedAmisOf(old), pinnedAmisOf(now))) effects.push({ field: 'nodes.amis', nodes: 'may be replaced' });
  if (bootSourceOf(old) !== bootSourceOf(now))
    effects.push({
      field: now.platform.type === 'hosted' ? 'nodes.architectures' : 'nodes.machineSet',
      nodes: 'may be replaced',
    });
  return effects;
}

/** The object of the impacts that come from a cluster's settings, and so bear on all of its pools. */
export const SETTINGS_OBJECT = `ConfigMap ${NAMES.agent}`;

function settingImpacts(sides: Sides): Impact[] {
  const { old, now } = sides;
  const object = SETTINGS_OBJECT;
  const effects = old.config && now.config ? configEffects(old.config, now.config) : [];
  const impacts = effects.map((effect) => ({ object, ...effect, pools: poolsWhere(sides, () => true) }));
  const dropped = old.architectures.filter((each) => !now.architectures.includes(each));
  if (!dropped.length) return impacts;
  const hadThem = (pool: string): boolean =>
    dropped.some((each) => new Allowed(poolRequirements(old.pools.get(pool)?.spec), ARCHITECTURE_LABEL).has(each));
  return [
    ...impacts,
    { object, field: 'nodes.architectures', nodes: 'may be replaced', pools: poolsWhere(sides, hadThem) },
  ];
}

function rejectionsOf({ old, now }: Sides): Rejection[] {
  const isStatic = (pool: Manifest): boolean => pool.spec?.replicas !== undefined;
  const ofPools = kept(old.pools, now.pools)
    .filter(({ before, after }) => isStatic(before) !== isStatic(after))
    .map(({ name, after }) => ({
      object: `guest NodePool ${name}`,
      reason: `A pool cannot become ${isStatic(after) ? 'static' : 'dynamic'}: spec.replicas cannot be added or removed. Give the new pool another name.`,
    }));
  const version = now.config?.karpenterVersion ?? DEFAULT_VERSION;
  const ofClasses = kept(old.classes, now.classes)
    .filter(
      ({ before, after }) => !capabilitiesOf(version).schema.mutableRole && before.spec?.role !== after.spec?.role,
    )
    .map(({ name }) => ({
      object: `guest EC2NodeClass ${name}`,
      reason: `In Karpenter ${version} spec.role cannot change. Give the new class another name.`,
    }));
  return [...ofPools, ...ofClasses];
}

function downgradesOf({ old, now }: Sides): Downgrade[] {
  const [from, to] = [old, now].map(({ config }) => config?.karpenterVersion);
  return from && to && isOlderRelease(to, from) ? [{ from, to }] : [];
}

/** Classes that share a boot profile have the same cause, which is named once with all of their pools. */
function joined(impacts: readonly Impact[]): Impact[] {
  return [...groupBy(impacts, ({ object, field, nodes }) => `${object} ${field} ${nodes}`).values()].map((same) => ({
    ...same[0],
    pools: [...new Set(same.flatMap(({ pools }) => pools))].sort(),
  }));
}

export function consequencesOf(old: NodeSetup, now: NodeSetup): Consequences {
  const sides = { old, now };
  const rejections = rejectionsOf(sides);
  const takesEffect = ({ object }: Impact): boolean => !rejections.some((each) => each.object === object);
  // A cluster that is draining has no node to replace.
  const impacts =
    old.config?.state === 'draining' ? [] : [...classImpacts(sides), ...poolImpacts(sides), ...settingImpacts(sides)];
  return { impacts: joined(impacts.filter(takesEffect)), downgrades: downgradesOf(sides), rejections };
}
