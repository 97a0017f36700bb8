// The one account of what a change does to a cluster's nodes. `diff`, the guards, probes and forecasts all read it.
import type { Manifest } from '../../core/base/manifest.ts';
import { splitDocuments } from '../../core/base/yaml.ts';
import type { AgentStatus } from '../../core/contract/status.ts';
import type { Snapshot } from '../../clients/git/snapshot.ts';
import { findCauses } from './causes/all.ts';
import type { Cause } from './causes/cause.ts';
import { manifestsIn, parseSides, SETUP_FILES, type Sides } from './node-setup.ts';
import { addCounts, countPoolNodes, NO_NODES, planPool, type PoolPlan } from './pool-plan.ts';
import { findRejections } from './rejections.ts';
import type { NodeCounts, Rejection } from './report.ts';
import type { UnitChange } from './unit-change.ts';

const MAX_PARSED_DOCUMENTS = 256;

export interface ClusterPlan {
  readonly change: UnitChange;
  /** Absent for a bootstrap, and for a cluster that is new or is removed. */
  readonly sides?: Sides;
  readonly causes: readonly Cause[];
  /** The fleet's pools, as the branch has them. A tenant's pools are not in Git. */
  readonly pools: readonly PoolPlan[];
  readonly rejections: readonly Rejection[];
}

function planCluster(change: UnitChange, sides?: Sides): ClusterPlan {
  if (!sides) return { change, causes: [], pools: [], rejections: [] };
  const rejections = findRejections(sides);
  const causes = findCauses(sides).filter(({ object }) => !rejections.some((each) => each.object === object));
  const pools = [...sides.old.pools.keys()].map((name) =>
    planPool({ name, nodeClass: sides.old.getClassName(name) }, causes, sides),
  );
  return { change, sides, causes, pools, rejections };
}

const listDocuments = (text?: string): string[] => (text ? splitDocuments(text) : []);

export async function planNodes(tree: Pick<Snapshot, 'text'>, changes: readonly UnitChange[]): Promise<ClusterPlan[]> {
  // By text, since many clusters have the same pools, and most objects are the same on both sides.
  const parsed = new Map<string, Manifest[]>();
  const parseOne = (text: string): Manifest[] => {
    const manifests = parsed.get(text) ?? manifestsIn(text);
    if (parsed.size > MAX_PARSED_DOCUMENTS) parsed.clear();
    parsed.set(text, manifests);
    return manifests;
  };

  async function readSides({ dir, before, after, formerly, edits }: UnitChange): Promise<Sides | undefined> {
    const oldDir = before ? dir : formerly?.dir;
    if (!after || !oldDir) return undefined;
    const edited = new Map(edits);
    const old: string[] = [];
    const now: string[] = [];
    for (const file of SETUP_FILES) {
      const path = `${dir}/${file}`;
      const stored = await tree.text(`${oldDir}/${file}`);
      const kept = oldDir === dir ? stored : await tree.text(path);
      old.push(...listDocuments(stored));
      now.push(...listDocuments(edited.has(path) ? edited.get(path) : kept));
    }
    return parseSides(old, now, parseOne);
  }

  const plans: ClusterPlan[] = [];
  for (const change of changes) plans.push(planCluster(change, await readSides(change)));
  return plans;
}

export type LivePools = Partial<Pick<AgentStatus, 'pools' | 'unlistedPools'>>;

/** The nodes that a plan affects, in the tenant's pools too. They cannot be counted without the cluster's status. */
export function countNodes(
  { causes, sides }: ClusterPlan,
  { pools, unlistedPools }: LivePools = {},
): NodeCounts | undefined {
  if (!causes.length || !sides) return NO_NODES;
  if (!pools) return undefined;
  const reachesTenants = causes.some(({ reach }) => reach.type !== 'pool');
  const unlisted = { ...NO_NODES, mayBeReplaced: reachesTenants ? (unlistedPools?.nodes ?? 0) : 0 };
  return addCounts([unlisted, ...pools.map((pool) => countPoolNodes(planPool(pool, causes, sides), pool))]);
}
