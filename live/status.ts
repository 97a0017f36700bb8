// The fleet as it runs, from three lists across all namespaces.
import type { StringMap } from '../base/json.ts';
import { byText } from '../base/text.ts';
import { parseConfig, type AgentConfig } from '../contract/config.ts';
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

/** What the management cluster holds for one cluster. */
interface Observed {
  readonly config?: AgentConfig;
  readonly status?: AgentStatus;
  readonly agentAlive: boolean;
}

function readinessOf({ status, agentAlive }: Observed): Pick<ClusterStatus, 'ready' | 'reason' | 'message'> {
  // The status of an agent that is down may be out of date, so it does not count.
  if (!agentAlive) return { ready: false, reason: 'AgentDown', message: 'The agent has no available pod.' };
  const ready = status?.conditions.find(({ type }) => type === 'Ready');
  if (!ready)
    return { ready: false, reason: 'NoStatus', message: 'The agent has written no status that this release can read.' };
  return { ready: ready.status === 'True', reason: ready.reason, message: ready.message };
}

function rowOf(namespace: string, observed: Observed): ClusterStatus {
  const { config, agentAlive } = observed;
  const { cluster, karpenterVersion, amis, tokenIssuedAt, nodes, nodeClaims, vcpus, conditions, teardown } =
    observed.status ?? {};
  return {
    id: config?.cluster ?? cluster ?? namespace,
    namespace,
    labels: config?.labels ?? {},
    ...readinessOf(observed),
    agentAlive,
    karpenterVersion: config?.karpenterVersion ?? karpenterVersion,
    amis,
    tokenIssuedAt,
    nodes,
    nodeClaims,
    vcpus,
    conditions,
    teardown,
  };
}

/** `lists` are those of `SOURCES`, in order. */
export function fleetStatus(lists: readonly (readonly KubeObject[])[]): ClusterStatus[] {
  const byNamespace = <T>(list: readonly KubeObject[] = []): Map<string | undefined, T> =>
    new Map(list.map((each) => [each.metadata.namespace, each as T]));
  const configs = byNamespace<DataObject>(lists[0]);
  const statuses = byNamespace<DataObject>(lists[1]);
  const agents = byNamespace<Deployment>(lists[2]);
  const namespaces = new Set(lists.flat().map(({ metadata }) => metadata.namespace ?? ''));
  const rows = [...namespaces].map((namespace) =>
    rowOf(namespace, {
      config: parseConfig(configs.get(namespace)?.data?.[CONFIG_KEY]),
      status: parseStatus(statuses.get(namespace)?.data?.[STATUS_KEY]),
      agentAlive: !!agents.get(namespace)?.status?.availableReplicas,
    }),
  );
  return rows.sort((a, b) => byText(a.id, b.id));
}
