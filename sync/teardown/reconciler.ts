// Has Karpenter remove its nodes, and then lets the cluster go. Only at a deletion's deadline does it terminate instances itself.
import { describeError } from '../../core/base/errors.ts';
import { inParallel } from '../../core/base/parallel.ts';
import type { TeardownProgress } from '../../core/contract/status.ts';
import { Informer, refreshAll } from '../../clients/kube/informer.ts';
import type { Context } from '../context.ts';
import { CACHE_BEHIND, type Outcome, type Reconciler } from '../loop.ts';
import { healthy, unknown } from '../verdict.ts';
import { ClaimGate } from './claim-gate.ts';
import {
  drainStalled,
  ec2Blocker,
  inProgress,
  isGraceOver,
  isPastDeadline,
  isUnreachableTooLong,
  newProgress,
  paused,
  resumed,
  teardownOutcome,
  type Blocker,
  type Ec2Answer,
} from './decide.ts';
import { recordLeak } from './leak-record.ts';
import { NodeRemover } from './remover.ts';

const QUICK_POLL_MS = 500;
const POLL_MS = 2000;
const EC2_POLL_MS = 5000;
/** How often a teardown that has ended is checked again. */
const RECHECK_MS = 60_000;

const PARALLEL_TERMINATIONS = 8;

const NOT_STARTED = healthy('NotStarted', 'No teardown is under way.');
const areCurrent = async (...caches: Informer[]): Promise<boolean> =>
  (await Promise.all(caches.map((each) => each.refresh()))).every(Boolean);
const pollMsFor = ({ soon }: Blocker): number => (soon ? QUICK_POLL_MS : POLL_MS);

export class TeardownReconciler implements Reconciler {
  readonly name = 'teardown';
  readonly condition = 'TeardownHealthy';
  readonly #gate: ClaimGate;
  readonly #remover: NodeRemover;
  #unreachableSince?: number;
  /** By instance: what came of the agent's own attempt to terminate it. */
  readonly #tried = new Map<string, 'terminated' | 'failed'>();
  #lastAnswer?: Ec2Answer & { at: number };

  constructor(private readonly context: Context) {
    this.#gate = new ClaimGate(context);
    this.#remover = new NodeRemover(context, this.#gate);
  }

