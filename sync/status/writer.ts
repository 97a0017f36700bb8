// Publishes the findings: in the status ConfigMap, as metrics, and as an Event when the reason of Ready changes.
import { prettyJson, sameJson } from '../../base/json.ts';
import type { AgentConfig } from '../../contract/config.ts';
import { NAMES, STATUS_KEY } from '../../contract/names.ts';
import { parseStatus, type AgentStatus, type Condition } from '../../contract/status.ts';
import type { Informer } from '../../kube/informer.ts';
import type { DataObject, KubeObject } from '../../kube/resources.ts';
import { ownedMetadata } from '../config-map.ts';
import type { SessionBase } from '../context.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { metrics } from '../metrics.ts';
import { composeStatus, earliestWriteAt, type WriteHistory } from './compose.ts';

export interface StatusObject extends KubeObject {
  readonly status?: AgentStatus;
}

export const toStatusObject = ({ metadata: { name, namespace, resourceVersion }, data }: DataObject): StatusObject => ({
  metadata: { name, namespace, resourceVersion },
  status: parseStatus(data?.[STATUS_KEY]),
});

type Options = Pick<SessionBase, 'findings' | 'events' | 'teardownRecord' | 'clock' | 'configMap'> & {
  readonly config: () => AgentConfig | undefined;
};

function updateMetrics({ conditions, tokenIssuedAt, teardown, nodes, nodeClaims, vcpus }: AgentStatus): void {
  const epochSeconds = (time?: string): number => Date.parse(time ?? '') / 1000 || 0;
  for (const { type, status } of conditions) {
    const gauge = type === 'Ready' ? metrics.ready : metrics.condition.labels(type);
    gauge.set(Number(status === 'True'));
  }
  metrics.tokenIssued.set(epochSeconds(tokenIssuedAt));
  metrics.teardownStarted.set(teardown?.finished ? 0 : epochSeconds(teardown?.startedAt));
  metrics.leaked.set(teardown?.leakedInstances.length ?? 0);
  metrics.nodes.set(nodes);
  metrics.nodeClaims.set(nodeClaims);
  metrics.vcpus.set(vcpus);
}

export class StatusWriter implements Reconciler {
  readonly name = 'status';
  #last?: WriteHistory['last'];

  constructor(
    private readonly options: Options,
    private readonly statusMap: Informer<StatusObject>,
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
    updateMetrics(status);
    if (!this.statusMap.current || !configMap.get() || sameJson(status, stored)) return {};
    const wait = earliestWriteAt(status, { startedAt: findings.startedAt, stored, last: this.#last }) - clock.now();
    if (wait > 0) return { retryInMs: wait };
    await this.#write(status);
    await this.#announce(status.conditions[0], stored?.conditions[0]);
    return {};
  }

  async #write(status: AgentStatus): Promise<void> {
    const { client, resource } = this.statusMap;
    const object = { metadata: ownedMetadata(this.options, NAMES.status), data: { [STATUS_KEY]: prettyJson(status) } };
    this.statusMap.remember(await client.apply(resource, object));
    this.#last = { at: this.options.clock.now(), status };
  }

  async #announce(ready?: Condition, before?: Condition): Promise<void> {
    if (!ready || ready.status === 'Unknown' || ready.reason === before?.reason) return;
    await this.options.events.record(ready.status === 'True' ? 'Normal' : 'Warning', ready.reason, ready.message);
  }
}
