// Has Karpenter remove its nodes, and then lets the cluster go. It never terminates an instance itself.
import { isoTime } from '../../base/clock.ts';
import { messageOf } from '../../base/errors.ts';
import { inParallel } from '../../base/parallel.ts';
import { count, listSome } from '../../base/text.ts';
import type { TeardownProgress } from '../../contract/status.ts';
import { TERMINATION } from '../../karpenter/names.ts';
import { unlessMissing } from '../../kube/client.ts';
import type { Informer } from '../../kube/informer.ts';
import type { Context } from '../context.ts';
import { CACHE_BEHIND, type Outcome, type Reconciler } from '../loop.ts';
import { good } from '../verdict.ts';
import { ec2Blocker, isGraceOver, shouldGiveUp, teardownOutcome, type Blocker, type Ec2Answer } from './decide.ts';

const POLL_MS = 2000;
const EC2_POLL_MS = 5000;
const LEAK_POLL_MS = 60_000;
const PARALLEL_WRITES = 8;

async function deleteAll(informer: Informer): Promise<void> {
  const standing = informer.all().filter(({ metadata }) => !metadata.deletionTimestamp);
  await inParallel(standing, PARALLEL_WRITES, ({ metadata }) => informer.client.delete(informer.resource, metadata));
}

export class TeardownReconciler implements Reconciler {
  readonly name = 'teardown';
  readonly condition = 'TeardownHealthy';
  #unreachableSince?: number;
  #lastAnswer?: Ec2Answer & { at: number };

  constructor(private readonly context: Context) {}

  async reconcile(): Promise<Outcome> {
    const { may, config, clock } = this.context;
    if (!may('removeNodes')) return this.#reset();
    const progress = await this.#begin();
    if (!progress) return CACHE_BEHIND;
    const blocker = await this.#advance(progress).catch((error: unknown): Blocker => ({
      what: `a request that fails: ${messageOf(error)}`,
    }));
    if (blocker?.unreachable) this.#unreachableSince ??= clock.now();
    else this.#unreachableSince = undefined;
    const givingUp = shouldGiveUp(progress, config().teardown, clock.now(), this.#unreachableSince);
    if (!blocker || givingUp || progress.finished) return this.#finish(progress, blocker);
    return { retryInMs: POLL_MS, verdict: good('InProgress', `Waiting for ${blocker.what}`) };
  }

  #reset(): Outcome {
    if (this.context.mode() === 'active') this.context.teardownRecord.set(undefined);
    this.#unreachableSince = undefined;
    this.#lastAnswer = undefined;
    return { verdict: good('NotStarted', 'No teardown is under way.') };
  }

  /** Records the start of the teardown, or resumes the recorded one. A drain starts only on a config that is current. */
  async #begin(): Promise<TeardownProgress | undefined> {
    const { adapter, teardownRecord, configMap, clock } = this.context;
    const cause = adapter.lifecycle().deleting ? 'deletion' : 'draining';
    if (!teardownRecord.get() && cause === 'draining' && !(await configMap.refresh())) return undefined;
    const fresh = { startedAt: isoTime(clock.now()), finished: false, leakedInstances: [] };
    const progress: TeardownProgress = { ...fresh, ...teardownRecord.get(), cause };
    teardownRecord.set(progress);
    return progress;
  }

  /** Takes the next step, and says what it has to wait for. */
  async #advance(progress: TeardownProgress): Promise<Blocker | undefined> {
    const blocker = await this.#emptyGuest(progress);
    if (blocker) return blocker;
    const provedEmpty = progress.finished && !progress.leakedInstances.length && !this.#lastAnswer?.error;
    if (provedEmpty) return undefined;
    return ec2Blocker(await this.#askEc2(progress.finished ? LEAK_POLL_MS : EC2_POLL_MS));
  }

  async #emptyGuest(progress: TeardownProgress): Promise<Blocker | undefined> {
    const { guest, config, clock } = this.context;
    const { pools, claims, classes } = guest;
    if (!guest.current) return { what: `the guest. ${guest.error ?? ''}`.trim(), unreachable: true };
    await deleteAll(pools);
    await deleteAll(claims);
    if (isGraceOver(progress, config().teardown, clock.now())) await this.#forceClaims();
    if (claims.size || pools.size)
      return { what: `${count(claims.size, 'NodeClaim')} and ${count(pools.size, 'NodePool')} to go.` };
    // Karpenter removes a class's launch templates and instance profile when the class is deleted.
    await deleteAll(classes);
    const names = classes.all().map(({ metadata }) => metadata.name);
    return names.length
      ? { what: `${count(names.length, 'EC2NodeClass')} to go: ${listSome(names.sort())}.` }
      : undefined;
  }

  /** Tells Karpenter to stop waiting for disruption budgets, and for pods that do not end. */
  async #forceClaims(): Promise<void> {
    const { claims } = this.context.guest;
    const annotations = { [TERMINATION]: isoTime(this.context.clock.now()).replace(/\.\d+Z$/, 'Z') };
    const unforced = claims.all().filter(({ terminating }) => !terminating);
    await inParallel(unforced, PARALLEL_WRITES, async ({ metadata: { name } }) => {
      const patched = await unlessMissing(
        claims.client.merge(claims.resource, { name }, { metadata: { annotations } }),
      );
      if (patched) claims.remember(patched);
    });
  }

  async #askEc2(maxAgeMs: number): Promise<Ec2Answer> {
    const { ec2, config, clock } = this.context;
    if (this.#lastAnswer && clock.now() - this.#lastAnswer.at < maxAgeMs) return this.#lastAnswer;
    const answer = await ec2.karpenterInstances(config().infraID).then(
      (instances) => ({ ids: instances.map(({ id }) => id).sort() }),
      (error: unknown) => ({ error: messageOf(error) }),
    );
    this.#lastAnswer = { at: clock.now(), ...answer };
    return answer;
  }

  /** The instances that a teardown leaves when it gives up. Without EC2, the claims last seen are the best record. */
  async #findLeaks(progress: TeardownProgress): Promise<{ leaked: string[]; ec2Answered: boolean }> {
    const { ids } = await this.#askEc2(progress.finished ? LEAK_POLL_MS : 0);
    const claimed = this.context.guest.claims.all().flatMap(({ instance }) => instance ?? []);
    return { leaked: [...new Set(ids ?? [...progress.leakedInstances, ...claimed])].sort(), ec2Answered: !!ids };
  }

  async #finish(progress: TeardownProgress, blocker?: Blocker): Promise<Outcome> {
    const { teardownRecord, events, adapter, log } = this.context;
    const { leaked, ec2Answered } = blocker ? await this.#findLeaks(progress) : { leaked: [], ec2Answered: true };
    const verdict = teardownOutcome(blocker, leaked, ec2Answered);
    if (!progress.finished) {
      log[blocker ? 'error' : 'info']({ leakedInstances: leaked, detail: verdict.message }, 'teardown ended');
      await events.record(blocker ? 'Warning' : 'Normal', verdict.reason, verdict.message);
    }
    teardownRecord.set({ ...progress, finished: true, leakedInstances: leaked });
    await adapter.setFinalizer(false);
    return { verdict, retryInMs: blocker && LEAK_POLL_MS };
  }
}
