// Everything in one cluster's change that may cost nodes.
import { groupBy } from '../../../core/base/collections.ts';
import { sameJson } from '../../../core/base/json.ts';
import { NAMES } from '../../../core/contract/names.ts';
import { DEFAULT_CLASS } from '../../../core/contract/node-class.ts';
import { pairByName, type Sides } from '../node-setup.ts';
import { bootEffects } from './boot.ts';
import type { Cause, Reach } from './cause.ts';
import { classEffects } from './classes.ts';
import { karpenterEffects } from './karpenter.ts';
import { poolEffects } from './pools.ts';
import { settingEffects } from './settings.ts';

const CLUSTER: Reach = { type: 'cluster' };

export const classTitle = (name: string): string => `guest EC2NodeClass ${name}`;
export const poolTitle = (name: string): string => `guest NodePool ${name}`;

const classCauses = ({ old, now }: Sides): Cause[] =>
  pairByName(old.classes, now.classes).flatMap(({ name, before, after }) =>
    classEffects(before, after).map((effect) => ({
      ...effect,
      object: classTitle(name),
      reach: { type: 'classes', names: [name] },
    })),
  );

/** Classes that share a boot profile have one cause. A class that leaves Git gets the default profile, if it is still in use. */
function bootCauses(sides: Sides): Cause[] {
  const all = [...sides.old.classes.keys()].flatMap((name) =>
    bootEffects(sides, name).map((effect) => ({ name, effect })),
  );
  return [...groupBy(all, ({ effect }) => JSON.stringify(effect)).values()].map((same) => {
    const names = same.map(({ name }) => name);
    const hasLeft = names.every((name) => !sides.now.classes.has(name));
    const bootProfile = names.includes(DEFAULT_CLASS) ? 'default' : 'other';
    const { effect } = same[0];
    return hasLeft
      ? { ...effect, fate: 'may be replaced', sameLaunches: true, reach: { type: 'classes', names } }
      : { ...effect, reach: { type: 'classes', names, bootProfile } };
  });
}

/** What the agent does with a pool that leaves Git. */
function departure(retireSeconds?: number): Pick<Cause, 'field' | 'fate'> {
  if (retireSeconds === 0) return { field: 'deleted', fate: 'removed' };
  const limit = retireSeconds ? ` or after ${retireSeconds} s` : '';
  return { field: `retired within its budget, and deleted once it is empty${limit}`, fate: 'retired' };
}

function poolCauses({ old, now }: Sides): Cause[] {
  return [...old.pools].flatMap(([name, before]) => {
    const after = now.pools.get(name);
    if (after === before) return [];
    const effects = after
      ? poolEffects(before, after, old.architectures)
      : [departure(now.config?.teardown.retireSeconds)];
    return effects.map((effect) => ({ ...effect, object: poolTitle(name), reach: { type: 'pool', name } }));
  });
}

/** An overlay changes prices and capacities, and a buffer the room that is kept. Consolidation acts on both. */
function gatedObjectCauses({ old, now }: Sides): Cause[] {
  return [...new Set([...old.gatedObjects.keys(), ...now.gatedObjects.keys()])].flatMap((title): Cause[] => {
    const from = old.gatedObjects.get(title)?.spec;
    const to = now.gatedObjects.get(title)?.spec;
    if (sameJson(from, to)) return [];
    return [
      {
        object: `guest ${title}`,
        field: 'spec',
        from,
        to,
        fate: 'may be replaced',
        sameLaunches: true,
        reach: CLUSTER,
      },
    ];
  });
}

export function findCauses(sides: Sides): Cause[] {
  // A cluster that is draining has no node to replace.
  if (sides.old.config?.state === 'draining') return [];
  return [
    ...classCauses(sides),
    ...bootCauses(sides),
    ...poolCauses(sides),
    ...gatedObjectCauses(sides),
    ...settingEffects(sides).map((effect) => ({ ...effect, object: `ConfigMap ${NAMES.agent}`, reach: CLUSTER })),
    ...karpenterEffects(sides).map((effect) => ({
      ...effect,
      object: `Deployment ${NAMES.karpenter}`,
      reach: CLUSTER,
    })),
  ];
}
