// HTTP for Git, the forges and AWS: proxies from the environment, a private CA, and a limit on silence.
import http from 'node:http';
import https from 'node:https';
import { checkServerIdentity, rootCertificates } from 'node:tls';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { getProxyForUrl } from 'proxy-from-env';
import { getErrorCode } from './errors.ts';
import { writeInPieces } from './streams.ts';

export interface Transport {
  /** Trusted beside the usual roots. */
  readonly ca?: string;
  /** How long a server may say nothing. */
  readonly timeoutSeconds: number;
}

export interface HttpRequest {
  readonly url: string;
  readonly method?: string;
  readonly headers?: Record<string, string>;
  readonly body?: Buffer;
}

export interface HttpResponse {
  readonly url: string;
  readonly status: number;
  readonly headers: http.IncomingHttpHeaders;
  readonly body: Buffer;
}

export function proxyAgentFor(url: string, proxy = getProxyForUrl(url)): http.Agent | undefined {
  if (!proxy) return undefined;
  return url.startsWith('https:') ? new HttpsProxyAgent(proxy) : new HttpProxyAgent(proxy);
}

function exchange(
  { url, method, headers, body }: HttpRequest,
  { ca, timeoutSeconds }: Transport,
): Promise<HttpResponse> {
  return new Promise((resolve, reject) => {
    const options: https.RequestOptions = {
      method,
      headers,
      agent: proxyAgentFor(url) ?? false,
      ca: ca ? [...rootCertificates, ca] : undefined,
      // Name the host explicitly: through a proxy, Node would check the certificate of an IP address against "localhost".
      checkServerIdentity: (_, certificate) =>
        checkServerIdentity(new URL(url).hostname.replace(/[[\]]/g, ''), certificate),
    };
    const request = (url.startsWith('https:') ? https : http).request(url, options);
    const fail = (error: Error): void => {
      clearTimeout(silence);
      request.destroy();
      reject(error);
    };
    const silence = setTimeout(() => fail(new Error(`no answer for ${timeoutSeconds} s`)), timeoutSeconds * 1000);
    request.on('error', fail).on('response', (response) => {
      const chunks: Buffer[] = [];
      response.on('error', fail).on('data', (chunk: Buffer) => {
        silence.refresh();
        chunks.push(chunk);
      });
      response.on('end', () => {
        clearTimeout(silence);
        resolve({ url, status: response.statusCode ?? 0, headers: response.headers, body: Buffer.concat(chunks) });
      });
    });
    if (body) request.setHeader('content-length', body.length);
    writeInPieces(request, body ?? Buffer.alloc(0), () => silence.refresh());
  });
}

/** Follows redirects within one origin only, so that a token goes nowhere else. */
export async function send(request: HttpRequest, transport: Transport, redirects = 5): Promise<HttpResponse> {
  const response = await exchange(request, transport);
  const { location } = response.headers;
  if (!location || response.status < 301 || response.status > 308) return response;
  const next = new URL(location, request.url);
  if (!redirects || next.origin !== new URL(request.url).origin)
    throw new Error(`it redirects to ${next.origin}${next.pathname}; use that address`);
  return send({ ...request, url: next.href }, transport, redirects - 1);
}

/** The header `Retry-After`, which holds seconds or a date. */
export function retryAfterMs({ 'retry-after': text = '' }: http.IncomingHttpHeaders): number | undefined {
  const ms = /^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now();
  return Number.isNaN(ms) ? undefined : ms;
}

/** Whether a request failed on the way, for a cause that is not in the user's address or settings. */
export const isNetworkFault = (error: unknown): boolean =>
  /^(ECONN(RESET|REFUSED|ABORTED)|EPIPE|ETIMEDOUT|EAI_AGAIN|E(HOST|NET)UNREACH)$/.test(String(getErrorCode(error)));

export const isBusyStatus = (status: number): boolean => [429, 500, 502, 503, 504].includes(status);
