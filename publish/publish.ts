import { setTimeout as delay } from 'node:timers/promises';
import { Failure } from '../contract/failure.ts';
import type { RenderedFleet } from '../contract/tree.ts';
import { commitMessage } from './message.ts';
import { guardRemovals, planChanges, type Target, type UnitChange } from './plan.ts';
import { Unreachable } from './remote.ts';
import type { CommitOptions, Repository, Tip } from './repository.ts';
import { Rejected } from './wire.ts';

/** Each lost race means that another publisher won one, so this many can run at once. */
const MAX_RACES = 100;
const MAX_FAILURES = 3;

export interface PublishOptions extends Target, Omit<CommitOptions, 'message'> {
  readonly branch: string;
  /** Pushes to this branch instead, as a proposal for `branch`. */
  readonly proposal?: string;
  readonly allowRemove: readonly string[];
  readonly source?: string;
  readonly onCluster?: () => void;
}

export interface Published {
  readonly changes: readonly UnitChange[];
  readonly base: Tip;
  /** Absent if nothing had to be pushed. */
  readonly commit?: string;
}

/** The commit to push, and the commit that its branch had. */
async function prepare(
  repository: Repository,
  fleet: RenderedFleet,
  options: PublishOptions,
): Promise<Published & { over?: string }> {
  const base = await repository.fetch(options.branch, options.path);
  const changes = await planChanges(base.tree, fleet, options, options.onCluster);
  guardRemovals(changes, options.allowRemove);
  if (!changes.length) return { changes, base };
  const tree = await base.tree.edit(changes.flatMap(({ edits }) => edits));
  const over = options.proposal ? await repository.fetch(options.proposal, options.path) : base;
  if (over.tree.oid === tree) return { changes, base };
  // A proposal catches up with its base by a merge, since it is never forced.
  const parents = [...new Set([over.commit, base.commit])].filter((each) => each !== undefined);
  const commit = await repository.commit(tree, parents, {
    ...options,
    message: commitMessage(changes, options.source),
  });
  return { changes, base, commit, over: over.commit };
}

/** A pull request needs a branch to go into. */
async function ensureBranch(repository: Repository, options: PublishOptions): Promise<void> {
  const { tree, commit: existing } = await repository.fetch(options.branch, options.path);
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

/** Commits and pushes what differs. When the branch has moved, it plans again from the new tip. */
export async function publish(
  repository: Repository,
  fleet: RenderedFleet,
  options: PublishOptions,
): Promise<Published> {
  const branch = options.proposal ?? options.branch;
  if (options.proposal) await ensureBranch(repository, options);
  for (let races = 0, failures = 0; ;) {
    let attempt;
    try {
      attempt = await prepare(repository, fleet, options);
      if (attempt.commit) await repository.push(branch, attempt.commit, attempt.over);
      return attempt;
    } catch (error) {
      if (!(error instanceof Rejected || error instanceof Unreachable)) throw error;
      const head = attempt && (await repository.head(branch).catch(() => undefined));
      // The push landed, and only its answer was lost.
      if (attempt && head && head === attempt.commit) return attempt;
      const raced = !!head && head !== attempt?.over;
      if (raced ? ++races >= MAX_RACES : ++failures >= MAX_FAILURES) {
        if (error instanceof Unreachable) throw error;
        throw new Failure(
          `${repository.remote.name} rejected the push to ${branch}: ${error.message} If the branch is protected, use --pull-request.`,
        );
      }
      await delay(Math.random() * 200 * Math.min(races + failures, 10));
    }
  }
}
