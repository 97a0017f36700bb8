// Finds what keeps nodes from being emptied, so that a wait can name it.
import { memoize } from 'es-toolkit';
import { Schedule } from '../core/base/clock.ts';
import { messageOf } from '../core/base/errors.ts';
import { matchesLabels, type LabelSelector } from '../core/base/label-selector.ts';
import { listSome } from '../core/base/text.ts';
import { DO_NOT_DISRUPT } from '../core/karpenter/names.ts';
import type { KubeClient } from '../clients/kube/client.ts';
import { DISRUPTION_BUDGETS, PODS, within, type KubeObject, type ObjectCondition } from '../clients/kube/resources.ts';
import type { Context } from './context.ts';
import { GuestCache } from './guest-cache.ts';

/** A few nodes are enough to name a cause, and each costs requests. */
const MAX_NODES = 3;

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

const titleOf = ({ metadata }: KubeObject): string => `${metadata.namespace}/${metadata.name}`;

/** Karpenter evicts neither a DaemonSet's pod, nor a static one, nor one that has ended. */
export const isEvicted = ({ metadata, status }: Pod): boolean =>
  !metadata.ownerReferences?.some(({ kind }) => kind === 'DaemonSet' || kind === 'Node') &&
  !['Succeeded', 'Failed'].includes(status?.phase ?? '');

/** Why a pod cannot be evicted, if it cannot. `budgets` are those of its namespace. */
export function podBlocker(pod: Pod, budgets: readonly DisruptionBudget[]): string | undefined {
  if (!isEvicted(pod)) return undefined;
  if (pod.metadata.annotations?.[DO_NOT_DISRUPT]) return `the pod ${titleOf(pod)} has the annotation ${DO_NOT_DISRUPT}`;
  const spent = budgets.find(
    ({ spec, status }) =>
      spec?.selector && !status?.disruptionsAllowed && matchesLabels(spec.selector, pod.metadata.labels),
  );
  return spent && `the PodDisruptionBudget ${titleOf(spent)} allows no eviction of the pod ${titleOf(pod)}`;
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

/** Asks the guest at intervals, and only while someone waits. Pods are never watched, since a cluster may have very many. */
export class BlockerSearch {
  readonly #schedule: Schedule;
  #found?: string;

  constructor(private readonly context: Pick<Context, 'guest' | 'clock' | 'checkIntervalMs' | 'log'>) {
    this.#schedule = new Schedule(context.clock, 2 * context.checkIntervalMs);
  }

  /** What blocks the first few of these nodes; undefined if nothing is found. */
  async describe(nodes: readonly string[]): Promise<string | undefined> {
    if (!this.#schedule.isDue()) return this.#found;
    const { guest, log } = this.context;
    const found = await Promise.all(
      nodes
        .toSorted()
        .slice(0, MAX_NODES)
        .map((node) =>
          findNodeBlocker(guest, node).catch((error: unknown) => {
            log.warn({ node, detail: messageOf(error) }, 'cannot tell what blocks a node');
            return undefined;
          }),
        ),
    );
    this.#schedule.markDone();
    this.#found = listSome([...new Set(found.filter((each) => each !== undefined))]) || undefined;
    return this.#found;
  }
}
