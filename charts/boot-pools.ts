// Boot pools: HyperShift generates userData only for one of its own NodePools, so each architecture gets one with no
// replicas.
import { canonical, digest, valueAt, type JsonObject } from '../core/base/json.ts';
import { toYaml } from '../core/base/yaml.ts';
import type { BootPool, HostedConfig } from '../core/contract/config.ts';
import { leakRuleName } from '../core/contract/leaks.ts';
import { ANNOTATIONS, clusterTag, fitName, formerPoolsRole, LABELS, NAMES, shortHash } from '../core/contract/names.ts';
import { ARCHITECTURES } from '../core/contract/node-class.ts';
import { probePoolName } from '../core/contract/probe.ts';
import { versionInTag } from '../core/contract/release.ts';
import type { BootProfile, BootSettings, Cluster, HostedPlatform } from '../inventory/cluster.ts';
import { schedulingKubelet } from '../core/karpenter/kubelet.ts';
import { UNREGISTERED_TAINT } from '../core/karpenter/names.ts';
import { allow, READ } from '../core/karpenter/rbac.ts';
import { NO_SUBSTITUTION, PlainConfigMap, Verbatim } from './api-objects.ts';
import { EARLY_SYNC_WAVE } from './component.ts';
import type { ManifestFile } from './manifest-file.ts';
import { grant } from './rbac.ts';

const INSTANCE_TYPES = { amd64: 'm5.large', arm64: 'm6g.large' };

/** The default profile has no suffix. Another is named after its first class, with a hash that keeps `a` and `a-arm64` apart. */
function nameBootPool({ name }: Cluster, profile?: BootProfile): { base: string; suffix: string } {
  const [firstClass] = profile?.classes ?? [];
  if (!firstClass) return { base: name, suffix: '-karpenter' };
  return {
    base: `${name}-karpenter-${firstClass.replaceAll('.', '-')}`,
    suffix: `-${shortHash(`${name}/${firstClass}`)}`,
  };
}

function listBootPools(cluster: Cluster, profile?: BootProfile): BootPool[] {
  const { base, suffix } = nameBootPool(cluster, profile);
  const { architectures, osImageStream } = cluster.settings.nodes;
  // HyperShift lets no NodePool go back from RHEL 10, so that has boot pools of its own.
  const stream = osImageStream === 'rhel-10' ? `-${osImageStream}` : '';
  return architectures.map((architecture) => ({
    architecture,
    name: fitName(base, (architecture === 'amd64' ? suffix : `${suffix}-${architecture}`) + stream),
  }));
}

/** What the agent is told of the boot profiles. */
export function buildBootConfig(cluster: Cluster): Pick<HostedConfig, 'nodePools' | 'kubelet' | 'profiles'> {
  const profiles = cluster.bootProfiles?.map((profile) => ({
    classes: [...profile.classes],
    nodePools: listBootPools(cluster, profile),
    kubelet: schedulingKubelet(profile.kubelet),
  }));
  return {
    nodePools: listBootPools(cluster),
    kubelet: schedulingKubelet(cluster.settings.nodes.kubelet),
    profiles: profiles?.length ? profiles : undefined,
  };
}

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

/**
 * Each cluster gets its own copy of a ConfigMap of the fleet, so that a change reaches one cluster at a time. The name
 * changes with the content: the boot pool's generation then shows whether HyperShift has seen it.
 */
function deliveredName({ name: cluster, bootConfigs }: Cluster, name: string): string {
  const data = valueAt(bootConfigs, [name]);
  return data ? fitName(`${cluster}-karpenter-${name}`, `-${shortHash(`${cluster}/${name} ${digest(data)}`)}`) : name;
}

const referencesTo = (cluster: Cluster, names?: readonly string[]): { name: string }[] | undefined =>
  names?.map((name) => ({ name: deliveredName(cluster, name) }));

const referToStream = (name?: string): { name: string } | undefined => (name ? { name } : undefined);

function addBootConfigs(file: ManifestFile, cluster: Cluster): void {
  for (const [source, data] of Object.entries(cluster.bootConfigs ?? {})) {
    const name = deliveredName(cluster, source);
    const annotations = { ...NO_SUBSTITUTION, [ANNOTATIONS.source]: source };
    new PlainConfigMap(file, name, { metadata: { name, namespace: cluster.namespace, annotations }, data });
  }
}

