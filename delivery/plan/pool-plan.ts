// What a cluster's causes mean for one pool, be it the fleet's or a tenant's.
import type { PoolCounts } from '../../core/contract/status.ts';
import { isAlwaysClosed } from '../../core/karpenter/budgets.ts';
import { FATES, removesNodes, type Cause, type Fate } from './causes/cause.ts';
import { allowsArchitecture } from './causes/pools.ts';
import type { Sides } from './node-setup.ts';
import type { NodeCounts } from './report.ts';

export interface PoolPlan {
  readonly name: string;
  readonly fate: Fate;
  /** Each cause that bears on the pool, with the fate that it alone would bring. */
  readonly causes: readonly { readonly cause: Cause; readonly fate: Cause['fate'] }[];
}

type Pool = Pick<PoolCounts, 'name' | 'nodeClass'>;

/** `maybe` is for a tenant's class, of which Git does not say which boot profile it has. */
function isReached({ reach }: Cause, { name, nodeClass = '' }: Pool, { old }: Sides): boolean | 'maybe' {
  if (reach.type === 'cluster') return true;
  if (reach.type === 'pool') return reach.name === name;
  if (old.classes.has(nodeClass) || !reach.bootProfile) return reach.names.includes(nodeClass);
  return reach.bootProfile === 'default' || 'maybe';
}

/** Whether a cause that is limited to some architectures bears on all of a pool's nodes, on some, or on none. */
function matchesArchitectures({ only }: Cause, name: string, { old }: Sides): boolean | 'maybe' {
  if (!only?.architectures) return true;
  const manifest = old.pools.get(name);
  const possible = old.architectures.filter((each) => !manifest || allowsArchitecture(manifest, each));
  const affected = possible.filter((each) => only.architectures?.includes(each));
  return affected.length > 0 && (affected.length === possible.length || 'maybe');
}

export function planPool(pool: Pool, causes: readonly Cause[], sides: Sides): PoolPlan {
  const { name } = pool;
  // Its nodes are marked as drifted, and go only if someone opens the budget.
  const isFrozen = isAlwaysClosed(sides.now.pools.get(name)?.spec);
  const own = causes.flatMap((cause) => {
    const answers = [isReached(cause, pool, sides), matchesArchitectures(cause, name, sides)];
    if (answers.includes(false)) return [];
    const isUncertain = !removesNodes(cause) && (isFrozen || answers.includes('maybe'));
    return [{ cause, fate: isUncertain ? ('may be replaced' as const) : cause.fate }];
  });
  return { name, causes: own, fate: FATES.find((fate) => own.some((each) => each.fate === fate)) ?? 'kept' };
}

export const NO_NODES: NodeCounts = { replaced: 0, mayBeReplaced: 0, removed: 0, vcpus: 0 };

export const addCounts = (all: readonly NodeCounts[]): NodeCounts =>
  all.reduce(
    (sum, each) => ({
      replaced: sum.replaced + each.replaced,
      mayBeReplaced: sum.mayBeReplaced + each.mayBeReplaced,
      removed: sum.removed + each.removed,
      vcpus: sum.vcpus + each.vcpus,
    }),
    NO_NODES,
  );

function countAffected({ only }: Cause, { nodes, drifted, architectures }: PoolCounts): number {
  if (only?.drifted) return drifted;
  if (only?.architectures && architectures)
    return only.architectures.reduce((sum, each) => sum + (architectures[each] ?? 0), 0);
  return Math.min(nodes, only?.count ?? nodes);
}

/** A node that several causes affect counts once, under the gravest. */
export function countPoolNodes({ causes }: PoolPlan, pool: PoolCounts): NodeCounts {
  const atLeast = (mildest: Fate): number =>
    Math.max(
      0,
      ...causes
        .filter(({ fate }) => FATES.indexOf(fate) <= FATES.indexOf(mildest))
        .map(({ cause }) => countAffected(cause, pool)),
    );
  const all = atLeast('may be replaced');
  return {
    removed: atLeast('retired'),
    replaced: atLeast('replaced') - atLeast('retired'),
    mayBeReplaced: all - atLeast('replaced'),
    vcpus: all && Math.round(((pool.vcpus ?? 0) * all) / pool.nodes),
  };
}
