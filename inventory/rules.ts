// What must hold between a cluster's settings, and between clusters.
import { groupBy } from '../contract/json.ts';
import { kubelet } from '../karpenter/instance.ts';
import { needsUnregisteredTaint, newestOpenShift, oldestOpenShift } from '../karpenter/releases.ts';
import type { Cluster, ClusterFacts } from './cluster.ts';
import type { Layers } from './layers.ts';
import type { Settings } from './settings.ts';
import type { Source } from './source.ts';
import { validate } from './validate.ts';
import { schedulingKubelet } from './workloads.ts';

function checkHosted(release: string, { images, karpenter }: Settings, layers: Layers): void {
  if (karpenter.credentials === 'tokenMinter' && !images.controlPlaneOperator) {
    layers.report(
      'error',
      ['karpenter', 'credentials'],
      "This mode runs two containers from the control-plane-operator's image. Set images.controlPlaneOperator.",
    );
  }
  const minor = Number(/:4\.(\d+)\./.exec(release)?.[1]);
  const [oldest, newest] = [oldestOpenShift(karpenter.version), newestOpenShift(karpenter.version)];
  if (minor > newest) {
    layers.report(
      'warn',
      ['karpenter', 'version'],
      `Karpenter ${karpenter.version} supports OpenShift up to 4.${newest}, and a cluster runs 4.${minor}. Choose a newer Karpenter.`,
    );
  } else if (minor < oldest) {
    layers.report(
      'error',
      ['karpenter', 'version'],
      `Karpenter ${karpenter.version} needs OpenShift 4.${oldest} or later, and a cluster runs 4.${minor}. Upgrade the cluster first.`,
    );
  }
}

function checkStandalone(id: string, { karpenter, nodes }: Settings, layers: Layers): void {
  if (needsUnregisteredTaint(karpenter.version)) {
    layers.report(
      'error',
      ['karpenter', 'version'],
      `This release deletes nodes that lack its registration taint, which standalone cluster ${id} cannot give them. Use 1.9.2 or later.`,
    );
  }
  for (const key of ['kubelet', 'release'] as const) {
    if (nodes[key])
      layers.report(
        'warn',
        ['nodes', key],
        "Standalone clusters ignore this: their nodes boot as the worker pool's do. Set it for hosted clusters only.",
      );
  }
}

export function checkSettings({ id, platform }: ClusterFacts, settings: Settings, layers: Layers): void {
  const { nodes } = settings;
  if (!settings.images.agent)
    layers.report(
      'error',
      ['images', 'agent'],
      'This setting is required. Set it to your build of the hcp-karpenter image.',
    );
  if (nodes.role && nodes.instanceProfile)
    layers.report('error', ['nodes', 'role'], 'Set nodes.role or nodes.instanceProfile, not both.');
  for (const { path, message } of validate(kubelet, schedulingKubelet(nodes.kubelet) ?? {}, ['nodes', 'kubelet'])) {
    layers.report('error', path, message);
  }
  if (!Array.isArray(nodes.kubelet?.registerWithTaints ?? [])) {
    layers.report('error', ['nodes', 'kubelet', 'registerWithTaints'], 'This must be a list.');
  }
  if (platform.type === 'hosted') checkHosted(platform.controlPlaneRelease, settings, layers);
  else checkStandalone(id, settings, layers);
}

export function checkDistinct(all: readonly { cluster: Cluster; source: Source }[]): void {
  const clashes = (keyOf: (cluster: Cluster) => string): [Cluster, Source, Cluster, Source][] =>
    [...groupBy(all, ({ cluster }) => keyOf(cluster) || cluster.id).values()].flatMap(([first, ...rest]) =>
      rest.map(({ cluster, source }): [Cluster, Source, Cluster, Source] => [
        cluster,
        source,
        first.cluster,
        first.source,
      ]),
    );
  for (const [cluster, source, other, { origin }] of clashes(({ infraID }) => infraID)) {
    source.origin.error(
      source.infraIDPath,
      cluster.infraID,
      `${other.id} in ${origin.file} has the same infraID, and each Karpenter would terminate the other's instances. Correct one.`,
    );
  }
  for (const [cluster, source, other, { origin }] of clashes(
    ({ settings, podNamespace }) => `${settings.managementCluster} ${podNamespace}`,
  )) {
    source.origin.error(
      ['metadata', 'name'],
      cluster.name,
      `${other.id} in ${origin.file} has the same control plane namespace, ${cluster.podNamespace}. Rename one, or set its managementCluster.`,
    );
  }
  const queue = ({ settings: { karpenter }, region, roleARN }: Cluster): string =>
    karpenter.interruptionQueue ? [roleARN.split(':')[4], region, karpenter.interruptionQueue].join() : '';
  for (const [cluster, source, other] of clashes(queue)) {
    source.origin.warn(
      [],
      undefined,
      `It shares the interruption queue ${cluster.settings.karpenter.interruptionQueue} with ${other.id}, so each would take the other's messages. Put \${CLUSTER_NAME} in the queue's name.`,
    );
  }
}
