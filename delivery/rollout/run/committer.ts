// Lands a rollout's commits on the branch: by a push, or by a pull request that someone merges.
import { setTimeout as delay } from 'node:timers/promises';
import { backoffDelay, type BackoffPolicy } from '../../../core/base/backoff.ts';
import { MINUTE_MS } from '../../../core/base/clock.ts';
import { ledgerFile } from '../../../core/contract/ledger.ts';
import { PRODUCT, shortHash } from '../../../core/contract/names.ts';
import type { Forge, Proposal } from '../../../clients/git/forge.ts';
import type { Tip } from '../../../clients/git/repository.ts';
import { blobId } from '../../../clients/git/snapshot.ts';
import type { Shelf } from '../../builds/shelf.ts';
import { describeChanges } from '../../plan/diff.ts';
import { fencedBlock, formatMarkdown } from '../../plan/comment.ts';
import { commitMessage } from '../../publish/message.ts';
import { fetchRendered } from '../../plan/changes.ts';
import type { Provenance } from '../../publish/provenance.ts';
import { pushDraft, PushRefused, type PlannedCommit, type Pushed, type PushOptions } from '../../publish/push.ts';
import type { Words } from '../report/causes.ts';
import type { StepCommit } from './edits.ts';

/** A workflow's token may make 1,000 requests an hour, so the questions about a pull request become rarer. */
const MERGE_POLLS: BackoffPolicy = { firstMs: 500, maxMs: MINUTE_MS };

export interface Reporter {
  /** Something has happened. */
  say(text: string): void;
  waiting(words: Words): void;
}

export interface CommitterOptions extends PushOptions, Provenance {
  readonly pullRequests: 'never' | 'always' | 'if-protected';
  /** Whether a person has asked for these commits, as for a rollback or a pause. */
  readonly isByHand: boolean;
  readonly openForge: () => Promise<Forge>;
  readonly reporter: Reporter;
  /** When the run stops waiting, in milliseconds since the epoch. */
  readonly deadline: number;
}

export interface MadeCommit {
  readonly subject: string;
  readonly commit?: string;
  readonly pullRequest?: string;
}

/** A pull request was closed, or was not merged in time. */
export class NotMerged extends Error {
  constructor(
    message: string,
    readonly outcome: 'stopped' | 'waiting' = 'stopped',
  ) {
    super(message);
  }
}

export class Committer {
  readonly made: MadeCommit[] = [];
  #proposes: boolean;

  constructor(
    private readonly shelf: Shelf,
    private readonly options: CommitterOptions,
    private readonly timeoutMs: number,
  ) {
    this.#proposes = options.pullRequests === 'always';
  }

  /** Gives false if the branch was no longer at the commit that the step was decided from. Nothing has changed then. */
  async land(base: Tip, step: StepCommit): Promise<boolean> {
    await this.shelf.store(step.ledger);
    const hasLanded = await (this.#proposes ? this.#propose(base, step) : this.#pushOrPropose(base, step));
    if (hasLanded) await this.shelf.tidy(step.ledger);
    return hasLanded;
  }

  async #pushOrPropose(base: Tip, step: StepCommit): Promise<boolean> {
    try {
      const { commit } = await this.#push(base, step);
      if (commit) this.#note({ subject: step.subject, commit });
      return !!commit;
    } catch (error) {
      if (!(error instanceof PushRefused) || this.options.pullRequests === 'never') throw error;
      this.options.reporter.say(
        `The branch ${this.options.branch} takes no push, so each step becomes a pull request.`,
      );
      this.#proposes = true;
      return this.#propose(base, step);
    }
  }

  #proposalFor(purpose: 'rollout' | 'request'): Proposal {
    const { branch, path } = this.options;
    return { base: branch, head: `${PRODUCT}/${branch}-${purpose}${path && `-${shortHash(path)}`}` };
  }

  #note(made: MadeCommit): void {
    this.made.push(made);
    this.options.reporter.say(`${made.pullRequest ?? made.commit?.slice(0, 12)} ${made.subject}`);
  }

  #push(base: Tip, { subject, paragraphs, edits }: StepCommit, proposal?: string): Promise<Pushed<PlannedCommit>> {
    const { options } = this;
    const { repository } = this.shelf;
    const message = commitMessage(subject, paragraphs, options, ledgerFile(options.path));
    return pushDraft(repository, { ...options, proposal }, async () => {
      // A pull request needs a branch to go into, so for the first one an empty branch has just been made.
      const tip = await fetchRendered(repository, options.branch, options.path);
      const unchanged = base.commit ? tip.commit === base.commit : !(await tip.tree.list('')).size;
      return { base: tip, message, edits: unchanged ? edits : [] };
    });
  }

  async #propose(planned: Tip, step: StepCommit): Promise<boolean> {
    const { branch, path, openForge, isByHand } = this.options;
    const forge = await openForge();
    // What a person has asked for has a pull request of its own. No run overwrites that, or moves the branch from under it.
    const request = this.#proposalFor('request');
    if (!isByHand && (await forge.isOpen(request)))
      throw new NotMerged(
        `Waiting for the pull request from ${request.head} to be merged or closed. Run this again to go on.`,
        'waiting',
      );
    const proposal = isByHand ? request : this.#proposalFor('rollout');
    const { base, edits, commit } = await this.#push(planned, step, proposal.head);
    if (!edits.length) return false;
    const body = step.changes.length
      ? formatMarkdown(await describeChanges(base.tree, step.changes))
      : step.paragraphs.map(fencedBlock).join('\n\n');
    const pullRequest = await forge.propose(proposal, step.subject, body);
    this.#note({ subject: step.subject, commit, pullRequest });
    await this.#awaitMove(base, pullRequest, () => forge.isOpen(proposal));
    const { tree } = await fetchRendered(this.shelf.repository, branch, path);
    const landed = await Promise.all(
      edits.map(async ([file, text]) => (await tree.entry(file))?.oid === (text && blobId(text))),
    );
    return landed.every(Boolean);
  }

  async #awaitMove(base: Tip, pullRequest: string, isOpen: () => Promise<boolean>): Promise<void> {
    const { branch, reporter } = this.options;
    const deadline = Date.now() + this.timeoutMs;
    for (let polls = 1; ; polls++) {
      // Ask in this order: a pull request that is merged between the two questions is not taken for a closed one.
      const open = await isOpen();
      if ((await this.shelf.repository.head(branch)) !== base.commit) return;
      if (!open) throw new NotMerged(`${pullRequest} was closed without a merge. Run this again to propose it anew.`);
      if (Date.now() > deadline)
        throw new NotMerged(`${pullRequest} has not been merged. Merge it, and run this again.`);
      if (Date.now() >= this.options.deadline)
        throw new NotMerged(`Waiting for ${pullRequest} to be merged. Run this again to go on.`, 'waiting');
      reporter.waiting({ what: `${pullRequest} to be merged`, why: '' });
      await delay(Math.min(backoffDelay(MERGE_POLLS, polls), this.options.deadline - Date.now()));
    }
  }
}
