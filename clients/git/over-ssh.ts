// Git's SSH transport, through the system's `ssh`, so that its agent, config and known hosts apply.
import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { text } from 'node:stream/consumers';
import { SECOND_MS } from '../../core/base/clock.ts';
import { Failure, describeError } from '../../core/base/errors.ts';
import type { SshAddress } from '../../core/base/ssh-address.ts';
import { writeInPieces } from '../../core/base/streams.ts';
import { Interrupted, Unreachable } from './failures.ts';
import type { Call } from './connection.ts';
import { FLUSH, lengthToFlush } from './wire.ts';

/** What `ssh` exits with when it has not run the command. */
const SSH_FAILED = 255;

const LASTING_FAULT =
  /Permission denied|Host key verification|Could not resolve|Bad configuration|Too many authentication/i;

const quoted = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`;

function startSsh({ user, host, port, path }: SshAddress, service: string): ChildProcessWithoutNullStreams {
  const login = `${user ? `${user}@` : ''}${host.replace(/[[\]]/g, '')}`;
  if (login.startsWith('-') || path.startsWith('-'))
    throw new Failure("The repository's user, host and path may not begin with a dash.");
  const args = [...(port ? ['-p', port] : []), login, `git-${service} ${quoted(path.replace(/^\/~/, '~'))}`];
  // As in Git, the first is a command line for the shell, and the second a program.
  const { GIT_SSH_COMMAND: line, GIT_SSH: program } = process.env;
  return line ? spawn('sh', ['-c', `${line} "$@"`, line, ...args]) : spawn(program || 'ssh', args);
}

function toFailure(host: string, code: number | null, said: string): Error {
  const cause = said.trim().replace(/\s+/g, ' ') || `ssh ended with ${code}`;
  if (code !== SSH_FAILED)
    return new Failure(`${host} does not serve this repository: ${cause} Check its path, and that the key may use it.`);
  if (!LASTING_FAULT.test(said)) return new Interrupted(cause);
  return new Failure(
    `Cannot log in to ${host}: ${cause} Check the key and the known hosts of ssh, or set GIT_SSH_COMMAND.`,
  );
}

/** Each call is a connection of its own. The server lists its refs first, and then takes the request. */
export const overSsh =
  (address: SshAddress, timeoutSeconds: number): Call =>
  (service, request) =>
    new Promise((resolve, reject) => {
      const child = startSsh(address, service);
      const said = text(child.stderr);
      const chunks: Buffer[] = [];
      let refsLength: number | undefined;
      const silence = setTimeout(() => {
        reject(new Unreachable(`no answer for ${timeoutSeconds} s`));
        child.kill();
        for (const stream of [child.stdout, child.stdin]) stream.destroy();
      }, timeoutSeconds * SECOND_MS);
      child.stdin.on('error', () => undefined);
      child.stdout.on('data', (chunk: Buffer) => {
        silence.refresh();
        chunks.push(chunk);
        if (refsLength !== undefined) return;
        refsLength = lengthToFlush(Buffer.concat(chunks));
        if (refsLength !== undefined)
          writeInPieces(child.stdin, request ?? Buffer.from(FLUSH), () => silence.refresh());
      });
      child.on('error', (error) =>
        reject(new Failure(`Cannot start ssh: ${describeError(error)}. Install OpenSSH's client.`)),
      );
      child.on('close', (code) => {
        clearTimeout(silence);
        const output = Buffer.concat(chunks);
        if (refsLength !== undefined && code !== SSH_FAILED) resolve(request ? output.subarray(refsLength) : output);
        else said.then((words) => reject(toFailure(address.host, code, words)), reject);
      });
    });
