// Sorts the objects of a bundle by what can be done with them, and finds what has left it.
import { MINUTE_MS } from '../../core/base/clock.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import { CRDS, POLICY_KINDS, SERVICE_ACCOUNTS } from '../../clients/kube/resources.ts';
import type { ClusterAdapter } from '../context.ts';
import { classifyOwnership, formatTitle, type Tracked } from '../../clients/guest/ownership.ts';

/** What a plan reads of one kind in the guest. */
export type KindCache = Pick<Informer<Tracked>, 'resource' | 'served' | 'get' | 'all'>;

export interface Deliverable<Cache> {
  readonly title: string;
  readonly manifest: Manifest;
  readonly cache: Cache;
}

export interface Leftover<Cache> {
  readonly title: string;
  readonly live: Tracked;
  readonly cache: Cache;
}

/** An object of the bundle that has been in deletion for too long. */
export interface Stuck {
  readonly title: string;
  readonly finalizers: readonly string[];
}

export interface BundlePlan<Cache> {
  readonly deliverable: Deliverable<Cache>[];
  /** The titles of the objects that cannot be applied yet. */
  readonly waiting: string[];
  /** The titles of the objects whose name a tenant's object has. */
  readonly taken: string[];
  /** The titles of the objects that someone else made, and that serve as they are. */
  readonly borrowed: string[];
  /** The titles of the admission policies, in a guest that is too old to have them. */
  readonly unsupported: string[];
  /** What the agent created and the bundle no longer has, in the reverse order of applying. Never a CRD. */
  readonly leftovers: Leftover<Cache>[];
}

function obstacleTo(
  { kind, metadata }: Manifest,
  cache: KindCache,
): 'waiting' | 'taken' | 'borrowed' | 'unsupported' | undefined {
  if (!cache.served) return POLICY_KINDS.some((each) => each.kind === kind) ? 'unsupported' : 'waiting';
  const live = cache.get(metadata.name, metadata.namespace);
  // HyperShift's token minter creates Karpenter's account if it starts first. Any account of that name will do.
  if (live && classifyOwnership(kind, live) === 'foreign') return kind === SERVICE_ACCOUNTS.kind ? 'borrowed' : 'taken';
  return live?.metadata.deletionTimestamp ? 'waiting' : undefined;
}

function findLeftovers<Cache extends KindCache>(
  manifests: readonly Manifest[],
  caches: readonly Cache[],
): Leftover<Cache>[] {
  const wanted = new Set(manifests.map(({ kind, metadata }) => formatTitle(kind, metadata)));
  return caches.toReversed().flatMap((cache) => {
    const { kind } = cache.resource;
    if (kind === CRDS.kind) return [];
    return cache
      .all()
      .filter((live) => classifyOwnership(kind, live) === 'created' && !live.metadata.deletionTimestamp)
      .map((live) => ({ cache, live, title: formatTitle(kind, live.metadata) }))
      .filter(({ title }) => !wanted.has(title));
  });
}

/** `caches` has one cache for each kind that a bundle may hold, in the order of applying. */
export function planBundle<Cache extends KindCache>(
  manifests: readonly Manifest[],
  caches: readonly Cache[],
  complete: ClusterAdapter['complete'],
): BundlePlan<Cache> {
  const plan: BundlePlan<Cache> = {
    deliverable: [],
    waiting: [],
    taken: [],
    borrowed: [],
    unsupported: [],
    leftovers: findLeftovers(manifests, caches),
  };
  for (const cache of caches) {
    for (const source of manifests.filter(({ kind }) => kind === cache.resource.kind)) {
      const title = formatTitle(source.kind, source.metadata);
      const obstacle = obstacleTo(source, cache);
      const manifest = complete(source);
      if (obstacle || !manifest) plan[obstacle ?? 'waiting'].push(title);
      else plan.deliverable.push({ title, manifest, cache });
    }
  }
  return plan;
}

/** Most deletions end in a moment. That of a CRD takes all objects of its kind with it, and so is reported at once. */
const DELETION_GRACE_MS = MINUTE_MS;

export function findStuckDeletions(manifests: readonly Manifest[], caches: readonly KindCache[], now: number): Stuck[] {
  return manifests.flatMap(({ kind, metadata }) => {
    const live = caches.find(({ resource }) => resource.kind === kind)?.get(metadata.name, metadata.namespace);
    const { deletionTimestamp, finalizers = [] } = live?.metadata ?? {};
    const isStuck =
      deletionTimestamp && (kind === CRDS.kind || now - Date.parse(deletionTimestamp) > DELETION_GRACE_MS);
    return isStuck ? [{ title: formatTitle(kind, metadata), finalizers }] : [];
  });
}

/** What may be pruned now. An object that left Git may have its replacement among the rest, so all of those have to be in place first. */
export function prunable<Cache>(plan: BundlePlan<Cache>, outdated: number): Leftover<Cache>[] {
  const pending = outdated + plan.waiting.length + plan.taken.length;
  return pending ? [] : plan.leftovers;
}
