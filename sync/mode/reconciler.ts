// Reports the mode, and does what it calls for on the management cluster: the finalizer, and Karpenter's scale.
import { isoTime } from '../../core/base/clock.ts';
import { NAMES, PRODUCT } from '../../core/contract/names.ts';
import type { HandOverReconciler } from '../adoption/reconciler.ts';
import type { Context } from '../context.ts';
import { STOPPER } from '../deployments.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { metrics } from '../metrics.ts';
import { allows, type Mode } from './modes.ts';
import { activeVerdict } from './verdict.ts';
import type { ModeWatcher } from './watcher.ts';

export class ModeReconciler implements Reconciler {
  readonly name = 'mode';
  readonly condition = 'Active';
  #wasHeld = false;

  constructor(
    private readonly context: Context,
    private readonly watcher: ModeWatcher,
    private readonly handOver: Pick<HandOverReconciler, 'awaited'>,
  ) {}

  async reconcile(): Promise<Outcome> {
    const { adapter } = this.context;
    const mode = this.context.mode();
    metrics.mode.reset();
    metrics.mode.set({ mode }, 1);
    if (this.watcher.builtInDeployments().length) this.context.findings.note({ oursSince: undefined });
    if (allows(mode, 'standDown')) {
      await adapter.setFinalizer(false);
      if (!this.context.deployments.karpenter.listed) return {};
      await this.#stopKarpenter();
    }
    // Until the guest has been read, it may hold AutoNode's leftovers.
    if (this.context.guest.current) await this.#takeCharge(mode);
    return this.#report(mode);
  }

  async #takeCharge(mode: Mode): Promise<void> {
    const { adapter, findings, clock } = this.context;
    if (allows(mode, 'startKarpenter')) await this.#keepKarpenterScaled();
    if (!allows(mode, 'addFinalizer')) return;
    await adapter.setFinalizer(true);
    findings.note({ oursSince: findings.facts().oursSince ?? isoTime(clock.now()) });
  }

  /** Whether Karpenter has no pod, and no node is held. A guest that does not answer does not keep a cluster from moving. */
  #hasLetGo(): boolean {
    const { deployments, guest } = this.context;
    return (
      (deployments.karpenter.get()?.podless ?? true) && !(guest.current && guest.nodes.all().some(({ mark }) => mark))
    );
  }

  #report(mode: Mode): Outcome {
    const { adapter, clock, config, findings, teardownRecord, management } = this.context;
    const { pausedUntil } = adapter.lifecycle();
    const hold = this.context.hold.active();
    if (this.context.hold.source.listed) findings.note({ hold });
    const ends = [pausedUntil, Date.parse(hold?.until ?? '')].filter((time) => time > clock.now());
    // A hold ends without an event, and other reconcilers have to hear of it.
    if (this.#wasHeld && !hold) management.hooks.onChange();
    this.#wasHeld = !!hold;
    return {
      verdict: activeVerdict(mode, {
        pausedUntil,
        hold,
        builtIn: this.watcher.builtInDeployments(),
        drained: teardownRecord.finishedInThisProcess,
        stopped: this.#hasLetGo(),
        awaited: config().adopt ? this.handOver.awaited : undefined,
        adoption: findings.facts().adoption,
        leftovers: this.context.guest.hasAutoNodeLeftovers,
      }),
      retryInMs: ends.length ? Math.min(...ends) - clock.now() : undefined,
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
