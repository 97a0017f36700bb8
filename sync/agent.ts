// Follows the config, and runs a session for it.
import type { Logger } from 'pino';
import { parseConfig, type AgentConfig } from '../contract/config.ts';
import { CONFIG_KEY, NAMES, VERSION } from '../contract/names.ts';
import type { KubeClient } from '../kube/client.ts';
import { Informers, type Informer } from '../kube/informer.ts';
import { CONFIG_MAPS, type DataObject } from '../kube/resources.ts';
import { bad, good, Loop, unknown, type Observer, type Outcome } from './loop.ts';
import { metrics } from './metrics.ts';
import { Reporter } from './reporter.ts';
import { identityOf, Session } from './session.ts';

export interface AgentOptions {
  readonly namespace: string;
  readonly targetKubeconfig?: string;
  readonly watchTimeout: number;
}

export class Agent {
  readonly #management: Informers;
  readonly #configMap: Informer<DataObject>;
  readonly #reporter: Reporter;
  readonly #loops: Loop[];
  #parsed?: { from: DataObject; config?: AgentConfig };
  #config?: AgentConfig;
  #session?: Session;

  constructor(
    client: KubeClient,
    private readonly options: AgentOptions,
    private readonly log: Logger,
  ) {
    const { namespace } = options;
    // Every change queues every reconciler. A pass with nothing to do reads only caches.
    const onChange = (): void => {
      for (const loop of this.#loops) loop.trigger();
      this.#session?.trigger();
    };
    this.#management = new Informers(client, { onChange, watchSeconds: options.watchTimeout });
    this.#configMap = this.#management.watch(CONFIG_MAPS, { namespace, name: NAMES.agent });
    this.#reporter = new Reporter({
      namespace,
      log,
      management: this.#management,
      configMap: this.#configMap,
      config: () => this.#config,
    });
    this.#loops = [
      new Loop({ name: 'config', condition: 'ConfigValid', reconcile: () => this.#follow() }, this.#observe),
      new Loop(this.#reporter, this.#observe),
    ];
    metrics.info.set({ version: VERSION }, 1);
  }

  /** A guest that is not up yet does not make the pod unready: that would hold up the sync that it waits for. */
  get ready(): boolean {
    return this.#configMap.current && !!this.#session;
  }

  /** If the config has gone, the agent is being removed, and nobody else would release its finalizer. */
  async stop(): Promise<void> {
    for (const loop of this.#loops) loop.stop();
    this.#session?.stop();
    if (this.#session && !(await this.#configMap.client.get(this.#configMap.resource, NAMES.agent)))
      await this.#session.platform.hold(false);
  }

  readonly #observe: Observer = ({ name, condition }, result, verdict) => {
    metrics.reconciles.inc({ reconciler: name, result });
    if (verdict && condition) this.#reporter.set(condition, verdict);
    else if (verdict) this.log.warn({ reconciler: name, detail: verdict.message }, 'pass failed');
  };

  async #follow(): Promise<Outcome> {
    const { listed, error } = this.#configMap;
    if (!listed)
      return {
        verdict: error
          ? bad('ManagementUnreachable', error, "Check the pod's network and RBAC.")
          : unknown('Starting', 'Reading the config.'),
      };
    const from = this.#configMap.get();
    if (!from) {
      await this.#session?.platform.hold(false);
      this.#session?.stop();
      this.#session = undefined;
      return {
        verdict: bad(
          'ConfigMissing',
          `The ConfigMap ${NAMES.agent} does not exist in ${this.options.namespace}.`,
          "Sync the cluster's directory.",
        ),
      };
    }
    if (this.#parsed?.from !== from) this.#parsed = { from, config: parseConfig(from.data?.[CONFIG_KEY]) };
    const { config } = this.#parsed;
    if (!config) {
      return {
        verdict: bad(
          'ConfigInvalid',
          `This agent cannot read ${CONFIG_KEY} in the ConfigMap ${NAMES.agent}, and keeps to the last config that it could.`,
          'Render and sync it again, with the release that the agent runs.',
        ),
      };
    }
    const changed = config !== this.#config;
    this.#config = config;
    if (this.#session?.identity !== identityOf(config)) {
      this.#session?.stop();
      const base = {
        ...this.options,
        log: this.log,
        management: this.#management,
        reporter: this.#reporter,
        configMap: this.#configMap,
        config: () => this.#config ?? config,
      };
      this.#session = new Session(base, this.#observe);
    } else if (changed) this.#management.hooks.onChange();
    return { verdict: good('Valid', 'The config is valid.') };
  }
}
