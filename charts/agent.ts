import { mapValues } from 'es-toolkit';
import { canonical, constant, prettyJson } from '../core/base/json.ts';
import { CONFIG_FORMAT, type AgentConfig } from '../core/contract/config.ts';
import { BUILT_IN_DEPLOYMENTS, CONFIG_KEY, NAMES } from '../core/contract/names.ts';
import { versionInTag } from '../core/contract/release.ts';
import { allow, READ } from '../core/karpenter/rbac.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { PlainConfigMap } from './api-objects.ts';
import { addComponent, EARLY_SYNC_WAVE, resources } from './component.ts';
import type { Layout } from './layout.ts';
import type { ManifestFile } from './manifest-file.ts';
import type { AgentComponent } from './members.ts';
import { listGatedKinds } from './prerequisites.ts';
import { grant } from './rbac.ts';

export const AGENT_RULES = [
  allow('', ['configmaps'], READ, [NAMES.agent, NAMES.bundle, NAMES.probe, NAMES.rollout, NAMES.hold]),
  // `delete` is needed to set an owner reference, because OpenShift enables OwnerReferencesPermissionEnforcement.
  allow('', ['configmaps'], [...READ, 'create', 'patch', 'delete'], [NAMES.status]),
  allow('', ['events'], ['create']),
  allow('apps', ['deployments'], READ, [...BUILT_IN_DEPLOYMENTS, NAMES.karpenter, NAMES.agent]),
  allow('apps', ['deployments/scale'], ['patch'], [NAMES.karpenter]),
].map(constant);

function findNodeRelease({ platform, settings: { nodes } }: Cluster): string | undefined {
  if (platform.type !== 'hosted') return undefined;
  return nodes.release ? versionInTag(nodes.release) : platform.nodeVersion;
}

/** The agent, with its config and its rights. */
export function addAgent(file: ManifestFile, cluster: Cluster, layout: Layout): AgentComponent {
  const { id, infraID, region, roleARN, podNamespace: namespace, settings } = cluster;
  const { state, adopt, rotation, teardown, agent } = settings;
  const account = { name: NAMES.agent, namespace };
  const gatedKinds = listGatedKinds(cluster).map(({ kind }) => kind);
  const config: AgentConfig = {
    format: CONFIG_FORMAT,
    cluster: id,
    labels: cluster.labels,
    ring: cluster.ring,
    infraID,
    region,
    roleARN,
    karpenterVersion: settings.karpenter.version,
    karpenterReplicas: settings.karpenter.replicas,
    state,
    adopt: adopt || undefined,
    monitoring: settings.monitoring,
    platform: layout.config,
    gatedKinds: gatedKinds.length ? gatedKinds : undefined,
    rotation,
    replacement: settings.replacement,
    limits: settings.limits && mapValues(settings.limits, String),
    policy: settings.policy,
    release: findNodeRelease(cluster),
    controlPlaneRelease: cluster.platform.type === 'hosted' ? cluster.platform.controlPlaneVersion : undefined,
    teardown,
  };
  const configMap = new PlainConfigMap(file, 'config', {
    metadata: account,
    data: { [CONFIG_KEY]: prettyJson(canonical(config)) },
  });
  // The agent fills it. Argo CD judges the health of only those objects that are in Git.
  new PlainConfigMap(file, 'status', { metadata: { name: NAMES.status, namespace } });
  const role = grant(file, {
    ...account,
    to: account,
    rules: [...AGENT_RULES, ...layout.agentRules],
    annotations: EARLY_SYNC_WAVE,
  });
  const component = addComponent(file, cluster, layout, {
    name: NAMES.agent,
    identity: layout.agent,
    replicas: 1,
    container: {
      name: 'agent',
      image: settings.images.agent,
      args: ['agent', '--namespace', namespace],
      resources: resources(agent?.resources?.requests, agent?.resources?.limits),
    },
    // These shrink V8's young generation, and have glibc keep one arena and give large blocks back as they are freed.
    env: {
      NODE_OPTIONS: '--max-semi-space-size=1 --v8-pool-size=1',
      MALLOC_ARENA_MAX: '1',
      MALLOC_MMAP_THRESHOLD_: '32768',
      MALLOC_TRIM_THRESHOLD_: '65536',
      LOG_LEVEL: agent?.logLevel,
    },
  });
  return { ...component, config: configMap, role };
}
