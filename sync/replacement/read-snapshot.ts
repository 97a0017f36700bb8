// Reads the guard's snapshot. Pods are never watched: they are listed by node, a bounded number of nodes in each turn.
import { partition } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { valueAt } from '../../core/base/json.ts';
import { inParallel } from '../../core/base/parallel.ts';
import { parseQuantity } from '../../core/base/quantity.ts';
import { oneLine } from '../../core/base/text.ts';
import { ANNOTATIONS } from '../../core/contract/names.ts';
import { allowedDisruptions } from '../../core/karpenter/budgets.ts';
import { DISRUPTED_TAINT, DO_NOT_DISRUPT } from '../../core/karpenter/names.ts';
import type { GuestNode } from '../../clients/guest/nodes.ts';
import type { Claim, Pool } from '../../clients/guest/objects.ts';
import { isTenantsPool } from '../../clients/guest/ownership.ts';
import { EVENTS, NODES, within } from '../../clients/kube/resources.ts';
import { readBudgets, readPods } from '../blockers.ts';
import { retiringSince } from '../bundle/retirement.ts';
import type { Context } from '../context.ts';
import { namesBlocker } from '../health/backlog.ts';
import { SharedPods } from './sharing.ts';
import { findLimits, isSince, type NodeFacts, type PoolFacts, type Snapshot } from './snapshot.ts';

/** In one turn: how many nodes are read that a decision waits for, and how many of the others. */
const URGENT_NODES = 150;
const OTHER_NODES = 20;
/** With more answers in hand at once, they outlive V8's small young generation, and pile up as garbage. */
const PARALLEL_READS = 2;

type Reading = Pick<NodeFacts, 'pods' | 'readAt' | 'isTaken' | 'event'>;

function describePool(pool: Pool, claims: readonly Claim[], now: number): PoolFacts {
  const { replicas, limits = {} } = (pool.spec ?? {}) as { replicas?: number; limits?: Record<string, unknown> };
  const taints = (valueAt(pool.spec, ['template', 'spec', 'taints']) ?? []) as { key: string; effect: string }[];
  const leaving = claims.filter(({ metadata }) => metadata.deletionTimestamp).length;
  const lacksRoom = ([resource, limit]: [string, unknown]): boolean =>
    parseQuantity(valueAt(pool.usage, [resource]) ?? 0) * (1 + 1 / claims.length) > parseQuantity(limit);
  return {
    isTenants: isTenantsPool(pool),
    isRetiring: retiringSince(pool) !== undefined,
    budget: Math.max(allowedDisruptions(pool.spec, claims.length, now) - leaving, 0),
    isStatic: replicas !== undefined,
    isFull:
      retiringSince(pool) === undefined &&
      (replicas !== undefined || Object.entries(pool.share?.inForce ?? limits).some(lacksRoom)),
    lacksSpare: Number(replicas) >= parseQuantity(limits.nodes),
    taints: taints.filter(({ effect }) => effect !== 'PreferNoSchedule').map(({ key }) => key),
  };
}

function describeJoined({ since, initializedAt = since, uninitialized }: Claim, node: GuestNode): Partial<NodeFacts> {
  const deferral = node.isDeferred ? ANNOTATIONS.defer : undefined;
  return {
    ...(uninitialized ? { uninitialized } : { initializedAt }),
    isReleased: node.mark?.state === 'released',
    keptBy: node.isKeptByTenant ? DO_NOT_DISRUPT : deferral,
  };
}

export class SnapshotReader {
  #readings = new Map<string, Reading>();
  #unplaced: Pick<Snapshot, 'pending' | 'budgets'> = { budgets: new Map() };
  readonly #shared = new SharedPods();

  constructor(private readonly context: Context) {}

