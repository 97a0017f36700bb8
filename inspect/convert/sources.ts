// Finds a cluster's fixed NodePools, and what they refer to: in the fleet directory, or else on the management cluster.
import { valueAt, type JsonObject } from '../../core/base/json.ts';
import { byText } from '../../core/base/text.ts';
import { readYaml } from '../../core/base/yaml.ts';
import { ANNOTATIONS, hypershift, LABELS, PRODUCT } from '../../core/contract/names.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { BOOT_POOLS, CONFIG_MAPS, HOSTED_CLUSTERS, within, type KubeObject } from '../../clients/kube/resources.ts';
import type { Cluster } from '../../inventory/cluster.ts';
import type { Document } from '../../inventory/document.ts';
import { listFiles } from '../../inventory/files.ts';
import { Problems } from '../../inventory/problems.ts';
import { readDocuments } from '../../inventory/read-documents.ts';
import { readFixedPool, type FixedPool } from './fixed-pool.ts';

export const CONVERTED_DIR = 'converted';

export interface FixedCluster {
  readonly cluster: Cluster;
  readonly pools: readonly FixedPool[];
  /** By name: the manifests in each ConfigMap of `config` that could be read. */
  readonly configs: ReadonlyMap<string, readonly unknown[]>;
  readonly hasPublicAddresses: boolean;
  /** The names of the pools and classes that the user has written. */
  readonly takenNames: ReadonlySet<string>;
}

export function readAllDocuments(root: string): Document[] {
  const problems = new Problems();
  return listFiles(root, problems).flatMap((file) => readDocuments(root, file, problems));
}

const metadataOf = (object: unknown, ...path: string[]): unknown => valueAt(object, ['metadata', ...path]);

async function readConfigs(
  pools: readonly FixedPool[],
  find: (name: string) => Promise<unknown>,
): Promise<FixedCluster['configs']> {
  const configs = new Map<string, readonly unknown[]>();
  for (const name of new Set(pools.flatMap(({ spec }) => spec.config.map((each) => each.name)))) {
    const text = valueAt(await find(name), ['data', 'config']);
    const manifests = typeof text === 'string' ? readYaml(text) : undefined;
    if (manifests?.length) configs.set(name, manifests);
  }
  return configs;
}

export async function findFixed(
  cluster: Cluster,
  documents: readonly Document[],
  getClient: () => KubeClient,
): Promise<FixedCluster> {
  const { name, namespace, settings } = cluster;
  const isHere = (value: JsonObject): boolean =>
    (metadataOf(value, 'namespace') ?? namespace) === namespace &&
    (metadataOf(value, 'annotations', ANNOTATIONS.managementCluster) ?? settings.managementCluster) ===
      settings.managementCluster;
  const stored = (type: string): JsonObject[] =>
    documents.flatMap(({ group, kind, value }) => (`${group} ${kind}` === type && isHere(value) ? [value] : []));
  const isFixed = (pool: JsonObject): boolean =>
    valueAt(pool, ['spec', 'clusterName']) === name && metadataOf(pool, 'labels', LABELS.managedBy) !== PRODUCT;
  const ofFleet = stored('hypershift.openshift.io NodePool').filter(isFixed);
  const client = ofFleet.length ? undefined : getClient();
  const objects = client
    ? (await client.list<KubeObject & JsonObject>(within(namespace, BOOT_POOLS))).filter(isFixed)
    : ofFleet;
  const pools = objects.map(readFixedPool).sort((a, b) => byText(a.name, b.name));

  const configs = await readConfigs(
    pools,
    async (wanted) =>
      stored('v1 ConfigMap').find((each) => metadataOf(each, 'name') === wanted) ??
      client?.get(within(namespace, CONFIG_MAPS), wanted),
  );
  const hosted =
    (await client?.get(within(namespace, HOSTED_CLUSTERS), name)) ??
    stored('hypershift.openshift.io HostedCluster').find((each) => metadataOf(each, 'name') === name);
  const written = documents.filter(
    ({ group, origin }) => group.startsWith('karpenter.') && !origin.file.startsWith(`${CONVERTED_DIR}/`),
  );
  return {
    cluster,
    pools,
    configs,
    hasPublicAddresses: metadataOf(hosted, 'annotations', hypershift('aws-machine-public-ips')) === 'true',
    takenNames: new Set(['default', ...written.map(({ value }) => String(metadataOf(value, 'name')))]),
  };
}
