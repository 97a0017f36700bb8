// The reconcilers and watches for one config. A change to the cluster's identity or platform starts a new session.
import { Ec2 } from '../aws/ec2.ts';
import type { AgentConfig } from '../contract/config.ts';
import { Informers } from '../kube/informer.ts';
import { BundleReconciler } from './bundle/reconciler.ts';
import { ClassReconciler } from './classes/reconciler.ts';
import type { ClusterAdapter, Context, SessionBase } from './context.ts';
import { CsrReconciler } from './csr/reconciler.ts';
import { GuestCache } from './guest.ts';
import { hostedAdapter } from './hosted/adapter.ts';
import { Loop, type Observer, type Reconciler } from './loop.ts';
import { allows } from './mode/modes.ts';
import { ModeReconciler } from './mode/reconciler.ts';
import { ModeWatcher } from './mode/watcher.ts';
import { ReachabilityReconciler } from './reachability.ts';
import { standaloneAdapter } from './standalone/adapter.ts';
import { TeardownReconciler } from './teardown/reconciler.ts';

export const identityOf = ({ infraID, region, roleARN, platform }: AgentConfig): string =>
  JSON.stringify([infraID, region, roleARN, platform]);

export class Session {
  readonly identity: string;
  readonly adapter: ClusterAdapter;
  readonly #loops: Loop[];
  readonly #management: Informers;
  readonly #modeWatcher: ModeWatcher;

  constructor(outer: SessionBase, observe: Observer) {
    const config = outer.config();
    const { platform } = config;
    this.identity = identityOf(config);
    this.#management = new Informers(outer.management.client, outer.management.hooks);
    const base = { ...outer, management: this.#management };
    this.adapter = platform.type === 'hosted' ? hostedAdapter(base, platform) : standaloneAdapter(base, platform);
    this.#modeWatcher = new ModeWatcher(base, this.adapter);
    const context: Context = {
      ...base,
      adapter: this.adapter,
      ec2: new Ec2(config.region, { roleARN: config.roleARN, token: () => this.adapter.webIdentityToken() }),
      guest: new GuestCache(this.adapter.guestInformers),
      mode: () => this.#modeWatcher.mode(),
      may: (write) => allows(this.#modeWatcher.mode(), write),
    };
    const reconcilers: Reconciler[] = [
      new ClassReconciler(context),
      new CsrReconciler(context),
      new ModeReconciler(context, this.#modeWatcher),
      new ReachabilityReconciler(context),
      new BundleReconciler(context),
      new TeardownReconciler(context),
      ...this.adapter.reconcilers(context),
    ];
    const conditions = reconcilers.flatMap(({ condition }) => condition ?? []);
    base.findings.expect(['ConfigValid', 'BootDataValid', 'TokenCurrent', ...conditions]);
    this.#loops = reconcilers.map((reconciler) => new Loop(reconciler, observe, base.clock));
  }

  trigger(): void {
    for (const loop of this.#loops) loop.trigger();
  }

  stop(): void {
    this.#modeWatcher.stop();
    for (const loop of this.#loops) loop.stop();
    for (const informers of [this.#management, this.adapter.guestInformers])
      informers.each((informer) => informer.stop());
  }
}
