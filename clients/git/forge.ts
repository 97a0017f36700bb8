// Pull requests on GitHub, GitLab and Gitea.
import { rideOut } from '../../core/base/backoff.ts';
import { Failure, describeError } from '../../core/base/errors.ts';
import { isBusyStatus, retryAfterMs, send, type HttpRequest, type HttpResponse } from '../../core/base/http.ts';
import { parseJson, valueAt, type JsonObject } from '../../core/base/json.ts';
import { Interrupted, isInterrupted } from './failures.ts';
import { failureOnTheWay } from './over-http.ts';
import type { Remote } from './connection.ts';

export type ForgeName = 'github' | 'gitlab' | 'gitea';

export interface Proposal {
  readonly head: string;
  readonly base: string;
}

interface Dialect {
  readonly api: (url: URL) => string;
  readonly pulls: (project: string) => string;
  readonly search: (proposal: Proposal, project: string) => Record<string, string>;
  readonly branches: (proposal: Proposal) => JsonObject;
  readonly matches: (pull: unknown, proposal: Proposal) => boolean;
  readonly fields: { number: string; url: string; body: string };
  readonly update: string;
  readonly close: JsonObject;
}

const github: Dialect = {
  api: (url) => (url.host === 'github.com' ? 'https://api.github.com' : `${url.origin}/api/v3`),
  pulls: (project) => `repos/${project.split('/').slice(-2).join('/')}/pulls`,
  search: ({ head, base }, project) => ({ state: 'open', base, head: `${project.split('/')[0]}:${head}` }),
  branches: ({ head, base }) => ({ head, base }),
  // A fork may have a branch of the same name.
  matches: (pull, { head, base }) =>
    valueAt(pull, ['head', 'ref']) === head &&
    valueAt(pull, ['base', 'ref']) === base &&
    valueAt(pull, ['head', 'repo', 'id']) === valueAt(pull, ['base', 'repo', 'id']),
  fields: { number: 'number', url: 'html_url', body: 'body' },
  update: 'PATCH',
  close: { state: 'closed' },
};

const DIALECTS: Record<ForgeName, Dialect> = {
  github,
  gitea: {
    ...github,
    api: (url) => `${url.origin}${url.pathname.split('/').slice(0, -2).join('/')}/api/v1`,
    search: () => ({ state: 'open' }),
  },
  gitlab: {
    api: (url) => `${url.origin}/api/v4`,
    pulls: (project) => `projects/${encodeURIComponent(project)}/merge_requests`,
    search: ({ head, base }) => ({ state: 'opened', source_branch: head, target_branch: base }),
    branches: ({ head, base }) => ({ source_branch: head, target_branch: base }),
    matches: (pull, { head }) =>
      valueAt(pull, ['source_branch']) === head &&
      valueAt(pull, ['source_project_id']) === valueAt(pull, ['target_project_id']),
    fields: { number: 'iid', url: 'web_url', body: 'description' },
    update: 'PUT',
    close: { state_event: 'close' },
  },
};

async function detect(remote: Remote, url: URL): Promise<ForgeName> {
  const named = (['github', 'gitlab', 'gitea'] as const).find((name) => url.hostname.includes(name));
  if (named) return named;
  for (const [name, path] of [
    ['gitea', 'version'],
    ['gitlab', 'version'],
    ['github', 'meta'],
  ] as const) {
    const response = await send(
      { url: `${DIALECTS[name].api(url)}/${path}`, headers: { authorization: `Bearer ${remote.token}` } },
      remote,
    ).catch(() => undefined);
    if (response?.status === 200 && parseJson(response.body.toString())) return name;
  }
  throw new Failure(
    `Cannot tell what kind of server ${url.host} is. Check the token, or pass --forge github, gitlab or gitea.`,
  );
}

class RateLimited extends Interrupted {}

export class Forge {
  private constructor(
    private readonly remote: Remote,
    private readonly dialect: Dialect,
    private readonly project: string,
    private readonly api: string,
  ) {}

