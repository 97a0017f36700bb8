// Which nodes are old: those that a change has really drifted, and those that are due for renewal.
import { Schedule, SECOND_MS } from '../../core/base/clock.ts';
import { inParallel } from '../../core/base/parallel.ts';
import { memoize, partition } from 'es-toolkit';
import { HASH, HASH_VERSION, POOL_HASH } from '../../core/karpenter/names.ts';
import { getCapabilities } from '../../core/karpenter/releases.ts';
import { isPinnedForChange } from '../../clients/guest/nodes.ts';
import type { Claim } from '../../clients/guest/objects.ts';
import { isTenantsClass, isTenantsPool } from '../../clients/guest/ownership.ts';
import { unlessMissing } from '../../clients/kube/client.ts';
import { currentStamp, fingerprintWithoutToken } from '../classes/decide.ts';
import type { Context } from '../context.ts';
import type { ClaimedNode } from './guard.ts';
import { writeMarks } from './marks.ts';
import { findRenewals, RENEW } from './renewal.ts';

const PARALLEL_WRITES = 8;
/** Karpenter gives a claim this long to get its Node. */
const BOOT_MS = 15 * 60 * SECOND_MS;

export class OldNodes {
  /** By node: since when it has looked current. Karpenter marks drift a moment late, and a rotation hides it for a moment. */
  #currentSince = new Map<string, number>();
  readonly #renewals: Schedule;
  /** The settings for which renewals were last worked out. */
  #renewedFor?: object;

  constructor(
    private readonly context: Context,
    private readonly isKarpenterAtWork: () => boolean,
  ) {
    this.#renewals = new Schedule(context.clock, 4 * context.checkIntervalMs);
  }

