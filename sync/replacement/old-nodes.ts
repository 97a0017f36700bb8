// Which of the held nodes a change has really drifted, and which turn out to be current.
import { SECOND_MS } from '../../core/base/clock.ts';
import { inParallel } from '../../core/base/parallel.ts';
import { memoize } from 'es-toolkit';
import type { ReplacementProgress } from '../../core/contract/replacement.ts';
import { HASH, HASH_VERSION } from '../../core/karpenter/names.ts';
import { getCapabilities } from '../../core/karpenter/releases.ts';
import { isTenantsClass, isTenantsPool } from '../../clients/guest/ownership.ts';
import { unlessMissing } from '../../clients/kube/client.ts';
import { currentStamp, fingerprintWithoutToken } from '../classes/decide.ts';
import type { Context } from '../context.ts';
import type { ClaimedNode } from './guard.ts';

const PARALLEL_WRITES = 8;
/** Karpenter gives a claim this long to get its Node. */
const BOOT_MS = 15 * 60 * SECOND_MS;

export const isHeldForChange = ({ node }: ClaimedNode): boolean => !!node.mark && node.mark.state !== 'stopped';

export class OldNodes {
  /** By node: since when it has looked current. Karpenter marks drift a moment late, and a rotation hides it for a moment. */
  #currentSince = new Map<string, number>();

  constructor(
    private readonly context: Context,
    private readonly isKarpenterAtWork: () => boolean,
  ) {}

  #getStamp(name = ''): { hash: string; version: string } | undefined {
    const { guest, config } = this.context;
    const nodeClass = guest.classes.get(name);
    return (
      nodeClass &&
      currentStamp({ nodeClass, rechecksHash: !getCapabilities(config().karpenterVersion).writesObservedGeneration })
    );
  }

  /**
   * Drift that shows without a write of the agent's: in the fleet's own pools and classes, or of a node that was still booting
   * when the others were held. Any other drift comes from a tenant's own edit.
   */
  findUnheld(all: readonly ClaimedNode[], progress?: ReplacementProgress): ClaimedNode[] {
    const { pools, classes } = this.context.guest;
    const changedAt = progress && progress.state !== 'Finished' ? Date.parse(progress.changedAt) : -Infinity;
    const isOurs = ({ claim }: ClaimedNode): boolean => {
      const pool = pools.get(claim.pool ?? '');
      const nodeClass = classes.get(claim.nodeClass ?? '');
      const wasBooting = Math.abs(Date.parse(claim.metadata.creationTimestamp ?? '') - changedAt) < BOOT_MS;
      return wasBooting || (!!pool && !isTenantsPool(pool) && !!nodeClass && !isTenantsClass(nodeClass));
    };
    return all.filter(
      (each) => each.claim.drifted && !each.claim.metadata.deletionTimestamp && !isHeldForChange(each) && isOurs(each),
    );
  }

  /** A class that is back at what a node was launched from has another token by now, and so another hash. The claim gets that hash. */
  async restampReturned(held: readonly ClaimedNode[]): Promise<void> {
    const { guest, config } = this.context;
    const fingerprintClass = memoize((name: string) => fingerprintWithoutToken(guest.classes.get(name)?.spec));
    const due = held.flatMap(({ claim, node }) => {
      const stamp = this.#getStamp(claim.nodeClass);
      return stamp && claim.hash !== stamp.hash && node.mark?.spec === fingerprintClass(claim.nodeClass ?? '')
        ? [{ claim, stamp }]
        : [];
    });
    await inParallel(config().rotation.preserveNodes ? due : [], PARALLEL_WRITES, async ({ claim, stamp }) => {
      const annotations = { [HASH]: stamp.hash, [HASH_VERSION]: stamp.version };
      const patched = await unlessMissing(
        guest.claims.client.merge(guest.claims.resource, claim.metadata, { metadata: { annotations } }),
      );
      if (patched) guest.claims.remember(patched);
    });
  }

  /** Karpenter 1.0 writes no observedGeneration, so there it cannot be awaited. */
  #hasSeenPool(name = ''): boolean {
    const { ready, metadata } = this.context.guest.pools.get(name) ?? {};
    return (ready?.observedGeneration ?? metadata?.generation) === metadata?.generation;
  }

  #looksCurrent({ claim }: ClaimedNode): boolean {
    const stamp = this.#getStamp(claim.nodeClass);
    return !claim.drifted && this.#hasSeenPool(claim.pool) && !!stamp && (claim.hash ?? stamp.hash) === stamp.hash;
  }

  /** The held nodes that Karpenter has had time to look at, and has not found drifted. */
  findCurrent(held: readonly ClaimedNode[]): ClaimedNode[] {
    const { clock, checkIntervalMs, guard } = this.context;
    const now = clock.now();
    const earlier = this.#currentSince;
    const looking = this.isKarpenterAtWork() ? held.filter((each) => this.#looksCurrent(each)) : [];
    this.#currentSince = new Map(
      looking.map(({ node: { metadata } }) => [
        metadata.name,
        Math.max(earlier.get(metadata.name) ?? now, guard.heldAt),
      ]),
    );
    const graceMs = Math.max(2 * checkIntervalMs, 3 * SECOND_MS);
    return looking.filter(({ node }) => now - (this.#currentSince.get(node.metadata.name) ?? now) >= graceMs);
  }
}
