// Finds what keeps nodes from being emptied, so that a wait can name it.
import { memoize } from 'es-toolkit';
import { matchesLabels, type LabelSelector } from '../core/base/label-selector.ts';
import { DO_NOT_DISRUPT } from '../core/karpenter/names.ts';
import type { KubeClient } from '../clients/kube/client.ts';
import { DISRUPTION_BUDGETS, PODS, within, type KubeObject, type ObjectCondition } from '../clients/kube/resources.ts';
import type { GuestCache } from './guest-cache.ts';

export interface Pod extends KubeObject {
  spec?: { nodeName?: string };
  status?: {
    phase?: string;
    conditions?: ObjectCondition[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

interface ContainerStatus {
  restartCount?: number;
  state?: { waiting?: { reason?: string } };
  lastState?: { terminated?: { finishedAt?: string } };
}

export interface DisruptionBudget extends KubeObject {
  spec?: { selector?: LabelSelector };
  status?: { disruptionsAllowed?: number };
}

const formatTitle = ({ metadata }: KubeObject): string => `${metadata.namespace}/${metadata.name}`;

/** Karpenter evicts neither a DaemonSet's pod, nor a static one, nor one that has ended. */
export const isEvicted = ({ metadata, status }: Pod): boolean =>
  !metadata.ownerReferences?.some(({ kind }) => kind === 'DaemonSet' || kind === 'Node') &&
  !['Succeeded', 'Failed'].includes(status?.phase ?? '');

/** Why a pod cannot be evicted, if it cannot. `budgets` are those of its namespace. */
export function podBlocker(pod: Pod, budgets: readonly DisruptionBudget[]): string | undefined {
  if (!isEvicted(pod)) return undefined;
  if (pod.metadata.annotations?.[DO_NOT_DISRUPT])
    return `the pod ${formatTitle(pod)} has the annotation ${DO_NOT_DISRUPT}`;
  const spent = budgets.find(
    ({ spec, status }) =>
      spec?.selector && !status?.disruptionsAllowed && matchesLabels(spec.selector, pod.metadata.labels),
  );
  return spent && `the PodDisruptionBudget ${formatTitle(spent)} allows no eviction of the pod ${formatTitle(pod)}`;
}

/** Gives a function that says why a pod cannot be evicted. It asks for each namespace's budgets once. */
export function findPodBlocker(client: KubeClient): (pod: Pod) => Promise<string | undefined> {
  const budgetsIn = memoize((namespace: string) =>
    client.list<DisruptionBudget>(within(namespace, DISRUPTION_BUDGETS)),
  );
  return async (pod) => (isEvicted(pod) ? podBlocker(pod, await budgetsIn(pod.metadata.namespace ?? '')) : undefined);
}

/** What blocks one node, if anything does. The agent's own hold is not named here. */
export async function findNodeBlocker({ nodes }: GuestCache, node: string): Promise<string | undefined> {
  if (nodes.get(node)?.isKeptByTenant) return `the node ${node} has the annotation ${DO_NOT_DISRUPT}`;
  const findBlocker = findPodBlocker(nodes.client);
  for await (const { items } of nodes.client.pages<Pod>(PODS, { fieldSelector: `spec.nodeName=${node}` })) {
    for (const pod of items) {
      const blocker = await findBlocker(pod);
      if (blocker) return blocker;
    }
  }
  return undefined;
}
