// Git's smart HTTP transport.
import { Failure, describeError } from '../../core/base/errors.ts';
import {
  isBusyStatus,
  isNetworkFault,
  retryAfterMs,
  send,
  type HttpResponse,
  type Transport,
} from '../../core/base/http.ts';
import { Declined, Interrupted, Unreachable } from './failures.ts';
import type { Call, Remote, RemoteOptions } from './connection.ts';

/** Azure DevOps answers a wrong token with its sign-in page, and the status 203. */
const REFUSALS = [203, 401, 403];

function checkStatus(name: string, { status, headers }: HttpResponse, hasToken: boolean): void {
  const remedy = hasToken
    ? 'Check that the token is valid, and may read and write this repository.'
    : 'Put a token in GIT_TOKEN, or pass --token-file.';
  if (REFUSALS.includes(status)) throw new Failure(`${name} refused access (HTTP ${status}). ${remedy}`);
  if (status === 404) throw new Failure(`${name} was not found (HTTP 404). Check the URL. ${remedy}`);
  if (isBusyStatus(status)) throw new Interrupted(`HTTP ${status}`, status, retryAfterMs(headers));
  if (status !== 200) throw new Declined(`HTTP ${status}`);
}

export const failureOnTheWay = (error: unknown): Unreachable =>
  isNetworkFault(error)
    ? new Interrupted(describeError(error))
    : new Unreachable(describeError(error), { cause: error });

function overHttp(name: string, transport: Transport, username: string, token?: string): Call {
  // As Git does, later requests go to where the list of refs was redirected. GitLab adds `.git` in that way.
  let base = name;
  return async (service, request) => {
    const type = `application/x-git-${service}`;
    const headers = {
      'user-agent': 'git/hcp-karpenter',
      ...(token && { authorization: `Basic ${Buffer.from(`${username}:${token}`).toString('base64')}` }),
      ...(request && { 'content-type': `${type}-request`, accept: `${type}-result` }),
    };
    const url = request ? `${base}/git-${service}` : `${base}/info/refs?service=git-${service}`;
    const response = await send({ url, headers, method: request ? 'POST' : 'GET', body: request }, transport).catch(
      (error: unknown) => {
        throw failureOnTheWay(error);
      },
    );
    checkStatus(name, response, !!token);
    if (request) return response.body;
    if (!response.headers['content-type']?.startsWith(type))
      throw new Failure(`${name} does not answer as a Git repository. Use the URL that you would clone.`);
    base = response.url.replace(/\/info\/refs(\?.*)?$/, '');
    return response.body;
  };
}

/** Most servers take any user name with a token. Bitbucket takes only its own. */
const usualUser = ({ hostname }: URL): string => (hostname.includes('bitbucket') ? 'x-token-auth' : 'x-access-token');

export function openHttp({
  repo,
  token,
  username,
  ca,
  timeoutSeconds,
}: RemoteOptions): Pick<Remote, 'name' | 'web' | 'token' | 'call'> {
  if (!URL.canParse(repo))
    throw new Failure('The repository URL is malformed. Write it as https://HOST/OWNER/NAME.git');
  const url = new URL(repo);
  const name = `${url.origin}${url.pathname.replace(/\/+$/, '')}`;
  const user = decodeURIComponent(url.username);
  const password = token ?? decodeURIComponent(url.password);
  // A URL with a user name, and no password or token to go with it, carries a token in that place.
  const secret = password || user || undefined;
  const login = username ?? ((password && user) || usualUser(url));
  return { name, web: name, token: secret, call: overHttp(name, { ca, timeoutSeconds }, login, secret) };
}
