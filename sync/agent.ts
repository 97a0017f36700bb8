// Follows the config, and runs a session for it.
import { withTimeout } from 'es-toolkit';
import type { Logger } from 'pino';
import { SECOND_MS, systemClock } from '../core/base/clock.ts';
import { FIRST_FORMAT_WITH_MARKS, type AgentConfig } from '../core/contract/config.ts';
import { CONFIG_KEY, NAMES, VERSION } from '../core/contract/names.ts';
import { hasStatus, type KubeClient } from '../clients/kube/client.ts';
import { Informers, type Informer } from '../clients/kube/informer.ts';
import { CONFIG_MAPS, DEPLOYMENTS, toApiPath, within, type DataObject } from '../clients/kube/resources.ts';
import { toConfigObject } from './config-map.ts';
import { ConnectionCheck } from './connection-check.ts';
import type { SessionBase } from './context.ts';
import { EventSink } from './events.ts';
import { HoldSwitch } from './hold.ts';
import { Loop, type Observer, type Reconciler } from './loop.ts';
import { metrics } from './metrics.ts';
import { RolloutOrders } from './orders.ts';
import { sessionIdentity, Session } from './session.ts';
import { Findings } from './status/findings.ts';
import { toStatusObject } from './status/stored.ts';
import { StatusWriter } from './status/writer.ts';
import { TeardownRecord } from './teardown/record.ts';
import { bad, healthy, unknown, type Verdict } from './verdict.ts';
import { WriteGuard } from './write-guard.ts';

/** An agent that is stopping does not wait longer for a management cluster that says nothing. */
const SILENCE_MS = 3000;

export interface AgentOptions {
  readonly namespace: string;
  readonly targetKubeconfig?: string;
  /** In seconds. */
  readonly watchTimeout: number;
  readonly checkInterval: number;
}

export class Agent {
  readonly #base: Omit<SessionBase, 'config'>;
  readonly #loops: Loop[];
  readonly #statusWriter: StatusWriter;
  #config?: AgentConfig;
  #session?: Session;

