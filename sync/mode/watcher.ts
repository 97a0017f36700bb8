import { BUILT_IN_DEPLOYMENTS } from '../../core/contract/names.ts';
import { getRevision } from '../../core/contract/revision.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import { DEPLOYMENTS } from '../../clients/kube/resources.ts';
import { handOverState } from '../adoption/decide.ts';
import type { ClusterAdapter, SessionBase } from '../context.ts';
import type { GuestCache } from '../guest-cache.ts';
import { decideMode, type Mode, type ModeFacts } from './modes.ts';

/** Gathers the facts that decide the mode. */
export class ModeWatcher {
  readonly #builtIn: Informer[];
  #stopped = false;

  constructor(
    private readonly base: SessionBase,
    private readonly adapter: ClusterAdapter,
    private readonly guest: GuestCache,
  ) {
    const { management, namespace } = base;
    this.#builtIn = BUILT_IN_DEPLOYMENTS.map((name) =>
      management.watch(DEPLOYMENTS, { namespace, name, metadataOnly: true }),
    );
  }

  /** The names of the built-in Karpenter's Deployments that exist. */
  builtInDeployments(): string[] {
    return this.#builtIn.flatMap((each) => each.get()?.metadata.name ?? []);
  }

  mode(): Mode {
    const { configMap, teardownRecord, orders, hold, clock } = this.base;
    const { known, deleting, pausedUntil } = this.adapter.lifecycle();
    const listed = [...this.#builtIn, orders.source, hold.source].every((each) => each.listed);
    const loaded = !this.#stopped && known && listed && teardownRecord.loaded && !!configMap.get();
    const builtInRuns = this.builtInDeployments().length > 0;
    return decideMode(
      {
        loaded,
        builtInRuns,
        deleting,
        handOver: this.#handOver(),
        pausedUntil,
        state: this.state(),
        held: this.#isHeld(),
      },
      clock.now(),
    );
  }

  /** A rollback is delivered in spite of a hold. Its nodes wait all the same. */
  #isHeld(): boolean {
    const { hold, orders, configMap, findings } = this.base;
    if (!hold.active()) return false;
    const revision = getRevision(configMap.get());
    return orders.getPriority(revision) !== 'rollback' || findings.facts().revision === revision;
  }

  /** The state in the config, unless a rollout is draining the cluster. */
  state(): ModeFacts['state'] {
    const { state } = this.base.config();
    return state === 'active' && this.base.orders.get().drain === 'true' ? 'draining' : state;
  }

  /** Whether another Karpenter has the guest, or is to have it. This holds also once the config has gone. */
  isGuestAnothers(): boolean {
    return this.builtInDeployments().length > 0 || this.base.config().state === 'detached' || !!this.#handOver();
  }

  #handOver(): ModeFacts['handOver'] {
    const { findings, config } = this.base;
    return handOverState({
      adopt: !!config().adopt,
      leftovers: this.guest.hasAutoNodeLeftovers,
      isOurs: !!findings.facts().oursSince || this.adapter.showsOwnership(),
      hasAccess: this.adapter.karpenterHasAccess(),
      adoption: findings.facts().adoption,
      stored: findings.storedFacts().adoption,
    });
  }

  /** From now on the mode is `waiting`, so that a pass which is still running writes nothing more. */
  stop(): void {
    this.#stopped = true;
  }
}
