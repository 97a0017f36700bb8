// HyperShift generates userData only for a NodePool, so each architecture gets one with no replicas.
import { k8s } from 'cdk8s-plus-28';
import type { HostedConfig } from '../contract/config.ts';
import { canonical, valueAt, type JsonObject } from '../contract/json.ts';
import { clusterTag, fitName } from '../contract/names.ts';
import { toYaml } from '../contract/yaml.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { Verbatim, type Part } from './part.ts';

const TAINT = { key: 'karpenter.sh/unregistered', value: 'true', effect: 'NoExecute' };
const INSTANCE_TYPES = { amd64: 'm5.large', arm64: 'm6g.large' };

export const nodePoolsOf = ({ name, settings }: Cluster): HostedConfig['nodePools'] =>
  settings.nodes.architectures.map((architecture) => ({
    architecture,
    name: fitName(name, architecture === 'amd64' ? '-karpenter' : `-karpenter-${architecture}`),
  }));

// HyperShift hashes this text: a change to it replaces every user's nodes.
function kubeletConfig(settings: JsonObject = {}): string {
  const own = (settings.registerWithTaints ?? []) as unknown[];
  const registerWithTaints = [TAINT, ...own.filter((taint) => valueAt(taint, ['key']) !== TAINT.key)];
  return toYaml([
    canonical({
      apiVersion: 'machineconfiguration.openshift.io/v1',
      kind: 'KubeletConfig',
      metadata: { name: 'hcp-karpenter-taint' },
      spec: { kubeletConfig: { ...settings, registerWithTaints } },
    }),
  ]);
}

export function addNodePools(part: Part, cluster: Cluster, release: string): void {
  const { namespace, infraID, settings } = cluster;
  const taint = fitName(cluster.name, '-karpenter-taint', 253);
  new k8s.KubeConfigMap(part, 'taint', {
    metadata: { name: taint, namespace },
    data: { config: kubeletConfig(settings.nodes.kubelet) },
  });
  // HyperShift would copy a made-up subnet id into a private cluster's endpoint, and break it.
  const subnet = { filters: [{ name: `tag:${clusterTag(infraID)}`, values: ['owned', 'shared'] }] };
  for (const { name, architecture } of nodePoolsOf(cluster)) {
    new Verbatim(part, {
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
