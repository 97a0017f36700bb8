// Asks the management cluster whether clusters are really drained or detached, before they are removed.
import { groupBy } from '../../core/base/collections.ts';
import { Failure } from '../../core/base/errors.ts';
import { listSome } from '../../core/base/text.ts';
import type { ClusterEntry } from '../../core/contract/tree.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { fleetStatus, type ClusterStatus } from './rows.ts';
import { listSources } from './sources.ts';

/** Why it is not proved that this cluster has no nodes, if it is not. */
function doubtOfDrain(row: ClusterStatus | undefined): string | undefined {
  if (!row) return 'this management cluster has no agent for it';
  if (row.reason !== 'Drained') return `${row.reason}: ${row.message}`;
  // The agent of 0.1.0 also says Drained when it has given up.
  const teardown = row.conditions?.find(({ type }) => type === 'TeardownHealthy');
  return teardown?.reason === 'TeardownComplete' ? undefined : (teardown?.message ?? 'its agent reports no teardown');
}

/** Why it is not proved that a cluster has reached its state, and so may lose its Karpenter. */
export function doubtOfState(state: ClusterEntry['state'], row: ClusterStatus | undefined): string | undefined {
  if (state !== 'detached') return doubtOfDrain(row);
  // After a move the control plane's namespace is gone, and Karpenter with it.
  return !row || row.reason === 'Detached' ? undefined : `${row.reason}: ${row.message}`;
}

export async function requireDrained(
  clientOf: (managementCluster: string) => KubeClient,
  clusters: readonly ClusterEntry[],
): Promise<void> {
  const doubts: string[] = [];
  for (const [name, own] of groupBy(clusters, (entry) => entry.managementCluster)) {
    const rows = fleetStatus(await listSources(clientOf(name)));
    for (const { id, state } of own) {
      const doubt = doubtOfState(
        state,
        rows.find((row) => row.id === id),
      );
      if (doubt) doubts.push(`${id} (${doubt})`);
    }
  }
  if (!doubts.length) return;
  throw new Failure(
    `Refusing to remove what is not proved to be drained: ${listSome(doubts)}. Wait until status shows Drained or Detached, or check --context.`,
  );
}
