// Commits edits to the rendered branch, or to a pull request's, through lost races and lost answers.
import { setTimeout as delay } from 'node:timers/promises';
import { backoffDelay, type BackoffPolicy } from '../../core/base/backoff.ts';
import { Failure } from '../../core/base/errors.ts';
import { isInterrupted, Rejected, Unreachable } from '../../clients/git/failures.ts';
import type { CommitOptions, Repository, Tip } from '../../clients/git/repository.ts';
import type { Edits } from '../../clients/git/snapshot.ts';
import { fetchRendered } from '../plan/changes.ts';

/** Each lost race means that another publisher won one, so this many can run at once. */
const MAX_RACES = 100;
const MAX_FAILURES = 3;
const BACKOFF: BackoffPolicy = { firstMs: 200, maxMs: 2000, jitter: true };

export interface PushOptions extends Omit<CommitOptions, 'message'> {
  readonly branch: string;
  /** `gitops.path` */
  readonly path: string;
  /** Pushes to this branch instead, as a proposal for `branch`. */
  readonly proposal?: string;
}

/** A commit that is planned on one tip of the branch. Without edits nothing is pushed. */
export interface PlannedCommit {
  readonly base: Tip;
  readonly edits: Edits;
  readonly message: string;
}

export type Pushed<D> = D & {
  /** Absent if nothing had to be pushed. */
  readonly commit?: string;
};

/** The server turned a push down, and not because the branch had moved. */
export class PushRefused extends Failure {}

interface Attempt {
  readonly commit?: string;
  /** The commit that the pushed branch was at when the attempt was planned. */
  readonly expected?: string;
}

async function commitDraft(
  repository: Repository,
  options: PushOptions,
  { base, edits, message }: PlannedCommit,
): Promise<Attempt> {
  if (!edits.length) return {};
  const tree = await base.tree.edit(edits);
  const target = options.proposal ? await fetchRendered(repository, options.proposal, options.path) : base;
  if (target.tree.oid === tree) return {};
  // A pull request's branch is never force-pushed, so it catches up with its base through a merge commit.
  const parents = [...new Set([target.commit, base.commit])].filter((each) => each !== undefined);
  return { commit: await repository.commit(tree, parents, { ...options, message }), expected: target.commit };
}

/** A pull request needs a branch to go into. */
async function ensureBranch(repository: Repository, options: PushOptions): Promise<void> {
  const { tree, commit: existing } = await fetchRendered(repository, options.branch, options.path);
  if (existing) return;
  const commit = await repository.commit(await tree.edit([]), [], {
    ...options,
    message: 'Start the rendered branch\n',
  });
  try {
    await repository.push(options.branch, commit);
  } catch (error) {
    if (!(await repository.head(options.branch)))
      throw error instanceof Rejected
        ? new Failure(`Cannot create the branch ${options.branch}: ${error.message}`)
        : error;
  }
}

const pushedBranch = ({ proposal, branch }: PushOptions): string => proposal ?? branch;

type Setback = { readonly cause: 'race' | 'failure'; readonly error: Rejected | Unreachable };

/** Plans and pushes once. A push that may succeed on another try is returned as a setback. */
async function tryOnce<D extends PlannedCommit>(
  repository: Repository,
  options: PushOptions,
  plan: () => Promise<D>,
): Promise<{ pushed: Pushed<D> } | Setback> {
  const branch = pushedBranch(options);
  const draft = await plan();
  const { commit, expected } = await commitDraft(repository, options, draft);
  const pushed = { ...draft, commit };
  try {
    if (commit) await repository.push(branch, commit, expected);
    return { pushed };
  } catch (error) {
    if (!(error instanceof Rejected || error instanceof Unreachable)) throw error;
    const head = await repository.head(branch);
    // The push landed, and only its answer was lost.
    if (head === commit) return { pushed };
    // It has been tried again for long enough already.
    if (isInterrupted(error) && head === expected) throw error;
    return { cause: head === expected ? 'failure' : 'race', error };
  }
}

/** Commits and pushes what `plan` gives. When the branch has moved, it calls `plan` again. */
export async function pushDraft<D extends PlannedCommit>(
  repository: Repository,
  options: PushOptions,
  plan: () => Promise<D>,
): Promise<Pushed<D>> {
  if (options.proposal) await ensureBranch(repository, options);
  const setbacks = { race: 0, failure: 0 };
  for (;;) {
    const outcome = await tryOnce(repository, options, plan);
    if ('pushed' in outcome) return outcome.pushed;
    setbacks[outcome.cause]++;
    if (setbacks.race >= MAX_RACES || setbacks.failure >= MAX_FAILURES) {
      if (outcome.error instanceof Unreachable) throw outcome.error;
      throw new PushRefused(
        `${repository.remote.name} rejected the push to ${pushedBranch(options)}: ${outcome.error.message} If the branch is protected, use --pull-request.`,
      );
    }
    await delay(backoffDelay(BACKOFF, setbacks.race + setbacks.failure));
  }
}
