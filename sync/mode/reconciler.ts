// Reports the mode, and does what it calls for on the management cluster: the finalizer, and Karpenter's scale.
import { NAMES, PRODUCT } from '../../contract/names.ts';
import type { Context } from '../context.ts';
import { STOPPER } from '../deployments.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { metrics } from '../metrics.ts';
import { allows } from './modes.ts';
import { activeVerdict } from './verdict.ts';
import type { ModeWatcher } from './watcher.ts';

export class ModeReconciler implements Reconciler {
  /** Users' dashboards know it by this name, as a label of `reconciles_total`. */
  readonly name = 'activity';
  readonly condition = 'Active';

  constructor(
    private readonly context: Context,
    private readonly watcher: ModeWatcher,
  ) {}

  async reconcile(): Promise<Outcome> {
    const { adapter, clock, teardownRecord } = this.context;
    const mode = this.context.mode();
    metrics.mode.reset();
    // Users' alerts and dashboards know both kinds of teardown by this one label.
    metrics.mode.set({ mode: allows(mode, 'removeNodes') ? 'teardown' : mode }, 1);
    if (allows(mode, 'standDown')) {
      await adapter.setFinalizer(false);
      if (!this.context.deployments.karpenter.listed) return {};
      await this.#stopKarpenter();
    }
    if (allows(mode, 'startKarpenter')) await this.#keepKarpenterScaled();
    if (allows(mode, 'addFinalizer')) await adapter.setFinalizer(true);
    const lifecycle = adapter.lifecycle();
    return {
      verdict: activeVerdict(mode, {
        ...lifecycle,
        builtIn: this.watcher.builtInDeployments(),
        drained: teardownRecord.finishedInThisProcess,
      }),
      retryInMs: mode === 'paused' ? lifecycle.pausedUntil - clock.now() : undefined,
    };
  }

  /** Where a sync could restart a Karpenter that has stood down, Git sets no replicas, and the agent does. */
  async #keepKarpenterScaled(): Promise<void> {
    const { karpenterReplicas, platform } = this.context.config();
    const deployment = this.context.deployments.karpenter.get();
    if (!deployment) return;
    const wanted = karpenterReplicas ?? 1;
    const setByGit = platform.type === 'hosted' && platform.credentials === 'agent';
    const ours = !setByGit && (karpenterReplicas !== undefined || deployment.scaledByAgent);
    // Zero replicas from anyone else is deliberate, as with HyperShift's debug annotation.
    if (deployment.stoppedByAgent || (ours && deployment.replicas && deployment.replicas !== wanted))
      await this.#scale(wanted);
  }

  async #stopKarpenter(): Promise<void> {
    const { adapter } = this.context;
    // Scale Karpenter to zero as well: deleting its Secret does not revoke the tokens already in its memory.
    if (this.context.deployments.karpenter.get()?.replicas && adapter.karpenterHasAccess()) await this.#scale(0);
    await adapter.withdrawAccess();
  }

  async #scale(replicas: number): Promise<void> {
    const { client, resource } = this.context.deployments.karpenter;
    const scale = {
      apiVersion: 'autoscaling/v1',
      kind: 'Scale',
      metadata: { name: NAMES.karpenter },
      spec: { replicas },
    };
    // Use server-side apply, because a merge patch that sets 0 replicas records no field manager.
    const options = { subresource: 'scale', manager: replicas ? PRODUCT : STOPPER };
    const contest = { subject: `the replicas of Deployment/${NAMES.karpenter}`, content: replicas };
    await this.context.writeGuard.write(contest, () => client.apply(resource, scale, options));
    await this.context.deployments.karpenter.refresh();
    this.context.log.info({ replicas }, 'scaled Karpenter');
  }
}
