import { sameJson } from '../../core/base/json.ts';
import type { TeardownProgress } from '../../core/contract/status.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import type { StatusObject } from '../status/stored.ts';

/**
 * How far a teardown has come. Its deadlines have to outlast a restart of the agent, so the record is stored as the
 * field `teardown` of the status, and a new process starts from there.
 */
export class TeardownRecord {
  /** Unset until this process first changes the record. */
  #own?: { progress?: TeardownProgress };

  constructor(
    private readonly statusMap: Pick<Informer<StatusObject>, 'listed' | 'get'>,
    private readonly onChange: () => void,
  ) {}

  /** Whether the record of an earlier process has been read, or is known not to exist. */
  get loaded(): boolean {
    return this.statusMap.listed;
  }

  /** Whether this process has itself seen the teardown finish. What an earlier one stored may no longer be so. */
  get finishedInThisProcess(): boolean {
    return !!this.#own?.progress?.finished;
  }

  get(): TeardownProgress | undefined {
    return this.#own ? this.#own.progress : this.statusMap.get()?.status?.teardown;
  }

  set(progress: TeardownProgress | undefined): void {
    const changed = !sameJson(progress, this.get());
    this.#own = { progress };
    if (changed) this.onChange();
  }
}
