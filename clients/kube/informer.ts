// A cache of one kind, kept by list-then-watch.
import type { IncomingMessage } from 'node:http';
import { backoffDelay, type BackoffPolicy } from '../../core/base/backoff.ts';
import { describeError } from '../../core/base/errors.ts';
import { acceptMetadata, ApiError, hasStatus, unlessMissing, UNPAGED, type KubeClient } from './client.ts';
import { toApiPath, within, type KubeObject, type Resource } from './resources.ts';

/** A server sends a bookmark about once a minute. */
const MAX_SILENCE_SECONDS = 90;
const LARGE_CACHE = 500;
const NOTICE_INTERVAL_MS = 250;
const BACKOFF: BackoffPolicy = { firstMs: 50, maxMs: 10_000, jitter: true };

export interface Query<T, Raw = T> {
  readonly namespace?: string;
  readonly name?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  readonly metadataOnly?: boolean;
  /** Lists in one request, however many objects there are. */
  readonly unpaged?: boolean;
  /** What to keep of an object; undefined keeps it out of the cache. The default drops `managedFields`. */
  readonly trim?: (raw: Raw) => T | undefined;
  /** Called when this cache changes, before the hook that all informers share. */
  readonly onChange?: () => void;
}

export interface Hooks {
  readonly onChange: () => void;
  readonly watchSeconds: number;
}

interface WatchEvent {
  type: string;
  object: KubeObject & { code?: number; message?: string };
}

interface Listing<T> {
  readonly resource: Resource;
  readonly items: Map<string, T>;
  /** The resourceVersion from which a watch continues. */
  readonly position: string;
}

const version = (object?: KubeObject): number => Number(object?.metadata.resourceVersion ?? 0);
const toCacheKey = ({ metadata }: KubeObject): string =>
  metadata.namespace ? `${metadata.namespace}/${metadata.name}` : metadata.name;
const content = (object?: KubeObject): string =>
  JSON.stringify(object && { ...object, metadata: { ...object.metadata, resourceVersion: '' } });

