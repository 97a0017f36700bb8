// Runs a rollout: reads the branch and the clusters, does what `decide` says, and reads again. It keeps no state of its own.
import { setTimeout as delay } from 'node:timers/promises';
import { Schedule, systemClock } from '../../core/base/clock.ts';
import { Failure } from '../../core/base/errors.ts';
import type { Repository, Tip } from '../../clients/git/repository.ts';
import { resolvePolicy } from '../../inventory/rollout.ts';
import type { FleetObserver, Observe } from '../observe/observer.ts';
import { fetchRendered } from '../plan/changes.ts';
import { isCluster } from '../plan/unit-change.ts';
import type { Job } from '../publish/job.ts';
import { loadLedger } from '../publish/ledger-store.ts';
import { requireNotOlder } from '../publish/provenance.ts';
import { CommitBuilder, type BranchState } from './commits.ts';
import { Committer, NotMerged, type CommitterOptions, type MadeCommit } from './committer.ts';
import { decide } from './decide.ts';
import type { Commit, Decision, Ending, Request, RolloutState, Wait } from './state.ts';
import { applyCommit, surveyFleet } from './survey.ts';

const TICK_MS = 250;
/** How often a waiting run asks whether another has moved the branch. */
const BRANCH_POLL_MS = 10_000;

export interface RunOptions extends CommitterOptions {
  readonly request: Request;
  readonly onCluster?: () => void;
}

export interface RolloutResult extends Omit<Ending, 'type'> {
  readonly commits: readonly MadeCommit[];
  /** The clusters that this run changed although they were not Ready before. */
  readonly notReadyBefore: readonly string[];
}

const TAKEN_OVER: Ending = {
  type: 'end',
  outcome: 'stopped',
  message: 'A rollout of another state of the fleet has taken over the branch. This run changes nothing more.',
};

export async function loadState(repository: Repository, job: Job, onCluster?: () => void): Promise<BranchState> {
  const tip = await fetchRendered(repository, job.branch, job.path);
  const { ledger, rebuiltFrom } = await loadLedger(repository, tip, job.path);
  return { tip, ledger, ledgerIsLost: !!rebuiltFrom, survey: await surveyFleet(tip.tree, job, onCluster) };
}

export function toRolloutState(
  { tip, ledger, ledgerIsLost, survey }: BranchState,
  job: Job,
  request: Request,
  observe: Observe,
): RolloutState {
  const { clusters, refusals, target, otherChanges } = survey;
  const policy = resolvePolicy(job.rollout);
  return {
    ledger,
    ledgerIsLost,
    clusters,
    refusals,
    target,
    policy,
    request,
    observe,
    hasOtherChanges: otherChanges.length > 0,
    tip: tip.commit,
    now: Date.now(),
  };
}

/** A run with nothing to do asks no management cluster. */
export const isIdle = ({ ledger, ledgerIsLost, survey }: BranchState): boolean =>
  !ledger.underWay &&
  !ledger.blockedSince &&
  !ledgerIsLost &&
  !survey.changes.size &&
  !survey.otherChanges.length &&
  !Object.values(ledger.clusters).some(({ phase }) => phase);

export const followClusters = (observer: FleetObserver, { survey }: BranchState): Promise<void> =>
  observer.follow(
    survey.clusters.flatMap(({ entry, pending }) => [entry, ...(pending?.leaving ? [pending.leaving] : [])]),
  );

export class RolloutRun {
  readonly #committer: Committer;
  readonly #notReadyBefore: string[] = [];
  #request: Request;
  /** Whether the ledger has had this run's target. From then on, another target means that the run was taken over. */
  #hasBegun = false;

  constructor(
    private readonly repository: Repository,
    private readonly job: Job,
    private readonly observer: FleetObserver,
    private readonly options: RunOptions,
  ) {
    this.#request = options.request;
    this.#committer = new Committer(repository, options, resolvePolicy(job.rollout).timeoutSeconds * 1000);
  }