  static async open(remote: Remote, name?: ForgeName, api?: string): Promise<Forge> {
    if (!remote.web)
      throw new Failure(
        'A local repository has no pull requests. Leave out --pull-request, or give an HTTPS or SSH address.',
      );
    if (!remote.token) throw new Failure('A pull request needs a token. Put one in GIT_TOKEN, or pass --token-file.');
    const url = new URL(remote.web);
    const dialect = DIALECTS[name ?? (await detect(remote, url))];
    return new Forge(
      remote,
      dialect,
      url.pathname.slice(1).replace(/\.git$/, ''),
      api?.replace(/\/+$/, '') ?? dialect.api(url),
    );
  }

  /** Opens the pull request, or updates the one that is open. Gives its address. */
  async propose(proposal: Proposal, title: string, body: string): Promise<string> {
    const { fields, update, branches } = this.dialect;
    const content = { title, [fields.body]: body };
    const open = await this.#find(proposal);
    const pull = open
      ? await this.#call(update, open, content)
      : await this.#call('POST', '', { ...content, ...branches(proposal) });
    return String(valueAt(pull, [fields.url]));
  }

  async isOpen(proposal: Proposal): Promise<boolean> {
    return !!(await this.#find(proposal));
  }

  /** Closes the open pull request, and says whether there was one. */
  async withdraw(proposal: Proposal): Promise<boolean> {
    const open = await this.#find(proposal);
    if (open) await this.#call(this.dialect.update, open, this.dialect.close);
    return !!open;
  }

  async #find(proposal: Proposal): Promise<string | undefined> {
    const { search, matches, fields } = this.dialect;
    for (let page = 1, more = true; more; page++) {
      const query = new URLSearchParams({ ...search(proposal, this.project), page: String(page) });
      const { json, next } = await this.#exchange('GET', `?${query.toString()}`);
      const found: unknown = Array.isArray(json) && json.find((pull) => matches(pull, proposal));
      if (found) return `/${Number(valueAt(found, [fields.number]))}`;
      more = next;
    }
    return undefined;
  }

  /** If a pull request was made and only the answer lost, the forge refuses a second one, and the next run finds the first. */
  async #send(request: HttpRequest): Promise<HttpResponse> {
    const response = await send(request, this.remote).catch((error: unknown) => {
      throw failureOnTheWay(error);
    });
    const { status, headers } = response;
    // GitHub's second rate limit is a 403 with this header.
    if (isBusyStatus(status) || (status === 403 && headers['retry-after']))
      throw new Interrupted(`HTTP ${status}`, status, retryAfterMs(headers));
    if (status === 403 && headers['x-ratelimit-remaining'] === '0') {
      const resetAt = Number(headers['x-ratelimit-reset']) * 1000;
      throw new RateLimited(
        `the token has used up its requests until ${new Date(resetAt || 0).toISOString()}`,
        status,
        Math.max(resetAt - Date.now(), 0),
      );
    }
    return response;
  }

  async #call(method: string, path: string, body: JsonObject): Promise<unknown> {
    return (await this.#exchange(method, path, body)).json;
  }

  async #exchange(method: string, path: string, content?: JsonObject): Promise<{ json: unknown; next: boolean }> {
    const url = `${this.api}/${this.dialect.pulls(this.project)}${path}`;
    const headers = {
      authorization: `Bearer ${this.remote.token}`,
      accept: 'application/json',
      'content-type': 'application/json',
      'user-agent': 'hcp-karpenter',
    };
    const failure = (cause: string): Failure =>
      new Failure(
        `${method} ${url} failed: ${cause}. Check that the token may write pull requests, and run this again.`,
      );
    const request = { url, method, headers, body: content && Buffer.from(JSON.stringify(content)) };
    const response = await rideOut(this.remote.patienceMs, isInterrupted, () => this.#send(request)).catch(
      (error: unknown) => {
        throw error instanceof RateLimited
          ? new Failure(`${method} ${url} failed: ${error.message}. Run this again then.`)
          : failure(describeError(error));
      },
    );
    const json = parseJson(response.body.toString());
    if (response.status >= 300)
      throw failure(`HTTP ${response.status} ${JSON.stringify(valueAt(json, ['message']) ?? '')}`);
    return { json, next: String(response.headers.link).includes('rel="next"') };
  }
}
