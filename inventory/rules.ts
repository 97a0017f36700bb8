// What must hold between a cluster's settings, and between clusters.
import { valueAt } from '../core/base/json.ts';
import { parseQuantity } from '../core/base/quantity.ts';
import { groupBy } from '../core/base/collections.ts';
import { qualifiedName } from '../core/contract/cluster-names.ts';
import { openShiftMinor } from '../core/contract/release.ts';
import { getCapabilities, releaseThatChanged, SUPPORTED_VERSIONS } from '../core/karpenter/releases.ts';
import { under } from './checks/fault.ts';
import { kubeletConfigFaults } from './checks/kubelet.ts';
import { idleSettingFaults, releaseFaults } from './checks/releases.ts';
import { toSelectable, type Cluster, type ClusterFacts, type HostedPlatform, type Settings } from './cluster.ts';
import type { Layers } from './layers.ts';
import type { Source } from './source.ts';

function checkHosted(
  { controlPlaneVersion = '' }: HostedPlatform,
  { images, karpenter, admissionPolicies }: Settings,
  layers: Layers,
): void {
  if (karpenter.credentials === 'tokenMinter' && !images.controlPlaneOperator) {
    layers.error(
      'missing-setting',
      ['karpenter', 'credentials'],
      "This mode runs two containers from the control-plane-operator's image. Set images.controlPlaneOperator.",
    );
  }
  const minor = openShiftMinor(controlPlaneVersion);
  if (minor < 17 && admissionPolicies !== false) {
    layers.warn(
      'admission-policies',
      ['admissionPolicies'],
      "A cluster before OpenShift 4.17 has no admission policies. So a tenant can change a class's boot data until the agent restores it, and a drain uses a webhook. Set this to false for such clusters.",
    );
  }
  const { oldestOpenShift: oldest, newestOpenShift: newest } = getCapabilities(karpenter.version);
  if (minor > newest) {
    layers.warn(
      'openshift-version',
      ['karpenter', 'version'],
      `Karpenter ${karpenter.version} supports OpenShift up to 4.${newest}, and a cluster runs ${controlPlaneVersion.split('.', 2).join('.')}. Choose a newer Karpenter.`,
    );
  } else if (minor < oldest) {
    layers.error(
      'openshift-version',
      ['karpenter', 'version'],
      `Karpenter ${karpenter.version} needs OpenShift 4.${oldest} or later, and a cluster runs ${controlPlaneVersion.split('.', 2).join('.')}. Upgrade the cluster first.`,
    );
  }
}

export const IGNORED_WHEN_STANDALONE =
  "Standalone clusters ignore this: their nodes boot as the worker pool's do. Set it for hosted clusters only.";

function checkAmis({ amis, architectures }: Settings['nodes'], layers: Layers): void {
  const missing = architectures.find((each) => typeof amis === 'object' && !amis[each]);
  if (missing)
    layers.error('missing-setting', ['nodes', 'amis'], `Add an AMI for ${missing}, which nodes.architectures has.`);
  if (amis) return;
  layers.warn(
    'unpinned-ami',
    ['nodes', 'amis'],
    "OpenShift updates the AMI of a standalone cluster's MachineSets by itself, and a new AMI replaces the nodes without a commit. Pin it here, as {amd64: ami-…}, or write follow.",
  );
}

function checkStandalone({ karpenter, nodes }: Settings, layers: Layers): void {
  checkAmis(nodes, layers);
  if (getCapabilities(karpenter.version).needsUnregisteredTaint) {
    const usable = SUPPORTED_VERSIONS.find((version) => !getCapabilities(version).needsUnregisteredTaint);
    layers.error(
      'conflicting-settings',
      ['karpenter', 'version'],
      `This release deletes nodes that lack its registration taint, which a standalone cluster cannot give them. Use ${usable} or later.`,
    );
  }
  for (const key of ['kubelet', 'release', 'config', 'tuningConfig', 'osImageStream'] as const) {
    if (nodes[key]) layers.warn('no-effect', ['nodes', key], IGNORED_WHEN_STANDALONE);
  }
}

function checkEndpoints({ serviceEndpoints }: ClusterFacts, { karpenter }: Settings, layers: Layers): void {
  if (!serviceEndpoints?.length || getCapabilities(karpenter.version).takesServiceEndpoints) return;
  const message = `This release ignores a cluster's serviceEndpoints, and uses AWS's public ones. Use ${releaseThatChanged('takesServiceEndpoints')} or later.`;
  layers.warn('no-effect', ['karpenter', 'version'], message);
}

function checkAdopt({ platform }: ClusterFacts, { karpenter }: Settings, layers: Layers): void {
  if (platform.type !== 'hosted')
    layers.error('conflicting-settings', ['adopt'], 'Only a hosted cluster can be adopted. Set this for those alone.');
  else if (karpenter.credentials !== 'agent')
    layers.error(
      'conflicting-settings',
      ['adopt'],
      "With tokenMinter, Karpenter's pod starts before the hand-over, and replaces every node. Set karpenter.credentials: agent until it is done.",
    );
}

