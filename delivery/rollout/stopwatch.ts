import type { Clock } from '../../core/base/clock.ts';
import type { Waits } from './situation.ts';

export class Stopwatch implements Waits {
  readonly #first = new Map<string, number>();
  #earlier = new Map<string, number>();
  #present = new Map<string, number>();

  constructor(private readonly clock: Pick<Clock, 'now'>) {}

  /** Call this before each decision. */
  lap(): void {
    this.#earlier = this.#present;
    this.#present = new Map();
  }

  running(key: string): number {
    const since = this.#present.get(key) ?? this.#earlier.get(key) ?? this.clock.now();
    this.#present.set(key, since);
    return this.clock.now() - since;
  }

  total(key: string): number {
    const since = this.#first.get(key) ?? this.clock.now();
    this.#first.set(key, since);
    return this.clock.now() - since;
  }
}