  async run(): Promise<RolloutResult> {
    const { outcome, message, putOff } = await this.#runSteps().catch((error: unknown): Ending => {
      if (!(error instanceof NotMerged)) throw error;
      return { type: 'end', outcome: error.outcome, message: error.message };
    });
    if (outcome === 'refused') throw new Failure(message);
    return { outcome, message, putOff, commits: this.#committer.made, notReadyBefore: this.#notReadyBefore };
  }

  async #runSteps(): Promise<Ending> {
    let state = await loadState(this.repository, this.job, this.options.onCluster);
    if (isIdle(state) && !this.#request.retry && !this.#request.onlyBack)
      return {
        type: 'end',
        outcome: 'completed',
        message: `No changes: ${this.options.branch} is up to date, and nothing was committed.`,
      };
    await this.#prepare(state);
    for (;;) {
      if (this.#isTakenOver(state)) return TAKEN_OVER;
      const decision = await this.#awaitDecision(state);
      if (decision.type === 'end') return decision;
      state = decision.type === 'commit' ? await this.#commit(state, decision) : await this.#reload();
    }
  }

  #isTakenOver({ ledger, survey }: BranchState): boolean {
    const isOwn = ledger.target === survey.target;
    this.#hasBegun ||= isOwn;
    return this.#hasBegun && !isOwn && !this.#request.onlyBack;
  }

  async #prepare(state: BranchState): Promise<BranchState> {
    if (!this.#request.onlyBack && !this.#isTakenOver(state))
      await requireNotOlder(this.repository, state.tip, this.options);
    await followClusters(this.observer, state);
    return state;
  }

  async #reload(): Promise<BranchState> {
    return this.#prepare(await loadState(this.repository, { ...this.job, selections: {} }));
  }

  async #commit(state: BranchState, commit: Commit): Promise<BranchState> {
    const step = await new CommitBuilder(this.repository, this.job, state).build(commit);
    const { landed, pushed } = await this.#committer.land(state.tip, step);
    if (!landed) return this.#reload();
    this.#request = { ...this.#request, retry: false, rollBack: false };
    this.#report(commit);
    const tip = await fetchRendered(this.repository, this.job.branch, this.job.path);
    const isPlain =
      step.changes.every((change) => isCluster(change) && change.action === 'changed') &&
      !commit.actions.some(({ type }) => type === 'restore');
    return isPlain && tip.commit === pushed ? this.#advance(state, commit, tip) : this.#reload();
  }

  /** The branch is just as this run has left it, so nothing has to be compared again. */
  #advance({ survey }: BranchState, commit: Commit, tip: Tip): BranchState {
    const otherChanges = commit.finishes ? [] : survey.otherChanges;
    return { tip, ledger: commit.ledger, survey: { ...survey, otherChanges, clusters: applyCommit(survey, commit) } };
  }

  #report({ actions, ledger }: Commit): void {
    for (const { type, cluster } of actions) {
      const { phase, tried } = ledger.clusters[cluster.key] ?? {};
      if (type !== 'publish' || phase !== 'applying' || tried?.wasReady) continue;
      this.options.reporter.say(`${cluster.name} was not Ready before, so it proves nothing and holds nothing up.`);
      this.#notReadyBefore.push(cluster.name);
    }
  }

  /** Waits until there is something to do. It gives a wait only if the branch has moved meanwhile. */
  async #awaitDecision(state: BranchState): Promise<Decision> {
    const { observer, options } = this;
    const decideNow = (): Decision => decide(toRolloutState(state, this.job, this.#request, observer.observe));
    const polls = new Schedule(systemClock, BRANCH_POLL_MS);
    polls.markDone();
    for (;;) {
      let decision = decideNow();
      if (decision.type !== 'wait' && (await observer.confirm())) decision = decideNow();
      if (decision.type !== 'wait') return decision;
      if (Math.max(decision.until ?? 0, Date.now()) >= options.deadline) return stillWaiting(decision);
      options.reporter.waiting(decision);
      await Promise.all([delay(TICK_MS), observer.keepFresh()]);
      if (!polls.isDue()) continue;
      polls.markDone();
      // A Git server that is away for a while need not end a soak.
      if ((await this.repository.head(options.branch).catch(() => state.tip.commit)) !== state.tip.commit)
        return decision;
    }
  }
}

const stillWaiting = ({ what, detail }: Wait): Ending => ({
  type: 'end',
  outcome: 'waiting',
  message: `Waiting for ${what}${detail ? ` (${detail})` : ''}. Run this again to go on.`,
});