/** A request that is not set is our default, and that counts against a limit too. */
function checkResources(settings: Settings, layers: Layers): void {
  for (const pod of ['agent', 'karpenter'] as const) {
    const { requests, limits = {} } = settings[pod]?.resources ?? {};
    for (const [resource, limit] of Object.entries(limits)) {
      const request = valueAt(requests, [resource]);
      const message = `This is below the request of ${String(request)}, and an API server refuses such a pod. Raise it, or lower ${pod}.resources.requests.${resource}.`;
      if (parseQuantity(request) > parseQuantity(limit))
        layers.error('conflicting-settings', [pod, 'resources', 'limits', resource], message);
    }
  }
}

export function checkSettings(facts: ClusterFacts, settings: Settings, layers: Layers): void {
  const { platform } = facts;
  const { nodes } = settings;
  if (nodes.role && nodes.instanceProfile)
    layers.error('conflicting-settings', ['nodes', 'role'], 'Set nodes.role or nodes.instanceProfile, not both.');
  const ofKubelet = under(['nodes', 'kubelet'], kubeletConfigFaults(nodes.kubelet, facts));
  for (const fault of [...ofKubelet, ...releaseFaults(settings, facts), ...idleSettingFaults(settings)])
    layers.report(fault);
  checkEndpoints(facts, settings, layers);
  checkResources(settings, layers);
  if (settings.adopt) checkAdopt(facts, settings, layers);
  if (platform.type === 'hosted') checkHosted(platform, settings, layers);
  else checkStandalone(settings, layers);
}

interface Resolved {
  readonly cluster: Cluster;
  readonly source: Source;
  /** The checks that are waived for it. */
  readonly waived: readonly string[];
}

/** Each cluster that has the same key as an earlier one, with that earlier one. An empty key clashes with nothing. */
function clashes(all: readonly Resolved[], getKey: (cluster: Cluster) => string): (Resolved & { other: Resolved })[] {
  const groups = groupBy(all, ({ cluster }) => getKey(cluster) || qualifiedName(toSelectable(cluster)));
  return [...groups.values()].flatMap(([other, ...rest]) => rest.map((each) => ({ ...each, other })));
}

const describePlace = ({ cluster, source }: Resolved): string => `${cluster.id} in ${source.origin.file}`;

function toQueueKey({ settings: { karpenter }, region, roleARN }: Cluster): string {
  const account = roleARN.split(':')[4];
  return karpenter.interruptionQueue ? [account, region, karpenter.interruptionQueue].join() : '';
}

function checkNodeRoles({ cluster: { roleARN, nodeClasses }, source }: Resolved): void {
  // IAM compares names without their case or path. An instance profile's name does not tell which role it holds.
  const toName = (role: unknown): string => String(role).replace(/.*\//, '').toLowerCase();
  const wrong = nodeClasses.find(({ spec }) => spec?.role && toName(spec.role) === toName(roleARN));
  const message = `The class ${wrong?.metadata.name} gives its nodes Karpenter's own role, which EC2 cannot assume, and which may launch instances. Name the workers' role or instance profile there, or in nodes.role.`;
  if (wrong) source.origin.error('conflicting-settings', [], undefined, message);
}

export function checkDistinct(all: readonly Resolved[]): void {
  all.forEach(checkNodeRoles);
  for (const { cluster, source, other } of clashes(all, ({ infraID }) => infraID)) {
    source.origin.error(
      'duplicate',
      source.infraIDPath,
      cluster.infraID,
      `${describePlace(other)} has the same infraID, and each Karpenter would terminate the other's instances. Correct one.`,
    );
  }
  const toNamespaceKey = ({ settings, podNamespace }: Cluster): string =>
    `${settings.managementCluster} ${podNamespace}`;
  for (const { cluster, source, other } of clashes(all, toNamespaceKey)) {
    source.origin.error(
      'duplicate',
      ['metadata', 'name'],
      cluster.name,
      `${describePlace(other)} has the same control plane namespace, ${cluster.podNamespace}. Rename one, or set its managementCluster.`,
    );
  }
  for (const { cluster, source, other, waived } of clashes(all, ({ roleARN }) => roleARN)) {
    if (waived.includes('shared-role')) continue;
    source.origin.warn(
      'shared-role',
      [],
      undefined,
      `It shares the role ${cluster.roleARN} with ${describePlace(other)}. The documents of aws iam are for one cluster, and a role that covers both lets each terminate the other's instances. Put \${CLUSTER_NAME} in the role's name.`,
    );
  }
  for (const { cluster, source, other, waived } of clashes(all, toQueueKey)) {
    if (waived.includes('shared-queue')) continue;
    source.origin.warn(
      'shared-queue',
      [],
      undefined,
      `It shares the interruption queue ${cluster.settings.karpenter.interruptionQueue} with ${other.cluster.id}, so each would take the other's messages. Put \${CLUSTER_NAME} in the queue's name.`,
    );
  }
}
