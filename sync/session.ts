// The reconcilers and watches for one config. A change to the cluster's identity or platform starts a new session.
import { Ec2 } from '../clients/aws/ec2.ts';
import { describeError } from '../core/base/errors.ts';
import type { AgentConfig } from '../core/contract/config.ts';
import { Informers, type Informer } from '../clients/kube/informer.ts';
import { HandOverReconciler } from './adoption/reconciler.ts';
import { LiveProfiles } from './boot/profiles.ts';
import { BundleReconciler } from './bundle/reconciler.ts';
import { ClassReconciler } from './classes/reconciler.ts';
import { TenantClassEvents } from './classes/tenant-events.ts';
import { ConnectionCheck } from './connection-check.ts';
import type { ClusterAdapter, Context, SessionBase } from './context.ts';
import { CsrReconciler } from './csr/reconciler.ts';
import { watchDeployments } from './deployments.ts';
import { GuestCache } from './guest-cache.ts';
import { BacklogReconciler } from './health/backlog.ts';
import { JoinHealth } from './health/join-health.ts';
import { KarpenterHealth } from './health/karpenter.ts';
import { PoolHealth } from './health/pools.ts';
import { RevisionReconciler } from './health/revision.ts';
import { hostedAdapter } from './hosted/adapter.ts';
import { Loop, type Observer, type Reconciler } from './loop.ts';
import { allows } from './mode/modes.ts';
import { ModeReconciler } from './mode/reconciler.ts';
import { ModeWatcher } from './mode/watcher.ts';
import { ProbeReconciler } from './probe/reconciler.ts';
import { ReachabilityReconciler } from './reachability.ts';
import { NodeGuard } from './replacement/guard.ts';
import { liftAllMarks } from './replacement/marks.ts';
import { ReplacementReconciler } from './replacement/reconciler.ts';
import { LimitReconciler } from './limits/reconciler.ts';
import { TenantNotice } from './tenant-notice.ts';
import { standaloneAdapter } from './standalone/adapter.ts';
import { releaseClasses } from './teardown/class-finalizers.ts';
import { TeardownReconciler } from './teardown/reconciler.ts';

export const sessionIdentity = ({ infraID, region, roleARN, platform, gatedKinds }: AgentConfig): string =>
  JSON.stringify([infraID, region, roleARN, platform, gatedKinds]);

export class Session {
  readonly identity: string;
  readonly adapter: ClusterAdapter;
  readonly #log: SessionBase['log'];
  readonly #loops: Loop[];
  readonly #management: Informers;
  readonly #guest: GuestCache;
  readonly #modeWatcher: ModeWatcher;

  constructor(outer: SessionBase, observe: Observer) {
    this.#log = outer.log;
    const config = outer.config();
    const { platform } = config;
    this.identity = sessionIdentity(config);
    this.#management = new Informers(outer.management.client, outer.management.hooks);
    const base = { ...outer, management: this.#management };
    this.adapter = platform.type === 'hosted' ? hostedAdapter(base, platform) : standaloneAdapter(base, platform);
    const guest = new GuestCache(this.adapter.guestInformers, platform.type === 'hosted');
    this.#guest = guest;
    this.#modeWatcher = new ModeWatcher(base, this.adapter, guest);
    const parts: Omit<Context, 'profiles' | 'guard'> = {
      ...base,
      adapter: this.adapter,
      ec2: new Ec2(config.region, { roleARN: config.roleARN, token: () => this.adapter.webIdentityToken() }),
      guest,
      deployments: watchDeployments(base.management, base.namespace),
      mode: () => this.#modeWatcher.mode(),
      may: (write) => allows(this.#modeWatcher.mode(), write),
    };
    const context = { ...parts, profiles: new LiveProfiles(parts), guard: new NodeGuard(parts) };
    const certificates = new CsrReconciler(context);
    const bundle = new BundleReconciler(context);
    const karpenter = new KarpenterHealth(context);
    const handOver = new HandOverReconciler(context, bundle);
    const { guestInformers, bootProfiles } = this.adapter;
    const reconcilers: Reconciler[] = [
      ...bootProfiles.map(({ source }) => ({ name: 'boot-secret', reconcile: () => source.poll() })),
      new ClassReconciler(context, bundle),
      new TenantClassEvents(context),
      certificates,
      handOver,
      new ModeReconciler(context, this.#modeWatcher, handOver),
      new ReachabilityReconciler(context),
      new ConnectionCheck({
        name: 'guest-probe',
        client: guestInformers.client,
        path: '/api',
        informers: () => guestInformers.all(),
        clock: base.clock,
        intervalMs: base.checkIntervalMs,
      }),
      bundle,
      new TeardownReconciler(context),
      karpenter,
      new PoolHealth(context),
      new JoinHealth(context, certificates),
      new ReplacementReconciler(context, karpenter),
      new TenantNotice(context),
      new LimitReconciler(context, bundle),
      new BacklogReconciler(context),
      new RevisionReconciler(context, bundle, karpenter),
      new ProbeReconciler(context, certificates),
      ...this.adapter.reconcilers(context),
    ];
    const conditions = reconcilers.flatMap(({ condition }) => condition ?? []);
    base.findings.expect(['ManagementReachable', 'ConfigValid', 'BootDataValid', 'TokenCurrent', ...conditions]);
    this.#loops = reconcilers.map((reconciler) => new Loop(reconciler, observe, base.clock));
  }

  get managementInformers(): Informer[] {
    return this.#management.all();
  }

  liftMarks(): Promise<void> {
    return liftAllMarks(this.#guest.nodes).catch((error: unknown) =>
      this.#log.warn({ detail: describeError(error) }, 'cannot take the marks off the nodes'),
    );
  }

  /** Lets go of what nobody else would release once the agent and Karpenter have been removed. */
  async release(): Promise<void> {
    await this.liftMarks();
    await this.adapter.setFinalizer(false);
    // The config of an active cluster may have been deleted by mistake, and its token would die with its boot pools.
    if (this.#modeWatcher.state() !== 'active') await this.adapter.removeBootPools();
    // Another Karpenter, here or on another management cluster, uses the same finalizer on its classes.
    if (this.#modeWatcher.isGuestAnothers()) return;
    await releaseClasses(this.adapter.guestInformers.client).catch((error: unknown) =>
      this.#log.warn({ detail: describeError(error) }, "cannot take Karpenter's finalizer off the classes"),
    );
  }

  trigger(): void {
    for (const loop of this.#loops) loop.trigger();
  }

  stop(): void {
    this.#modeWatcher.stop();
    for (const loop of this.#loops) loop.stop();
    this.#management.stop();
    this.adapter.guestInformers.stop();
  }
}
