// Collects what the reconcilers find, and writes it as status, Events, metrics and log lines.
import type { Logger } from 'pino';
import type { AgentConfig } from '../contract/config.ts';
import { messageOf } from '../contract/failure.ts';
import { sameJson, type StringMap } from '../contract/json.ts';
import { LABELS, NAMES, PRODUCT, STATUS_KEY, VERSION } from '../contract/names.ts';
import {
  CONDITION_TYPES,
  parseStatus,
  type AgentStatus,
  type Condition,
  type ConditionType,
} from '../contract/status.ts';
import type { Informer, Informers } from '../kube/informer.ts';
import { CONFIG_MAPS, EVENTS, pathOf, within, type DataObject } from '../kube/resources.ts';
import { CHECKING, good, unknown, type Outcome, type Reconciler, type Verdict } from './loop.ts';
import { metrics } from './metrics.ts';

const MIN_INTERVAL_MS = 250;
/** Two agents that see things differently would otherwise take turns without end. */
const CORRECTION_INTERVAL_MS = 10_000;
/** A restart should not show as a loss of readiness. */
const SETTLE_MS = 10_000;

type Facts = Partial<Pick<AgentStatus, 'amis' | 'tokenIssuedAt' | 'teardown' | 'nodes' | 'nodeClaims' | 'vcpus'>>;

export interface ReporterOptions {
  readonly namespace: string;
  readonly management: Informers;
  readonly configMap: Informer<DataObject>;
  readonly config: () => AgentConfig | undefined;
  readonly log: Logger;
}

export class Reporter implements Reconciler {
  readonly name = 'status';
  readonly #verdicts = new Map<ConditionType, Verdict>();
  readonly #stored: Informer<DataObject>;
  readonly #started = Date.now();
  #facts: Facts = {};
  #last?: { at: number; status: AgentStatus };
  /** Those of the running reconcilers. */
  types: readonly ConditionType[] = ['ConfigValid'];

  constructor(private readonly options: ReporterOptions) {
    this.#stored = options.management.watch(CONFIG_MAPS, { namespace: options.namespace, name: NAMES.status });
  }

  get loaded(): boolean {
    return this.#stored.listed;
  }

