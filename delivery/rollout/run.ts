// Runs a rollout: reads the branch and the clusters, takes the next step, and reads again. It keeps no state of its own.
import { setTimeout as delay } from 'node:timers/promises';
import { Schedule, systemClock } from '../../core/base/clock.ts';
import { Failure } from '../../core/base/errors.ts';
import type { RolloutRecord } from '../../core/contract/rollout.ts';
import type { Repository, Tip } from '../../clients/git/repository.ts';
import { guardRemovals } from '../plan/guards.ts';
import { isCluster } from '../plan/unit-change.ts';
import type { Job } from '../publish/job.ts';
import { requireNotOlder } from '../publish/provenance.ts';
import type { Batch } from './batches.ts';
import { StepCommits, type StepCommit } from './commits.ts';
import { Committer, NotMerged, type CommitterOptions, type MadeCommit } from './committer.ts';
import { refusalsOf } from './consent.ts';
import { nextStep, type Step } from './next-step.ts';
import type { FleetObserver } from '../observe/observer.ts';
import { managementClustersOf, takeBearings, type Bearings } from './position.ts';
import { planRevert } from './revert.ts';
import { policyOf, type Policy } from './rings.ts';
import type { Wait } from './situation.ts';
import { Stopwatch } from './stopwatch.ts';

const TICK_MS = 250;
/** How often a waiting run asks whether another has moved the branch. */
const BRANCH_POLL_MS = 10_000;

export interface RunOptions extends CommitterOptions {
  readonly until?: string;
  readonly revert?: boolean;
  readonly retry?: boolean;
  readonly onCluster?: () => void;
}

export interface Ending {
  /** `stopped` is for a run that another has taken over from, or whose pull request was not merged. */
  readonly outcome: 'completed' | 'paused' | 'halted' | 'reverted' | 'stopped';
  readonly message: string;
}

export interface RolloutResult extends Ending {
  readonly commits: readonly MadeCommit[];
  /** The clusters that this run changed although they were not Ready before. */
  readonly notReadyBefore: readonly string[];
}

const TAKEN_OVER: Ending = {
  outcome: 'stopped',
  message: 'Another rollout or a publish has taken over the branch. This run changes nothing more.',
};

export class RolloutRun {
  readonly #policy: Policy;
  readonly #committer: Committer;
  readonly #stopwatch = new Stopwatch(systemClock);
  readonly #notReadyBefore: string[] = [];
  /** Whether the branch has had this rollout's record. From then on, any other record means that it was taken over. */
  #begun = false;
  #firstLook = true;

  constructor(
    private readonly repository: Repository,
    private readonly job: Job,
    private readonly observer: FleetObserver,
    private readonly options: RunOptions,
  ) {
    this.#policy = policyOf(job.rollout);
    this.#committer = new Committer(repository, options, this.#policy.timeoutMs);
  }

  async run(): Promise<RolloutResult> {
    let ending: Ending | undefined;
    try {
      while (!ending)
        ending = await this.#advance(
          await takeBearings(
            this.repository,
            this.job,
            this.#policy,
            this.#firstLook ? this.options.onCluster : undefined,
          ),
        );
    } catch (error) {
      if (!(error instanceof NotMerged)) throw error;
      ending = { outcome: 'stopped', message: error.message };
    }
    return { ...ending, commits: this.#committer.made, notReadyBefore: this.#notReadyBefore };
  }

  /** Takes one step. Undefined means that the branch has moved, and has to be read again. */
  async #advance(bearings: Bearings): Promise<Ending | undefined> {
    const { stored, record, members } = bearings;
    const own = stored?.target === record.target;
    if (this.#begun && !own) return stored || members.length ? TAKEN_OVER : this.#completed();
    return stored?.halted ? this.#onHalted(bearings, stored, stored.halted) : this.#proceed(bearings);
  }

