// Boot pools that have left the fleet and are still there. HyperShift makes the HostedCluster the owner of every NodePool,
// and Argo CD prunes no object that has an owner. The agent deletes those that it has had, but cannot know of any other.
import { valueAt } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { LABELS, PRODUCT } from '../../core/contract/names.ts';
import { ARCHITECTURES } from '../../core/contract/node-class.ts';
import { probePoolName } from '../../core/contract/probe.ts';
import { hasStatus } from '../../clients/kube/client.ts';
import { BOOT_POOLS, within } from '../../clients/kube/resources.ts';
import type { ClusterSnapshot } from './cluster-snapshot.ts';

/** Their names. A user who may not list NodePools learns of none. */
export async function strayBootPools(
  { management, cluster }: ClusterSnapshot,
  rendered: readonly Manifest[],
): Promise<string[]> {
  if (cluster.platform.type !== 'hosted') return [];
  const wanted = [
    ...rendered.filter(({ kind }) => kind === BOOT_POOLS.kind).map(({ metadata }) => metadata.name),
    ...ARCHITECTURES.map((architecture) => probePoolName(cluster.name, architecture)),
  ];
  const labelSelector = `${LABELS.managedBy}=${PRODUCT},${LABELS.infraID}=${cluster.infraID}`;
  const labelled = await management
    .list(within(cluster.namespace, BOOT_POOLS), { labelSelector })
    .catch((error: unknown) => {
      if (hasStatus(error, 403)) return [];
      throw error;
    });
  // A NodePool that has nodes is no boot pool, even if someone has copied our labels to it.
  const withoutNodes = labelled.filter((pool) => valueAt(pool, ['spec', 'replicas']) === 0);
  return withoutNodes.map(({ metadata }) => metadata.name).filter((name) => !wanted.includes(name));
}
