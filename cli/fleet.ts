import { Failure } from '../core/base/errors.ts';
import { ClusterNames, isNamed } from '../core/contract/cluster-names.ts';
import { Roster } from '../core/contract/roster.ts';
import type { Selectable } from '../core/contract/selector.ts';
import { toSelectable, type Cluster } from '../inventory/cluster.ts';
import { loadFleet, strictly } from '../inventory/fleet.ts';
import type { Fleet } from '../inventory/resolved-fleet.ts';
import { formatProblem } from '../inventory/problems.ts';
import { note } from './output.ts';

/** Loads a fleet, and tells the user of its warnings and skipped clusters. */
export function openFleet(directory: string, { strict }: { strict?: boolean } = {}): Fleet {
  const fleet = strictly(loadFleet(directory), strict);
  for (const warning of fleet.warnings) note(formatProblem(warning));
  for (const { id, reason } of fleet.skipped) note(`skipped ${id}: ${reason}`);
  return fleet;
}

export const namesOfFleet = ({ clusters }: Fleet): ClusterNames => new ClusterNames(clusters.map(toSelectable));

/** The values of `--cluster` and `--only`. A cluster has to be picked by both. */
export interface Picks {
  readonly cluster?: string[];
  readonly only?: string[];
}

export function pickAmong<T extends Selectable>(all: readonly T[], owner: string, { cluster, only }: Picks): T[] {
  const roster = new Roster(all, owner);
  const picked = all.filter(roster.select('--cluster', cluster)).filter(roster.select('--only', only));
  if (!picked.length)
    throw new Failure(all.length ? 'No cluster is picked by both --cluster and --only.' : `${owner} has no clusters.`);
  return picked;
}

export function pickClusters({ clusters, skipped }: Fleet, picks: Picks): Cluster[] {
  const all = clusters.map((cluster) => ({ ...toSelectable(cluster), cluster }));
  const isMeant = (id: string): boolean =>
    !!picks.cluster?.some((name) => isNamed({ id }, name) && !all.some((each) => isNamed(each, name)));
  const left = skipped.find(({ id }) => isMeant(id));
  if (left) throw new Failure(`${left.id} is skipped: ${left.reason}.`);
  return pickAmong(all, 'The fleet', picks).map(({ cluster }) => cluster);
}