  /** What this process has found, over what an earlier one left in the status. */
  get facts(): Facts {
    const { amis, tokenIssuedAt, teardown, nodes, nodeClaims, vcpus } = this.#read() ?? {};
    return { amis, tokenIssuedAt, teardown, nodes, nodeClaims, vcpus, ...this.#facts };
  }

  verdict(type: ConditionType): Verdict | undefined {
    return this.#verdicts.get(type);
  }

  note(facts: Facts): void {
    const next = { ...this.#facts, ...facts };
    const same = sameJson(next, this.#facts) && Object.keys(next).length === Object.keys(this.#facts).length;
    this.#facts = next;
    if (!same) this.options.management.hooks.onChange();
  }

  set(type: ConditionType, verdict: Verdict): void {
    const before = this.#verdicts.get(type);
    if (before?.status === verdict.status && before.reason === verdict.reason && before.message === verdict.message)
      return;
    this.#verdicts.set(type, verdict);
    const { message, ...fields } = verdict;
    const starting = verdict.status === 'Unknown' && Date.now() < this.#started + SETTLE_MS;
    if (!starting && (before?.reason !== verdict.reason || verdict.status === 'False')) {
      this.options.log[verdict.status === 'False' ? 'warn' : 'info'](
        { condition: type, ...fields, detail: message },
        'condition changed',
      );
    }
    this.options.management.hooks.onChange();
  }

  /** Metadata for an object that goes when the agent's config goes. */
  ownedMetadata(name: string, labels: StringMap = {}): { name: string; labels: object; ownerReferences?: object[] } {
    const uid = this.options.configMap.get()?.metadata.uid;
    return {
      name,
      labels: { [LABELS.managedBy]: PRODUCT, [LABELS.infraID]: this.options.config()?.infraID, ...labels },
      ownerReferences: uid ? [{ apiVersion: 'v1', kind: 'ConfigMap', name: NAMES.agent, uid }] : undefined,
    };
  }

  /** An Event that cannot be written is logged, and holds nothing up. */
  async event(type: 'Normal' | 'Warning', reason: string, message: string): Promise<void> {
    const { namespace, management, log } = this.options;
    const now = new Date().toISOString();
    const involvedObject = { apiVersion: 'apps/v1', kind: 'Deployment', namespace, name: NAMES.agent };
    const body = {
      metadata: { generateName: `${NAMES.agent}.` },
      involvedObject,
      type,
      reason,
      message,
      count: 1,
      firstTimestamp: now,
      lastTimestamp: now,
      source: { component: NAMES.agent },
    };
    await management.client
      .request({ method: 'POST', path: pathOf(within(namespace, EVENTS)), body })
      .catch((error: unknown) => log.warn({ reason, error: messageOf(error) }, 'cannot record an event'));
  }

  async reconcile(): Promise<Outcome> {
    const stored = this.#read();
    const status = this.#compose(stored);
    this.#measure(status);
    if (!this.#stored.current || !this.options.configMap.get() || sameJson(status, stored)) return {};
    const repeated = stored && sameJson(withoutTimes(status), this.#last && withoutTimes(this.#last.status));
    const settling = stored && !this.#last && isProvisional(status) ? this.#started + SETTLE_MS : 0;
    const wait =
      Math.max(settling, (this.#last?.at ?? 0) + (repeated ? CORRECTION_INTERVAL_MS : MIN_INTERVAL_MS)) - Date.now();
    if (wait > 0) return { retryInMs: wait };
    const object = {
      metadata: this.ownedMetadata(NAMES.status),
      data: { [STATUS_KEY]: `${JSON.stringify(status, null, 2)}\n` },
    };
    this.#stored.remember(await this.#stored.client.apply(this.#stored.resource, object));
    this.#last = { at: Date.now(), status };
    const [ready, before] = [status.conditions[0], stored?.conditions[0]];
    if (ready && ready.status !== 'Unknown' && ready.reason !== before?.reason)
      await this.event(ready.status === 'True' ? 'Normal' : 'Warning', ready.reason, ready.message);
    return {};
  }

  #parsed?: { text?: string; status?: AgentStatus };

  #read(): AgentStatus | undefined {
    const text = this.#stored.get()?.data?.[STATUS_KEY];
    if (!this.#parsed || this.#parsed.text !== text) this.#parsed = { text, status: parseStatus(text) };
    return this.#parsed.status;
  }

  #compose(stored?: AgentStatus): AgentStatus {
    const types = CONDITION_TYPES.filter((type) => this.types.includes(type));
    const verdicts = types.map((type): [string, Verdict] => [
      type,
      this.#verdicts.get(type) ?? unknown('Starting', 'The agent is starting.'),
    ]);
    const first = (status: string): Verdict | undefined =>
      verdicts.find(([, verdict]) => verdict.status === status)?.[1];
    const ready = first('False') ?? first('Unknown') ?? good('Ready', 'Karpenter has all that it needs.');
    const conditions = [['Ready', ready] as [string, Verdict], ...verdicts].map(([type, verdict]): Condition => {
      const before = stored?.conditions.find((each) => each.type === type && each.status === verdict.status);
      return { type, ...verdict, lastTransitionTime: before?.lastTransitionTime ?? new Date().toISOString() };
    });
    const { nodes = 0, nodeClaims = 0, vcpus = 0, ...facts } = this.facts;
    const config = this.options.config();
    return {
      format: 1,
      cluster: config?.cluster,
      agentVersion: VERSION,
      karpenterVersion: config?.karpenterVersion,
      conditions,
      nodes,
      nodeClaims,
      vcpus,
      ...facts,
    };
  }

  #measure({ conditions, tokenIssuedAt, teardown, nodes, nodeClaims, vcpus }: AgentStatus): void {
    const epoch = (time?: string): number => Date.parse(time ?? '') / 1000 || 0;
    for (const { type, status } of conditions)
      (type === 'Ready' ? metrics.ready : metrics.condition.labels(type)).set(Number(status === 'True'));
    metrics.tokenIssued.set(epoch(tokenIssuedAt));
    metrics.teardownStarted.set(teardown?.finished ? 0 : epoch(teardown?.startedAt));
    metrics.leaked.set(teardown?.leakedInstances.length ?? 0);
    metrics.nodes.set(nodes);
    metrics.nodeClaims.set(nodeClaims);
    metrics.vcpus.set(vcpus);
  }
}

const isProvisional = ({ conditions }: AgentStatus): boolean =>
  conditions.every(({ status }) => status !== 'False') &&
  conditions.some(({ status, reason }) => status === 'Unknown' || reason === CHECKING);

const withoutTimes = (status: AgentStatus): object => ({
  ...status,
  conditions: status.conditions.map((each) => ({ ...each, lastTransitionTime: undefined })),
});
