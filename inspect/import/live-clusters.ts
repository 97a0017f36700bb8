// Reads a management cluster's HostedClusters.
import { groupBy } from '../../core/base/collections.ts';
import { Failure } from '../../core/base/errors.ts';
import { valueAt, type JsonObject } from '../../core/base/json.ts';
import { byText } from '../../core/base/text.ts';
import { LABELS, PRODUCT } from '../../core/contract/names.ts';
import type { Selectable } from '../../core/contract/selector.ts';
import { hasStatus, unlessMissing, type KubeClient } from '../../clients/kube/client.ts';
import { BOOT_POOLS, HOSTED_CLUSTERS, within, type KubeObject } from '../../clients/kube/resources.ts';

export interface LiveCluster extends Selectable {
  readonly object: KubeObject & JsonObject;
  /** The instance profile of its own NodePools, if that is not the one which the default class has anyway. */
  readonly instanceProfile?: string;
}

interface WorkerPool extends KubeObject {
  spec?: { clusterName?: string; platform?: { aws?: { instanceProfile?: string } } };
}

/** Of several NodePools, the first by name. For one that names no profile, HyperShift uses `<infraID>-worker-profile`. */
function findInstanceProfile(pools: readonly WorkerPool[], infraID: string): string | undefined {
  const aws = pools.toSorted((a, b) => byText(a.metadata.name, b.metadata.name))[0]?.spec?.platform?.aws;
  const profile = aws && (aws.instanceProfile ?? `${infraID}-worker-profile`);
  return profile === `${infraID}-worker` ? undefined : profile;
}

/** A user who may list HostedClusters alone can still import them. */
async function workerPools(client: KubeClient, namespace?: string): Promise<WorkerPool[]> {
  const all = await client.list<WorkerPool>(within(namespace, BOOT_POOLS)).catch((error: unknown) => {
    if (hasStatus(error, 403, 404)) return [];
    throw error;
  });
  return all.filter(({ metadata }) => metadata.labels?.[LABELS.managedBy] !== PRODUCT);
}

export async function liveClusters(client: KubeClient, namespace?: string): Promise<LiveCluster[]> {
  const objects = await unlessMissing(client.list<KubeObject & JsonObject>(within(namespace, HOSTED_CLUSTERS)));
  if (!objects)
    throw new Failure(
      'This cluster has no HostedCluster API. Point --kubeconfig or --context at a management cluster.',
    );
  const pools = groupBy(
    await workerPools(client, namespace),
    ({ metadata, spec }) => `${metadata.namespace}/${spec?.clusterName}`,
  );
  return objects.map((object) => {
    const id = `${object.metadata.namespace}/${object.metadata.name}`;
    const instanceProfile = findInstanceProfile(pools.get(id) ?? [], String(valueAt(object, ['spec', 'infraID'])));
    return { id, object, labels: object.metadata.labels ?? {}, instanceProfile };
  });
}