/** A profile's KubeletConfig and boot pools. HyperShift refuses a NodePool with two KubeletConfigs, so there is only this one. */
function addProfile(file: ManifestFile, cluster: Cluster, hosted: HostedPlatform, profile?: BootProfile): BootPool[] {
  const { namespace, infraID } = cluster;
  const boot: BootSettings = profile ?? cluster.settings.nodes;
  const { base, suffix } = nameBootPool(cluster, profile);
  const taint = fitName(base, `${suffix}-taint`, 253);
  const config = kubeletConfig(boot.kubelet);
  new PlainConfigMap(file, profile ? taint : 'taint', { metadata: { name: taint, namespace }, data: { config } });
  // Select the subnet by filter rather than by a placeholder id. HyperShift copies the subnet id of every NodePool into
  // a private cluster's VPC endpoint, and an id that does not exist breaks that endpoint.
  const subnet = { filters: [{ name: `tag:${clusterTag(infraID)}`, values: ['owned', 'shared'] }] };
  // A change to the ConfigMap alone would leave the NodePool's generation as it is, and its conditions could then not show
  // whether HyperShift has seen it. These labels change with it. They reach no node, and are no part of the userData.
  const nodeLabels = boot.kubelet && { [LABELS.kubelet]: `k-${shortHash(config)}` };
  const pools = listBootPools(cluster, profile);
  const image = boot.release ?? hosted.nodeRelease;
  // During an upgrade the release is known only by its digest, which tells neither `diff` nor the agent its version.
  const version = image === hosted.nodeRelease && !versionInTag(image) ? hosted.nodeVersion : undefined;
  const annotations = version ? { [ANNOTATIONS.releaseVersion]: version } : undefined;
  for (const { name, architecture } of pools) {
    new Verbatim(file, {
      apiVersion: 'hypershift.openshift.io/v1beta1',
      kind: 'NodePool',
      metadata: { name, namespace, annotations },
      spec: {
        clusterName: cluster.name,
        arch: architecture,
        replicas: 0,
        nodeLabels,
        release: { image },
        osImageStream: referToStream(cluster.settings.nodes.osImageStream),
        config: [{ name: taint }, ...(referencesTo(cluster, boot.config) ?? [])],
        tuningConfig: referencesTo(cluster, boot.tuningConfig),
        management: { upgradeType: 'Replace' },
        platform: { type: 'AWS', aws: { instanceType: INSTANCE_TYPES[architecture], subnet } },
      },
    });
  }
  return pools;
}

export function addBootPools(file: ManifestFile, cluster: Cluster, hosted: HostedPlatform): void {
  const { namespace, bootProfiles = [] } = cluster;
  addBootConfigs(file, cluster);
  const pools = [undefined, ...bootProfiles].flatMap((profile) => addProfile(file, cluster, hosted, profile));
  const to = { name: NAMES.agent, namespace: cluster.podNamespace };
  const formerPools = formerPoolsRole(cluster.name);
  // It has no rules in Git. The agent writes them, and Kubernetes lets it write only rights that it has.
  grant(file, { name: formerPools, namespace, to, annotations: EARLY_SYNC_WAVE });
  grant(file, {
    name: fitName(cluster.name, '-karpenter-operator', 253),
    namespace,
    to,
    rules: [
      // The agent deletes those of a finished probe and of a departing cluster. Argo CD prunes no object that has an owner,
      // and HyperShift makes the HostedCluster the owner of every NodePool.
      allow(
        'hypershift.openshift.io',
        ['nodepools'],
        [...READ, 'delete'],
        [...pools.map(({ name }) => name), ...ARCHITECTURES.map((each) => probePoolName(cluster.name, each))],
      ),
      allow('rbac.authorization.k8s.io', ['roles'], [...READ, 'patch'], [formerPools]),
      // The record of leaked instances has to outlast the control plane's namespace.
      allow('', ['configmaps'], ['create', 'patch'], [NAMES.leaks]),
      allow('monitoring.coreos.com', ['prometheusrules'], ['create', 'patch'], [leakRuleName(cluster.infraID)]),
    ],
    annotations: EARLY_SYNC_WAVE,
  });
}
