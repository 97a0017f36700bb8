import { Failure, describeError } from '../../core/base/errors.ts';
import { Declined, Unreachable } from './failures.ts';
import type { Remote } from './connection.ts';
import { Snapshot } from './snapshot.ts';
import { Store } from './store.ts';
import { readTrailer } from './trailers.ts';
import { deleteRefs, listRefs, pushPack } from './wire.ts';

export interface CommitOptions {
  readonly message: string;
  readonly author: { name: string; email: string; timestamp?: number; timezoneOffset?: number };
  readonly sign?: (payload: string) => string;
}

export interface Tip {
  /** Absent if the branch does not exist. */
  readonly commit?: string;
  readonly tree: Snapshot;
}

export interface PastCommit {
  readonly oid: string;
  readonly message: string;
  /** In seconds since the epoch. */
  readonly time: number;
  readonly tree: Snapshot;
}

/** How many generations of a branch are searched for an earlier commit. */
const SEARCH_DEPTH = 50;
/** What Git itself asks for with `--unshallow`. */
const WHOLE_HISTORY = 0x7fffffff;

/** Says what went wrong with a server. Any other error stays as it is. */
function explain(remote: Remote, error: unknown): unknown {
  if (!(error instanceof Unreachable)) return error;
  const cause = describeError(error).split('\n')[0]?.replace(/\.$/, '');
  const remedy = /certificate/i.test(describeError(error))
    ? 'Pass its CA with --ca-file.'
    : 'Check the address and the network, and run this again.';
  return new Failure(`Cannot use ${remote.name}: ${cause}. ${remedy}`, { cause: error });
}

/** A remote repository, with as little of it here as the work needs. */
export class Repository {
  readonly #store: Store;
  /** The server's refs as of the last fetch, with what has been pushed since. */
  refs = new Map<string, string>();

  private constructor(readonly remote: Remote) {
    this.#store = new Store(remote);
  }

  static async use<T>(remote: Remote, work: (repository: Repository) => Promise<T>): Promise<T> {
    const repository = new Repository(remote);
    try {
      return await work(repository);
    } catch (error) {
      throw explain(remote, error);
    }
  }

  /** The commit that the branch has on the server right now. */
  async head(branch: string): Promise<string | undefined> {
    return (await this.listRefs()).get(`refs/heads/${branch}`);
  }

  async listRefs(): Promise<ReadonlyMap<string, string>> {
    return (await listRefs(this.remote)).refs;
  }

  get emptyTree(): Snapshot {
    return new Snapshot(this.#store);
  }

  /** Fetches the tip of a branch, with its trees down to `depth` levels. What lies deeper is fetched when it is read. */
  async fetch(branch: string, depth: number): Promise<Tip> {
    const { refs, capabilities } = await listRefs(this.remote);
    this.refs = new Map(refs);
    this.#store.capabilities = capabilities;
    const commit = refs.get(`refs/heads/${branch}`);
    if (!commit) return { tree: this.emptyTree };
    await this.#store.fetchCommit(commit, this.#filters(depth));
    return { commit, tree: await this.#readCommitTree(commit) };
  }

  /** The tree of a commit that some ref points at. */
  async open(commit: string, depth: number): Promise<Snapshot> {
    await this.#store.fetchCommit(commit, this.#filters(depth));
    return this.#readCommitTree(commit);
  }

  /** The tree of a commit in the history of `tip`. */
  async ancestor(commit: string, tip: string, depth: number): Promise<Snapshot> {
    try {
      await this.#store.fetchCommit(commit, this.#filters(depth));
    } catch (error) {
      if (!(error instanceof Declined)) throw error;
      // Over SSH a server gives only the tips of its branches, unless it is set up otherwise.
      await this.#store.fetchCommit(tip, [], WHOLE_HISTORY);
    }
    return this.#readCommitTree(commit);
  }

  /** The commits that have a trailer, with its value, from `tip` back through recent history. */
  async *trailers(tip: string, key: string): AsyncGenerator<{ commit: string; value: string }, undefined> {
    const queue = [tip];
    for (const oid of queue) {
      if (oid !== tip) await this.#store.fetchCommit(tip, this.#filters(0), SEARCH_DEPTH);
      const { message = '', parent = [] } = (await this.#store.readCommit(oid)) ?? {};
      const value = readTrailer(message, key);
      if (value) yield { commit: oid, value };
      // The last parent of a merge is what was merged, and so the newer.
      queue.push(...parent.toReversed().filter((each) => !queue.includes(each)));
    }
    return undefined;
  }

  /** The last commits of a branch by first parents, the newest first, and the tree from before the oldest of them. */
  async log(branch: string, limit: number): Promise<{ commits: PastCommit[]; before: Snapshot }> {
    const commits: PastCommit[] = [];
    let { commit: oid } = await this.fetch(branch, 0);
    if (oid) await this.#store.fetchCommit(oid, [], limit + 1);
    while (oid && commits.length < limit) {
      const { past, parent } = await this.#readPast(oid);
      commits.push(past);
      oid = parent;
    }
    return { commits, before: oid ? await this.#readCommitTree(oid) : this.emptyTree };
  }

  async #readPast(oid: string): Promise<{ past: PastCommit; parent?: string }> {
    const { message = '', parent = [], committer } = (await this.#store.readCommit(oid)) ?? {};
    // A pull request's merge commit has neither trailers nor a quote. The commit that it merged has both.
    const merged = parent[1] ? await this.#store.readCommit(parent[1]) : undefined;
    const tree = await this.#readCommitTree(oid);
    return {
      past: { oid, message: merged?.message ?? message, time: committer?.timestamp ?? 0, tree },
      parent: parent[0],
    };
  }

  #filters(depth: number): string[] {
    return this.#store.capabilities.includes('filter') ? [`tree:${depth}`, 'blob:none'] : [];
  }

  async #readCommitTree(commit: string): Promise<Snapshot> {
    const found = await this.#store.readCommit(commit);
    if (!found) throw new Failure(`${this.remote.name} no longer has the commit ${commit} in its recent history.`);
    return new Snapshot(this.#store, found.tree, commit);
  }

  commit(tree: string, parent: string[], { message, author, sign }: CommitOptions): Promise<string> {
    const signing = sign && {
      signingKey: 'ssh',
      onSign: ({ payload }: { payload: string }) => ({ signature: sign(payload) }),
    };
    return this.#store.writeCommit({ tree, parent, message, author, ...signing });
  }

  /** Moves the branch to the commit `to`. The server refuses unless the branch is still at `from`. */
  push(branch: string, to: string, from?: string): Promise<void> {
    return this.pushRef(`refs/heads/${branch}`, to, from);
  }

  async pushRef(ref: string, to: string, from?: string): Promise<void> {
    await pushPack(this.remote, { ref, from, to }, this.#store.takePack());
    this.refs.set(ref, to);
  }

  async deleteRefs(names: readonly string[]): Promise<void> {
    await deleteRefs(
      this.remote,
      [...this.refs].filter(([name]) => names.includes(name)),
    );
    for (const name of names) this.refs.delete(name);
  }
}
