import { Schedule } from '../../core/base/clock.ts';
import { describeError } from '../../core/base/errors.ts';
import { sameJson } from '../../core/base/json.ts';
import type { KubeClient } from '../../clients/kube/client.ts';
import { SECRETS, within, type DataObject } from '../../clients/kube/resources.ts';
import type { SessionBase } from '../context.ts';
import type { Outcome } from '../loop.ts';
import { LOADING, requestFailed, toBootSecret, type BootReading, type BootSecret } from './source.ts';

interface Fetched {
  readonly name: string;
  /** The number of the request, so that a slow answer does not replace a later one. */
  readonly sequence: number;
  readonly secret?: BootSecret;
  readonly error?: string;
}

/**
 * The userData Secret, fetched at intervals. Its name is not known in advance, so the right to watch it would be the
 * right to list and watch every Secret of its namespace.
 */
export class PolledSecret {
  readonly #schedule: Schedule;
  #fetched?: Fetched;
  #requests = 0;

  constructor(
    private readonly base: Pick<SessionBase, 'clock' | 'checkIntervalMs' | 'management'>,
    private readonly fetch: (name: string) => Promise<BootSecret | undefined>,
  ) {
    this.#schedule = new Schedule(base.clock, base.checkIntervalMs);
  }

  /** The Secret of this name as it was last fetched, or why it cannot be read. */
  read(name: string): { secret?: BootSecret; unreadable?: BootReading } {
    if (this.#fetched?.name !== name) return { unreadable: LOADING };
    const { secret, error } = this.#fetched;
    return error ? { unreadable: requestFailed(error) } : { secret };
  }

  async poll(name: string): Promise<Outcome> {
    if (this.#fetched?.name !== name || this.#fetched.error || this.#schedule.isDue()) await this.refresh(name);
    return { retryInMs: this.#schedule.remainingMs() };
  }

  /** Fetches it now, and returns whether it was as before. */
  async refresh(name: string): Promise<boolean> {
    const sequence = ++this.#requests;
    const before = this.#fetched;
    try {
      const secret = await this.fetch(name);
      this.#store({ name, sequence, secret });
      return before?.name === name && sameJson(before.secret, secret);
    } catch (error) {
      this.#store({ name, sequence, error: describeError(error) });
      throw error;
    }
  }

  #store(fetched: Fetched): void {
    const before = this.#fetched;
    if (before && before.sequence > fetched.sequence) return;
    this.#fetched = fetched;
    this.#schedule.markDone();
    if (!sameJson({ ...before, sequence: 0 }, { ...fetched, sequence: 0 })) this.base.management.hooks.onChange();
  }
}

export async function getBootSecret(
  client: KubeClient,
  namespace: string,
  name: string,
  key: string,
): Promise<BootSecret | undefined> {
  const secret = await client.get<DataObject>(within(namespace, SECRETS), name);
  return secret && toBootSecret(key)(secret);
}
