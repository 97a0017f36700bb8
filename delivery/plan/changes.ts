// What has to change on a branch for it to match a fleet.
import { partition } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { byText } from '../../core/base/text.ts';
import { ClusterNames } from '../../core/contract/cluster-names.ts';
import { Roster, type Selections } from '../../core/contract/roster.ts';
import type { Selector } from '../../core/contract/selector.ts';
import {
  bootstrapDir,
  clusterDir,
  earlierDestinations,
  renderEach,
  type ClusterEntry,
  type RenderedCluster,
  type RenderedFleet,
} from '../../core/contract/tree.ts';
import type { Repository, Tip } from '../../clients/git/repository.ts';
import type { Snapshot } from '../../clients/git/snapshot.ts';
import { RenderedBranch, type Planned } from './branch.ts';
import { withHistory } from './history.ts';
import type { UnitChange } from './unit-change.ts';

export interface Target {
  /** `gitops.path` */
  readonly path: string;
  readonly scope: Selector;
  /** Each has to pick a cluster of the fleet or of the branch. */
  readonly selections?: Selections;
}

/** The levels of the root, `clusters`, a management cluster and a namespace. The last lists the clusters' tree ids. */
const LEVELS_TO_CLUSTERS = 4;

export const renderedDepth = (path: string): number => path.split('/').filter(Boolean).length + LEVELS_TO_CLUSTERS;

/** Fetches as much of a branch as a plan reads when nothing has changed. */
export const fetchRendered = (repository: Repository, branch: string, path: string): Promise<Tip> =>
  repository.fetch(branch, renderedDepth(path));

async function planBootstrap(
  branch: RenderedBranch,
  fleet: RenderedFleet,
  name: string,
  { staying, leaving }: Record<'staying' | 'leaving', readonly ClusterEntry[]>,
): Promise<Planned[]> {
  const entries = staying.filter((entry) => entry.managementCluster === name);
  // Keep the bootstrap after its last cluster has gone: the engine needs its project and source to prune that cluster.
  if (!entries.length) return [];
  const unit = fleet.bootstrap(
    name,
    entries,
    earlierDestinations(name, await branch.index(bootstrapDir(name)), leaving),
  );
  return unit ? branch.write(unit) : branch.remove(bootstrapDir(name));
}

/** The changes to the bootstraps alone, for a branch that has the fleet's clusters and, for now, `others` too. */
export async function planBootstraps(
  branch: RenderedBranch,
  fleet: RenderedFleet,
  others: readonly ClusterEntry[],
): Promise<UnitChange[]> {
  const wanted = fleet.clusters.map(({ entry }) => entry);
  const staying = [...wanted, ...others];
  const names = new ClusterNames(staying);
  const planned: Planned[] = [];
  for (const name of new Set(wanted.map((entry) => entry.managementCluster).sort()))
    planned.push(...(await planBootstrap(branch, fleet, name, { staying, leaving: [] })));
  return planned.map((change) => named(change, names));
}

/** For each cluster that the branch has in a place where the fleet has none: the fleet's entry, if it has only moved. */
async function findMoves(
  branch: RenderedBranch,
  departed: readonly ClusterEntry[],
  wanted: readonly ClusterEntry[],
): Promise<Map<ClusterEntry, ClusterEntry>> {
  const byId = groupBy(wanted, ({ id }) => id);
  const moves = new Map<ClusterEntry, ClusterEntry>();
  for (const entry of departed) {
    for (const namesake of byId.get(entry.id) ?? [])
      if (!(await branch.index(clusterDir(namesake)))) moves.set(entry, namesake);
  }
  return moves;
}

function named(change: Planned, names: ClusterNames): UnitChange {
  const entry = change.after ?? change.before;
  return {
    ...change,
    subject: entry ? names.of(entry) : change.subject,
    pruned: change.pruned.map((each) => ({ ...each, name: names.of(each) })),
  };
}

/** Called for each cluster in scope, changed or not, in no particular order. */
type OnCluster = (dir: string, revision?: string) => void;

async function planClusters(
  branch: RenderedBranch,
  fleet: RenderedFleet,
  clusters: readonly RenderedCluster[],
  onCluster?: OnCluster,
): Promise<Planned[]> {
  const due: RenderedCluster[] = [];
  for (const cluster of clusters) {
    const dir = clusterDir(cluster.entry);
    const known = fleet.recall?.(cluster);
    if (known && (await branch.holds(dir, known))) onCluster?.(dir, known.revision);
    else due.push(cluster);
  }
  const planned: Planned[] = [];
  for (const unit of renderEach(fleet, due)) {
    planned.push(...(await branch.write(unit)));
    onCluster?.(unit.dir, unit.revision);
  }
  return planned;
}

export async function planChanges(
  tree: Snapshot,
  fleet: RenderedFleet,
  { path, scope, selections = {} }: Target,
  onCluster?: OnCluster,
): Promise<UnitChange[]> {
  const branch = new RenderedBranch(tree, path);
  const wanted = fleet.clusters.map(({ entry }) => entry);
  const departed = await branch.clustersOutside(new Set(wanted.map(clusterDir)));
  const moves = await findMoves(branch, departed, wanted);
  const known = [...wanted, ...departed.filter((entry) => !moves.has(entry))];
  const names = new ClusterNames(known);
  if (Object.values(selections).some((values) => values?.length)) new Roster(known, 'The fleet').requireAll(selections);
  const inScope = fleet.clusters.filter(({ entry }) => scope(entry));
  const changes: UnitChange[] = [];
  const add = (planned: readonly Planned[]): unknown => changes.push(...planned.map((change) => named(change, names)));
  add(await withHistory(await planClusters(branch, fleet, inScope, onCluster), inScope, { tree, branch, departed }));
  // A cluster that has moved is judged by its new entry, so that one run both removes it here and adds it there.
  const [leaving, outOfScope] = partition(departed, (entry) => scope(moves.get(entry) ?? entry));
  for (const entry of leaving) add(await branch.remove(clusterDir(entry)));
  changes.sort((a, b) => byText(a.subject, b.subject));
  const touched = [...inScope.map(({ entry }) => entry), ...leaving].map((entry) => entry.managementCluster);
  for (const name of [...new Set(touched)].sort())
    add(await planBootstrap(branch, fleet, name, { staying: [...wanted, ...outOfScope], leaving }));
  return changes;
}
