// Publishes the findings: in the status ConfigMap, as metrics, and as an Event when the reason of Ready changes.
import { describeError } from '../../core/base/errors.ts';
import { prettyJson, sameJson } from '../../core/base/json.ts';
import type { AgentConfig } from '../../core/contract/config.ts';
import { NAMES, STATUS_KEY, SUMMARY_KEYS } from '../../core/contract/names.ts';
import type { AgentStatus, Condition } from '../../core/contract/status.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import { ownedMetadata } from '../config-map.ts';
import type { SessionBase } from '../context.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { composeStatus, earliestWriteAt, type WriteHistory } from './compose.ts';
import { updateGauges } from './gauges.ts';
import type { StatusObject } from './stored.ts';

function summarizeReadiness({ conditions: [ready] }: AgentStatus): object {
  return {
    [SUMMARY_KEYS.ready]: ready?.status,
    [SUMMARY_KEYS.reason]: ready?.reason,
    [SUMMARY_KEYS.message]: ready?.message,
  };
}

type Options = Pick<SessionBase, 'findings' | 'events' | 'teardownRecord' | 'clock' | 'configMap'> & {
  readonly config: () => AgentConfig | undefined;
};

export class StatusWriter implements Reconciler {
  readonly name = 'status';
  #last?: WriteHistory['last'];
  /** Whether the stored status is known to be this process's view, but for a write that is about to be made. */
  published = false;
  /** Why the last write failed. */
  error?: string;

  constructor(
    private readonly options: Options,
    private readonly statusMap: Informer<StatusObject>,
    private readonly onChange: () => void,
  ) {}

  async reconcile(): Promise<Outcome> {
    const { findings, teardownRecord, config, configMap, clock } = this.options;
    const stored = this.statusMap.get()?.status;
    const input = {
      verdicts: findings.verdicts(),
      facts: findings.facts(),
      teardown: teardownRecord.get(),
      config: config(),
      stored,
    };
    const status = composeStatus(input, clock.now());
    updateGauges(status, input.config);
    if (!this.statusMap.current || !configMap.get()) {
      this.published = false;
      return {};
    }
    // After a failure, write in any case: only a write that succeeds shows that the failure is over.
    if (!this.error && this.#holds(status)) {
      this.published = true;
      return {};
    }
    const wait = earliestWriteAt(status, { startedAt: findings.startedAt, stored, last: this.#last }) - clock.now();
    if (wait > 0) return { retryInMs: wait };
    await this.#write(status);
    await this.#announce(status.conditions[0], stored?.conditions[0]);
    return {};
  }

  #holds(status: AgentStatus): boolean {
    const stored = this.statusMap.get();
    return !!stored?.hasSummary && sameJson(status, stored.status);
  }

  async #write(status: AgentStatus): Promise<void> {
    const { client, resource } = this.statusMap;
    const object = {
      metadata: ownedMetadata(this.options, NAMES.status),
      data: { [STATUS_KEY]: prettyJson(status), ...summarizeReadiness(status) },
    };
    try {
      this.statusMap.remember(await client.apply(resource, object));
      this.#last = { at: this.options.clock.now(), status };
      this.#setError(undefined);
    } catch (error) {
      this.#setError(`The agent cannot write its status: ${describeError(error)}`);
      throw error;
    }
  }

  #setError(error: string | undefined): void {
    this.published = !error;
    if (error === this.error) return;
    this.error = error;
    this.onChange();
  }

  async #announce(ready?: Condition, before?: Condition): Promise<void> {
    if (!ready || ready.status === 'Unknown' || ready.reason === before?.reason) return;
    await this.options.events.record(ready.status === 'True' ? 'Normal' : 'Warning', ready.reason, ready.message);
  }
}
