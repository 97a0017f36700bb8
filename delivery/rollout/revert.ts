// Restores the clusters of a halted batch to the files that they had before it.
import { listSome } from '../../core/base/text.ts';
import type { PublishedCluster, RolloutRecord } from '../../core/contract/rollout.ts';
import { clusterDir, type Unit } from '../../core/contract/tree.ts';
import type { Repository, Tip } from '../../clients/git/repository.ts';
import type { Snapshot } from '../../clients/git/snapshot.ts';
import { RenderedBranch } from '../plan/branch.ts';
import { describeChanges } from '../plan/diff.ts';
import { renderedDepth } from '../plan/changes.ts';
import type { UnitChange } from '../plan/unit-change.ts';
import { asChanges } from './commits.ts';
import { withProbe } from './unit-edits.ts';

export interface Reversal {
  readonly changes: readonly UnitChange[];
  /** What the user should know before it is committed. */
  readonly notes: readonly string[];
}

async function nodeNotes(tree: Snapshot, changes: readonly UnitChange[]): Promise<string[]> {
  const { nodeImpacts } = await describeChanges(tree, changes);
  if (!nodeImpacts.length) return ['The revert replaces no nodes.'];
  return nodeImpacts.map(
    (impact) =>
      `The revert affects nodes that were launched since the change, in ${listSome(impact.clusters)}: ${impact.nodes}, because of ${impact.object}: ${impact.field}.`,
  );
}

/** A cluster's files as they were before its batch; undefined if it had none. */
async function earlierUnit(
  repository: Repository,
  tip: Tip,
  cluster: PublishedCluster,
  path: string,
): Promise<Unit | undefined> {
  if (!cluster.base || !tip.commit) return undefined;
  const tree = await repository.ancestor(cluster.base, tip.commit, renderedDepth(path));
  return new RenderedBranch(tree, path).read(clusterDir(cluster));
}

export async function planRevert(
  repository: Repository,
  tip: Tip,
  { batch }: RolloutRecord,
  path: string,
): Promise<Reversal> {
  if (!batch) return { changes: [], notes: ['No published batch is left to revert.'] };
  const branch = new RenderedBranch(tip.tree, path);
  const changes: UnitChange[] = [];
  const notes: string[] = [];
  for (const cluster of batch.clusters) {
    const { name, revision } = cluster;
    const before = await earlierUnit(repository, tip, cluster, path);
    const index = await branch.index(clusterDir(cluster));
    const asPublished = index && (batch.purpose === 'drain' || index.revision === revision);
    if (!before) notes.push(`${name} was added, and stays: removing it would strand its nodes.`);
    else if (!asPublished) notes.push(`${name} has been published again since, and stays as it is.`);
    else changes.push(...asChanges(await branch.write(withProbe(before)), name));
  }
  return { changes, notes: [...notes, ...(await nodeNotes(tip.tree, changes))] };
}
