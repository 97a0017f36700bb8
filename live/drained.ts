// Asks the management cluster whether clusters are really drained, before they are removed.
import { Failure } from '../base/errors.ts';
import { listSome } from '../base/text.ts';
import type { ClusterEntry } from '../contract/tree.ts';
import { KubeClient } from '../kube/client.ts';
import { fromEnvironment } from '../kube/kubeconfig.ts';
import { fleetStatus, type ClusterStatus } from './status/rows.ts';
import { listSources } from './status/sources.ts';

/** Why it is not proved that this cluster has no nodes, if it is not. */
export function doubtOfDrain(row: ClusterStatus | undefined): string | undefined {
  if (!row) return 'this management cluster has no agent for it';
  if (row.reason !== 'Drained') return `${row.reason}: ${row.message}`;
  // The agent of 0.1.0 also says Drained when it has given up.
  const teardown = row.conditions?.find(({ type }) => type === 'TeardownHealthy');
  return teardown?.reason === 'TeardownComplete' ? undefined : (teardown?.message ?? 'its agent reports no teardown');
}

export async function requireDrained(
  kube: { kubeconfig?: string; context?: string },
  clusters: readonly ClusterEntry[],
): Promise<void> {
  const rows = fleetStatus(await listSources(new KubeClient(fromEnvironment(kube))));
  const doubts = clusters.flatMap(({ id }) => {
    const doubt = doubtOfDrain(rows.find((row) => row.id === id));
    return doubt ? [`${id} (${doubt})`] : [];
  });
  if (!doubts.length) return;
  throw new Failure(
    `Refusing to remove what is not proved to be drained: ${listSome(doubts)}. Wait until status shows Drained, or check --context.`,
  );
}