  /** From the caches, and from what has been read so far. `old` are the names of the old nodes. */
  describe(old: ReadonlySet<string>): Pick<Snapshot, 'nodes' | 'pools' | 'pending' | 'budgets' | 'now'> {
    const { guest, clock } = this.context;
    const now = clock.now();
    const claims = guest.claims.all().filter(({ ofProbe }) => !ofProbe);
    const byPool = groupBy(claims, ({ pool = '' }) => pool);
    const pools = guest.pools
      .all()
      .map((pool) => [pool.metadata.name, describePool(pool, byPool.get(pool.metadata.name) ?? [], now)] as const);
    return {
      now,
      nodes: claims.map((claim) => this.#describeNode(claim, old)),
      pools: new Map(pools),
      ...this.#unplaced,
    };
  }

  #describeNode(claim: Claim, old: ReadonlySet<string>): NodeFacts {
    const { metadata, node: name = metadata.name, pool = '', since, drifted, hasGracePeriod } = claim;
    const node = this.context.guest.nodes.get(name);
    return {
      name,
      pool,
      launchedAt: since,
      isOld: old.has(name),
      isDrifted: drifted,
      leavingSince: Date.parse(metadata.deletionTimestamp ?? '') || undefined,
      hasGracePeriod,
      readAt: 0,
      ...(node && describeJoined(claim, node)),
      ...this.#readings.get(name),
    };
  }

  /** One turn of reading. */
  async read(snapshot: Snapshot): Promise<void> {
    const { progress, isFrozen } = snapshot;
    const { guest } = this.context;
    const isNew = ({ launchedAt }: NodeFacts): boolean =>
      progress.state !== 'Finished' && isSince(launchedAt, progress.startedAt);
    const nodes = snapshot.nodes.filter(
      (node) => guest.nodes.get(node.name) && (isFrozen || node.isOld || isNew(node)),
    );
    const wave = new Set(progress.wave.map(({ node }) => node));
    const settledAt = Date.parse(progress.leftAt ?? '') + findLimits(snapshot).settleMs;
    // In a freeze, a node without a mark is one that was empty.
    const inSight = ['watched', 'empty', ...(isFrozen ? [undefined] : [])];
    const isUrgent = (node: NodeFacts): boolean =>
      !node.pods ||
      wave.has(node.name) ||
      (isNew(node) && !(node.readAt >= settledAt)) ||
      inSight.includes(guest.nodes.get(node.name)?.mark?.state);
    const [urgent, others] = partition(
      nodes.toSorted((a, b) => a.readAt - b.readAt),
      isUrgent,
    );
    const readings = new Map(nodes.map(({ name }) => [name, this.#readings.get(name) ?? { readAt: 0 }]));
    await inParallel(
      [...urgent.slice(0, URGENT_NODES), ...others.slice(0, OTHER_NODES)],
      PARALLEL_READS,
      async (node) => {
        readings.set(node.name, {
          ...(await this.#readNode(node, snapshot)),
          ...(wave.has(node.name) && (await this.#askKarpenter(node))),
        });
      },
    );
    this.#readings = readings;
    this.#unplaced = { pending: await readPods(this.context, ''), budgets: await readBudgets(guest.informers.client) };
  }

  async #readNode({ name }: NodeFacts, snapshot: Snapshot): Promise<Reading> {
    const readAt = this.context.clock.now();
    const steadyAt = readAt - findLimits(snapshot).settleMs;
    const pods = await readPods(this.context, name);
    return { readAt, pods: pods?.map((pod) => this.#shared.share(pod, steadyAt, readAt)) };
  }

  /** Whether Karpenter has begun to replace a node and, if that is not so, what it says of it. */
  async #askKarpenter({ name, isReleased }: NodeFacts): Promise<Pick<Reading, 'isTaken' | 'event'>> {
    const { client } = this.context.guest.informers;
    const node = await client.get<{ spec?: { taints?: { key: string }[] } }>(NODES, name);
    const isTaken = node?.spec?.taints?.some(({ key }) => key === DISRUPTED_TAINT);
    if (isTaken || !isReleased) return { isTaken };
    const fieldSelector = `involvedObject.name=${name},reason=DisruptionBlocked`;
    const events = await client.list<{ message?: string }>(within('default', EVENTS), { fieldSelector });
    const event = events
      .map(({ message = '' }) => oneLine(message, 300))
      .findLast((message) => namesBlocker(message, false));
    return { event };
  }

  forget(): void {
    this.#readings.clear();
    this.#shared.clear();
    this.#unplaced = { budgets: new Map() };
  }
}