export class Informer<T extends KubeObject = KubeObject> {
  #items = new Map<string, T>();
  #position = '';
  #stopped = false;
  #interrupt?: () => void;
  #endBackoff?: () => void;
  #noticePending = false;
  readonly #versions: Resource[];
  #tried?: () => void;
  /** Settles when the first list has ended, in success or failure. */
  readonly tried = new Promise<void>((resolve) => (this.#tried = resolve));
  resource: Resource;
  /** Whether a list has succeeded, or shown that the server lacks this kind. */
  listed = false;
  /** Whether the server has this kind. */
  served = false;
  /** Why the cache may be out of date. */
  error?: string;

  constructor(
    readonly client: KubeClient,
    versions: Resource | readonly Resource[],
    private readonly query: Query<T, never>,
    private readonly hooks: Hooks,
  ) {
    this.#versions = [versions].flat().map((each) => within(query.namespace, each));
    this.resource = this.#versions[0] as Resource;
    void this.#run();
  }

  get current(): boolean {
    return this.listed && !this.error;
  }

  get size(): number {
    return this.#items.size;
  }

  all(): T[] {
    return [...this.#items.values()];
  }

  /** Without a name: the object that the query names. */
  get(name = this.query.name ?? '', namespace = this.query.namespace): T | undefined {
    return this.#items.get(namespace ? `${namespace}/${name}` : name);
  }

  /** Takes in the answer to a write, so that the next pass need not wait for the watch. */
  remember(raw: KubeObject): void {
    if (version(raw) > Number(this.#position)) this.#store(raw);
  }

  /** Brings one object up to date from the server. Returns whether the cache had it right already. */
  async refresh(name = this.query.name ?? ''): Promise<boolean> {
    const cached = this.get(name);
    const live = await this.client.get(this.resource, name);
    if (version(live) === version(cached)) return true;
    if (live) this.remember(live);
    if (version(live) !== version(this.get(name))) this.relist();
    return false;
  }

  /** Cuts a backoff short. */
  retryNow(): void {
    this.#endBackoff?.();
  }

  relist(): void {
    this.#position = '';
    this.#interrupt?.();
    this.retryNow();
  }

  /** Marks the cache as out of date until it has listed again. For when its watch may be dead without knowing it. */
  distrust(reason: string): void {
    this.#setError(reason);
    this.relist();
  }

  stop(): void {
    this.#stopped = true;
    this.relist();
  }

  async #run(): Promise<void> {
    let failures = 0;
    while (!this.#stopped) {
      const began = Date.now();
      await this.#listAndWatch();
      // A round that ends within a second counts as failed too. Otherwise a kind that is not served, or a server that
      // closes each watch at once, would be asked again without a pause.
      failures = Date.now() - began > 1000 && !this.error ? 0 : failures + 1;
      if (failures && !this.#stopped) await this.#pause(backoffDelay(BACKOFF, failures));
    }
  }

  async #listAndWatch(): Promise<void> {
    try {
      if (!this.#position) await this.#list().finally(this.#tried);
      if (this.served && !this.#stopped) await this.#watch();
    } catch (error) {
      this.#position = '';
      // 404 means that the kind has gone, and 410 that the watch's position is too old. The next list settles both.
      if (!hasStatus(error, 404, 410)) this.#setError(describeError(error));
    }
  }

  #pause(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ms);
      this.#endBackoff = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  #setError(error?: string): void {
    if (error === this.error) return;
    this.error = error;
    this.#notify();
  }

  #notify(): void {
    this.query.onChange?.();
    this.hooks.onChange();
  }

  #selectors(): Record<string, string | undefined> {
    return {
      labelSelector: this.query.labelSelector,
      fieldSelector: this.query.name ? `metadata.name=${this.query.name}` : this.query.fieldSelector,
    };
  }

  #accept(as: Parameters<typeof acceptMetadata>[0]): Record<string, string> {
    return this.query.metadataOnly ? acceptMetadata(as) : {};
  }

  #trim(raw: KubeObject): T | undefined {
    return this.query.trim
      ? this.query.trim(raw as never)
      : ({ ...raw, metadata: { ...raw.metadata, managedFields: undefined } } as T);
  }

  async #listVersion(resource: Resource): Promise<Listing<T>> {
    const items = new Map<string, T>();
    let position = '';
    const pages = this.client.pages(resource, {
      query: { ...this.#selectors(), ...(this.query.unpaged && UNPAGED) },
      headers: this.#accept('PartialObjectMetadataList'),
      keep: (raw) => this.#trim(raw),
    });
    for await (const page of pages) {
      position = page.metadata.resourceVersion ?? '';
      for (const item of page.items) items.set(toCacheKey(item), item);
    }
    return { resource, items, position };
  }

  /** Fills the cache from the first version of the kind that the server has. */
  async #list(): Promise<void> {
    let listing: Listing<T> | undefined;
    for (const resource of this.#versions) listing ??= await unlessMissing(this.#listVersion(resource));
    const stillNotServed = this.current && !this.served && !listing;
    const { resource, items, position } = listing ?? {
      resource: this.resource,
      items: new Map<string, T>(),
      position: '',
    };
    this.resource = resource;
    this.#items = items;
    this.#position = position;
    this.served = !!listing;
    this.listed = true;
    this.error = undefined;
    if (!stillNotServed) this.#notify();
  }

  /** Ends when the server closes the watch, or has been silent for too long. The next one resumes from the same place. */
  async #watch(): Promise<void> {
    const { watchSeconds } = this.hooks;
    const abort = new AbortController();
    const silence = setTimeout(() => abort.abort(), Math.min(watchSeconds + 2, MAX_SILENCE_SECONDS) * 1000);
    this.#interrupt = () => abort.abort();
    const query = {
      ...this.#selectors(),
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: this.#position,
      timeoutSeconds: String(Math.ceil(watchSeconds)),
    };
    let opened = false;
    try {
      const response = await this.client.openStream({
        path: toApiPath(this.resource),
        query,
        headers: this.#accept('PartialObjectMetadata'),
        signal: abort.signal,
      });
      opened = true;
      await this.#readEvents(response, () => silence.refresh());
    } catch (error) {
      if (error instanceof ApiError || (!opened && this.#position)) throw error;
      // List again after a line that does not parse, but do not report the error: its message quotes the line, which
      // may hold a Secret.
      if (error instanceof SyntaxError) this.#position = '';
    } finally {
      clearTimeout(silence);
      abort.abort();
    }
  }

  async #readEvents(response: IncomingMessage, onData: () => void): Promise<void> {
    let unfinishedLine = '';
    for await (const chunk of response.setEncoding('utf8')) {
      onData();
      const lines = (unfinishedLine + (chunk as string)).split('\n');
      unfinishedLine = lines.pop() ?? '';
      // `relist` clears the position. Events that are still in the buffer then belong to a watch that has ended.
      for (const line of lines) if (line && this.#position) this.#handle(JSON.parse(line) as WatchEvent);
    }
  }

  #handle({ type, object }: WatchEvent): void {
    if (type === 'ERROR')
      throw new ApiError(object.code ?? 500, `The watch of ${this.resource.plural} failed: ${object.message}`);
    this.#position = object.metadata.resourceVersion ?? '';
    if (type !== 'BOOKMARK') this.#store(object, type === 'DELETED');
  }

  #store(raw: KubeObject, deleted = false): void {
    const key = toCacheKey(raw);
    const before = this.#items.get(key);
    if (version(before) > version(raw) || (!deleted && version(before) === version(raw))) return;
    const item = deleted ? undefined : this.#trim(raw);
    if (item) this.#items.set(key, item);
    else this.#items.delete(key);
    if (content(before) !== content(item)) this.#notifyOfObject();
  }

