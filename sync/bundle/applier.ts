// Writes single objects of the bundle to the guest, and remembers how that went.
import { RetrySchedule, type BackoffPolicy } from '../../core/base/backoff.ts';
import { digest, sameJson, valueAt } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { listSome } from '../../core/base/text.ts';
import type { Crd } from '../../core/karpenter/crds.ts';
import { hasStatus, unlessMissing, type KubeClient } from '../../clients/kube/client.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import {
  CRDS,
  POLICY_KINDS,
  RBAC_KINDS,
  within,
  type KubeObject,
  type Resource,
} from '../../clients/kube/resources.ts';
import type { Context } from '../context.ts';
import { tellTenant, type TenantEvent } from '../events.ts';
import { metrics } from '../metrics.ts';
import { classifyOwnership, formatTitle, tracked, type Tracked } from '../../clients/guest/ownership.ts';
import type { Verdict } from '../verdict.ts';
import type { BootAddition, ClassBoot } from './class-boot.ts';
import { addedFields, dropTypeFields, contains, liveDigest, marked, findRivals } from '../../clients/guest/compare.ts';
import { fieldsAtRisk } from '../../clients/guest/narrowing.ts';
import { holdIfDrifting } from './drifting.ts';
import type { Deliverable, Leftover } from './plan.ts';
import { applyFailed, fieldsInUse, nameTaken } from './verdicts.ts';

const BACKOFF: BackoffPolicy = { firstMs: 100, maxMs: 10_000 };

type Item = Deliverable<Informer<Tracked>>;

/** An added field can turn a policy off or widen a role, so these kinds are restored whole. */
const isRestoredWhole = (kind: string): boolean => [...RBAC_KINDS, ...POLICY_KINDS].some((each) => each.kind === kind);

const markedFor = (manifest: Manifest, live?: Tracked): Manifest =>
  marked(manifest, !live || classifyOwnership(manifest.kind, live) === 'created');

/** What has to stay the same for an object to count as the server's answer to the last write. */
function fingerprint(live: Tracked, wanted: Manifest): string {
  const added = isRestoredWhole(wanted.kind)
    ? addedFields(live, wanted).map(({ path }) => [path, valueAt(live, path)])
    : [];
  return digest([liveDigest(live, wanted), added]);
}

export class Applier {
  /** By title: why the object is not applied. */
  readonly failures: RetrySchedule<Verdict>;
  /** By title: the fingerprint of the server's answer to the last write. */
  readonly #answers = new Map<string, string>();
  /** The manifest that each cached object was last found to match. Comparing a CRD again in every pass would be slow. */
  readonly #matched = new WeakMap<Tracked, Manifest>();

  constructor(
    private readonly context: Context,
    private readonly classBoot: ClassBoot,
  ) {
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

  #matches(live: Tracked, { title, manifest }: Item): boolean {
    const wanted = markedFor(manifest, live);
    const widened = isRestoredWhole(manifest.kind) && addedFields(live, manifest).length > 0;
    return (
      (!widened && contains(live, dropTypeFields(wanted))) || this.#answers.get(title) === fingerprint(live, wanted)
    );
  }

  /** `leaving` has the titles of the objects that are pruned once all is applied. */
  async apply(item: Item, leaving: readonly string[]): Promise<void> {
    try {
      const refusal = await this.#checkAndWrite(item, leaving);
      if (refusal) this.failures.recordFailure(item.title, refusal);
      else this.failures.forget(item.title);
    } catch (error) {
      this.failures.recordFailure(item.title, applyFailed(item.title, error));
      // A class's boot data may have been waiting for this write.
      this.context.management.hooks.onChange();
    }
  }

