import { k8s } from 'cdk8s-plus-28';
import type { AgentConfig } from '../contract/config.ts';
import { canonical } from '../contract/json.ts';
import { BUILT_IN_DEPLOYMENTS, CONFIG_KEY, NAMES } from '../contract/names.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { allow, READ } from '../karpenter/rbac.ts';
import type { Part } from './part.ts';
import type { Platform } from './platform.ts';
import { grant } from './rbac.ts';
import { addWorkload, EARLY, requests } from './workload.ts';

const RULES = [
  allow('', ['configmaps'], READ, [NAMES.agent, NAMES.bundle]),
  // OpenShift lets only those who may delete an object change its owner.
  allow('', ['configmaps'], [...READ, 'create', 'patch', 'delete'], [NAMES.status]),
  allow('', ['events'], ['create']),
  allow('apps', ['deployments'], READ, [...BUILT_IN_DEPLOYMENTS, NAMES.karpenter]),
  allow('apps', ['deployments/scale'], ['patch'], [NAMES.karpenter]),
];

/** The agent, with its config and its rights. */
export function addOperator(part: Part, cluster: Cluster, platform: Platform): void {
  const { id, infraID, region, roleARN, podNamespace: namespace, settings } = cluster;
  const { state, rotation, teardown } = settings;
  const account = { name: NAMES.agent, namespace };
  const config: AgentConfig = {
    format: 1,
    cluster: id,
    labels: cluster.labels,
    infraID,
    region,
    roleARN,
    karpenterVersion: settings.karpenter.version,
    state,
    platform: platform.config,
    rotation,
    teardown,
  };
  new k8s.KubeConfigMap(part, 'config', {
    metadata: account,
    data: { [CONFIG_KEY]: `${JSON.stringify(canonical(config), null, 2)}\n` },
  });
  grant(part, { ...account, to: account, rules: [...RULES, ...platform.agentRules], annotations: EARLY });
  addWorkload(part, cluster, platform, {
    name: NAMES.agent,
    identity: platform.agent,
    replicas: 1,
    container: {
      name: 'agent',
      image: settings.images.agent,
      args: ['agent', '--namespace', namespace],
      resources: requests({ cpu: '10m', memory: '100Mi' }),
    },
    // The default young generation and the allocator's arena for each thread would add some 45 MiB to every hosted cluster.
    env: { NODE_OPTIONS: '--max-semi-space-size=1 --v8-pool-size=1', MALLOC_ARENA_MAX: '1' },
  });
}
