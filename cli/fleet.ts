import { Failure } from '../core/base/errors.ts';
import { listSome } from '../core/base/text.ts';
import { ClusterNames, expandName, isNamed } from '../core/contract/cluster-names.ts';
import { namesInSelector, parseSelector } from '../core/contract/selector.ts';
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

function findCluster(fleet: Fleet, name: string): Cluster {
  const cluster = fleet.clusters.find((each) => isNamed(toSelectable(each), name));
  if (cluster) return cluster;
  const reason = fleet.skipped.find(({ id }) => id === name || name.endsWith(`/${id}`))?.reason;
  if (reason) throw new Failure(`${name} is skipped: ${reason}.`);
  const names = namesOfFleet(fleet);
  throw new Failure(
    `The fleet has no cluster ${name}. It has: ${listSome(fleet.clusters.map((each) => names.of(toSelectable(each)))) || 'none'}.`,
  );
}

/** Writes out a cluster's short name. Anything else stays as it is. */
export const expandIn = ({ clusters }: Fleet, selector: string): string =>
  expandName(selector, clusters.map(toSelectable));

export function pickClusters(fleet: Fleet, given: { cluster?: string; only?: string }): Cluster[] {
  const [cluster, only] = [given.cluster, given.only].map((each) => each && expandIn(fleet, each));
  namesOfFleet(fleet).requireUnambiguous([cluster ?? '', ...namesInSelector(only ?? '')]);
  const picks = parseSelector(only);
  const picked = (cluster ? [findCluster(fleet, cluster)] : fleet.clusters).filter((each) => picks(toSelectable(each)));
  if (!picked.length)
    throw new Failure(only ? `No cluster of the fleet matches ${only}.` : 'The fleet has no clusters.');
  return picked;
}
