// Empties the guest of nodes. A drain deletes only claims and what the fleet delivered; a deletion takes everything.
import { isoTime } from '../../core/base/clock.ts';
import { inParallel } from '../../core/base/parallel.ts';
import { count, listSome } from '../../core/base/text.ts';
import { DRAIN_POLICY } from '../../core/contract/drain-policy.ts';
import { TERMINATION } from '../../core/karpenter/names.ts';
import { unlessMissing } from '../../clients/kube/client.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import type { KubeObject } from '../../clients/kube/resources.ts';
import { BlockerSearch } from '../blocker-search.ts';
import type { Context } from '../context.ts';
import { classifyOwnership, type Tracked } from '../../clients/guest/ownership.ts';
import type { ClaimGate } from './claim-gate.ts';
import { hasClassFinalizer, releaseClass } from './class-finalizers.ts';
import type { Blocker } from './decide.ts';

const PARALLEL_WRITES = 8;

export class NodeRemover {
  readonly #blockers: BlockerSearch;

  constructor(
    private readonly context: Context,
    private readonly gate: ClaimGate,
  ) {
    this.#blockers = new BlockerSearch(context);
  }

  /** Takes the next step, and says what it has to wait for. With `force`, Karpenter no longer waits for pods. */
  async advance(force: boolean): Promise<Blocker | undefined> {
    const { guest, may } = this.context;
    if (!guest.current) return { what: `the guest. ${guest.error ?? ''}`.trim(), unreachable: true };
    const gate = may('refuseClaims') && guest.claims.served ? await this.gate.close() : undefined;
    // While claims can be created, each one that is deleted would be replaced from a pool that stays.
    if (gate === 'open') return { what: `the admission policy ${DRAIN_POLICY} to refuse new NodeClaims.`, soon: true };
    const blocker = (await this.#removeNodes(force)) ?? (await this.#removeClasses());
    // Only the policy keeps Karpenter from adding its finalizer again.
    if (!blocker && gate === 'policy') await this.#releaseClasses();
    return blocker;
  }

  /** The pools or classes that this kind of teardown deletes. */
  #doomed(cache: Informer<Tracked>): Tracked[] {
    const everything = this.context.may('deleteTenantObjects');
    return cache.all().filter((each) => everything || classifyOwnership(cache.resource.kind, each) === 'created');
  }

  async #delete({ client, resource }: Informer, objects: readonly KubeObject[]): Promise<void> {
    const standing = objects.filter(({ metadata }) => !metadata.deletionTimestamp);
    const mode = this.context.mode();
    await inParallel(standing, PARALLEL_WRITES, async ({ metadata }) => {
      if (this.context.mode() === mode && this.context.may('removeNodes')) await client.delete(resource, metadata);
    });
  }

  async #removeNodes(force: boolean): Promise<Blocker | undefined> {
    const { pools, claims } = this.context.guest;
    await this.#delete(pools, this.#doomed(pools));
    await this.#delete(claims, claims.all());
    if (force) await this.#forceClaims();
    const poolsLeft = this.#doomed(pools).length;
    if (!claims.size && !poolsLeft) return undefined;
    const blocker = force ? undefined : await this.#blockers.describe(claims.all().flatMap(({ node }) => node ?? []));
    return {
      what: `${count(claims.size, 'NodeClaim')} and ${count(poolsLeft, 'NodePool')} to go${blocker ? `: ${blocker}` : ''}.`,
    };
  }

  /** Tells Karpenter to stop waiting for disruption budgets, and for pods that do not end. */
  async #forceClaims(): Promise<void> {
    const {
      guest: { claims },
      clock,
      may,
    } = this.context;
    const annotations = { [TERMINATION]: isoTime(clock.now()).replace(/\.\d+Z$/, 'Z') };
    // For a pool with a terminationGracePeriod, Karpenter has set a time of its own, which may be days away.
    const unforced = claims.all().filter(({ terminatesAt = Infinity }) => terminatesAt > clock.now());
    await inParallel(unforced, PARALLEL_WRITES, async ({ metadata: { name } }) => {
      if (!may('removeNodes')) return;
      const patched = await unlessMissing(
        claims.client.merge(claims.resource, { name }, { metadata: { annotations } }),
      );
      if (patched) claims.remember(patched);
    });
  }

  /** Karpenter removes a class's launch templates and instance profile when the class is deleted. */
  async #removeClasses(): Promise<Blocker | undefined> {
    const { classes } = this.context.guest;
    await this.#delete(classes, this.#doomed(classes));
    const names = this.#doomed(classes).map(({ metadata }) => metadata.name);
    return names.length
      ? { what: `${count(names.length, 'EC2NodeClass')} to go: ${listSome(names.sort())}.` }
      : undefined;
  }

  async #releaseClasses(): Promise<void> {
    const { classes } = this.context.guest;
    await inParallel(classes.all().filter(hasClassFinalizer), PARALLEL_WRITES, async (nodeClass) => {
      const patched = this.context.may('refuseClaims') && (await releaseClass(classes.client, nodeClass));
      if (patched) classes.remember(patched);
    });
  }
}
