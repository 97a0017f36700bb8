// Decides the agent's mode, and does what a mode calls for on the management side.
import { BUILT_IN_DEPLOYMENTS, NAMES, PRODUCT } from '../contract/names.ts';
import type { Informer } from '../kube/informer.ts';
import { DEPLOYMENTS, type Deployment, type KubeObject } from '../kube/resources.ts';
import type { Base, Mode, Platform } from './context.ts';
import { bad, good, unknown, type Outcome, type Reconciler } from './loop.ts';
import { metrics } from './metrics.ts';

/** As the manager of `replicas`, this name tells a later agent that it was an agent that stopped Karpenter. */
const STOPPER = `${PRODUCT}-stand-down`;

interface Scale extends KubeObject {
  replicas?: number;
  stoppedByAgent: boolean;
}

const toScale = ({ metadata: { name, namespace, resourceVersion, managedFields }, spec }: Deployment): Scale => ({
  metadata: { name, namespace, resourceVersion },
  replicas: spec?.replicas,
  stoppedByAgent: spec?.replicas === 0 && !!managedFields?.some(({ manager }) => manager === STOPPER),
});

export class ActivityReconciler implements Reconciler {
  readonly name = 'activity';
  readonly condition = 'Active';
  readonly #builtIn: Informer[];
  readonly #karpenter: Informer<Scale>;

  constructor(
    private readonly base: Base,
    private readonly platform: Platform,
  ) {
    const watch = (name: string): Informer<Scale> =>
      base.management.watch(DEPLOYMENTS, { namespace: base.namespace, name, trim: toScale });
    this.#builtIn = BUILT_IN_DEPLOYMENTS.map(watch);
    this.#karpenter = watch(NAMES.karpenter);
  }

  mode(): Mode {
    const { known, deleting, pausedUntil } = this.platform.lifecycle();
    if (
      !known ||
      !this.base.reporter.loaded ||
      !this.#builtIn.every((each) => each.listed) ||
      !this.base.configMap.get()
    )
      return 'waiting';
    if (this.#builtIn.some((each) => each.size)) return 'standing-down';
    // A pause must not block a deletion for good.
    if (deleting) return 'teardown';
    if (pausedUntil > Date.now()) return 'paused';
    return this.base.config().state === 'draining' ? 'teardown' : 'active';
  }

  async reconcile(): Promise<Outcome> {
    const mode = this.mode();
    metrics.mode.reset();
    metrics.mode.set({ mode }, 1);
    if (mode === 'waiting') return { verdict: unknown('Waiting', 'Waiting for the management cluster.') };
    if (mode === 'standing-down') return this.#standDown();
    const { pausedUntil, deleting } = this.platform.lifecycle();
    if (mode === 'paused') {
      const until = Number.isFinite(pausedUntil) ? ` until ${new Date(pausedUntil).toISOString()}` : '';
      return {
        retryInMs: pausedUntil - Date.now(),
        verdict: bad(
          'Paused',
          `The cluster is paused${until}. Only credentials and tokens are renewed.`,
          'Remove spec.pausedUntil from the HostedCluster.',
        ),
      };
    }
    if (this.#karpenter.get()?.stoppedByAgent) await this.#scale(1);
    if (mode === 'active') {
      await this.platform.hold(true);
      return { verdict: good('Active', 'The agent is at work.') };
    }
    if (deleting)
      return { verdict: bad('Deleting', 'The cluster is being deleted.', 'See the condition TeardownHealthy.') };
    const { finished, leakedInstances = [] } = this.base.reporter.facts.teardown ?? {};
    if (finished && !leakedInstances.length)
      return { verdict: bad('Drained', 'The cluster is drained.', 'Remove it from the fleet, or set state: active.') };
    return { verdict: bad('Draining', 'The cluster is draining.', 'See the condition TeardownHealthy.') };
  }

  async #standDown(): Promise<Outcome> {
    await this.platform.hold(false);
    if (!this.#karpenter.listed) return {};
    // A running pod would go on with the tokens that it has read.
    if (this.#karpenter.get()?.replicas && this.platform.karpenterHasAccess()) await this.#scale(0);
    await this.platform.withholdAccess();
    const names = this.#builtIn.flatMap((each) => each.get()?.metadata.name ?? []).join(' and ');
    const message = `The built-in Karpenter runs here (Deployment ${names}), and two would launch everything twice. Ours is stopped, and the guest is left alone.`;
    return {
      verdict: bad(
        'BuiltInKarpenter',
        message,
        'Turn the built-in one off (spec.autoNode on a HostedCluster), or take this cluster out of the fleet.',
      ),
    };
  }

  async #scale(replicas: number): Promise<void> {
    const { client, resource } = this.#karpenter;
    const scale = {
      apiVersion: 'autoscaling/v1',
      kind: 'Scale',
      metadata: { name: NAMES.karpenter },
      spec: { replicas },
    };
    // Applied, since a merge patch that sets 0 records no manager.
    await client.apply(resource, scale, { subresource: 'scale', manager: replicas ? PRODUCT : STOPPER });
    await this.#karpenter.confirm();
    this.base.log.info({ replicas }, 'scaled Karpenter');
  }
}
