import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import git from 'isomorphic-git';
import { codeOf, Failure, messageOf } from '../contract/failure.ts';
import type { Remote } from './remote.ts';
import { Snapshot, type Store } from './snapshot.ts';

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

/** A push that the server answered, and turned down. */
export class Rejected extends Error {}

/** A throwaway bare clone, one commit deep. */
export class Repository {
  readonly #store: Store = { fs, gitdir: fs.mkdtempSync(join(tmpdir(), 'hcp-karpenter-')), cache: {} };

  private constructor(readonly remote: Remote) {}

  static async use<T>(remote: Remote, work: (repository: Repository) => Promise<T>): Promise<T> {
    const repository = new Repository(remote);
    const store = repository.#store;
    try {
      await git.init({ ...store, bare: true });
      await git.addRemote({ ...store, remote: 'origin', url: remote.url });
      return await work(repository);
    } finally {
      fs.rmSync(store.gitdir, { recursive: true, force: true });
    }
  }

  /** The commit that the branch has on the server right now. */
  async head(branch: string): Promise<string | undefined> {
    const { http, url } = this.remote;
    // listServerRefs takes an older Git's answer for an empty repository to be protocol 2.
    const { refs = [] } = await this.#reach(() => git.getRemoteInfo2({ http, url, protocolVersion: 1 }));
    return refs.find(({ ref }) => ref === `refs/heads/${branch}`)?.oid;
  }

  async fetch(branch: string): Promise<Tip> {
    if (!(await this.head(branch))) return { tree: new Snapshot(this.#store) };
    const ref = `refs/heads/${branch}`;
    const { fetchHead } = await this.#reach(() =>
      git.fetch({
        ...this.#store,
        http: this.remote.http,
        remote: 'origin',
        ref,
        remoteRef: ref,
        singleBranch: true,
        depth: 1,
        tags: false,
      }),
    );
    if (!fetchHead) return { tree: new Snapshot(this.#store) };
    const { commit } = await git.readCommit({ ...this.#store, oid: fetchHead });
    return { commit: fetchHead, tree: new Snapshot(this.#store, commit.tree) };
  }

  async commit(tree: string, parent: string[], { message, author, sign }: CommitOptions): Promise<string> {
    const signing = sign && {
      signingKey: 'ssh',
      onSign: ({ payload }: { payload: string }) => ({ signature: sign(payload) }),
    };
    return git.commit({ ...this.#store, tree, parent, message, author, ref: 'refs/heads/outgoing', ...signing });
  }

  /** Pushes the last commit. Never forces. */
  async push(branch: string): Promise<void> {
    const said: string[] = [];
    await this.#reach(async () => {
      try {
        await git.push({
          ...this.#store,
          http: this.remote.http,
          remote: 'origin',
          ref: 'refs/heads/outgoing',
          remoteRef: `refs/heads/${branch}`,
          onMessage: (line) => void said.push(line.trim()),
        });
      } catch (error) {
        if (!['GitPushError', 'PushRejectedError', 'NotFoundError'].includes(String(codeOf(error)))) throw error;
        throw new Rejected([messageOf(error), ...said].join(' ').replace(/\s+/g, ' ').trim());
      }
    });
  }

  async #reach<T>(call: () => Promise<T>): Promise<T> {
    try {
      return await call();
    } catch (error) {
      if (error instanceof Failure || error instanceof Rejected) throw error;
      const remedy = /certificate/i.test(messageOf(error))
        ? 'Pass its CA with --ca-file.'
        : 'Check the address and the network, and run this again.';
      throw new Unreachable(
        `Cannot use ${this.remote.name}: ${messageOf(error).split('\n')[0]?.replace(/\.$/, '')}. ${remedy}`,
        { cause: error },
      );
    }
  }
}

/** A failure on the way, after which the server may or may not have acted. */
export class Unreachable extends Failure {}

/** The commit that a directory's checkout is at, if it is in one. */
export async function sourceCommit(directory: string): Promise<string | undefined> {
  try {
    const dir = await git.findRoot({ fs, filepath: fs.realpathSync(directory) });
    return await git.resolveRef({ fs, dir, ref: 'HEAD' });
  } catch {
    return process.env.GITHUB_SHA ?? process.env.CI_COMMIT_SHA;
  }
}
