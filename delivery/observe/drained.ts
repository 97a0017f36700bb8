// Asks the management cluster whether clusters are really drained or detached, before they are removed.
import { groupBy } from '../../core/base/collections.ts';
import { Failure, describeError } from '../../core/base/errors.ts';
import { listSome } from '../../core/base/text.ts';
import type { ClusterEntry } from '../../core/contract/tree.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { fleetStatus, type ClusterStatus } from './rows.ts';
import { listSources } from './sources.ts';

/** Why it is not proved that this cluster has no nodes, if it is not. */
function checkDrained(row: ClusterStatus | undefined): string | undefined {
  if (!row) return 'this management cluster has no agent for it';
  return row.reason === 'Drained' ? undefined : `${row.reason}: ${row.message}`;
}

/** Why it is not proved that a cluster has reached its state, and so may lose its Karpenter. */
export function checkStateReached(state: ClusterEntry['state'], row: ClusterStatus | undefined): string | undefined {
  if (state !== 'detached') return checkDrained(row);
  // After a move the control plane's namespace is gone, and Karpenter with it.
  return !row || row.reason === 'Detached' ? undefined : `${row.reason}: ${row.message}`;
}

const WITHOUT_PROOF = 'To remove without that proof, which may strand instances, pass --no-require-drained.';

export async function requireDrained(
  getClient: (managementCluster: string) => KubeClient,
  clusters: readonly ClusterEntry[],
): Promise<void> {
  const doubts: string[] = [];
  for (const [name, own] of groupBy(clusters, (entry) => entry.managementCluster)) {
    const sources = await listSources(getClient(name)).catch((error: unknown) => {
      const ids = listSome(own.map(({ id }) => id));
      throw new Failure(
        `Refusing to remove ${ids}, since the management cluster cannot be asked whether the drain has finished. ${describeError(error)} ${WITHOUT_PROOF}`,
        { cause: error },
      );
    });
    const rows = fleetStatus(sources);
    for (const { id, state } of own) {
      const doubt = checkStateReached(
        state,
        rows.find((row) => row.id === id),
      );
      if (doubt) doubts.push(`${id} (${doubt})`);
    }
  }
  if (!doubts.length) return;
  throw new Failure(
    `Refusing to remove what is not proved to be drained: ${listSome(doubts)}. Wait until status shows Drained or Detached, or check --context. ${WITHOUT_PROOF}`,
  );
}
