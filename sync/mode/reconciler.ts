// Reports the mode, and does what it calls for on the management cluster: the finalizer, and Karpenter's scale.
import { NAMES, PRODUCT } from '../../contract/names.ts';
import type { Informer } from '../../kube/informer.ts';
import { DEPLOYMENTS, type Deployment, type KubeObject } from '../../kube/resources.ts';
import type { Context } from '../context.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { metrics } from '../metrics.ts';
import { allows } from './modes.ts';
import { activeVerdict } from './verdict.ts';
import type { ModeWatcher } from './watcher.ts';

/** The field manager that scales Karpenter to zero. It tells a later agent that it may scale Karpenter up again. */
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

export class ModeReconciler implements Reconciler {
  /** Users' dashboards know it by this name, as a label of `reconciles_total`. */
  readonly name = 'activity';
  readonly condition = 'Active';
  readonly #karpenter: Informer<Scale>;

  constructor(
    private readonly context: Context,
    private readonly watcher: ModeWatcher,
  ) {
    const { management, namespace } = context;
    this.#karpenter = management.watch(DEPLOYMENTS, { namespace, name: NAMES.karpenter, trim: toScale });
  }

  async reconcile(): Promise<Outcome> {
    const { adapter, clock, teardownRecord } = this.context;
    const mode = this.context.mode();
    metrics.mode.reset();
    metrics.mode.set({ mode }, 1);
    if (allows(mode, 'standDown')) {
      await adapter.setFinalizer(false);
      if (!this.#karpenter.listed) return {};
      await this.#stopKarpenter();
    }
    if (allows(mode, 'startKarpenter') && this.#karpenter.get()?.stoppedByAgent) await this.#scale(1);
    if (allows(mode, 'addFinalizer')) await adapter.setFinalizer(true);
    const lifecycle = adapter.lifecycle();
    return {
      verdict: activeVerdict(mode, {
        ...lifecycle,
        builtIn: this.watcher.builtInDeployments(),
        teardown: teardownRecord.get(),
      }),
      retryInMs: mode === 'paused' ? lifecycle.pausedUntil - clock.now() : undefined,
    };
  }

  async #stopKarpenter(): Promise<void> {
    const { adapter } = this.context;
    // Scale Karpenter to zero as well: deleting its Secret does not revoke the tokens already in its memory.
    if (this.#karpenter.get()?.replicas && adapter.karpenterHasAccess()) await this.#scale(0);
    await adapter.withdrawAccess();
  }

  async #scale(replicas: number): Promise<void> {
    const { client, resource } = this.#karpenter;
    const scale = {
      apiVersion: 'autoscaling/v1',
      kind: 'Scale',
      metadata: { name: NAMES.karpenter },
      spec: { replicas },
    };
    // Use server-side apply, because a merge patch that sets 0 replicas records no field manager.
    await client.apply(resource, scale, { subresource: 'scale', manager: replicas ? PRODUCT : STOPPER });
    await this.#karpenter.refresh();
    this.context.log.info({ replicas }, 'scaled Karpenter');
  }
}
