// Writes single objects of the bundle to the guest, and remembers how that went.
import { RetrySchedule, type BackoffPolicy } from '../../base/backoff.ts';
import { messageOf } from '../../base/errors.ts';
import type { Manifest } from '../../base/manifest.ts';
import type { Informer } from '../../kube/informer.ts';
import { NODE_CLASSES, within, type KubeObject } from '../../kube/resources.ts';
import type { Context } from '../context.ts';
import { metrics } from '../metrics.ts';
import { bodyOf, contains, liveDigest, marked, titleOf } from './compare.ts';
import { isOurs, type Deliverable } from './plan.ts';

const BACKOFF: BackoffPolicy = { firstMs: 100, maxMs: 10_000 };

type Item = Deliverable<Informer>;

export class Applier {
  /** By title, with the error. */
  readonly failures: RetrySchedule<string>;
  /** By title: the `liveDigest` of the server's answer to the last apply. */
  readonly #answers = new Map<string, string>();
  /** The manifest that each cached object was last found to match. Comparing a CRD again in every pass would be slow. */
  readonly #matched = new WeakMap<KubeObject, Manifest>();

  constructor(private readonly context: Pick<Context, 'clock' | 'log'>) {
    this.failures = new RetrySchedule(context.clock, BACKOFF);
  }

  /** Compares the items with the guest, and gives those that differ. */
  compare(items: readonly Item[]): Item[] {
    const outdated: Item[] = [];
    for (const item of items) {
      const { manifest, cache } = item;
      const live = cache.get(manifest.metadata.name, manifest.metadata.namespace);
      if (live && (this.#matched.get(live) === manifest || this.#matches(live, item)))
        this.#matched.set(live, manifest);
      else outdated.push(item);
    }
    return outdated;
  }

  #matches(live: KubeObject, { title, manifest }: Item): boolean {
    const wanted = marked(manifest, isOurs(manifest.kind, live));
    return contains(live, bodyOf(wanted)) || this.#answers.get(title) === liveDigest(live, wanted);
  }

  async apply({ title, manifest, cache }: Item): Promise<void> {
    const { kind, metadata } = manifest;
    const resource = within(metadata.namespace, cache.resource);
    try {
      const cached = cache.get(metadata.name, metadata.namespace);
      const live = cached ?? (await cache.client.get(resource, metadata.name));
      // The class exists, but the watch has not delivered it yet. Cache it, and let the next pass see who owns it.
      if (live && !cached && kind === NODE_CLASSES.kind) return cache.remember(live);
      const wanted = marked(manifest, !live || isOurs(kind, live));
      const answer = await cache.client.apply(resource, {
        ...wanted,
        metadata: { ...wanted.metadata, ...(live && { uid: live.metadata.uid }) },
      });
      cache.remember(answer);
      this.#answers.set(title, liveDigest(answer, wanted));
      this.failures.forget(title);
      metrics.bundleWrites.inc({ action: 'apply' });
      this.context.log.info({ object: title }, 'applied');
    } catch (error) {
      this.failures.recordFailure(title, messageOf(error));
    }
  }

  async prune({ client, resource }: Informer, { metadata }: KubeObject): Promise<void> {
    const title = titleOf(resource.kind, metadata);
    await client.delete(within(metadata.namespace, resource), metadata);
    this.#answers.delete(title);
    metrics.bundleWrites.inc({ action: 'prune' });
    this.context.log.info({ object: title }, 'pruned');
  }
}
