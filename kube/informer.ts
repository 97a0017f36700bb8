// A cache of one kind, kept by list-then-watch.
import { messageOf } from '../contract/failure.ts';
import { ApiError, hasStatus, type KubeClient } from './client.ts';
import { pathOf, within, type KubeObject, type Resource } from './resources.ts';

/** A server sends a bookmark about once a minute. */
const MAX_SILENCE_SECONDS = 90;
const MAX_BACKOFF_MS = 10_000;

export interface Query<T, Raw = T> {
  readonly namespace?: string;
  readonly name?: string;
  readonly labelSelector?: string;
  readonly metadataOnly?: boolean;
  /** What to keep of an object; undefined keeps it out of the cache. The default drops `managedFields`. */
  readonly trim?: (raw: Raw) => T | undefined;
}

export interface Hooks {
  readonly onChange: () => void;
  readonly watchSeconds: number;
}

interface WatchEvent {
  type: string;
  object: KubeObject & { code?: number; message?: string };
}

const version = (object?: KubeObject): number => Number(object?.metadata.resourceVersion ?? 0);
const keyOf = ({ metadata }: KubeObject): string =>
  metadata.namespace ? `${metadata.namespace}/${metadata.name}` : metadata.name;
const content = (object?: KubeObject): string =>
  JSON.stringify(object && { ...object, metadata: { ...object.metadata, resourceVersion: '' } });

export class Informer<T extends KubeObject = KubeObject> {
  #items = new Map<string, T>();
  #position = '';
  #stopped = false;
  #interrupt?: () => void;
  #nudge?: () => void;
  readonly #versions: Resource[];
  #tried?: () => void;
  /** Settles when the first list has ended, in success or failure. */
  readonly tried = new Promise<void>((resolve) => (this.#tried = resolve));
  resource: Resource;
  /** Whether a list has succeeded, or shown that the server lacks this kind. */
  listed = false;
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

  /** Asks the server whether the cache has this object as it is. If not, the cache catches up. */
  async confirm(name = this.query.name ?? ''): Promise<boolean> {
    const cached = this.get(name);
    const live = await this.client.get(this.resource, name);
    if (version(live) === version(cached)) return true;
    if (live) this.remember(live);
    if (version(live) !== version(this.get(name))) this.relist();
    return false;
  }

  /** Cuts a backoff short. */
  poke(): void {
    this.#nudge?.();
  }

  relist(): void {
    this.#position = '';
    this.#interrupt?.();
    this.poke();
  }

  stop(): void {
    this.#stopped = true;
    this.relist();
  }

  async #run(): Promise<void> {
    for (let failures = 0; !this.#stopped;) {
      const began = Date.now();
      try {
        if (!this.#position) await this.#list().finally(this.#tried);
        if (this.served && !this.#stopped) await this.#watch();
      } catch (error) {
        this.#position = '';
        if (!hasStatus(error, 404, 410)) this.#setError(messageOf(error));
      }
      failures = Date.now() - began > 1000 && !this.error ? 0 : failures + 1;
      if (failures && !this.#stopped)
        await this.#pause(Math.min(25 * 2 ** failures, MAX_BACKOFF_MS) * (0.5 + Math.random() / 2));
    }
  }

  #pause(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ms);
      this.#nudge = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  #setError(error?: string): void {
    if (error === this.error) return;
    this.error = error;
    this.hooks.onChange();
  }

  #selectors(): Record<string, string | undefined> {
    return {
      labelSelector: this.query.labelSelector,
      fieldSelector: this.query.name && `metadata.name=${this.query.name}`,
    };
  }

  #accept(as: string): Record<string, string> {
    return this.query.metadataOnly ? { accept: `application/json;as=${as};g=meta.k8s.io;v=v1` } : {};
  }

  #trim(raw: KubeObject): T | undefined {
    return this.query.trim
      ? this.query.trim(raw as never)
      : ({ ...raw, metadata: { ...raw.metadata, managedFields: undefined } } as T);
  }

  async #list(): Promise<void> {
    const items = new Map<string, T>();
    let position = '';
    for (const resource of this.#versions) {
      try {
        for await (const page of this.client.pages<KubeObject>(
          resource,
          this.#selectors(),
          this.#accept('PartialObjectMetadataList'),
        )) {
          position = page.metadata.resourceVersion ?? '';
          const kept = page.items.flatMap((raw) => this.#trim(raw) ?? []);
          for (const item of kept) items.set(keyOf(item), item);
        }
        this.resource = resource;
        break;
      } catch (error) {
        if (!hasStatus(error, 404)) throw error;
      }
    }
    const quiet = this.current && !this.served && !position;
    [this.#items, this.#position, this.served, this.listed, this.error] = [
      items,
      position,
      !!position,
      true,
      undefined,
    ];
    if (!quiet) this.hooks.onChange();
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
      const response = await this.client.open(
        { path: pathOf(this.resource), query, headers: this.#accept('PartialObjectMetadata'), signal: abort.signal },
        false,
      );
      opened = true;
      let rest = '';
      for await (const chunk of response.setEncoding('utf8')) {
        silence.refresh();
        const lines = (rest + (chunk as string)).split('\n');
        rest = lines.pop() ?? '';
        for (const line of lines) if (line && this.#position) this.#handle(JSON.parse(line) as WatchEvent);
      }
    } catch (error) {
      if (error instanceof ApiError || (!opened && this.#position)) throw error;
      // A parser's message would quote the line, which may be a Secret's.
      if (error instanceof SyntaxError) this.#position = '';
    } finally {
      clearTimeout(silence);
      abort.abort();
    }
  }

  #handle({ type, object }: WatchEvent): void {
    if (type === 'ERROR')
      throw new ApiError(object.code ?? 500, `The watch of ${this.resource.plural} failed: ${object.message}`);
    this.#position = object.metadata.resourceVersion ?? '';
    if (type !== 'BOOKMARK') this.#store(object, type === 'DELETED');
  }

  #store(raw: KubeObject, deleted = false): void {
    const key = keyOf(raw);
    const before = this.#items.get(key);
    if (version(before) > version(raw) || (!deleted && version(before) === version(raw))) return;
    const item = deleted ? undefined : this.#trim(raw);
    if (item) this.#items.set(key, item);
    else this.#items.delete(key);
    if (content(before) !== content(item)) this.hooks.onChange();
  }
}

/** Informers that start and stop together. */
export class Informers {
  readonly #all = new Set<Informer>();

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

  drop(informer: Informer): void {
    informer.stop();
    this.#all.delete(informer);
  }

  each(act: (informer: Informer) => void): void {
    this.#all.forEach(act);
  }
}
