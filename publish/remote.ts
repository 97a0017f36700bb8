// How isomorphic-git reaches a repository. It speaks only HTTP, so a local path gets Git's own server programs.
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import type { GitHttpRequest, GitHttpResponse, HttpClient } from 'isomorphic-git';
import { codeOf, Failure } from '../contract/failure.ts';
import { send, type Transport } from '../net/http.ts';

export interface RemoteOptions extends Transport {
  readonly repo: string;
  readonly token?: string;
  readonly username?: string;
}

export interface Remote extends Transport {
  /** For messages: it holds no credential. */
  readonly name: string;
  readonly url: string;
  readonly http: HttpClient;
  readonly token?: string;
  readonly local: boolean;
}

const bodyOf = async ({ body }: GitHttpRequest): Promise<Buffer | undefined> => body && buffer(Readable.from(body));

/** isomorphic-git cannot fetch while the server's HEAD names no commit, as in a repository with only the rendered branch. */
function withHead(advertisement: Buffer): Buffer {
  const text = advertisement.toString('latin1');
  const [whole, before, length = '', line = ''] = /^([^]*?\n0000)([0-9a-f]{4})([^\0\n]+\0[^\n]*)/.exec(text) ?? [];
  if (!whole || line.includes('symref=HEAD:')) return advertisement;
  const extra = ' symref=HEAD:refs/heads/none';
  return Buffer.from(
    `${before}${pktLength(parseInt(length, 16) + extra.length)}${line}${extra}${text.slice(whole.length)}`,
    'latin1',
  );
}

const pktLength = (length: number): string => length.toString(16).padStart(4, '0');

function answer(url: string, statusCode: number, type: string, content: Buffer): GitHttpResponse {
  const body = type.includes('upload-pack-advertisement') ? withHead(content) : content;
  return {
    url,
    statusCode,
    statusMessage: '',
    headers: { 'content-type': type },
    body: Readable.from([body]).iterator() as AsyncIterableIterator<Uint8Array>,
  };
}

async function runGit(args: string[], input?: Buffer): Promise<Buffer> {
  const child = spawn('git', args, { env: { ...process.env, GIT_PROTOCOL: '' } });
  child.stdin.on('error', () => undefined).end(input);
  const exit = new Promise((done, fail) =>
    child
      .on('close', done)
      .on('error', (error) =>
        fail(codeOf(error) === 'ENOENT' ? new Failure('A local repository needs git on PATH. Install it.') : error),
      ),
  );
  const [code, output, errors] = await Promise.all([exit, buffer(child.stdout), buffer(child.stderr)]);
  if (code !== 0 && !output.length) throw new Error(errors.toString().trim());
  return output;
}

function localClient(path: string): HttpClient {
  return {
    async request(request) {
      const service = request.url.endsWith('receive-pack') ? 'receive-pack' : 'upload-pack';
      if (request.method === 'POST') {
        return answer(
          request.url,
          200,
          `application/x-git-${service}-result`,
          await runGit([service, '--stateless-rpc', path], await bodyOf(request)),
        );
      }
      const line = `# service=git-${service}\n`;
      const head = Buffer.from(`${pktLength(line.length + 4)}${line}0000`);
      const refs = await runGit([service, '--stateless-rpc', '--advertise-refs', path]);
      return answer(request.url, 200, `application/x-git-${service}-advertisement`, Buffer.concat([head, refs]));
    },
  };
}

function httpClient(name: string, transport: Transport, username: string, token?: string): HttpClient {
  const credentials = token
    ? { authorization: `Basic ${Buffer.from(`${username}:${token}`).toString('base64')}` }
    : undefined;
  return {
    async request(request) {
      const headers = { 'user-agent': 'git/hcp-karpenter', ...request.headers, ...credentials };
      const {
        url,
        status,
        body,
        headers: got,
      } = await send({ ...request, headers, body: await bodyOf(request) }, transport);
      const remedy = token
        ? 'Check that the token is valid, and may read and write this repository.'
        : 'Put a token in GIT_TOKEN, or pass --token-file.';
      if (status === 401 || status === 403) throw new Failure(`${name} refused access (HTTP ${status}). ${remedy}`);
      if (status === 404) throw new Failure(`${name} was not found (HTTP 404). Check the URL. ${remedy}`);
      if (status !== 200) throw new Error(`HTTP ${status}`);
      return answer(url, status, got['content-type'] ?? '', body);
    },
  };
}

export function openRemote({ repo, token, username = 'x-access-token', ...transport }: RemoteOptions): Remote {
  if (/^https?:\/\//i.test(repo)) {
    if (!URL.canParse(repo))
      throw new Failure('The repository URL is malformed. Write it as https://HOST/OWNER/NAME.git');
    const url = new URL(repo);
    const name = `${url.origin}${url.pathname.replace(/\/+$/, '')}`;
    const [user, password] = [decodeURIComponent(url.username), decodeURIComponent(url.password)];
    const secret = token ?? (password || user || undefined);
    return {
      ...transport,
      name,
      url: name,
      token: secret,
      local: false,
      http: httpClient(name, transport, password ? user : username, secret),
    };
  }
  const ssh =
    /^(?:(?:git\+)?ssh|git):\/\/(?:[^@/]+@)?([^:/]+)(?::\d+)?\/(.+)$/.exec(repo) ??
    /^(?:[^@/]+@)?([^:/]{2,}):(?!\/\/)\/?(.+)$/.exec(repo);
  if (ssh && !existsSync(repo))
    throw new Failure(
      `Only HTTPS is supported, not SSH. Use --repo https://${ssh[1]}/${ssh[2]} with a token in GIT_TOKEN.`,
    );
  const path = repo.startsWith('file://') ? fileURLToPath(repo) : resolve(repo);
  if (!existsSync(path)) throw new Failure(`There is no repository at ${repo}. Make one with: git init --bare ${repo}`);
  return { ...transport, name: repo, url: 'http://local.invalid/repository', local: true, http: localClient(path) };
}
