// Boot pools: HyperShift generates userData only for one of its own NodePools, so each architecture gets one with no
// replicas.
import { k8s } from 'cdk8s-plus-28';
import { canonical, valueAt, type JsonObject } from '../base/json.ts';
import { toYaml } from '../base/yaml.ts';
import type { BootPool } from '../contract/config.ts';
import { clusterTag, fitName, LABELS, NAMES, shortHash } from '../contract/names.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { UNREGISTERED_TAINT } from '../karpenter/names.ts';
import { allow, READ } from '../karpenter/rbac.ts';
import { Verbatim } from './api-objects.ts';
import { EARLY_SYNC_WAVE } from './component.ts';
import type { ManifestFile } from './manifest-file.ts';
import { grant } from './rbac.ts';

const INSTANCE_TYPES = { amd64: 'm5.large', arm64: 'm6g.large' };

export const bootPoolsOf = ({ name, settings }: Cluster): BootPool[] =>
  settings.nodes.architectures.map((architecture) => ({
    architecture,
    name: fitName(name, architecture === 'amd64' ? '-karpenter' : `-karpenter-${architecture}`),
  }));

// HyperShift hashes this text: a change to it replaces every user's nodes.
function kubeletConfig(settings: JsonObject = {}): string {
  const own = (settings.registerWithTaints ?? []) as unknown[];
  const registerWithTaints = [
    UNREGISTERED_TAINT,
    ...own.filter((taint) => valueAt(taint, ['key']) !== UNREGISTERED_TAINT.key),
  ];
  return toYaml([
    canonical({
      apiVersion: 'machineconfiguration.openshift.io/v1',
      kind: 'KubeletConfig',
      metadata: { name: 'hcp-karpenter-taint' },
      spec: { kubeletConfig: { ...settings, registerWithTaints } },
    }),
  ]);
}

export function addBootPools(file: ManifestFile, cluster: Cluster, release: string): void {
  const { namespace, infraID, settings } = cluster;
  const taint = fitName(cluster.name, '-karpenter-taint', 253);
  const config = kubeletConfig(settings.nodes.kubelet);
  new k8s.KubeConfigMap(file, 'taint', { metadata: { name: taint, namespace }, data: { config } });
  // Select the subnet by filter rather than by a placeholder id. HyperShift copies the subnet id of every NodePool into
  // a private cluster's VPC endpoint, and an id that does not exist breaks that endpoint.
  const subnet = { filters: [{ name: `tag:${clusterTag(infraID)}`, values: ['owned', 'shared'] }] };
  // A change to the ConfigMap alone would leave the NodePool's generation as it is, and its conditions could then not show
  // whether HyperShift has seen it. These labels change with it. They reach no node, and are no part of the userData.
  const nodeLabels = settings.nodes.kubelet && { [LABELS.kubelet]: `k-${shortHash(config)}` };
  const pools = bootPoolsOf(cluster);
  for (const { name, architecture } of pools) {
    new Verbatim(file, {
      apiVersion: 'hypershift.openshift.io/v1beta1',
      kind: 'NodePool',
      metadata: { name, namespace },
      spec: {
        clusterName: cluster.name,
        arch: architecture,
        replicas: 0,
        nodeLabels,
        release: { image: settings.nodes.release ?? release },
        config: [{ name: taint }],
        management: { upgradeType: 'Replace' },
        platform: { type: 'AWS', aws: { instanceType: INSTANCE_TYPES[architecture], subnet } },
      },
    });
  }
  grant(file, {
    name: fitName(cluster.name, '-karpenter-operator', 253),
    namespace,
    to: { name: NAMES.agent, namespace: cluster.podNamespace },
    rules: [
      allow(
        'hypershift.openshift.io',
        ['nodepools'],
        READ,
        pools.map(({ name }) => name),
      ),
    ],
    annotations: EARLY_SYNC_WAVE,
  });
}