  /** A halt from before this run is left behind if the fleet has changed since, or if it is not final. */
  async #onHalted(
    bearings: Bearings,
    stored: RolloutRecord,
    { message, final }: NonNullable<RolloutRecord['halted']>,
  ): Promise<Ending | undefined> {
    const { revert, retry } = this.options;
    if (revert) return this.#revert(bearings, stored);
    if (!this.#begun && (retry || !final || stored.target !== bearings.record.target)) return this.#proceed(bearings);
    const advice = final
      ? 'Mend the fleet directory, or pass --retry to try the same change again.'
      : 'Run this again to go on, or with --revert to restore the batch.';
    return {
      outcome: 'halted',
      message: `${message}\nThe rollout is halted, and later rings are untouched. ${advice}`,
    };
  }

  async #proceed(bearings: Bearings): Promise<Ending | undefined> {
    const { base, stored, record } = bearings;
    const own = stored?.target === record.target;
    this.#firstLook = false;
    if (!this.#begun) await this.#checkBeforeBeginning(bearings);
    const commits = new StepCommits(bearings, this.job, this.#policy);
    if (stored && (!own || stored.halted)) {
      // Commit the new record first, so that a run which is still at work on the old one stops.
      const subject = own ? 'Resume the rollout' : 'Begin a rollout in place of the last';
      this.#begun = await this.#committer.land(
        base,
        await commits.commit(subject, { ...record, halted: undefined }, []),
      );
      return undefined;
    }
    this.#begun = own;
    await this.observer.follow(managementClustersOf(bearings));
    const step = await this.#awaitStep(bearings);
    if (step?.type === 'pause')
      return {
        outcome: 'paused',
        message: `Ring ${this.options.until} has passed. Run this again to go on with ring ${step.next}.`,
      };
    return step && this.#take(step, base, await commits.of(step));
  }

  async #take(step: Step, base: Tip, commit: StepCommit): Promise<Ending | undefined> {
    if (step.type === 'halt') this.options.reporter.say(`Halting. ${step.message.split('\n')[0]}`);
    if (!(await this.#committer.land(base, commit))) return undefined;
    if (step.type === 'finish') return this.#completed();
    if (step.type === 'publish') this.#nameUnready(step);
    this.#begun = true;
    return undefined;
  }

  async #checkBeforeBeginning({ base, stored, survey, members }: Bearings): Promise<void> {
    const { changes } = survey;
    if (changes.length || stored) await requireNotOlder(this.repository, base, this.options);
    guardRemovals(
      changes.filter((change) => !isCluster(change) || change.action !== 'removed'),
      this.job.allowRemove,
    );
    const refusals = refusalsOf(members, survey.assessed, this.job.consent);
    if (refusals.length) throw new Failure(refusals.join('\n'));
  }

  /** Waits until there is something to do. Undefined if the branch moves meanwhile. */
  async #awaitStep({ base, record, members }: Bearings): Promise<Exclude<Step, Wait> | undefined> {
    const { observer, options } = this;
    const decide = (): Step => {
      this.#stopwatch.lap();
      return nextStep({
        record,
        members,
        policy: this.#policy,
        until: options.until,
        tip: base.commit,
        look: observer.observe,
        waits: this.#stopwatch,
        now: Date.now(),
      });
    };
    const polls = new Schedule(systemClock, BRANCH_POLL_MS);
    polls.markDone();
    for (;;) {
      let step = decide();
      if (step.type !== 'wait') step = await observer.confirm().then(decide);
      if (step.type !== 'wait') return step;
      options.reporter.waiting(step);
      await Promise.all([delay(TICK_MS), observer.retryFailed()]);
      if (!polls.isDue()) continue;
      polls.markDone();
      // A Git server that is away for a while need not end a soak.
      if ((await this.repository.head(options.branch).catch(() => base.commit)) !== base.commit) return undefined;
    }
  }

  #nameUnready({ members, record }: Batch & { record: RolloutRecord }): void {
    const unready = members.filter(
      ({ name, action }) =>
        action === 'changed' && record.batch?.clusters.some((each) => each.name === name && !each.wasReady),
    );
    for (const { name, entry, probes } of unready) {
      const reason = this.observer.observe(entry).row?.reason ?? 'NotSynced';
      this.options.reporter.say(
        `${name} was not Ready before (${reason}), so it holds nothing up${probes.length ? ', and cannot be probed' : ''}.`,
      );
      this.#notReadyBefore.push(name);
    }
  }

  async #revert(bearings: Bearings, stored: RolloutRecord): Promise<Ending | undefined> {
    const { base } = bearings;
    await requireNotOlder(this.repository, base, this.options);
    const { changes, notes } = await planRevert(this.repository, base, stored, this.job.path);
    for (const text of notes) this.options.reporter.say(text);
    const message = stored.halted?.message ?? '';
    if (!stored.batch) return { outcome: 'halted', message };
    const record = { ...stored, batch: undefined, halted: { message, final: true } };
    const commit = await new StepCommits(bearings, this.job, this.#policy).commit(
      `Ring ${stored.batch.ring}: revert the halted batch`,
      record,
      changes,
    );
    if (!(await this.#committer.land(base, commit))) return undefined;
    return {
      outcome: 'reverted',
      message: `${message}\nThe rollout is halted, and its last batch is restored. Mend the fleet directory.`,
    };
  }

  #completed(): Ending {
    const changed = this.#begun || this.#committer.made.length;
    return {
      outcome: 'completed',
      message: changed
        ? 'The rollout is complete.'
        : `No changes: ${this.options.branch} is up to date, and nothing was committed.`,
    };
  }
}