  async reconcile(): Promise<Outcome> {
    const { may, mode } = this.context;
    if (!may('removeNodes')) return this.#idle();
    const began = mode();
    const progress = await this.#begin();
    if (!progress) return CACHE_BEHIND;
    const blocker = await this.#advance(progress).catch((error: unknown): Blocker => ({
      what: `a request that fails: ${describeError(error)}`,
    }));
    if (mode() !== began) return CACHE_BEHIND;
    return this.#conclude(progress, blocker);
  }

  async #conclude(progress: TeardownProgress, blocker: Blocker | undefined): Promise<Outcome> {
    const { config, clock } = this.context;
    this.#noteReachability(blocker);
    if (!blocker) return this.#finish(progress);
    const pastDeadline = isPastDeadline(progress, config().teardown, clock.now());
    const unreachable = isUnreachableTooLong(config().teardown, clock.now(), this.#unreachableSince);
    if (progress.cause === 'draining') return this.#keepDraining(progress, blocker, pastDeadline || unreachable);
    const givesUp = pastDeadline || progress.finished || (unreachable && (await this.#hasNoInstances()));
    return givesUp ? this.#finish(progress, blocker) : { verdict: inProgress(blocker), retryInMs: pollMsFor(blocker) };
  }

  #noteReachability(blocker?: Blocker): void {
    if (blocker?.unreachable) this.#unreachableSince ??= this.context.clock.now();
    else this.#unreachableSince = undefined;
  }

  async #hasNoInstances(): Promise<boolean> {
    return (await this.#askEc2(EC2_POLL_MS)).ids?.length === 0;
  }

  /** Outside a teardown: stops its clock while it is only interrupted, and undoes it once the cluster is active again. */
  async #idle(): Promise<Outcome> {
    const { mode, may, teardownRecord, guest, clock } = this.context;
    this.#unreachableSince = undefined;
    this.#lastAnswer = undefined;
    if (mode() === 'waiting') return { verdict: unknown('Waiting', 'Waiting for the management cluster.') };
    const progress = mode() === 'active' ? undefined : teardownRecord.get();
    teardownRecord.set(progress && paused({ ...progress, finished: false }, clock.now()));
    if (may('allowClaims')) {
      if (!guest.current) return { verdict: unknown('WaitingForGuest', 'Waiting for the guest.') };
      await this.#gate.open();
    }
    return {
      verdict: progress ? unknown('Interrupted', 'The teardown is interrupted, and its deadlines wait.') : NOT_STARTED,
    };
  }

  /** Records the start of the teardown, or resumes the recorded one. A drain starts only on a config that is current. */
  async #begin(): Promise<TeardownProgress | undefined> {
    const { mode, teardownRecord, configMap, orders, guest, clock } = this.context;
    const cause = mode() === 'deleting' ? 'deletion' : 'draining';
    const recorded = teardownRecord.get();
    if (cause === 'draining') {
      const connecting = !guest.current && !guest.error;
      if (connecting || (!recorded && !(await areCurrent(configMap, orders.source)))) return undefined;
    }
    // A deletion has deadlines of its own, however long the cluster has been draining.
    const progress = recorded?.cause === cause ? resumed(recorded, clock.now()) : newProgress(cause, clock.now());
    // That it has finished is recorded only after this process has seen it too.
    if (!progress.finished) teardownRecord.set(progress);
    return progress;
  }

  /** Takes the next step, and says what it has to wait for. Undefined only if the guest has no claim, and EC2 no instance. */
  async #advance(progress: TeardownProgress): Promise<Blocker | undefined> {
    const { config, clock, guest } = this.context;
    const blocker = await this.#remover.advance(
      !progress.finished && isGraceOver(progress, config().teardown, clock.now()),
    );
    if (blocker) return blocker;
    // The guest is asked too before the first verdict, in case its watch has missed a claim.
    const trusted = this.context.teardownRecord.finishedInThisProcess || !guest.claims.served;
    if (!trusted && !(await refreshAll(guest.claims)))
      return { what: "the guest's NodeClaims to be read again.", soon: true };
    return ec2Blocker(await this.#askEc2(progress.finished ? RECHECK_MS : EC2_POLL_MS));
  }

  /** A drain never gives up. One that had finished, and finds that it no longer has, starts anew. */
  #keepDraining(progress: TeardownProgress, blocker: Blocker, overdue: boolean): Outcome {
    const { teardownRecord, clock } = this.context;
    if (progress.finished) {
      teardownRecord.set(newProgress('draining', clock.now()));
      this.#lastAnswer = undefined;
    }
    return {
      verdict: overdue && !progress.finished ? drainStalled(blocker) : inProgress(blocker),
      retryInMs: pollMsFor(blocker),
    };
  }

  async #askEc2(maxAgeMs: number): Promise<Ec2Answer> {
    const { ec2, config, clock } = this.context;
    if (this.#lastAnswer && clock.now() - this.#lastAnswer.at < maxAgeMs) return this.#lastAnswer;
    const answer = await ec2.karpenterInstances(config().infraID).then(
      (instances) => ({ ids: instances.map(({ id }) => id).sort() }),
      (error: unknown) => ({ error: describeError(error) }),
    );
    this.#lastAnswer = { at: clock.now(), ...answer };
    return answer;
  }

  /** Terminates what Karpenter has left, and gives what remains even so. Without EC2, the claims last seen are the best record. */
  async #terminateLeftovers(progress: TeardownProgress): Promise<{ leaked: string[]; ec2Answered: boolean }> {
    const { guest, ec2, may, log } = this.context;
    const { ids } = await this.#askEc2(progress.finished ? RECHECK_MS : 0);
    const claimed = guest.claims.all().flatMap(({ instance }) => instance ?? []);
    if (!ids) return { leaked: [...new Set([...progress.leakedInstances, ...claimed])].sort(), ec2Answered: false };
    // One at a time, since EC2 fails a whole call for one instance that is protected.
    await inParallel(
      ids.filter((id) => !this.#tried.has(id)),
      PARALLEL_TERMINATIONS,
      async (id) => {
        if (!may('terminateInstances')) return;
        const error = await ec2.terminate(id).catch(describeError);
        this.#tried.set(id, error ? 'failed' : 'terminated');
        log.warn({ instance: id, detail: error }, error ? 'cannot terminate an instance' : 'terminated an instance');
      },
    );
    return { leaked: ids.filter((id) => this.#tried.get(id) !== 'terminated'), ec2Answered: true };
  }

  async #finish(progress: TeardownProgress, blocker?: Blocker): Promise<Outcome> {
    const { teardownRecord, events, adapter, log } = this.context;
    const { leaked, ec2Answered } = blocker
      ? await this.#terminateLeftovers(progress)
      : { leaked: [], ec2Answered: true };
    const verdict = teardownOutcome(blocker, leaked, ec2Answered);
    if (!progress.finished) {
      log[blocker ? 'error' : 'info']({ leakedInstances: leaked, detail: verdict.message }, 'teardown ended');
      if (leaked.length || !ec2Answered) await recordLeak(this.context, leaked, verdict);
      await events.record(blocker ? 'Warning' : 'Normal', verdict.reason, verdict.message);
    }
    teardownRecord.set({ ...progress, finished: true, leakedInstances: leaked });
    await adapter.setFinalizer(false);
    return { verdict, retryInMs: RECHECK_MS };
  }
}
