// The reconcilers and watches for one config. A change to the cluster's identity or platform starts a new session.
import { Ec2 } from '../aws/ec2.ts';
import type { AgentConfig } from '../contract/config.ts';
import { Informers } from '../kube/informer.ts';
import { ActivityReconciler } from './activity.ts';
import { BundleReconciler } from './bundle/reconciler.ts';
import { ClassReconciler } from './classes/reconciler.ts';
import type { Base, Context, Platform } from './context.ts';
import { CsrReconciler } from './csr/reconciler.ts';
import { Guest } from './guest.ts';
import { hostedPlatform } from './hosted/platform.ts';
import { bad, good, Loop, unknown, type Observer, type Reconciler } from './loop.ts';
import { standalonePlatform } from './standalone/platform.ts';
import { TeardownReconciler } from './teardown.ts';

export const identityOf = ({ infraID, region, roleARN, platform }: AgentConfig): string =>
  JSON.stringify([infraID, region, roleARN, platform]);

/** Says whether the guest answers, and counts its nodes. */
function guestReconciler({ guest, reporter }: Context): Reconciler {
  let answered = false;
  return {
    name: 'guest',
    condition: 'GuestReachable',
    reconcile() {
      // When one watch gets through again, the others need not sit out their backoff.
      if (guest.nodes.current && !answered) guest.informers.each((informer) => informer.poke());
      answered = guest.nodes.current;
      if (guest.current) reporter.note(guest.counts());
      const down =
        guest.error &&
        bad(
          'GuestUnreachable',
          guest.error,
          'This is normal while a control plane starts. If it lasts, check its kube-apiserver.',
        );
      return Promise.resolve({
        verdict: guest.current
          ? good('Reachable', 'The guest answers.')
          : down || unknown('Connecting', 'Connecting to the guest.'),
      });
    },
  };
}

export class Session {
  readonly identity: string;
  readonly platform: Platform;
  readonly #loops: Loop[];
  readonly #management: Informers;

  constructor(outer: Base, observe: Observer) {
    const config = outer.config();
    this.identity = identityOf(config);
    this.#management = new Informers(outer.management.client, outer.management.hooks);
    const base = { ...outer, management: this.#management };
    const platform =
      config.platform.type === 'hosted'
        ? hostedPlatform(base, config.platform)
        : standalonePlatform(base, config.platform);
    const activity = new ActivityReconciler(base, platform);
    const ec2 = new Ec2(config.region, { roleARN: config.roleARN, token: () => platform.webIdentityToken() });
    const context: Context = {
      ...base,
      platform,
      ec2,
      guest: new Guest(platform.guest),
      mode: () => (this.#stopped ? 'waiting' : activity.mode()),
    };
    const reconcilers: Reconciler[] = [
      new ClassReconciler(context),
      new CsrReconciler(context),
      activity,
      guestReconciler(context),
      new BundleReconciler(context),
      new TeardownReconciler(context),
      ...platform.reconcilers(context),
    ];
    base.reporter.types = [
      'ConfigValid',
      'BootDataValid',
      'TokenCurrent',
      ...reconcilers.flatMap(({ condition }) => condition ?? []),
    ];
    this.platform = platform;
    this.#loops = reconcilers.map((reconciler) => new Loop(reconciler, observe));
  }

  #stopped = false;

  trigger(): void {
    for (const loop of this.#loops) loop.trigger();
  }

  stop(): void {
    this.#stopped = true;
    for (const loop of this.#loops) loop.stop();
    for (const informers of [this.#management, this.platform.guest]) informers.each((informer) => informer.stop());
  }
}
