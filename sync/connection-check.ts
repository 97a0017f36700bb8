import { Schedule, type Clock } from '../core/base/clock.ts';
import { describeError } from '../core/base/errors.ts';
import { unlessMissing, type KubeClient } from '../clients/kube/client.ts';
import type { Informer } from '../clients/kube/informer.ts';
import type { Outcome, Reconciler } from './loop.ts';

/** A server that takes longer than this to answer a trivial request counts as gone. */
const TIMEOUT_MS = 10_000;
/** Failures have to last this long, so that one lost request does not make every cache list again. */
const TOLERANCE_MS = 1000;

interface Options {
  readonly name: string;
  readonly client: KubeClient;
  /** What to GET. Any answer but 404 that is not a success is a failure. */
  readonly path: string;
  readonly informers: () => readonly Informer[];
  readonly clock: Clock;
  readonly intervalMs: number;
}

/**
 * Asks a server for something at intervals. An open watch shows neither that the agent has lost its rights nor that its
 * traffic is being dropped, so without this the caches would pass for current for minutes.
 */
export class ConnectionCheck implements Reconciler {
  readonly name: string;
  readonly #schedule: Schedule;
  #failingSince?: number;

  constructor(private readonly options: Options) {
    this.name = options.name;
    this.#schedule = new Schedule(options.clock, options.intervalMs);
  }

  async reconcile(): Promise<Outcome> {
    const trusted = this.options.informers().filter((each) => each.current);
    if (!trusted.length) {
      this.#failingSince = undefined;
      return {};
    }
    if (this.#schedule.isDue() || this.#failingSince !== undefined) await this.#probe(trusted);
    return { retryInMs: this.#failingSince === undefined ? this.#schedule.remainingMs() : TOLERANCE_MS };
  }

  async #probe(trusted: readonly Informer[]): Promise<void> {
    const { client, path, clock } = this.options;
    const began = clock.now();
    try {
      await unlessMissing(client.request({ path, timeoutMs: TIMEOUT_MS }));
      this.#failingSince = undefined;
    } catch (error) {
      this.#failingSince ??= began;
      if (clock.now() - this.#failingSince >= TOLERANCE_MS)
        for (const informer of trusted) informer.distrust(describeError(error));
    }
    this.#schedule.markDone();
  }
}
