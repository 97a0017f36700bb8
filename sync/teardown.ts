// Has Karpenter remove its nodes, and then lets the cluster go. It never terminates an instance itself.
import { count, listSome, messageOf } from '../contract/failure.ts';
import { inParallel } from '../contract/parallel.ts';
import type { AgentStatus } from '../contract/status.ts';
import { unlessMissing } from '../kube/client.ts';
import type { Informer } from '../kube/informer.ts';
import type { Context } from './context.ts';
import { TERMINATION } from './guest.ts';
import { bad, good, STALE, type Outcome, type Reconciler } from './loop.ts';

const POLL_MS = 2000;
const EC2_POLL_MS = 5000;
const LEAK_POLL_MS = 60_000;

type Progress = NonNullable<AgentStatus['teardown']>;
/** What the teardown is waiting for; `unreachable` if that is a server that does not answer. */
type Blocker = { readonly what: string; readonly unreachable?: boolean };

export class TeardownReconciler implements Reconciler {
  readonly name = 'teardown';
  readonly condition = 'TeardownHealthy';
  #unreachableSince?: number;
  #leftovers?: { at: number; ids?: string[]; error?: string };

  constructor(private readonly context: Context) {}

  async reconcile(): Promise<Outcome> {
    const { mode, reporter, platform, config, configMap } = this.context;
    if (mode() !== 'teardown') {
      if (mode() === 'active') reporter.note({ teardown: undefined });
      this.#unreachableSince = this.#leftovers = undefined;
      return { verdict: good('NotStarted', 'No teardown is under way.') };
    }
    const cause = platform.lifecycle().deleting ? 'deletion' : 'draining';
    if (!reporter.facts.teardown && cause === 'draining' && !(await configMap.confirm())) return STALE;
    // The start is kept in the status, so that the deadlines outlast a restart.
    const progress: Progress = {
      startedAt: new Date().toISOString(),
      finished: false,
      leakedInstances: [],
      ...reporter.facts.teardown,
      cause,
    };
    reporter.note({ teardown: progress });
    const { gracefulSeconds, unreachableSeconds, deadlineSeconds } = config().teardown;
    const elapsed = (Date.now() - Date.parse(progress.startedAt)) / 1000;
    const blocker = await this.#advance(elapsed >= gracefulSeconds, progress.finished).catch(
      (error: unknown): Blocker => ({ what: `a request that fails: ${messageOf(error)}` }),
    );
    this.#unreachableSince = blocker?.unreachable ? (this.#unreachableSince ?? Date.now()) : undefined;
    const hopeless =
      elapsed >= deadlineSeconds || (Date.now() - (this.#unreachableSince ?? Infinity)) / 1000 >= unreachableSeconds;
    if (blocker && !hopeless && !progress.finished)
      return { retryInMs: POLL_MS, verdict: good('InProgress', `Waiting for ${blocker.what}`) };
    return this.#finish(progress, blocker);
  }

  /** Takes the next step, and says what it has to wait for. */
  async #advance(force: boolean, finished: boolean): Promise<Blocker | undefined> {
    const { guest } = this.context;
    const { pools, claims, classes } = guest;
    if (!guest.current) return { what: `the guest. ${guest.error ?? ''}`.trim(), unreachable: true };
    await this.#deleteAll(pools);
    await this.#deleteAll(claims);
    if (force) {
      // Karpenter then stops waiting for disruption budgets and pods that will not go.
      const annotations = { [TERMINATION]: new Date().toISOString().replace(/\.\d+Z$/, 'Z') };
      await inParallel(
        claims.all().filter(({ terminating }) => !terminating),
        8,
        async ({ metadata }) => {
          const patched = await unlessMissing(
            claims.client.merge(claims.resource, { name: metadata.name }, { metadata: { annotations } }),
          );
          if (patched) claims.remember(patched);
        },
      );
    }
    if (claims.size || pools.size)
      return { what: `${count(claims.size, 'NodeClaim')} and ${count(pools.size, 'NodePool')} to go.` };
    // Their finalizer removes launch templates and instance profiles.
    await this.#deleteAll(classes);
    if (classes.size)
      return {
        what: `${count(classes.size, 'EC2NodeClass')} to go: ${listSome(
          classes
            .all()
            .map(({ metadata }) => metadata.name)
            .sort(),
        )}.`,
      };
    if (finished && !this.context.reporter.facts.teardown?.leakedInstances.length && !this.#leftovers?.error)
      return undefined;
    const { ids, error } = await this.#askEc2(finished ? LEAK_POLL_MS : EC2_POLL_MS);
    if (!ids) return { what: `EC2. ${error}`, unreachable: true };
    return ids.length ? { what: `Karpenter to terminate ${listSome(ids)}.` } : undefined;
  }

  async #deleteAll(informer: Informer): Promise<void> {
    const standing = informer.all().filter(({ metadata }) => !metadata.deletionTimestamp);
    await inParallel(standing, 8, ({ metadata }) => informer.client.delete(informer.resource, metadata));
  }

  async #askEc2(maxAgeMs: number): Promise<{ ids?: string[]; error?: string }> {
    if (this.#leftovers && Date.now() - this.#leftovers.at < maxAgeMs) return this.#leftovers;
    const answer = await this.context.ec2.karpenterInstances(this.context.config().infraID).then(
      (instances) => ({ ids: instances.map(({ id }) => id).sort() }),
      (error: unknown) => ({ error: messageOf(error) }),
    );
    this.#leftovers = { at: Date.now(), ...answer };
    return answer;
  }

  async #finish(progress: Progress, blocker?: Blocker): Promise<Outcome> {
    const { reporter, platform, guest, log } = this.context;
    const { ids, error } = blocker
      ? await this.#askEc2(progress.finished ? LEAK_POLL_MS : 0)
      : { ids: [], error: undefined };
    // Without EC2, the claims that were last seen are the best record of what still runs.
    const leakedInstances =
      ids ??
      [
        ...new Set([...progress.leakedInstances, ...guest.claims.all().flatMap(({ instance }) => instance ?? [])]),
      ].sort();
    const left = leakedInstances.length
      ? `These instances are left running: ${listSome(leakedInstances, 200)}.`
      : error
        ? 'It is not known whether instances are left.'
        : 'No instance is left.';
    const message = blocker
      ? `${left} The teardown gave up waiting for ${blocker.what}`
      : `The teardown is complete. ${left}`;
    const reason = leakedInstances.length ? 'InstancesLeaked' : blocker ? 'TeardownIncomplete' : 'TeardownComplete';
    if (!progress.finished) {
      log[blocker ? 'error' : 'info']({ leakedInstances, detail: message }, 'teardown ended');
      await reporter.event(blocker ? 'Warning' : 'Normal', reason, message);
    }
    reporter.note({ teardown: { ...progress, finished: true, leakedInstances } });
    await platform.hold(false);
    if (!blocker) return { verdict: good(reason, message) };
    return {
      retryInMs: LEAK_POLL_MS,
      verdict: bad(
        reason,
        message,
        "Terminate the instances that have this cluster's tag and the tag karpenter.sh/nodepool.",
      ),
    };
  }
}
