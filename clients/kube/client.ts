// A Kubernetes client that sends plain JSON, states its content types, and gives every call a deadline.
import http from 'node:http';
import https from 'node:https';
import { rideOut } from '../../core/base/backoff.ts';
import { getErrorCode, Failure, describeError } from '../../core/base/errors.ts';
import { retryAfterMs } from '../../core/base/http.ts';
import { canonical, parseJson, type StringMap } from '../../core/base/json.ts';
import { oneLine } from '../../core/base/text.ts';
import { PRODUCT, VERSION } from '../../core/contract/names.ts';
import type { Connection, Connector } from './connection.ts';
import { toApiPath, type KubeObject, type Metadata, type Resource } from './resources.ts';

const REQUEST_TIMEOUT_MS = 15_000;
const THROTTLE_PATIENCE_MS = 30_000;
const PAGE_SIZE = 250;
/** A page that grows past this is asked for again with fewer objects, so that large objects take no more memory than small ones. */
const MAX_PAGE_BYTES = 2 ** 20;
/** How much of a refusal is read. A webhook can make it as long as it likes. */
const MAX_REFUSAL_BYTES = 8192;

/** In the query of a list: asks for all of it in one request. */
export const UNPAGED = { limit: undefined };

/** The header that asks for the metadata alone. */
export const acceptMetadata = (as: 'PartialObjectMetadata' | 'PartialObjectMetadataList'): StringMap => ({
  accept: `application/json;as=${as};g=meta.k8s.io;v=v1`,
});

export class ApiError extends Failure {
  constructor(
    readonly status: number,
    message: string,
    readonly retryAfterMs?: number,
  ) {
    // An API server's refusal may quote the value that was sent, such as userData with its token.
    super(oneLine(message.replace(/Bearer [\w+/=.-]+|eyJ[\w.-]{20,}/g, '[redacted]'), 600));
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): boolean =>
  error instanceof ApiError && statuses.includes(error.status);

export interface Call {
  readonly method?: string;
  readonly path: string;
  readonly query?: Record<string, string | undefined>;
  readonly body?: unknown;
  readonly headers?: StringMap;
  readonly signal?: AbortSignal;
  readonly timeoutMs?: number;
  /** A longer answer fails with `AnswerTooLarge`. */
  readonly maxBytes?: number;
}

export interface Reading<T> extends Call {
  /**
   * What to keep of a large answer. It has to be cut down before a promise holds it: that promise has aged during the
   * request, and so would keep all of the answer in memory until the next full garbage collection.
   */
  readonly trim?: (answer: never) => T;
}

export interface WriteOptions {
  readonly manager?: string;
  readonly subresource?: string;
  readonly headers?: StringMap;
  readonly dryRun?: boolean;
}

export interface Page<T> {
  readonly items: T[];
  readonly metadata: { resourceVersion?: string; continue?: string };
}

export interface ListOptions<T> extends Pick<Call, 'query' | 'headers'> {
  /** What to keep of an item, if anything. */
  readonly keep?: (item: never) => T | undefined;
}

/** An empty list of metadata has null for its items. */
export function trimPage<T>(
  page: Omit<Page<T>, 'items'> & { items: never[] | null },
  keep?: ListOptions<T>['keep'],
): Page<T> {
  const items = page.items ?? [];
  return { metadata: page.metadata, items: keep ? items.flatMap((item) => keep(item) ?? []) : items };
}

export class AnswerTooLarge extends Failure {}

/** Reads a response until it ends or passes the limit. `complete` says which. */
async function readUpTo(
  response: http.IncomingMessage,
  maxBytes = Infinity,
): Promise<{ text: string; complete: boolean }> {
  // Buffers that are kept until the end would outlive the young generation, and be freed only by a full collection.
  let text = '';
  let size = 0;
  for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
    text += chunk;
    size += Buffer.byteLength(chunk);
    if (size > maxBytes) break;
  }
  return { text, complete: size <= maxBytes };
}

