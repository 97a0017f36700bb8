// The fourth stage: what can be checked only once a cluster's manifests are complete.
import { Failure } from '../base/errors.ts';
import type { Cluster } from '../inventory/cluster.ts';
import type { ClusterManifests } from './manifests.ts';
import { textOf } from './text.ts';

const CONFIG_MAP_LIMIT = 2 ** 20;

export function validateCluster(cluster: Cluster, { guest }: ClusterManifests): void {
  const size = guest.reduce((sum, { documents }) => sum + Buffer.byteLength(textOf(documents)), 0);
  if (size > CONFIG_MAP_LIMIT) {
    throw new Failure(
      `The guest manifests of ${cluster.id} take ${size} bytes, and a ConfigMap holds 1 MiB. Deliver fewer NodePools and classes to it.`,
    );
  }
}