  constructor(client: KubeClient, options: AgentOptions, log: Logger, clock = systemClock) {
    const { namespace, targetKubeconfig } = options;
    // Every change queues every reconciler. A pass with nothing to do reads only caches.
    const onChange = (): void => {
      for (const loop of this.#loops) loop.trigger();
      this.#session?.trigger();
    };
    const management = new Informers(client, { onChange, watchSeconds: options.watchTimeout });
    const statusMap = management.watch(CONFIG_MAPS, { namespace, name: NAMES.status, trim: toStatusObject });
    this.#base = {
      namespace,
      targetKubeconfig,
      log,
      clock,
      management,
      writeGuard: new WriteGuard(clock),
      checkIntervalMs: options.checkInterval * SECOND_MS,
      configMap: management.watch(CONFIG_MAPS, { namespace, name: NAMES.agent, trim: toConfigObject }),
      orders: new RolloutOrders(management, namespace),
      hold: new HoldSwitch(management, namespace, clock),
      findings: new Findings({ log, clock, onChange, stored: () => statusMap.get()?.status }),
      events: new EventSink(client, namespace, log, clock),
      teardownRecord: new TeardownRecord(statusMap, onChange),
    };
    this.#statusWriter = new StatusWriter({ ...this.#base, config: () => this.#config }, statusMap, onChange);
    const reconcilers: Reconciler[] = [
      new ConnectionCheck({
        name: 'management-probe',
        client,
        path: toApiPath(this.#base.configMap.resource, NAMES.agent),
        informers: () => this.#managementInformers(),
        clock,
        intervalMs: this.#base.checkIntervalMs,
      }),
      {
        name: 'management',
        condition: 'ManagementReachable',
        reconcile: () => Promise.resolve({ verdict: this.#managementVerdict() }),
      },
      { name: 'config', condition: 'ConfigValid', reconcile: async () => ({ verdict: await this.#followConfig() }) },
      this.#statusWriter,
    ];
    this.#loops = reconcilers.map((reconciler) => new Loop(reconciler, this.#observe, clock));
    metrics.info.set({ version: VERSION }, 1);
  }

  /**
   * Readers trust the status only while the pod is ready, so it is unready whenever the stored status may be out of
   * date. It does not need its guest: otherwise the engine's sync would not finish while a control plane starts.
   */
  get ready(): boolean {
    return this.#base.configMap.current && !!this.#session && this.#statusWriter.published;
  }

  /**
   * A restart leaves everything to the next agent. If the config has gone, the agent is being removed, and nobody else would
   * release its finalizer. Marks cannot lapse by themselves, so they come off whenever no agent that knows them will follow.
   */
  async stop(): Promise<void> {
    for (const loop of this.#loops) loop.stop();
    this.#session?.stop();
    const future = this.#session && (await this.#findFuture());
    if (future === 'removed') await this.#session?.release();
    if (future === 'unguarded') await this.#session?.liftMarks();
    this.#base.management.stop();
  }

  async #findFuture(): Promise<'restarted' | 'unguarded' | 'removed'> {
    const { namespace, configMap } = this.#base;
    const { client, resource } = configMap;
    try {
      const live = await withTimeout(() => client.get<DataObject>(resource, NAMES.agent), SILENCE_MS);
      if (!live) return 'removed';
      const deployment = await client.get(within(namespace, DEPLOYMENTS), NAMES.agent);
      const isDowngraded = (toConfigObject(live).config?.format ?? Infinity) < FIRST_FORMAT_WITH_MARKS;
      return !deployment || deployment.metadata.deletionTimestamp || isDowngraded ? 'unguarded' : 'restarted';
    } catch (error) {
      // The engine has pruned the agent's account or its rights before its pod.
      if (hasStatus(error, 401, 403)) return 'unguarded';
      throw error;
    }
  }

  readonly #observe: Observer = ({ name, condition }, result, verdict) => {
    metrics.reconciles.inc({ reconciler: name, result });
    // A known cause says more than that nothing is known.
    if (result === 'unconfirmed' && condition && this.#base.findings.hasFailed(condition)) return;
    if (verdict && condition) this.#base.findings.set(condition, verdict);
    else if (verdict) this.#base.log.warn({ reconciler: name, detail: verdict.message }, 'pass failed');
  };

  #managementInformers(): Informer[] {
    return [...this.#base.management.all(), ...(this.#session?.managementInformers ?? [])];
  }

  #managementVerdict(): Verdict {
    const informers = this.#managementInformers();
    const error = informers.find((each) => each.error)?.error ?? this.#statusWriter.error;
    if (error) return bad('ManagementUnreachable', error);
    if (!informers.every((each) => each.listed)) return unknown('Starting', 'Reading the management cluster.');
    return healthy('Reachable', 'The management cluster answers.');
  }

  async #followConfig(): Promise<Verdict> {
    const { configMap, namespace } = this.#base;
    if (!configMap.listed) return unknown('Starting', 'Reading the config.');
    const object = configMap.get();
    if (!object) {
      await this.#endSession();
      return bad('ConfigMissing', `The ConfigMap ${NAMES.agent} does not exist in ${namespace}.`);
    }
    if (!object.config) {
      return bad(
        'ConfigInvalid',
        `This agent cannot read ${CONFIG_KEY} in the ConfigMap ${NAMES.agent}, and keeps to the last config that it could.`,
      );
    }
    this.#useConfig(object.config);
    return healthy('Valid', 'The config is valid.');
  }

  async #endSession(): Promise<void> {
    await this.#session?.release();
    this.#session?.stop();
    this.#session = undefined;
  }

  #useConfig(config: AgentConfig): void {
    const changed = config !== this.#config;
    this.#config = config;
    if (this.#session?.identity !== sessionIdentity(config)) {
      this.#session?.stop();
      this.#session = new Session({ ...this.#base, config: () => this.#config ?? config }, this.#observe);
    } else if (changed) this.#base.management.hooks.onChange();
  }
}
