// A cluster's nodes, and what happens to each next.
import { isoTime } from '../../core/base/clock.ts';
import { byText, oneLine } from '../../core/base/text.ts';
import { listKeptNodes } from '../../core/contract/census.ts';
import { describeHold } from '../../core/contract/hold.ts';
import { nextOpening } from '../../core/contract/windows.ts';
import type { Prices } from '../../core/ec2/prices.ts';
import { DO_NOT_DISRUPT } from '../../core/karpenter/names.ts';
import { CAPACITY_TYPE_LABEL, INSTANCE_TYPE_LABEL, ZONE_LABEL } from '../../core/karpenter/requirements.ts';
import { toGuestNode, type GuestNode } from '../../clients/guest/nodes.ts';
import { toClaim, type Claim, type RawClaim } from '../../clients/guest/objects.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import {
  EVENTS,
  findCondition,
  NODE_CLAIMS,
  NODES,
  within,
  type KubeObject,
  type ObjectCondition,
} from '../../clients/kube/resources.ts';
import type { ClusterStatus } from '../../delivery/observe/rows.ts';

export interface NodeRow {
  readonly id: string;
  readonly pool?: string;
  readonly instanceType?: string;
  readonly capacityType?: string;
  readonly zone?: string;
  readonly release?: string;
  readonly createdAt?: string;
  readonly ready: boolean;
  readonly instance?: string;
  readonly claim?: string;
  /** An estimate, in US dollars. */
  readonly monthlyCost?: number;
  readonly next: string;
}

export interface NodeFacts {
  readonly node: GuestNode;
  readonly claim: Claim;
  readonly cluster: ClusterStatus;
  /** What keeps its pods from leaving, if the agent or Karpenter has said. */
  readonly blocker?: string;
  readonly now: number;
}

/** What keeps all of a cluster's drifted nodes where they are. */
export function describeStandstill(
  { hold, schedule, replacement, backlog }: ClusterStatus,
  now: number,
): string | undefined {
  if (hold) return describeHold(hold);
  const opensAt = nextOpening(schedule, now);
  if (opensAt > now)
    return `waiting for a window${Number.isFinite(opensAt) ? `, which opens at ${isoTime(opensAt)}` : ''}`;
  if (backlog?.spentBudgets)
    return `nodes that are not Ready use up the disruption budget of ${backlog.spentBudgets.join(', ')}`;
  return replacement?.state === 'Finished' ? undefined : replacement?.message;
}

function describeDrifted({ node, cluster, blocker, now }: NodeFacts): string {
  if (node.isKeptByTenant) return `blocked by its annotation ${DO_NOT_DISRUPT}`;
  if (node.isDeferred) return 'deferred by the tenant';
  if (blocker) return `blocked: ${blocker}`;
  if (node.mark?.state === 'released' || node.mark?.state === 'empty') return 'is replaced next';
  return `to be replaced: ${describeStandstill(cluster, now) ?? "waiting for the pool's disruption budget"}`;
}

export function describeNext(facts: NodeFacts): string {
  const {
    claim: { metadata, uninitialized, drifted, lifetimeSeconds },
    blocker,
  } = facts;
  if (metadata.deletionTimestamp) return `draining${blocker ? `: ${blocker}` : ''}`;
  if (uninitialized) return `not initialized: ${uninitialized}`;
  const expiry = lifetimeSeconds
    ? `; expires ${isoTime(Date.parse(metadata.creationTimestamp ?? '') + lifetimeSeconds * 1000)}`
    : '';
  return (drifted ? describeDrifted(facts) : 'current') + expiry;
}

type RawNode = KubeObject & { status?: { conditions?: ObjectCondition[] } };
type BlockedEvent = KubeObject & { involvedObject: { name?: string }; message?: string; lastTimestamp?: string };

/** Karpenter repeats such an Event every few minutes for as long as it holds. */
const EVENT_LIFE_MS = 15 * 60_000;

async function readBlockers(
  guest: KubeClient,
  { backlog }: ClusterStatus,
  now: number,
): Promise<Map<string | undefined, string>> {
  const events = await guest.list<BlockedEvent>(within('default', EVENTS), {
    fieldSelector: 'reason=DisruptionBlocked,involvedObject.kind=Node',
  });
  // The agent's own hold causes an Event about the Node's annotation.
  const recent = events.filter(
    ({ lastTimestamp = '', message = '' }) =>
      now - Date.parse(lastTimestamp) < EVENT_LIFE_MS && !/^(?!.*pod).*do-not-disrupt/i.test(message),
  );
  return new Map([
    ...recent.map(({ involvedObject, message = '' }) => [involvedObject.name, oneLine(message, 300)] as const),
    ...listKeptNodes(backlog)
      .toReversed()
      .map(({ name, why }) => [name, why] as const),
  ]);
}

export async function listNodes(
  guest: KubeClient,
  cluster: ClusterStatus,
  prices: Prices,
  labelSelector?: string,
): Promise<NodeRow[]> {
  const now = Date.now();
  const [nodes, claims, blockers] = await Promise.all([
    guest.list<RawNode>(NODES, { labelSelector }),
    guest.list<RawClaim>(NODE_CLAIMS),
    readBlockers(guest, cluster, now),
  ]);
  const claimOf = new Map(claims.map(toClaim).map((claim) => [claim.node, claim]));
  const toRow = (raw: RawNode): NodeRow => {
    const { name, labels = {}, creationTimestamp } = raw.metadata;
    const node = toGuestNode(raw);
    const claim = claimOf.get(name);
    const {
      pool = node.fixedPool,
      instanceType = labels[INSTANCE_TYPE_LABEL],
      capacityType = labels[CAPACITY_TYPE_LABEL],
      instance,
    } = claim ?? {};
    return {
      id: name,
      pool,
      instanceType,
      capacityType,
      zone: labels[ZONE_LABEL],
      release: node.release,
      createdAt: creationTimestamp,
      ready: isReady(raw),
      instance,
      claim: claim?.metadata.name,
      monthlyCost: prices.monthly(String(instanceType), cluster.region, capacityType),
      next: claim ? describeNext({ node, claim, cluster, blocker: blockers.get(name), now }) : "not Karpenter's",
    };
  };
  return nodes.map(toRow).sort((a, b) => byText(a.id, b.id));
}

const isReady = ({ status }: RawNode): boolean => findCondition(status?.conditions, 'Ready')?.status === 'True';
