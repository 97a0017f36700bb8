// The way to a repository's two services: over HTTP or SSH, or for a local path through Git's own server programs.
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { SECOND_MS } from '../../core/base/clock.ts';
import { getErrorCode, Failure } from '../../core/base/errors.ts';
import { parseSshAddress } from '../../core/base/ssh-address.ts';
import type { Call, Remote, RemoteOptions } from './connection.ts';
import { Declined } from './failures.ts';
import { openHttp } from './over-http.ts';
import { overSsh } from './over-ssh.ts';

/** Partial fetches, and no search for deltas, which would only save bytes in a pipe. */
const SETTINGS = ['uploadpack.allowFilter=true', 'uploadpack.allowAnySHA1InWant=true', 'pack.window=0'].flatMap(
  (each) => ['-c', each],
);

const overPipes =
  (path: string): Call =>
  async (service, request) => {
    const args = [...SETTINGS, service, '--stateless-rpc', ...(request ? [] : ['--advertise-refs']), path];
    const child = spawn('git', args, { env: { ...process.env, GIT_PROTOCOL: '' } });
    child.stdin.on('error', () => undefined).end(request);
    const exit = new Promise((done, fail) =>
      child
        .on('close', done)
        .on('error', (error) =>
          fail(
            getErrorCode(error) === 'ENOENT' ? new Failure('A local repository needs git on PATH. Install it.') : error,
          ),
        ),
    );
    const [code, output, errors] = await Promise.all([exit, buffer(child.stdout), buffer(child.stderr)]);
    if (code !== 0 && !output.length) throw new Declined(errors.toString().trim());
    return output;
  };

export function openRemote(options: RemoteOptions): Remote {
  const { repo, ca, timeoutSeconds, retrySeconds = 30, token } = options;
  const common = { ca, timeoutSeconds, patienceMs: retrySeconds * SECOND_MS };
  if (/^https?:\/\//i.test(repo)) return { ...common, ...openHttp(options) };
  const ssh = existsSync(repo) ? undefined : parseSshAddress(repo);
  if (ssh)
    return {
      ...common,
      name: repo,
      token,
      web: `https://${ssh.host}/${ssh.path.replace(/^\//, '')}`,
      call: overSsh(ssh, timeoutSeconds),
    };
  if (repo.startsWith('git://')) throw new Failure('The git:// protocol cannot push. Use an HTTPS or SSH address.');
  const path = repo.startsWith('file://') ? fileURLToPath(repo) : resolve(repo);
  if (!existsSync(path)) throw new Failure(`There is no repository at ${repo}. Make one with: git init --bare ${repo}`);
  return { ...common, name: repo, call: overPipes(path) };
}
