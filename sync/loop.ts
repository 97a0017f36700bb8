import { backoffDelay, type BackoffPolicy } from '../core/base/backoff.ts';
import { HOUR_MS, type Clock } from '../core/base/clock.ts';
import { describeError } from '../core/base/errors.ts';
import type { ConditionType } from '../core/contract/status.ts';
import { hasStatus } from '../clients/kube/client.ts';
import { bad, unknown, type Verdict } from './verdict.ts';
import { Contested } from './write-guard.ts';

const ERROR_BACKOFF: BackoffPolicy = { firstMs: 100, maxMs: 10_000, jitter: true };
/** A conflict means only that a cache was behind, so it is retried quickly, and counts as an error only if it lasts. */
const CONFLICT_BACKOFF: BackoffPolicy = { firstMs: 20, maxMs: 10_000 };
const MAX_CONFLICTS = 8;

/** How long a True verdict stands while passes give no new one, be it that one hangs or that each has more to write. */
const VERDICT_LIFETIME_MS = 30_000;
const UNCONFIRMED = unknown('Unconfirmed', 'For 30 seconds the agent has not been able to confirm this.');

/** How a pass ended. Without a verdict the last one stands for a while. A thrown error means backoff. */
export interface Outcome {
  readonly verdict?: Verdict;
  readonly retryInMs?: number;
}

/** The cache was behind the server: decide again once it has caught up. */
export const CACHE_BEHIND: Outcome = { retryInMs: 50 };

export interface Reconciler {
  readonly name: string;
  readonly condition?: ConditionType;
  /** Reads the present state, and makes the writes that it calls for. Never runs twice at once. */
  reconcile(): Promise<Outcome>;
}

export type Observer = (
  reconciler: Reconciler,
  result: 'success' | 'conflict' | 'error' | 'unconfirmed',
  verdict?: Verdict,
) => void;

function judgeError(error: unknown): Verdict {
  if (error instanceof Contested) return bad('FieldContested', error.message);
  const remedy = hasStatus(error, 401, 403)
    ? 'Check that the rendered RBAC is synced, and that no admission rule is in the way.'
    : undefined;
  return bad('RequestFailed', describeError(error), remedy);
}

/** Runs one reconciler whenever it is triggered or due, apart from all others. */
export class Loop {
  #cancelRetry?: () => void;
  /** Set from the start of a pass until some pass gives a verdict. */
  #cancelExpiry?: () => void;
  #busy = false;
  #triggeredWhileBusy = false;
  #stopped = false;
  #failures = 0;
  #conflicts = 0;

  constructor(
    private readonly reconciler: Reconciler,
    private readonly observe: Observer,
    private readonly clock: Clock,
  ) {
    this.trigger();
  }

  /** Queues a pass. While the reconciler is backing off after an error, events do not cut the delay short. */
  trigger(): void {
    if (this.#busy) this.#triggeredWhileBusy = true;
    else if (!this.#failures) this.#start();
  }

  stop(): void {
    this.#stopped = true;
    this.#cancelExpiry?.();
    this.#cancelRetry?.();
  }

  #start(): void {
    this.#cancelRetry?.();
    this.#busy = true;
    setImmediate(() => void this.#pass());
  }

  async #pass(): Promise<void> {
    if (this.#stopped) return;
    this.#triggeredWhileBusy = false;
    if (this.reconciler.condition)
      this.#cancelExpiry ??= this.clock.after(VERDICT_LIFETIME_MS, () =>
        this.observe(this.reconciler, 'unconfirmed', UNCONFIRMED),
      );
    const wait = await this.#attempt();
    this.#busy = false;
    if (this.#stopped) return;
    if (this.#triggeredWhileBusy && !this.#failures) this.#start();
    else if (wait !== undefined) this.#cancelRetry = this.clock.after(Math.min(wait, HOUR_MS), () => this.#start());
  }

  #report(result: 'success' | 'error', verdict?: Verdict): void {
    if (verdict) {
      this.#cancelExpiry?.();
      this.#cancelExpiry = undefined;
    }
    if (!this.#stopped) this.observe(this.reconciler, result, verdict);
  }

  async #attempt(): Promise<number | undefined> {
    try {
      const { verdict, retryInMs } = await this.reconciler.reconcile();
      this.#failures = 0;
      this.#conflicts = 0;
      this.#report('success', verdict);
      return retryInMs;
    } catch (error) {
      if (hasStatus(error, 409) && ++this.#conflicts <= MAX_CONFLICTS) {
        this.observe(this.reconciler, 'conflict');
        return backoffDelay(CONFLICT_BACKOFF, this.#conflicts);
      }
      this.#report('error', judgeError(error));
      return backoffDelay(ERROR_BACKOFF, ++this.#failures);
    }
  }
}
