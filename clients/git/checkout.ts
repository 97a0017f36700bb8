// What the local checkout of a directory knows.
import fs from 'node:fs';
import git from 'isomorphic-git';

const findRoot = (directory: string): Promise<string> => git.findRoot({ fs, filepath: fs.realpathSync(directory) });

/** The commit that a directory's checkout is at, if it is in one. */
export async function sourceCommit(directory: string): Promise<string | undefined> {
  try {
    return await git.resolveRef({ fs, dir: await findRoot(directory), ref: 'HEAD' });
  } catch {
    return process.env.GITHUB_SHA ?? process.env.CI_COMMIT_SHA;
  }
}

/** Whether one commit is known to come before another. A checkout that lacks either, or the history between, does not know. */
export async function isAncestor(directory: string, older: string, newer: string): Promise<boolean> {
  try {
    const at = { fs, dir: await findRoot(directory), cache: {} };
    const ancestor = await git.expandOid({ ...at, oid: older });
    return await git.isDescendent({ ...at, ancestor, oid: await git.expandOid({ ...at, oid: newer }) });
  } catch {
    return false;
  }
}

/** The subject and the author's name of a commit, if the directory's checkout has it. */
export async function quoteCommit(
  directory: string,
  oid: string,
): Promise<{ subject: string; author: string } | undefined> {
  try {
    const at = { fs, dir: await findRoot(directory), cache: {} };
    const { commit } = await git.readCommit({ ...at, oid: await git.expandOid({ ...at, oid }) });
    return { subject: commit.message.split('\n', 1).join(), author: commit.author.name };
  } catch {
    return undefined;
  }
}
