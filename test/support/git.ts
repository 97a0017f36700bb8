// Repositories, read with Git itself.
import { join } from 'node:path';
import { output, scratch } from '../rig/process.ts';
import { cli, cliJson, fleetDir, readTree, writeFiles } from './fleet.ts';

const LEDGER = 'hcp-karpenter-rollout.json';

export const git = (cwd, ...args) =>
  output('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], { cwd });

export class Repo {
  /** `url` is a path or a loopback URL. */
  constructor(url, token) {
    Object.assign(this, { url, env: { GIT_TOKEN: token }, gitUrl: url.replace('//', `//platform:${token}@`) });
  }

  static async local() {
    const dir = scratch('repo');
    await git(dir, 'init', '--bare', '-q');
    return new Repo(dir);
  }

  /** Starts a branch with these files. */
  async start(files, branch = 'rendered') {
    const checkout = writeFiles(files);
    for (const args of [
      ['init', '-q'],
      ['add', '-A'],
      ['commit', '-qm', 'Render'],
      ['push', '-q', this.gitUrl, `HEAD:refs/heads/${branch}`],
    ])
      await git(checkout, ...args);
    return this;
  }

  args = (command, documents, ...flags) => [command, fleetDir(...documents), '--repo', this.url, ...flags];
  run = (...args) => cli(this.args(...args), { env: this.env });

  async publish(...args) {
    const { error, ...result } = await cliJson(this.args('publish', ...args), { env: this.env });
    if (error) throw new Error(`Exit ${result.code}: ${error}`);
    return result;
  }

  async clone(branch = 'rendered') {
    const dir = join(scratch(), 'clone');
    await git('/', 'clone', '-q', '--branch', branch, this.gitUrl, dir);
    await git(dir, 'fsck', '--strict');
    return dir;
  }

  /** The rendered files, without the ledger. */
  async tree(branch) {
    const isRendered = (path) => !path.startsWith('.git/') && !path.endsWith(LEDGER);
    return Object.fromEntries(Object.entries(readTree(await this.clone(branch))).filter(([path]) => isRendered(path)));
  }

  ledger = async () => JSON.parse(readTree(await this.clone())[LEDGER]);

  async commits(branch) {
    return Number(await git(await this.clone(branch), 'rev-list', '--count', 'HEAD'));
  }

  /** Commits files as a person would. */
  async commit(files) {
    const dir = writeFiles(files, await this.clone());
    await git(dir, 'add', '-A');
    await git(dir, 'commit', '-qm', 'By hand');
    await git(dir, 'push', '-q');
  }
}
