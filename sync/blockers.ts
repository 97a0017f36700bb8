// Finds what keeps nodes from being emptied, so that a wait can name it.
import { groupBy } from '../core/base/collections.ts';
import { matchesLabels, type LabelSelector } from '../core/base/label-selector.ts';
import { DO_NOT_DISRUPT } from '../core/karpenter/names.ts';
import { getCapabilities } from '../core/karpenter/releases.ts';
import { AnswerTooLarge, trimPage, type KubeClient } from '../clients/kube/client.ts';
import { DISRUPTION_BUDGETS, PODS, toApiPath, type KubeObject } from '../clients/kube/resources.ts';
import type { Context } from './context.ts';
import { isEvicted, toPodFacts, type BudgetsByNamespace, type Pod, type PodBudget, type PodFacts } from './pods.ts';

type Guest = Pick<Context, 'guest' | 'config' | 'clock'>;

interface RawBudget extends KubeObject {
  spec?: { selector?: LabelSelector; unhealthyPodEvictionPolicy?: string };
  status?: { disruptionsAllowed?: number };
}

export async function readBudgets(client: KubeClient): Promise<BudgetsByNamespace> {
  const budgets: PodBudget[] = [];
  for await (const { items } of client.pages<RawBudget>(DISRUPTION_BUDGETS))
    for (const {
      metadata: { name, namespace = '' },
      spec,
      status,
    } of items)
      budgets.push({
        name,
        namespace,
        selector: spec?.selector,
        isSpent: !status?.disruptionsAllowed,
        sparesUnready: spec?.unhealthyPodEvictionPolicy === 'AlwaysAllow',
      });
  return groupBy(budgets, ({ namespace }) => namespace);
}

/** Why no budget lets this pod be evicted, if none does. */
export function findBudgetBlocker(pod: PodFacts, budgets: BudgetsByNamespace): string | undefined {
  const { namespace, labels, title } = pod.workload;
  const own = isEvicted(pod)
    ? budgets.get(namespace)?.filter(({ selector }) => selector && matchesLabels(selector, labels))
    : [];
  const [first, second] = own ?? [];
  if (second) return `a pod of ${title} is under two PodDisruptionBudgets, and so cannot be evicted`;
  const isKept = first?.isSpent && (pod.state === 'ready' || !first.sparesUnready);
  return isKept
    ? `the PodDisruptionBudget ${namespace}/${first.name} allows no eviction of the pod ${namespace}/${pod.name}`
    : undefined;
}

/** Why Karpenter leaves the node of these pods, if it does. */
export function findPodBlocker(
  pods: readonly PodFacts[],
  budgets: BudgetsByNamespace,
  now: number,
): string | undefined {
  for (const pod of pods) {
    const blocker =
      pod.state !== 'failed' && now < (pod.keptUntil ?? 0)
        ? `the pod ${pod.workload.namespace}/${pod.name} has the annotation ${DO_NOT_DISRUPT}`
        : findBudgetBlocker(pod, budgets);
    if (blocker) return blocker;
  }
  return undefined;
}

const MAX_CACHED_ANSWER_BYTES = 4 * 2 ** 20;
/** A tenant may have any number of pods that are pending, or bound to one node. */
const MAX_PODS = 5000;

/**
 * The pods of a node, or with an empty name those that have none. Undefined if there are too many to judge.
 *
 * Up to Kubernetes 1.30, only a list with resourceVersion=0 uses the API server's index of pods by node. Any other reads
 * all pods from etcd. Such a list cannot be paged, so a large answer is asked for again in the usual way.
 */
export async function readPods({ guest, config }: Guest, node: string): Promise<PodFacts[] | undefined> {
  const { client } = guest.informers;
  const { readsDisruptionDurations } = getCapabilities(config().karpenterVersion);
  const fieldSelector = `spec.nodeName=${node}`;
  const keep = (pod: Pod): PodFacts | undefined => toPodFacts(pod, readsDisruptionDurations);
  const pages = await client
    .request({
      path: toApiPath(PODS),
      query: { fieldSelector, resourceVersion: '0' },
      maxBytes: MAX_CACHED_ANSWER_BYTES,
      trim: (answer) => trimPage(answer, keep),
    })
    .then(
      (page) => [page],
      (error: unknown) => {
        if (!(error instanceof AnswerTooLarge)) throw error;
        return client.pages(PODS, { query: { fieldSelector }, keep });
      },
    );
  const pods: PodFacts[] = [];
  for await (const { items } of pages) if (pods.push(...items) > MAX_PODS) return undefined;
  return pods;
}

/** What blocks one node, if anything does. The agent's own hold is not named here. */
export async function findNodeBlocker(context: Guest, node: string): Promise<string | undefined> {
  const { nodes } = context.guest;
  if (nodes.get(node)?.isKeptByTenant) return `the node ${node} has the annotation ${DO_NOT_DISRUPT}`;
  return findPodBlocker((await readPods(context, node)) ?? [], await readBudgets(nodes.client), context.clock.now());
}