  async #checkAndWrite(item: Item, leaving: readonly string[]): Promise<Verdict | undefined> {
    const { title, manifest, cache } = item;
    const { kind, metadata } = manifest;
    // Ask the server: most caches hold only objects with our label, and any cache may be behind.
    const found = await cache.client.get(within(metadata.namespace, cache.resource), metadata.name);
    const live = found && tracked(found);
    if (live && classifyOwnership(kind, live) === 'foreign') return nameTaken([title]);
    const atRisk =
      live && kind === CRDS.kind
        ? await unlessMissing(fieldsAtRisk(cache.client, manifest as unknown as Crd, leaving))
        : [];
    if (atRisk?.length) return fieldsInUse(title, atRisk);
    await this.#writeWithBootData(item, live);
    return undefined;
  }

  /** If a cache is behind, nothing is written, and the next pass tries again. */
  async #writeWithBootData(item: Item, live?: Tracked): Promise<void> {
    const boot = await this.classBoot.additionTo(item.manifest);
    if (boot === 'behind') return;
    try {
      await this.#write(item, live, boot);
    } catch (error) {
      if (!boot || !hasStatus(error, 409) || (await item.cache.refresh(item.manifest.metadata.name))) throw error;
    }
  }

  async #write({ title, manifest, cache }: Item, live?: Tracked, boot?: BootAddition): Promise<void> {
    const wanted = markedFor(manifest, live);
    const resource = within(manifest.metadata.namespace, cache.resource);
    const contest = { subject: title, content: manifest, rivals: live && findRivals(live, manifest) };
    const answer = await this.context.writeGuard.write(contest, async () => {
      if (live) await holdIfDrifting(this.context, resource, boot ? withBootData(wanted, boot) : wanted);
      return boot
        ? cache.client.apply(resource, withBootData(wanted, boot), { headers: this.context.adapter.bootHeaders })
        : writeObject(cache.client, resource, wanted, live);
    });
    if (contest.rivals?.length)
      await tellTenant(this.context, { ...resource, metadata: answer.metadata }, describeUndo(contest.rivals));
    cache.remember(answer);
    this.#answers.set(title, fingerprint(tracked(answer), wanted));
    metrics.bundleWrites.inc({ action: 'apply' });
    this.context.log.info({ object: title }, 'applied');
  }

  /** Applies a pool that has left Git in its retiring form. */
  async retire(manifest: Manifest): Promise<void> {
    const { pools } = this.context.guest;
    const title = formatTitle(manifest.kind, manifest.metadata);
    const contest = { subject: title, content: manifest.spec };
    await holdIfDrifting(this.context, pools.resource, manifest);
    pools.remember(await this.context.writeGuard.write(contest, () => pools.client.apply(pools.resource, manifest)));
    this.#answers.delete(title);
    metrics.bundleWrites.inc({ action: 'retire' });
    this.context.log.info({ object: title, replicas: manifest.spec?.replicas }, 'retiring');
  }

  async prune({ title, cache, live: { metadata } }: Leftover<Informer<Tracked>>): Promise<void> {
    await cache.client.delete(within(metadata.namespace, cache.resource), metadata);
    this.#answers.delete(title);
    metrics.bundleWrites.inc({ action: 'prune' });
    this.context.log.info({ object: title }, 'pruned');
  }
}

const describeUndo = (managers: readonly string[]): TenantEvent => ({
  type: 'Warning',
  reason: 'EditUndone',
  message: `This object comes from the platform's Git repository, so what ${listSome(managers)} changed has been restored. Make an object of your own instead.`,
});

function withBootData(wanted: Manifest, { spec, resourceVersion }: BootAddition): Manifest {
  const metadata = { ...wanted.metadata, resourceVersion };
  return { ...wanted, metadata, spec: { ...wanted.spec, ...spec } };
}

async function writeObject(
  client: KubeClient,
  resource: Resource,
  wanted: Manifest,
  live?: Tracked,
): Promise<KubeObject> {
  if (!live) return client.applyIfAbsent(resource, wanted);
  const { uid, labels, annotations } = live.metadata;
  const sameObject = { ...wanted, metadata: { ...wanted.metadata, uid } };
  if (!isRestoredWhole(wanted.kind)) return client.apply(resource, sameObject);
  const metadata = {
    ...live.metadata,
    labels: { ...labels, ...wanted.metadata.labels },
    annotations: { ...annotations, ...wanted.metadata.annotations },
  };
  // A binding's roleRef is immutable, so a binding to another role has to be made anew.
  if (sameJson(valueAt(live, ['roleRef']), wanted.roleRef)) return client.replace(resource, { ...wanted, metadata });
  await client.delete(resource, live.metadata);
  return client.applyIfAbsent(resource, wanted);
}
