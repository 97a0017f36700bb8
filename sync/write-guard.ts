// Keeps the agent out of a write loop with another controller that resets what the agent sets.
import { backoffDelay, type BackoffPolicy } from '../core/base/backoff.ts';
import type { Clock } from '../core/base/clock.ts';
import { Failure } from '../core/base/errors.ts';
import { digest } from '../core/base/json.ts';
import { listSome } from '../core/base/text.ts';

/** The same write may be repeated this often in quick succession: a person who undoes it once is no fight. */
const FREE_WRITES = 4;
const BACKOFF: BackoffPolicy = { firstMs: 1000, maxMs: 60_000 };
/** A value that lasts this much longer than the backoff is no longer contested. */
const CALM_MS = 10_000;

export class Contested extends Failure {}

export interface Contest {
  /** What is written, for the message. */
  readonly subject: string;
  /** The wanted value. Writing another value is progress, and not a repeat. */
  readonly content: unknown;
  /** The field managers that hold the fields now. */
  readonly rivals?: readonly string[];
}

interface History {
  readonly content: string;
  readonly writes: number;
  readonly nextAt: number;
}

export class WriteGuard {
  /** By subject, the most recently written last. */
  readonly #histories = new Map<string, History>();

  constructor(private readonly clock: Clock) {}

  /** Makes the write, or throws `Contested` if the same one has been needed too often of late. */
  async write<T>({ subject, content, rivals = [] }: Contest, send: () => Promise<T>): Promise<T> {
    const wanted = digest({ content });
    const history = this.#histories.get(subject);
    const repeat = history?.content === wanted && !this.#isCalm(history) ? history : undefined;
    if (repeat && this.clock.now() < repeat.nextAt) {
      const rival = rivals.length ? `The field manager ${listSome(rivals)}` : 'Another client';
      throw new Contested(`${rival} keeps changing ${subject}, so the agent restores it only from time to time.`);
    }
    const answer = await send();
    this.#record(subject, wanted, (repeat?.writes ?? 0) + 1);
    return answer;
  }

  #isCalm({ nextAt }: History): boolean {
    return this.clock.now() > nextAt + CALM_MS;
  }

  #record(subject: string, content: string, writes: number): void {
    const delay = writes < FREE_WRITES ? 0 : backoffDelay(BACKOFF, writes - FREE_WRITES + 1);
    this.#histories.delete(subject);
    this.#histories.set(subject, { content, writes, nextAt: this.clock.now() + delay });
    for (const [oldest, history] of this.#histories) {
      if (!this.#isCalm(history)) break;
      this.#histories.delete(oldest);
    }
  }
}
