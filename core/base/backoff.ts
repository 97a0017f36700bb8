import { setTimeout as delay } from 'node:timers/promises';
import type { Clock } from './clock.ts';

export interface BackoffPolicy {
  /** The delay after the first failure. Each further failure doubles it. */
  readonly firstMs: number;
  readonly maxMs: number;
  /** Shortens each delay by up to half, at random, so that many clients do not all retry at the same moment. */
  readonly jitter?: boolean;
}

/** How long to wait after this many failures in a row. */
export function backoffDelay({ firstMs, maxMs, jitter }: BackoffPolicy, failures: number): number {
  const delay = Math.min(firstMs * 2 ** (failures - 1), maxMs);
  return jitter ? delay * (0.5 + Math.random() / 2) : delay;
}

export interface Retry<Detail> {
  readonly failures: number;
  /** When the next attempt may be made. */
  readonly dueAt: number;
  readonly detail: Detail;
}

/** Keeps a separate backoff for each of many things, so that one that keeps failing holds up no other. */
export class RetrySchedule<Detail> {
  readonly #retries = new Map<string, Retry<Detail>>();

  constructor(
    private readonly clock: Clock,
    private readonly policy: BackoffPolicy,
  ) {}

  get(key: string): Retry<Detail> | undefined {
    return this.#retries.get(key);
  }

  entries(): [string, Retry<Detail>][] {
    return [...this.#retries];
  }

  isDue(key: string): boolean {
    return (this.#retries.get(key)?.dueAt ?? 0) <= this.clock.now();
  }

  recordFailure(key: string, detail: Detail, policy = this.policy): void {
    const failures = (this.#retries.get(key)?.failures ?? 0) + 1;
    this.#retries.set(key, { failures, detail, dueAt: this.clock.now() + backoffDelay(policy, failures) });
  }

  forget(key: string): void {
    this.#retries.delete(key);
  }

  /** Forgets every key but these. */
  retain(keys: Iterable<string>): void {
    const kept = new Set(keys);
    for (const key of this.#retries.keys()) if (!kept.has(key)) this.#retries.delete(key);
  }

  /** The time until the earliest retry, at least 1 ms; undefined if none is scheduled. */
  nextInMs(): number | undefined {
    if (!this.#retries.size) return undefined;
    const earliest = [...this.#retries.values()].reduce((least, { dueAt }) => Math.min(least, dueAt), Infinity);
    return Math.max(earliest - this.clock.now(), 1);
  }
}

/** A failure that may well be over in a moment. */
export interface Passing {
  /** How long the server has asked to be left alone. */
  readonly retryAfterMs?: number;
}

const RIDE_OUT: BackoffPolicy = { firstMs: 250, maxMs: 4000, jitter: true };

/** A server may ask for a longer pause than the patience has left, up to this. */
const MAX_RETRY_AFTER_MS = 120_000;

/** Repeats the work for as long as it fails in a way that may pass, and the patience lasts. */
export async function rideOut<T>(
  patienceMs: number,
  isPassing: (error: unknown) => error is Passing,
  work: () => Promise<T>,
): Promise<T> {
  let firstFailureAt: number | undefined;
  for (let failures = 1; ; failures++) {
    try {
      return await work();
    } catch (error) {
      firstFailureAt ??= Date.now();
      if (!isPassing(error) || Date.now() - firstFailureAt >= patienceMs) throw error;
      const { retryAfterMs = 0 } = error;
      if (retryAfterMs > MAX_RETRY_AFTER_MS) throw error;
      await delay(Math.max(retryAfterMs, backoffDelay(RIDE_OUT, failures)));
    }
  }
}
