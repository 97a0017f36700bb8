import { messageOf } from '../contract/failure.ts';
import type { ConditionType } from '../contract/status.ts';
import { hasStatus } from '../kube/client.ts';

const MAX_BACKOFF_MS = 10_000;

export interface Verdict {
  readonly status: 'True' | 'False' | 'Unknown';
  readonly reason: string;
  readonly message: string;
  readonly remedy?: string;
}

export const good = (reason: string, message: string, remedy?: string): Verdict => ({
  status: 'True',
  reason,
  message,
  remedy,
});
export const bad = (reason: string, message: string, remedy: string): Verdict => ({
  status: 'False',
  reason,
  message,
  remedy,
});
export const unknown = (reason: string, message: string): Verdict => ({ status: 'Unknown', reason, message });

/** The reason of a good verdict that an answer is about to replace. */
export const CHECKING = 'Checking';

/** How a pass ended. Without a verdict the last one stands. A thrown error means backoff. */
export interface Outcome {
  readonly verdict?: Verdict;
  readonly retryInMs?: number;
}

/** The cache was behind the server: decide again once it has caught up. */
export const STALE: Outcome = { retryInMs: 50 };

export interface Reconciler {
  readonly name: string;
  readonly condition?: ConditionType;
  /** Reads the present state, and makes the writes that it calls for. Never runs twice at once. */
  reconcile(): Promise<Outcome>;
}

export type Observer = (reconciler: Reconciler, result: 'success' | 'conflict' | 'error', verdict?: Verdict) => void;

/** Runs one reconciler whenever it is triggered or due, apart from all others. */
export class Loop {
  #timer?: NodeJS.Timeout;
  #busy = false;
  #again = false;
  #stopped = false;
  #failures = 0;
  #conflicts = 0;

  constructor(
    private readonly reconciler: Reconciler,
    private readonly observe: Observer,
  ) {
    this.trigger();
  }

  /** A failing reconciler sits out its backoff, however busy the cluster is. */
  trigger(): void {
    if (this.#busy) this.#again = true;
    else if (!this.#failures) this.#start();
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }

  #start(): void {
    clearTimeout(this.#timer);
    this.#busy = true;
    setImmediate(() => void this.#pass());
  }

  async #pass(): Promise<void> {
    if (this.#stopped) return;
    this.#again = false;
    const wait = await this.#attempt();
    this.#busy = false;
    if (this.#stopped) return;
    if (this.#again && !this.#failures) this.#start();
    else if (wait !== undefined) this.#timer = setTimeout(() => this.#start(), Math.min(wait, 3_600_000));
  }

  async #attempt(): Promise<number | undefined> {
    try {
      const { verdict, retryInMs } = await this.reconciler.reconcile();
      this.#failures = this.#conflicts = 0;
      if (!this.#stopped) this.observe(this.reconciler, 'success', verdict);
      return retryInMs;
    } catch (error) {
      if (hasStatus(error, 409) && ++this.#conflicts <= 8) {
        this.observe(this.reconciler, 'conflict');
        return 10 * 2 ** this.#conflicts;
      }
      const remedy = hasStatus(error, 401, 403)
        ? 'Check that the rendered RBAC is synced, and that no admission rule is in the way.'
        : 'The agent keeps trying. If this lasts, run hcp-karpenter doctor.';
      if (!this.#stopped) this.observe(this.reconciler, 'error', bad('RequestFailed', messageOf(error), remedy));
      return Math.min(100 * 2 ** this.#failures++, MAX_BACKOFF_MS) * (0.5 + Math.random() / 2);
    }
  }
}
