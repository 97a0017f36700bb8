/** A clock that moves only when a test says so. */
export class TestClock {
  #now = Date.parse('2026-01-01T00:00:00Z');
  #timers = new Set();

  now = () => this.#now;

  after(delayMs, action) {
    const timer = { at: this.#now + delayMs, action };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  }

  /** Moves time, runs the timers that are then due, and lets the work that they start run until it has to wait. */
  async advance(ms = 0) {
    this.#now += ms;
    for (const timer of [...this.#timers].filter(({ at }) => at <= this.#now)) {
      this.#timers.delete(timer);
      timer.action();
    }
    for (let turn = 0; turn < 3; turn++) await new Promise(setImmediate);
  }
}
