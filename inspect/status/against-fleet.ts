// Compares the clusters that run with those that a fleet directory renders.
import { Failure } from '../../core/base/errors.ts';
import { byText } from '../../core/base/text.ts';
import type { ClusterEntry } from '../../core/contract/tree.ts';
import { notReady, type ClusterStatus } from '../../delivery/observe/rows.ts';

export interface Rendered {
  readonly entry: ClusterEntry;
  /** The revision that it should have: the branch's, or if that cannot be read, the one that the fleet renders. */
  readonly revision?: string;
  readonly ring?: string;
  /** Where it stands in the rollout, unless it is current. */
  readonly rollout?: string;
}

/**
 * The fleet's clusters that belong on the management cluster that was asked. Unless its name is given, it is told by the
 * clusters that run on it. If none does, every cluster of the fleet is expected.
 */
export function expectedHere<T extends Rendered>(
  fleet: readonly T[],
  rows: readonly ClusterStatus[],
  name?: string,
): T[] {
  const running = new Set(rows.map(({ id }) => id));
  const names = new Set(
    name ? [name] : fleet.filter(({ entry }) => running.has(entry.id)).map(({ entry }) => entry.managementCluster),
  );
  const here = fleet.filter(({ entry }) => !names.size || names.has(entry.managementCluster));
  if (new Set(here.map(({ entry }) => entry.id)).size < here.length)
    throw new Failure(
      'Two management clusters of the fleet have a cluster of one name. Say which this is with --management-cluster, or set gitops.contexts.',
    );
  return here;
}

const SYNC_REMEDY =
  "Run rollout, which says what it waits for. If the branch is up to date, look at the cluster's Application or Kustomization.";

function compared({ entry: { id, namespace, labels }, revision }: Rendered, row?: ClusterStatus): ClusterStatus {
  if (!row) {
    return {
      id,
      namespace,
      labels,
      agentAlive: false,
      ...notReady('NotSynced', `The management cluster has none of its objects. ${SYNC_REMEDY}`),
    };
  }
  // The fleet's labels decide what a selector picks, since a cluster that is behind may still have older ones.
  if (row.syncedRevision === revision) return { ...row, labels };
  const message = `It should have ${revision}, and the management cluster has ${row.syncedRevision ?? 'no revision'}. ${SYNC_REMEDY}`;
  const others = row.ready ? '' : ` Also ${row.reason}: ${row.message}`;
  return { ...row, labels, ...notReady('OutOfSync', message + others) };
}

export function againstFleet(rows: readonly ClusterStatus[], expected: readonly Rendered[]): ClusterStatus[] {
  const byId = new Map(rows.map((row) => [row.id, row]));
  for (const each of expected)
    byId.set(each.entry.id, {
      ...compared(each, byId.get(each.entry.id)),
      managementCluster: each.entry.managementCluster,
      ring: each.ring,
      rollout: each.rollout,
    });
  return [...byId.values()].sort((a, b) => byText(a.id, b.id));
}
