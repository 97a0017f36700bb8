import { Failure } from '../base/errors.ts';
import { listSome } from '../base/text.ts';
import { parseSelector } from '../contract/selector.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { loadFleet, type Fleet } from '../inventory/fleet.ts';
import { formatProblem, InvalidFleetError } from '../inventory/problems.ts';
import { note } from './output.ts';

/** Loads a fleet, and tells the user of its warnings and skipped clusters. With `strict`, a warning is an error. */
export function openFleet(directory: string, { strict }: { strict?: boolean } = {}): Fleet {
  const fleet = loadFleet(directory);
  if (strict && fleet.warnings.length) throw new InvalidFleetError(fleet.warnings);
  for (const warning of fleet.warnings) note(formatProblem(warning));
  for (const { id, reason } of fleet.skipped) note(`skipped ${id}: ${reason}`);
  return fleet;
}

export function findCluster({ clusters, skipped }: Fleet, id: string): Cluster {
  const cluster = clusters.find((each) => each.id === id);
  if (cluster) return cluster;
  const reason = skipped.find((each) => each.id === id)?.reason;
  throw new Failure(
    reason
      ? `${id} is skipped: ${reason}.`
      : `The fleet has no cluster ${id}. It has: ${listSome(clusters.map((each) => each.id)) || 'none'}.`,
  );
}

export function pickClusters(fleet: Fleet, { cluster, only = '' }: { cluster?: string; only?: string }): Cluster[] {
  const picked = (cluster ? [findCluster(fleet, cluster)] : fleet.clusters).filter(parseSelector(only));
  if (!picked.length)
    throw new Failure(only ? `No cluster of the fleet matches ${only}.` : 'The fleet has no clusters.');
  return picked;
}
