// The way to a repository's two services: over HTTP, or for a local path through Git's own server programs.
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { codeOf, Failure, messageOf } from '../base/errors.ts';
import { send, type Transport } from '../base/http.ts';

export interface RemoteOptions extends Transport {
  readonly repo: string;
  readonly token?: string;
  readonly username?: string;
}

/** Without a request, the service's list of refs. */
type Call = (service: 'upload-pack' | 'receive-pack', request?: Buffer) => Promise<Buffer>;

export interface Remote extends Transport {
  /** Its URL or path, with no credential in it. */
  readonly name: string;
  readonly token?: string;
  readonly local: boolean;
  readonly call: Call;
}

/** A failure on the way, after which the server may or may not have acted. */
export class Unreachable extends Error {}

/** The server answered, but not with what was asked for. */
export class Declined extends Unreachable {}

const PARTIAL_FETCHES = ['-c', 'uploadpack.allowFilter=true', '-c', 'uploadpack.allowAnySHA1InWant=true'];

const overPipes =
  (path: string): Call =>
  async (service, request) => {
    const args = [...PARTIAL_FETCHES, service, '--stateless-rpc', ...(request ? [] : ['--advertise-refs']), path];
    const child = spawn('git', args, { env: { ...process.env, GIT_PROTOCOL: '' } });
    child.stdin.on('error', () => undefined).end(request);
    const exit = new Promise((done, fail) =>
      child
        .on('close', done)
        .on('error', (error) =>
          fail(codeOf(error) === 'ENOENT' ? new Failure('A local repository needs git on PATH. Install it.') : error),
        ),
    );
    const [code, output, errors] = await Promise.all([exit, buffer(child.stdout), buffer(child.stderr)]);
    if (code !== 0 && !output.length) throw new Declined(errors.toString().trim());
    return output;
  };

function checkStatus(name: string, status: number, hasToken: boolean): void {
  const remedy = hasToken
    ? 'Check that the token is valid, and may read and write this repository.'
    : 'Put a token in GIT_TOKEN, or pass --token-file.';
  if (status === 401 || status === 403) throw new Failure(`${name} refused access (HTTP ${status}). ${remedy}`);
  if (status === 404) throw new Failure(`${name} was not found (HTTP 404). Check the URL. ${remedy}`);
  if (status !== 200) throw new Declined(`HTTP ${status}`);
}

const overHttp =
  (name: string, transport: Transport, username: string, token?: string): Call =>
  async (service, request) => {
    const type = `application/x-git-${service}`;
    const headers = {
      'user-agent': 'git/hcp-karpenter',
      ...(token && { authorization: `Basic ${Buffer.from(`${username}:${token}`).toString('base64')}` }),
      ...(request && { 'content-type': `${type}-request`, accept: `${type}-result` }),
    };
    const url = request ? `${name}/git-${service}` : `${name}/info/refs?service=git-${service}`;
    const response = await send({ url, headers, method: request ? 'POST' : 'GET', body: request }, transport).catch(
      (error: unknown) => {
        throw new Unreachable(messageOf(error), { cause: error });
      },
    );
    checkStatus(name, response.status, !!token);
    if (!request && !response.headers['content-type']?.startsWith(type))
      throw new Failure(`${name} does not answer as a Git repository. Use the URL that you would clone.`);
    return response.body;
  };

function openHttp({ repo, token, username = 'x-access-token', ...transport }: RemoteOptions): Remote {
  if (!URL.canParse(repo))
    throw new Failure('The repository URL is malformed. Write it as https://HOST/OWNER/NAME.git');
  const url = new URL(repo);
  const name = `${url.origin}${url.pathname.replace(/\/+$/, '')}`;
  const user = decodeURIComponent(url.username);
  const password = decodeURIComponent(url.password);
  // A URL with a user name and no password carries a token in that place.
  const secret = token ?? (password || user || undefined);
  const call = overHttp(name, transport, password ? user : username, secret);
  return { ...transport, name, token: secret, local: false, call };
}

export function openRemote(options: RemoteOptions): Remote {
  const { repo, ca, timeoutSeconds } = options;
  if (/^https?:\/\//i.test(repo)) return openHttp(options);
  const ssh =
    /^(?:(?:git\+)?ssh|git):\/\/(?:[^@/]+@)?([^:/]+)(?::\d+)?\/(.+)$/.exec(repo) ??
    /^(?:[^@/]+@)?([^:/]{2,}):(?!\/\/)\/?(.+)$/.exec(repo);
  if (ssh && !existsSync(repo))
    throw new Failure(
      `Only HTTPS is supported, not SSH. Use --repo https://${ssh[1]}/${ssh[2]} with a token in GIT_TOKEN.`,
    );
  const path = repo.startsWith('file://') ? fileURLToPath(repo) : resolve(repo);
  if (!existsSync(path)) throw new Failure(`There is no repository at ${repo}. Make one with: git init --bare ${repo}`);
  return { ca, timeoutSeconds, name: repo, local: true, call: overPipes(path) };
}