/** The `message` of a Status object, also of one that is cut off within it. */
async function readRefusal(response: http.IncomingMessage): Promise<unknown> {
  const { text } = await readUpTo(response, MAX_REFUSAL_BYTES);
  const message = /"message":\s*"((?:[^"\\]|\\u\w{4}|\\[^u])*)/.exec(text.slice(0, MAX_REFUSAL_BYTES))?.[1];
  return message === undefined ? undefined : parseJson(`"${message}"`);
}

export class KubeClient {
  readonly #pools = {
    'http:': new http.Agent({ keepAlive: true }),
    'https:': new https.Agent({ keepAlive: true, maxFreeSockets: 10 }),
  };

  constructor(readonly connect: Connector) {}

  /** The response of a watch, which takes a connection of its own. */
  async openStream(call: Call): Promise<http.IncomingMessage> {
    return this.#open(await this.connect(), call, false);
  }

  /** The response, once it has begun with a success. */
  async #open(connection: Connection, call: Call, pooled: boolean): Promise<http.IncomingMessage> {
    const response = await this.#send(connection, call, pooled);
    const status = response.statusCode ?? 0;
    if (status < 300) return response;
    const message = await readRefusal(response);
    const detail = typeof message === 'string' ? message : response.statusMessage;
    throw new ApiError(
      status,
      `${call.method ?? 'GET'} ${call.path} gave ${status}: ${detail}`,
      retryAfterMs(response.headers),
    );
  }

  async #send({ server, options }: Connection, call: Call, pooled: boolean): Promise<http.IncomingMessage> {
    const { method, path, query = {}, body, signal } = call;
    const url = new URL(`${server}${path}`);
    url.search = new URLSearchParams(canonical(query) as StringMap).toString();
    const secure = url.protocol === 'https:';
    const payload = body === undefined ? undefined : Buffer.from(JSON.stringify(body));
    const headers = {
      accept: 'application/json',
      'user-agent': `${PRODUCT}/${VERSION}`,
      ...(payload && { 'content-type': 'application/json', 'content-length': payload.length }),
      ...(options.headers as StringMap),
      ...call.headers,
    };
    const agent = (options.agent as http.Agent | undefined) ?? (pooled && this.#pools[secure ? 'https:' : 'http:']);
    return new Promise<http.IncomingMessage>((resolve, reject) => {
      (secure ? https : http)
        .request(url, { ...options, method, agent, signal, headers }, resolve)
        .on('error', reject)
        .end(payload);
    }).catch((error: unknown) => {
      // Close the idle connections too. If the server has gone silent, each would cost another request its deadline.
      for (const socket of agent ? Object.values(agent.freeSockets).flat() : []) socket?.destroy();
      const cause = getErrorCode(error) === 'ABORT_ERR' ? 'no answer in time' : describeError(error);
      throw new Failure(`Cannot reach ${server}: ${cause}.`, { cause: error });
    });
  }

  /** A server that sheds load has not acted, so the request is made again when it says. */
  request<T>(call: Reading<T>): Promise<T> {
    const isThrottled = (error: unknown): error is ApiError => hasStatus(error, 429);
    return rideOut(THROTTLE_PATIENCE_MS, isThrottled, () => this.#requestOnce<T>(call));
  }

  async #requestOnce<T>(call: Reading<T>): Promise<T> {
    // Before the deadline begins: a credential plugin may wait for a person.
    const connection = await this.connect();
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(), call.timeoutMs ?? REQUEST_TIMEOUT_MS);
    try {
      const response = await this.#open(connection, { ...call, signal: deadline.signal }, true);
      const { text, complete } = await readUpTo(response, call.maxBytes);
      if (!complete) throw new AnswerTooLarge(`${call.path} gave more than ${call.maxBytes} bytes.`);
      const json = parseJson(text);
      if (!json)
        throw new Failure(
          `${call.path} gave an answer that is not JSON. Check the server's address in the kubeconfig.`,
        );
      return call.trim ? call.trim(json as never) : (json as T);
    } finally {
      clearTimeout(timer);
    }
  }

  async get<T = KubeObject>(resource: Resource, name: string): Promise<T | undefined> {
    return unlessMissing(this.request<T>({ path: toApiPath(resource, name) }));
  }

  async *pages<T>(resource: Resource, { query, headers, keep }: ListOptions<T> = {}): AsyncGenerator<Page<T>> {
    let token: string | undefined;
    let size = PAGE_SIZE;
    for (;;) {
      const paging = { limit: String(size), ...query, continue: token };
      const maxBytes = size > 1 && paging.limit ? MAX_PAGE_BYTES : undefined;
      const page = await this.request({
        path: toApiPath(resource),
        query: paging,
        headers,
        maxBytes,
        trim: (answer) => trimPage(answer, keep),
      }).catch((error: unknown) => {
        if (!(error instanceof AnswerTooLarge)) throw error;
      });
      if (!page) {
        size = Math.ceil(size / 4);
        continue;
      }
      yield page;
      token = page.metadata.continue;
      if (!token) return;
    }
  }

  async list<T = KubeObject>(resource: Resource, query?: Call['query']): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages<T>(resource, { query })) items.push(...page.items);
    return items;
  }

  /** Lists the first of these versions of a kind that the server has. Undefined if it has none. */
  async listServed<T = KubeObject>(
    versions: readonly Resource[],
  ): Promise<{ resource: Resource; items: T[] } | undefined> {
    for (const resource of versions) {
      const items = await unlessMissing(this.list<T>(resource));
      if (items) return { resource, items };
    }
    return undefined;
  }

  /** Server-side apply, taking over conflicting fields. */
  apply<T = KubeObject>(
    resource: Resource,
    object: { metadata: { name: string } },
    options: WriteOptions = {},
  ): Promise<T> {
    const body = { apiVersion: resource.apiVersion, kind: resource.kind, ...object };
    return this.#patch(resource, object.metadata.name, body, { ...options, type: 'apply' });
  }

  /** Server-side apply that only creates. It fails with 409 if the object exists, and so never overwrites one. */
  applyIfAbsent<T = KubeObject>(resource: Resource, object: { metadata: { name: string } }): Promise<T> {
    // No stored object has this resourceVersion, and the API server ignores the field when it creates one.
    const metadata = { ...object.metadata, resourceVersion: '1' };
    return this.apply(resource, { ...object, metadata });
  }

  /** Replaces a whole object, so that fields which others have added go too. */
  replace<T = KubeObject>(resource: Resource, object: KubeObject): Promise<T> {
    return this.request({
      method: 'PUT',
      path: toApiPath(resource, object.metadata.name),
      query: { fieldManager: PRODUCT },
      body: object,
    });
  }

  /** A merge patch that fails with 409 if the object has changed since it was read. */
  merge<T = KubeObject>(
    resource: Resource,
    { name, resourceVersion }: Metadata,
    patch: { metadata?: object; spec?: object; status?: object; rules?: object },
    options: WriteOptions = {},
  ): Promise<T> {
    const body = { ...patch, metadata: { ...patch.metadata, resourceVersion } };
    return this.#patch(resource, name, body, { ...options, type: 'merge' });
  }

  /** Deletes this very object, and not a newer one of its name. */
  async delete(resource: Resource, { name, uid }: Metadata): Promise<void> {
    await unlessMissing(
      this.request({
        method: 'DELETE',
        path: toApiPath(resource, name),
        body: { preconditions: { uid }, propagationPolicy: 'Background' },
      }),
    );
  }

  #patch<T>(
    resource: Resource,
    name: string,
    body: object,
    options: WriteOptions & { type: 'apply' | 'merge' },
  ): Promise<T> {
    const { manager = PRODUCT, subresource, headers, type, dryRun } = options;
    const contentType = type === 'apply' ? 'application/apply-patch+yaml' : 'application/merge-patch+json';
    return this.request({
      method: 'PATCH',
      path: toApiPath(resource, name, subresource),
      query: {
        fieldManager: manager,
        force: type === 'apply' ? 'true' : undefined,
        dryRun: dryRun ? 'All' : undefined,
      },
      body,
      headers: { ...headers, 'content-type': contentType },
    });
  }
}

export async function unlessMissing<T>(call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}
