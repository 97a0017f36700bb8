import { setTimeout as delay } from 'node:timers/promises';
import { backoffDelay, type BackoffPolicy } from '../base/backoff.ts';
import { Failure } from '../base/errors.ts';
import type { ClusterEntry, RenderedFleet } from '../contract/tree.ts';
import { Unreachable } from '../git/remote.ts';
import type { CommitOptions, Repository, Tip } from '../git/repository.ts';
import { Rejected } from '../git/wire.ts';
import { guardedRemovals, guardRemovals } from './guards.ts';
import { commitMessage } from './message.ts';
import { fetchRendered, planChanges, type Target, type UnitChange } from './plan.ts';

/** Each lost race means that another publisher won one, so this many can run at once. */
const MAX_RACES = 100;
const MAX_FAILURES = 3;
const BACKOFF: BackoffPolicy = { firstMs: 200, maxMs: 2000, jitter: true };

export interface PublishOptions extends Target, Omit<CommitOptions, 'message'> {
  readonly branch: string;
  /** Pushes to this branch instead, as a proposal for `branch`. */
  readonly proposal?: string;
  readonly allowRemove: readonly string[];
  /** Called with the draining clusters that would lose their Karpenter. It refuses by throwing. */
  readonly checkRemovals?: (clusters: readonly ClusterEntry[]) => Promise<void>;
  readonly source?: string;
  readonly onCluster?: () => void;
}

export interface Published {
  readonly changes: readonly UnitChange[];
  readonly base: Tip;
  /** Absent if nothing had to be pushed. */
  readonly commit?: string;
}

interface Attempt extends Published {
  /** The commit that the pushed branch was at when the attempt was planned. */
  readonly expected?: string;
}

async function prepare(repository: Repository, fleet: RenderedFleet, options: PublishOptions): Promise<Attempt> {
  const base = await fetchRendered(repository, options.branch, options.path);
  const changes = await planChanges(base.tree, fleet, options, options.onCluster);
  guardRemovals(changes, options.allowRemove);
  const leaving = guardedRemovals(changes, options.allowRemove);
  if (leaving.length) await options.checkRemovals?.(leaving);
  if (!changes.length) return { changes, base };
  const tree = await base.tree.edit(changes.flatMap(({ edits }) => edits));
  const target = options.proposal ? await fetchRendered(repository, options.proposal, options.path) : base;
  if (target.tree.oid === tree) return { changes, base };
  // A pull request's branch is never force-pushed, so it catches up with its base through a merge commit.
  const parents = [...new Set([target.commit, base.commit])].filter((each) => each !== undefined);
  const commit = await repository.commit(tree, parents, {
    ...options,
    message: commitMessage(changes, options.source),
  });
  return { changes, base, commit, expected: target.commit };
}

/** A pull request needs a branch to go into. */
async function ensureBranch(repository: Repository, options: PublishOptions): Promise<void> {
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

const pushedBranch = ({ proposal, branch }: PublishOptions): string => proposal ?? branch;

type Setback = { readonly cause: 'race' | 'failure'; readonly error: Rejected | Unreachable };

/** Plans and pushes once. A push that may succeed on another try is returned as a setback. */
async function tryOnce(
  repository: Repository,
  fleet: RenderedFleet,
  options: PublishOptions,
): Promise<Published | Setback> {
  const branch = pushedBranch(options);
  let attempt: Attempt | undefined;
  try {
    attempt = await prepare(repository, fleet, options);
    if (attempt.commit) await repository.push(branch, attempt.commit, attempt.expected);
    return attempt;
  } catch (error) {
    if (!(error instanceof Rejected || error instanceof Unreachable)) throw error;
    const head = attempt && (await repository.head(branch).catch(() => undefined));
    if (!attempt || !head) return { cause: 'failure', error };
    // The push landed, and only its answer was lost.
    if (head === attempt.commit) return attempt;
    return { cause: head === attempt.expected ? 'failure' : 'race', error };
  }
}

/** Commits and pushes what differs. When the branch has moved, it plans again from the new tip. */
export async function publish(
  repository: Repository,
  fleet: RenderedFleet,
  options: PublishOptions,
): Promise<Published> {
  if (options.proposal) await ensureBranch(repository, options);
  const setbacks = { race: 0, failure: 0 };
  for (;;) {
    const outcome = await tryOnce(repository, fleet, options);
    if (!('error' in outcome)) return outcome;
    setbacks[outcome.cause]++;
    if (setbacks.race >= MAX_RACES || setbacks.failure >= MAX_FAILURES) {
      if (outcome.error instanceof Unreachable) throw outcome.error;
      throw new Failure(
        `${repository.remote.name} rejected the push to ${pushedBranch(options)}: ${outcome.error.message} If the branch is protected, use --pull-request.`,
      );
    }
    await delay(backoffDelay(BACKOFF, setbacks.race + setbacks.failure));
  }
}