  /** A listener's work grows with the cache, so in a large one it hears of many changes at once. */
  #notifyOfObject(): void {
    if (this.size < LARGE_CACHE) return this.#notify();
    if (this.#noticePending) return;
    this.#noticePending = true;
    setTimeout(() => {
      this.#noticePending = false;
      if (!this.#stopped) this.#notify();
    }, NOTICE_INTERVAL_MS);
  }
}

/** Informers that start and stop together. */
export class Informers {
  readonly #all = new Set<Informer>();
  readonly #subgroups = new Set<Informers>();

  constructor(
    readonly client: KubeClient,
    readonly hooks: Hooks,
  ) {}

  watch<T extends KubeObject = KubeObject, Raw = T>(
    versions: Resource | readonly Resource[],
    query: Query<T, Raw> = {},
  ): Informer<T> {
    const informer = new Informer<T>(this.client, versions, query, this.hooks);
    this.#all.add(informer);
    return informer;
  }

  all(): Informer[] {
    return [...this.#all];
  }

  /** A group that can be stopped by itself, and that also stops with this one. */
  subgroup(): Informers {
    const group = new Informers(this.client, this.hooks);
    this.#subgroups.add(group);
    return group;
  }

  stop(): void {
    for (const each of [...this.#all, ...this.#subgroups]) each.stop();
    this.#all.clear();
    this.#subgroups.clear();
  }
}

/** Brings a whole cache up to date from the server, and returns whether it already was. */
export async function refreshAll(informer: Informer): Promise<boolean> {
  const stamp = (items: KubeObject[]): string =>
    items
      .map(({ metadata }) => metadata.resourceVersion)
      .sort()
      .join();
  const cached = stamp(informer.all());
  const versions: KubeObject[] = [];
  for await (const { items } of informer.client.pages<KubeObject>(informer.resource))
    versions.push(...items.map(({ metadata: { name, resourceVersion } }) => ({ metadata: { name, resourceVersion } })));
  const live = stamp(versions);
  if (live !== stamp(informer.all())) informer.relist();
  return live === cached;
}
