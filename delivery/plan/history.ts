// Finds what a cluster was before a change. A cluster is known by its infraID, wherever on the branch it lies.
import { clusterDir, TREE_ROOTS, type ClusterEntry, type RenderedCluster } from '../../core/contract/tree.ts';
import type { Snapshot } from '../../clients/git/snapshot.ts';
import { RenderedBranch, type Planned } from './branch.ts';
import { AGENT_FILE, manifestsIn, NodeSetup } from './node-setup.ts';
import type { StoredCluster } from './unit-change.ts';

interface Search {
  readonly tree: Snapshot;
  /** The tree that is being published. */
  readonly branch: RenderedBranch;
  /** Its clusters that lie where the fleet has none. */
  readonly departed: readonly ClusterEntry[];
}

/** The clusters of every rendered tree at or under `dir`, but for the tree at `ownRoot`. */
async function clustersOfOtherTrees(tree: Snapshot, dir: string, ownRoot: string): Promise<StoredCluster[]> {
  const branch = new RenderedBranch(tree, dir);
  const entries = dir === ownRoot ? [] : await branch.clustersOutside(new Set());
  const found: StoredCluster[] = entries.map((entry) => ({ entry, dir: branch.at(clusterDir(entry)), otherTree: dir }));
  const isTreeRoot = dir === ownRoot || entries.length > 0;
  for (const { path, type } of (await tree.list(dir)).values()) {
    if (type !== 'tree' || (isTreeRoot && TREE_ROOTS.includes(path))) continue;
    found.push(...(await clustersOfOtherTrees(tree, branch.at(path), ownRoot)));
  }
  return found;
}

/** By infraID. Of two with the same one, that of the tree which is being published wins. */
async function clustersElsewhere({ tree, branch, departed }: Search): Promise<Map<string | undefined, StoredCluster>> {
  const candidates = [
    ...(await clustersOfOtherTrees(tree, '', branch.root)),
    ...departed.map((entry) => ({ entry, dir: branch.at(clusterDir(entry)) })),
  ];
  const byInfraID = new Map<string | undefined, StoredCluster>();
  for (const candidate of candidates) {
    const { config } = new NodeSetup(manifestsIn(await tree.text(`${candidate.dir}/${AGENT_FILE}`)));
    byInfraID.set(config?.infraID, candidate);
  }
  return byInfraID;
}

/** Adds to each cluster's change what is needed to compare the cluster with what it was. */
export async function withHistory(
  changes: readonly Planned[],
  clusters: readonly RenderedCluster[],
  search: Search,
): Promise<Planned[]> {
  const byDir = new Map(clusters.map((cluster) => [search.branch.at(clusterDir(cluster.entry)), cluster]));
  const elsewhere = changes.some(({ action }) => action === 'added') ? await clustersElsewhere(search) : undefined;
  return changes.map((change) => {
    const { infraID = '', defaulted } = byDir.get(change.dir) ?? {};
    return { ...change, defaulted, formerly: change.action === 'added' ? elsewhere?.get(infraID) : undefined };
  });
}
