// The fleet as it runs, from three lists across all namespaces.
import { parseConfig } from '../contract/config.ts';
import { byText, type StringMap } from '../contract/json.ts';
import { CONFIG_KEY, NAMES, STATUS_KEY } from '../contract/names.ts';
import { parseStatus, type AgentStatus } from '../contract/status.ts';
import { CONFIG_MAPS, DEPLOYMENTS, type DataObject, type Deployment, type KubeObject } from '../kube/resources.ts';

export const SOURCES = [
  { resource: CONFIG_MAPS, name: NAMES.agent },
  { resource: CONFIG_MAPS, name: NAMES.status },
  { resource: DEPLOYMENTS, name: NAMES.agent },
];

export interface ClusterStatus extends Partial<
  Pick<
    AgentStatus,
    'karpenterVersion' | 'amis' | 'tokenIssuedAt' | 'nodes' | 'nodeClaims' | 'vcpus' | 'conditions' | 'teardown'
  >
> {
  readonly id: string;
  readonly namespace: string;
  readonly labels: StringMap;
  readonly agentAlive: boolean;
  readonly ready: boolean;
  readonly reason: string;
  readonly message: string;
}

/** `lists` are those of `SOURCES`, in order. */
export function fleetStatus(lists: readonly (readonly KubeObject[])[]): ClusterStatus[] {
  const [configs, statuses, agents] = lists.map(
    (list) => new Map(list.map((each) => [each.metadata.namespace ?? '', each as DataObject & Deployment])),
  );
  const namespaces = new Set(lists.flat().map(({ metadata }) => metadata.namespace ?? ''));
  const rows = [...namespaces].map((namespace): ClusterStatus => {
    const config = parseConfig(configs?.get(namespace)?.data?.[CONFIG_KEY]);
    const status = parseStatus(statuses?.get(namespace)?.data?.[STATUS_KEY]);
    const agentAlive = !!agents?.get(namespace)?.status?.availableReplicas;
    // A dead agent's last word may be out of date.
    const silent = agentAlive
      ? { reason: 'NoStatus', message: 'The agent has written no status that this release can read.' }
      : { reason: 'AgentDown', message: 'The agent has no available pod.' };
    const ready = agentAlive ? status?.conditions.find(({ type }) => type === 'Ready') : undefined;
    const { reason, message } = ready ?? silent;
    const { amis, tokenIssuedAt, nodes, nodeClaims, vcpus, conditions, teardown } = status ?? {};
    const identity = { id: config?.cluster ?? status?.cluster ?? namespace, namespace, labels: config?.labels ?? {} };
    return {
      ...identity,
      ready: ready?.status === 'True',
      reason,
      message,
      agentAlive,
      karpenterVersion: config?.karpenterVersion ?? status?.karpenterVersion,
      amis,
      tokenIssuedAt,
      nodes,
      nodeClaims,
      vcpus,
      conditions,
      teardown,
    };
  });
  return rows.sort((a, b) => byText(a.id, b.id));
}
