// Boot pools: HyperShift generates userData only for one of its own NodePools, so each architecture gets one with no
// replicas.
import { k8s } from 'cdk8s-plus-28';
import { canonical, valueAt, type JsonObject } from '../base/json.ts';
import { toYaml } from '../base/yaml.ts';
import type { BootPool } from '../contract/config.ts';
import { clusterTag, fitName } from '../contract/names.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { UNREGISTERED_TAINT } from '../karpenter/names.ts';
import { Verbatim } from './api-objects.ts';
import type { ManifestFile } from './manifest-file.ts';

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
  new k8s.KubeConfigMap(file, 'taint', {
    metadata: { name: taint, namespace },
    data: { config: kubeletConfig(settings.nodes.kubelet) },
  });
  // Select the subnet by filter rather than by a placeholder id. HyperShift copies the subnet id of every NodePool into
  // a private cluster's VPC endpoint, and an id that does not exist breaks that endpoint.
  const subnet = { filters: [{ name: `tag:${clusterTag(infraID)}`, values: ['owned', 'shared'] }] };
  for (const { name, architecture } of bootPoolsOf(cluster)) {
    new Verbatim(file, {
      apiVersion: 'hypershift.openshift.io/v1beta1',
      kind: 'NodePool',
      metadata: { name, namespace },
      spec: {
        clusterName: cluster.name,
        arch: architecture,
        replicas: 0,
        release: { image: settings.nodes.release ?? release },
        config: [{ name: taint }],
        management: { upgradeType: 'Replace' },
        platform: { type: 'AWS', aws: { instanceType: INSTANCE_TYPES[architecture], subnet } },
      },
    });
  }
}
