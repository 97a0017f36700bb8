// Sorts the objects of a bundle by what can be done with them, and finds what has left it.
import type { Manifest } from '../../base/manifest.ts';
import { ANNOTATIONS } from '../../contract/names.ts';
import type { Informer } from '../../kube/informer.ts';
import { CRDS, NODE_CLASSES, POLICY_KINDS, type KubeObject } from '../../kube/resources.ts';
import type { ClusterAdapter } from '../context.ts';
import { createdByAgent, titleOf } from './compare.ts';

/** What a plan reads of one kind in the guest. */
export type KindCache = Pick<Informer, 'resource' | 'served' | 'get' | 'all'>;

export interface Deliverable<Cache> {
  readonly title: string;
  readonly manifest: Manifest;
  readonly cache: Cache;
}

export interface BundlePlan<Cache> {
  readonly deliverable: Deliverable<Cache>[];
  /** The titles of the objects that cannot be applied yet. */
  readonly waiting: string[];
  /** A sentence on each object that is passed over for good. */
  readonly notes: string[];
  /** What the agent created and the bundle no longer has, in the reverse order of applying. Never a CRD. */
  readonly leftovers: { cache: Cache; live: KubeObject }[];
}

/** A class is the agent's to shape only if the agent made it. */
export const isOurs = (kind: string, live: KubeObject): boolean =>
  createdByAgent(kind, live) || ('fromBundle' in live && live.fromBundle === true);

function reasonToPassOver({ kind, metadata }: Manifest, cache: KindCache): string | undefined {
  if (!cache.served && POLICY_KINDS.some((each) => each.kind === kind))
    return 'It is too old for the admission policy.';
  const live = cache.get(metadata.name, metadata.namespace);
  if (!live || kind !== NODE_CLASSES.kind || isOurs(kind, live)) return undefined;
  const title = titleOf(kind, metadata);
  return `Someone else made ${title}, so it gets only boot data; to hand it over, annotate it ${ANNOTATIONS.created}=${title}.`;
}

function leftoversOf<Cache extends KindCache>(
  manifests: readonly Manifest[],
  caches: readonly Cache[],
): BundlePlan<Cache>['leftovers'] {
  const wanted = new Set(manifests.map(({ kind, metadata }) => titleOf(kind, metadata)));
  return caches.toReversed().flatMap((cache) => {
    const { kind } = cache.resource;
    if (kind === CRDS.kind) return [];
    const hasLeft = (live: KubeObject): boolean =>
      createdByAgent(kind, live) && !live.metadata.deletionTimestamp && !wanted.has(titleOf(kind, live.metadata));
    return cache
      .all()
      .filter(hasLeft)
      .map((live) => ({ cache, live }));
  });
}

/** `caches` has one cache for each kind that a bundle may hold, in the order of applying. */
export function planBundle<Cache extends KindCache>(
  manifests: readonly Manifest[],
  caches: readonly Cache[],
  complete: ClusterAdapter['complete'],
): BundlePlan<Cache> {
  const deliverable: Deliverable<Cache>[] = [];
  const waiting: string[] = [];
  const notes = new Set<string>();
  for (const cache of caches) {
    for (const source of manifests.filter(({ kind }) => kind === cache.resource.kind)) {
      const { kind, metadata } = source;
      const title = titleOf(kind, metadata);
      const note = reasonToPassOver(source, cache);
      const manifest = complete(source);
      const beingDeleted = cache.get(metadata.name, metadata.namespace)?.metadata.deletionTimestamp;
      if (note) notes.add(note);
      else if (!cache.served || !manifest || beingDeleted) waiting.push(title);
      else deliverable.push({ title, manifest, cache });
    }
  }
  return { deliverable, waiting, notes: [...notes], leftovers: leftoversOf(manifests, caches) };
}
