// Runs a rollout: reads the branch and the clusters, does what `decide` says, and reads again. It keeps no state of its own.
import { setTimeout as delay } from 'node:timers/promises';
import { Schedule, systemClock } from '../../../core/base/clock.ts';
import { Failure } from '../../../core/base/errors.ts';
import { resolvePolicy } from '../../../inventory/rollout.ts';
import type { FleetObserver } from '../../observe/observer.ts';
import { requireNotOlder } from '../../publish/provenance.ts';
import type { Commit, Decision, Rest } from '../model/decision.ts';
import type { Request, RolloutState } from '../model/state.ts';
import { describeRefusals, describeRest, describeWait, NOTHING_TO_ROLL_BACK } from '../report/endings.ts';
import { decide } from '../schedule/decide.ts';
import { Committer, NotMerged, type CommitterOptions, type MadeCommit } from './committer.ts';
import { CommitBuilder } from './edits.ts';
import type { BranchLoader, BranchState } from './load.ts';

const TICK_MS = 250;
/** How often a waiting run asks whether another has moved the branch. */
const BRANCH_POLL_MS = 10_000;

export interface RunOptions extends CommitterOptions {
  readonly request: Request;
}

export interface Ending {
  /** `stopped` is for a run that another has taken over from, or whose pull request was closed. */
  readonly outcome: 'completed' | 'paused' | 'waiting' | 'halted' | 'rolledBack' | 'stopped';
  readonly message: string;
  /** The clusters that still have a change to come, and hold nothing up. */
  readonly putOff?: readonly string[];
}

export interface RolloutResult extends Ending {
  readonly commits: readonly MadeCommit[];
  /** The clusters that this run changed although they were not Ready before. */
  readonly notReadyBefore: readonly string[];
}

const TAKEN_OVER: Ending = {
  outcome: 'stopped',
  message: 'A rollout of another state of the fleet has taken over the branch. This run changes nothing more.',
};

export function toEnding(rest: Rest, state: RolloutState): Ending {
  const putOff =
    rest.type === 'completed' ? [...new Set(rest.obstacles.map(({ cluster }) => cluster.name))] : undefined;
  return { outcome: rest.type === 'wait' ? 'waiting' : rest.type, message: describeRest(rest, state), putOff };
}

export const followClusters = (observer: FleetObserver, { clusters }: BranchState): Promise<void> =>
  observer.follow(clusters.flatMap(({ entry, movedFrom }) => [entry, ...(movedFrom ? [movedFrom] : [])]));

export class RolloutRun {
  readonly #committer: Committer;
  readonly #notReadyBefore: string[] = [];
  #request: Request;
  /** The number of this run's build, once the ledger has it. A newer one then means that the run was taken over. */
  #ownBuild?: number;

  constructor(
    private readonly loader: BranchLoader,
    private readonly observer: FleetObserver,
    private readonly options: RunOptions,
  ) {
    this.#request = options.request;
    this.#committer = new Committer(loader.shelf, options, resolvePolicy(loader.job.rollout).timeoutSeconds * 1000);
  }

  async run(): Promise<RolloutResult> {
    const ending = await this.#runSteps().catch((error: unknown): Ending => {
      if (!(error instanceof NotMerged)) throw error;
      return { outcome: error.outcome, message: error.message };
    });
    const commits = this.#committer.made;
    const isInVain = ending.outcome === 'rolledBack' && !commits.length;
    return {
      ...ending,
      ...(isInVain && { message: NOTHING_TO_ROLL_BACK }),
      commits,
      notReadyBefore: this.#notReadyBefore,
    };
  }

  async #runSteps(): Promise<Ending> {
    let branch = await this.loader.load();
    this.loader.checkSelections(branch);
    // A run with nothing to do asks no management cluster.
    if (branch.isIdle && !this.#request.act)
      return {
        outcome: 'completed',
        message: `No changes: ${this.options.branch} is up to date, and nothing was committed.`,
      };
    for (;;) {
      if (this.#isTakenOver(branch)) return TAKEN_OVER;
      if (branch.newBuild) await requireNotOlder(this.loader.repository, branch.tip, this.options);
      if (this.#request.goal !== 'record') await followClusters(this.observer, branch);
      const ending = await this.#takeStep(branch);
      if (ending) return ending;
      branch = await this.loader.load();
    }
  }

  /** A build that only stands for an edit by hand takes nothing over. */
  #isTakenOver({ newBuild, ledger: { builds } }: BranchState): boolean {
    if (!newBuild) this.#ownBuild = builds.at(-1)?.number;
    const own = this.#ownBuild ?? Infinity;
    return builds.some(({ number, kind, source }) => number > own && (kind === 'source' || source));
  }

  /** A watch can be dead without knowing it, so anything but a wait is decided again on a fresh list. */
  async #decide(branch: BranchState): Promise<{ decision: Decision; state: RolloutState }> {
    const decideNow = (): Promise<{ decision: Decision; state: RolloutState }> =>
      this.loader.facts.resolve(this.loader.toState(branch, this.#request, this.observer.observe), (state) => ({
        decision: decide(state),
        state,
      }));
    const first = await decideNow();
    return first.decision.type !== 'wait' && (await this.observer.confirm()) ? decideNow() : first;
  }

  /** Waits until there is something to do, and does it. It gives nothing if the branch has moved. */
  async #takeStep(branch: BranchState): Promise<Ending | undefined> {
    const { observer, options } = this;
    const polls = new Schedule(systemClock, BRANCH_POLL_MS);
    polls.markDone();
    for (;;) {
      const { decision, state } = await this.#decide(branch);
      if (decision.type === 'refused') throw new Failure(describeRefusals(decision.refusals, state).join('\n'));
      if (decision.type === 'commit') return this.#commit(branch, state, decision);
      if (decision.type !== 'wait' || Math.max(decision.until ?? 0, Date.now()) >= options.deadline)
        return toEnding(decision, state);
      options.reporter.waiting(describeWait(decision, state.now));
      await Promise.all([delay(TICK_MS), observer.keepFresh()]);
      if (polls.isDue() && (await this.#hasMoved(branch, polls))) return undefined;
    }
  }

  /** A Git server that is away for a while need not end a soak. */
  async #hasMoved({ tip }: BranchState, polls: Schedule): Promise<boolean> {
    polls.markDone();
    return (await this.loader.repository.head(this.options.branch).catch(() => tip.commit)) !== tip.commit;
  }

  async #commit(branch: BranchState, state: RolloutState, commit: Commit): Promise<undefined> {
    const step = await new CommitBuilder(this.loader, branch, state, commit).build();
    if (!(await this.#committer.land(branch.tip, step))) return undefined;
    this.#request = { ...this.#request, act: undefined };
    for (const event of commit.events) {
      if (event.type !== 'given' || event.progress.phase !== 'aside') continue;
      const name = branch.clusters.find(({ key }) => key === event.key)?.name ?? event.key;
      this.options.reporter.say(`${name} was not Ready before, so it proves nothing and holds nothing up.`);
      this.#notReadyBefore.push(name);
    }
    return undefined;
  }
}
