import { BUILT_IN_DEPLOYMENTS } from '../../contract/names.ts';
import type { Informer } from '../../kube/informer.ts';
import { DEPLOYMENTS } from '../../kube/resources.ts';
import type { ClusterAdapter, SessionBase } from '../context.ts';
import { modeOf, type Mode } from './modes.ts';

/** Gathers the facts that decide the mode. */
export class ModeWatcher {
  readonly #builtIn: Informer[];
  #stopped = false;

  constructor(
    private readonly base: SessionBase,
    private readonly adapter: ClusterAdapter,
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
    const { configMap, teardownRecord, config, clock } = this.base;
    const { known, deleting, pausedUntil } = this.adapter.lifecycle();
    const listed = this.#builtIn.every((each) => each.listed);
    const loaded = !this.#stopped && known && listed && teardownRecord.loaded && !!configMap.get();
    const builtInRuns = this.builtInDeployments().length > 0;
    return modeOf({ loaded, builtInRuns, deleting, pausedUntil, state: config().state }, clock.now());
  }

  /** From now on the mode is `waiting`, so that a pass which is still running writes nothing more. */
  stop(): void {
    this.#stopped = true;
  }
}
