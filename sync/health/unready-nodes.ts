// Finds Karpenter's nodes that are not Ready, or have never initialized. Such nodes use up their pool's disruption budget.
import { isoTime } from '../../core/base/clock.ts';
import { groupBy } from '../../core/base/collections.ts';
import { byText, oneLine } from '../../core/base/text.ts';
import type { Backlog } from '../../core/contract/census.ts';
import { allowedDisruptions } from '../../core/karpenter/budgets.ts';
import { NODE_POOL_LABEL } from '../../core/karpenter/names.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import {
  findCondition,
  NODES,
  toApiPath,
  type KubeObject,
  type ObjectCondition,
} from '../../clients/kube/resources.ts';
import type { Context } from '../context.ts';
import type { ClaimedNode } from '../replacement/guard.ts';

const MAX_EXAMPLES = 5;

interface Table {
  readonly metadata: { readonly continue?: string };
  readonly rows?: readonly { readonly cells: readonly unknown[] }[];
}

/** The agent watches only the Nodes' metadata. The table that kubectl prints has their state in a few bytes each. */
async function listNotReady(client: KubeClient): Promise<Set<string>> {
  const names = new Set<string>();
  const headers = { accept: 'application/json;as=Table;g=meta.k8s.io;v=v1' };
  let next: string | undefined;
  do {
    const query = { labelSelector: NODE_POOL_LABEL, includeObject: 'None', limit: '500', continue: next };
    const { metadata, rows = [] } = await client.request<Table>({ path: toApiPath(NODES), query, headers });
    for (const { cells } of rows) if (String(cells[1]).startsWith('NotReady')) names.add(String(cells[0]));
    next = metadata.continue;
  } while (next);
  return names;
}

async function explain(client: KubeClient, { claim, node }: ClaimedNode): Promise<string> {
  if (claim.uninitialized) return `not initialized since ${isoTime(claim.since)} (${claim.uninitialized})`;
  const live = await client.get<KubeObject & { status?: { conditions?: ObjectCondition[] } }>(
    NODES,
    node.metadata.name,
  );
  const { status, reason, message, lastTransitionTime } = findCondition(live?.status?.conditions, 'Ready') ?? {};
  return oneLine(`Ready is ${status} since ${lastTransitionTime} (${reason}: ${message})`, 300);
}

/** A node that is younger than `patienceMs` may still be initializing. */
export async function findUnreadyNodes(
  { guest, clock }: Context,
  nodes: readonly ClaimedNode[],
  patienceMs: number,
): Promise<Pick<Backlog, 'unreadyNodes' | 'spentBudgets'>> {
  const { client } = guest.informers;
  const staying = nodes.filter(({ claim }) => !claim.metadata.deletionTimestamp);
  const notReady = staying.length ? await listNotReady(client) : new Set();
  const isUnready = ({ claim, node }: ClaimedNode): boolean =>
    claim.uninitialized ? clock.now() - claim.since > patienceMs : notReady.has(node.metadata.name);
  const unready = staying.filter(isUnready).sort((a, b) => byText(a.node.metadata.name, b.node.metadata.name));
  if (!unready.length) return {};
  const examples = [];
  for (const each of unready.slice(0, MAX_EXAMPLES))
    examples.push({ name: each.node.metadata.name, why: await explain(client, each) });
  const spent = [...groupBy(staying, ({ claim }) => claim.pool ?? '')].flatMap(([pool, own]) => {
    // Karpenter leaves a node that has not initialized out of a budget altogether.
    const counted = own.filter(({ claim }) => !claim.uninitialized);
    const budget = allowedDisruptions(guest.pools.get(pool)?.spec, counted.length, clock.now());
    return budget && counted.filter(isUnready).length >= budget && own.some(({ claim }) => claim.drifted) ? pool : [];
  });
  return {
    unreadyNodes: { count: unready.length, examples },
    spentBudgets: spent.length ? spent.sort().slice(0, MAX_EXAMPLES) : undefined,
  };
}
