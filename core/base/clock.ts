/** The source of time. Code with a deadline takes one, so that a test can move time instead of waiting for it. */
export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number;
  /** Runs the action once after a delay. Returns a function that cancels it. */
  after(delayMs: number, action: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  after(delayMs, action) {
    const timer = setTimeout(action, delayMs);
    return () => clearTimeout(timer);
  },
};

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;

export const isoTime = (epochMs: number): string => new Date(epochMs).toISOString();

/** Says when something that is done at intervals is due again. It is due at first. */
export class Schedule {
  #doneAt?: number;

  constructor(
    private readonly clock: Clock,
    private readonly intervalMs: number,
  ) {}

  /** Never negative. */
  remainingMs(): number {
    return this.#doneAt === undefined ? 0 : Math.max(this.#doneAt + this.intervalMs - this.clock.now(), 0);
  }

  isDue(): boolean {
    return this.remainingMs() === 0;
  }

  markDone(): void {
    this.#doneAt = this.clock.now();
  }

  makeDue(): void {
    this.#doneAt = undefined;
  }
}
