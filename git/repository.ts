import fs from 'node:fs';
import git from 'isomorphic-git';
import { Failure, messageOf } from '../base/errors.ts';
import { Unreachable, type Remote } from './remote.ts';
import { Snapshot } from './snapshot.ts';
import { Store } from './store.ts';
import { listRefs, pushPack } from './wire.ts';

export interface CommitOptions {
  readonly message: string;
  readonly author: { name: string; email: string };
  readonly sign?: (payload: string) => string;
}

export interface Tip {
  /** Absent if the branch does not exist. */
  readonly commit?: string;
  readonly tree: Snapshot;
}

/** Says what went wrong with a server. Any other error stays as it is. */
function explain(remote: Remote, error: unknown): unknown {
  if (!(error instanceof Unreachable)) return error;
  const cause = messageOf(error).split('\n')[0]?.replace(/\.$/, '');
  const remedy = /certificate/i.test(messageOf(error))
    ? 'Pass its CA with --ca-file.'
    : 'Check the address and the network, and run this again.';
  return new Failure(`Cannot use ${remote.name}: ${cause}. ${remedy}`, { cause: error });
}

/** A remote repository, with as little of it here as the work needs. */
export class Repository {
  readonly #store: Store;

  private constructor(readonly remote: Remote) {
    this.#store = new Store(remote);
  }

  static async use<T>(remote: Remote, work: (repository: Repository) => Promise<T>): Promise<T> {
    const repository = new Repository(remote);
    try {
      return await work(repository);
    } catch (error) {
      throw explain(remote, error);
    } finally {
      repository.#store.remove();
    }
  }

  /** The commit that the branch has on the server right now. */
  async head(branch: string): Promise<string | undefined> {
    return (await listRefs(this.remote)).refs.get(`refs/heads/${branch}`);
  }

  /** Fetches the tip of a branch, with its trees down to `depth` levels. What lies deeper is fetched when it is read. */
  async fetch(branch: string, depth: number): Promise<Tip> {
    const { refs, capabilities } = await listRefs(this.remote);
    const commit = refs.get(`refs/heads/${branch}`);
    if (!commit) return { tree: new Snapshot(this.#store) };
    const filters = capabilities.includes('filter') ? [`tree:${depth}`, 'blob:none'] : [];
    return { commit, tree: new Snapshot(this.#store, await this.#store.fetchCommit(commit, filters), commit) };
  }

  commit(tree: string, parent: string[], { message, author, sign }: CommitOptions): Promise<string> {
    const signing = sign && {
      signingKey: 'ssh',
      onSign: ({ payload }: { payload: string }) => ({ signature: sign(payload) }),
    };
    return this.#store.writeCommit({ tree, parent, message, author, ...signing });
  }

  /** Moves the branch to the commit `to`. The server refuses unless the branch is still at `from`. */
  async push(branch: string, to: string, from?: string): Promise<void> {
    await pushPack(this.remote, { ref: `refs/heads/${branch}`, from, to }, await this.#store.takePack());
  }
}

/** The commit that a directory's checkout is at, if it is in one. */
export async function sourceCommit(directory: string): Promise<string | undefined> {
  try {
    const dir = await git.findRoot({ fs, filepath: fs.realpathSync(directory) });
    return await git.resolveRef({ fs, dir, ref: 'HEAD' });
  } catch {
    return process.env.GITHUB_SHA ?? process.env.CI_COMMIT_SHA;
  }
}