  #getStamp(name = ''): { hash: string; version: string } | undefined {
    const { guest, config } = this.context;
    const nodeClass = guest.classes.get(name);
    return (
      nodeClass &&
      currentStamp({ nodeClass, rechecksHash: !getCapabilities(config().karpenterVersion).writesObservedGeneration })
    );
  }

  /** The names of the nodes that are pinned for a change, and have not turned out to be current. */
  async find(): Promise<Set<string>> {
    const { guard } = this.context;
    await this.#pin(this.findUnpinned());
    const pinned = guard.isOn ? guard.claimedNodes().filter(({ node }) => isPinnedForChange(node.mark)) : [];
    await this.#restampReturned(pinned);
    const current = new Set(this.#findCurrent(pinned));
    return new Set(pinned.filter((each) => !current.has(each)).map(({ node }) => node.metadata.name));
  }

  /** Pins more nodes for the change that is under way, or for a new one. */
  async #pin(nodes: readonly ClaimedNode[]): Promise<void> {
    const { guard, guest } = this.context;
    if (!nodes.length) return;
    const progress = guard.progress();
    const { changedAt } = progress && progress.state !== 'Finished' ? progress : guard.beginChange();
    await writeMarks(
      guest.nodes,
      nodes.map((each) => ({ node: each.node, mark: guard.markFor(each, changedAt) })),
    );
    guard.pinnedAt = this.context.clock.now();
  }

  /**
   * Drift that shows without a write of the agent's: in the fleet's own pools and classes, or of a node that was still booting
   * when the others were pinned. Any other drift comes from a tenant's own edit.
   */
  findUnpinned(): ClaimedNode[] {
    const { guard, guest } = this.context;
    const progress = guard.progress();
    const changedAt = progress && progress.state !== 'Finished' ? Date.parse(progress.changedAt) : -Infinity;
    const isOurs = ({ claim }: ClaimedNode): boolean => {
      const pool = guest.pools.get(claim.pool ?? '');
      const nodeClass = guest.classes.get(claim.nodeClass ?? '');
      const wasBooting = Math.abs(Date.parse(claim.metadata.creationTimestamp ?? '') - changedAt) < BOOT_MS;
      return wasBooting || (!!pool && !isTenantsPool(pool) && !!nodeClass && !isTenantsClass(nodeClass));
    };
    return (guard.isOn ? guard.claimedNodes() : []).filter(
      (each) =>
        each.claim.drifted &&
        !each.claim.metadata.deletionTimestamp &&
        !isPinnedForChange(each.node.mark) &&
        isOurs(each),
    );
  }

  /** Pins the nodes that are due for renewal, and then drifts them. If one is no longer due, that is undone. */
  async renew(): Promise<void> {
    const { guard, clock, may } = this.context;
    const { settings } = guard;
    if (!may('renewNodes') || (settings === this.#renewedFor && !this.#renewals.isDue())) return;
    const findCause = findRenewals(settings, clock.now());
    const claimed = guard.claimedNodes().filter(({ claim }) => claim.poolHash && !claim.metadata.deletionTimestamp);
    const [renewing, others] = partition(claimed, ({ claim }) => !!claim.poolHash?.startsWith(RENEW));
    const due = others.filter(({ claim }) => findCause(claim));
    if (due.some(({ claim }) => findCause(claim) === 'notBefore'))
      await guard.pinBefore({ launchedBefore: Date.parse(settings.notBefore ?? '') });
    await guard.exclusively(() => this.#pin(due));
    await this.#annotate([
      ...due.map(({ claim }) => ({ claim, annotations: { [POOL_HASH]: RENEW + claim.poolHash } })),
      ...renewing.flatMap(({ claim }) =>
        findCause(claim) ? [] : { claim, annotations: { [POOL_HASH]: claim.poolHash?.slice(RENEW.length) } },
      ),
    ]);
    this.#renewedFor = settings;
    this.#renewals.markDone();
  }

  async #annotate(patches: readonly { claim: Claim; annotations: object }[]): Promise<void> {
    const { claims } = this.context.guest;
    await inParallel(patches, PARALLEL_WRITES, async ({ claim, annotations }) => {
      const patched = await unlessMissing(
        claims.client.merge(claims.resource, claim.metadata, { metadata: { annotations } }),
      );
      if (patched) claims.remember(patched);
    });
  }

  /** A class that is back at what a node was launched from has another token by now, and so another hash. The claim gets that hash. */
  async #restampReturned(pinned: readonly ClaimedNode[]): Promise<void> {
    const { guest, config } = this.context;
    const fingerprintClass = memoize((name: string) => fingerprintWithoutToken(guest.classes.get(name)?.spec));
    const due = pinned.flatMap(({ claim, node }) => {
      const stamp = this.#getStamp(claim.nodeClass);
      return stamp && claim.hash !== stamp.hash && node.mark?.spec === fingerprintClass(claim.nodeClass ?? '')
        ? [{ claim, annotations: { [HASH]: stamp.hash, [HASH_VERSION]: stamp.version } }]
        : [];
    });
    if (config().rotation.preserveNodes) await this.#annotate(due);
  }

  /** Karpenter 1.0 writes no observedGeneration, so there it cannot be awaited. */
  #hasSeenPool(name = ''): boolean {
    const { ready, metadata } = this.context.guest.pools.get(name) ?? {};
    return (ready?.observedGeneration ?? metadata?.generation) === metadata?.generation;
  }

  #looksCurrent({ claim }: ClaimedNode): boolean {
    const stamp = this.#getStamp(claim.nodeClass);
    const isDue = claim.drifted || claim.poolHash?.startsWith(RENEW);
    return !isDue && this.#hasSeenPool(claim.pool) && !!stamp && (claim.hash ?? stamp.hash) === stamp.hash;
  }

  /** The pinned nodes that Karpenter has had time to look at, and has not found drifted. */
  #findCurrent(pinned: readonly ClaimedNode[]): ClaimedNode[] {
    const { clock, checkIntervalMs, guard } = this.context;
    const now = clock.now();
    const earlier = this.#currentSince;
    const looking = this.isKarpenterAtWork() ? pinned.filter((each) => this.#looksCurrent(each)) : [];
    this.#currentSince = new Map(
      looking.map(({ node: { metadata } }) => [
        metadata.name,
        Math.max(earlier.get(metadata.name) ?? now, guard.pinnedAt),
      ]),
    );
    const graceMs = Math.max(2 * checkIntervalMs, 3 * SECOND_MS);
    return looking.filter(({ node }) => now - (this.#currentSince.get(node.metadata.name) ?? now) >= graceMs);
  }
}
