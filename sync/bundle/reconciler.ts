// Applies the guest bundle, restores what is edited or deleted, and prunes what has left Git.
import { count, listSome, messageOf } from '../../contract/failure.ts';
import type { Manifest } from '../../contract/json.ts';
import { ANNOTATIONS, LABELS, NAMES, PRODUCT } from '../../contract/names.ts';
import type { Informer } from '../../kube/informer.ts';
import {
  CONFIG_MAPS,
  CRDS,
  NODE_CLASSES,
  POLICY_KINDS,
  within,
  type DataObject,
  type KubeObject,
} from '../../kube/resources.ts';
import { resting, type Context } from '../context.ts';
import { bad, good, STALE, unknown, type Outcome, type Reconciler, type Verdict } from '../loop.ts';
import { metrics } from '../metrics.ts';
import { bodyOf, contains, createdByAgent, liveDigest, marked, titleOf, withoutOwnedFields } from './compare.ts';
import { parseBundle } from './parse.ts';

const RETRY_MS = 5000;

type Item = { title: string; manifest: Manifest; informer: Informer };

/** A class is the agent's to shape only if the agent made it. */
const isOurs = (kind: string, live: KubeObject): boolean =>
  createdByAgent(kind, live) || ('fromBundle' in live && live.fromBundle === true);

export class BundleReconciler implements Reconciler {
  readonly name = 'bundle';
  readonly condition = 'BundleApplied';
  readonly #source: Informer<DataObject>;
  readonly #kinds: Informer[];
  /** By title: the live digest after the last apply. */
  readonly #applied = new Map<string, string>();
  readonly #failed = new Map<string, { message: string; until: number; failures: number }>();
  readonly #settled = new WeakMap<KubeObject, Manifest>();
  #parsed?: { from: DataObject; manifests: Manifest[] | Verdict };

  constructor(private readonly context: Context) {
    const { management, namespace, guest, platform } = context;
    this.#source = management.watch(CONFIG_MAPS, { namespace, name: NAMES.bundle });
    const labelSelector = `${LABELS.managedBy}=${PRODUCT}`;
    this.#kinds = [
      ...platform.bundleKinds.map((kind) => guest.informers.watch(kind, { labelSelector })),
      guest.classes,
      guest.pools,
    ];
  }

  async reconcile(): Promise<Outcome> {
    const rest = resting(this.context, 'active');
    if (rest) return rest;
    const behind = [this.#source, ...this.#kinds].find((each) => !each.current);
    if (behind)
      return {
        verdict: behind.error
          ? bad('RequestFailed', behind.error, 'The agent keeps trying.')
          : unknown('Waiting', 'Reading the bundle and the guest.'),
      };
    const manifests = this.#read();
    if (!Array.isArray(manifests)) return { verdict: manifests };
    const { items, waiting, notes } = this.#sort(manifests);
    const outdated = items.filter((item) => !this.#isCurrent(item));
    const extra = this.#leftovers(manifests);
    for (const title of this.#failed.keys())
      if (!outdated.some((item) => item.title === title)) this.#failed.delete(title);
    const due = outdated.filter(({ title }) => (this.#failed.get(title)?.until ?? 0) <= Date.now());
    // What left Git goes only once all that replaces it is there.
    const prunable = outdated.length ? [] : extra;
    if (due.length || prunable.length) {
      if (!(await this.#source.confirm())) return STALE;
      for (const item of due) if (this.context.mode() === 'active') await this.#apply(item);
      for (const { informer, live } of prunable) await this.#prune(informer, live);
      return { retryInMs: 50 };
    }
    const [failure] = this.#failed;
    if (failure) {
      const verdict = bad(
        'ApplyFailed',
        `Cannot apply ${listSome([...this.#failed.keys()])}: ${failure[1].message}`,
        'Correct the object in the fleet directory, or what refuses it in the guest.',
      );
      return {
        verdict,
        retryInMs: Math.max(Math.min(...[...this.#failed.values()].map(({ until }) => until)) - Date.now(), 1),
      };
    }
    if (waiting.length || !this.context.guest.served) {
      for (const informer of [...this.#kinds, this.context.guest.claims]) if (!informer.served) informer.poke();
      return {
        verdict: unknown('Waiting', `Waiting to apply ${listSome(waiting) || "Karpenter's objects"}.`),
        retryInMs: this.context.guest.served ? RETRY_MS : 250,
      };
    }
    return {
      verdict: good(
        notes.length ? 'AppliedInPart' : 'Applied',
        [`The guest has ${count(items.length, 'object')} of the bundle.`, ...notes.slice(0, 5)].join(' '),
      ),
    };
  }

  #read(): Manifest[] | Verdict {
    const from = this.#source.get();
    if (!from)
      return bad(
        'BundleMissing',
        `The ConfigMap ${NAMES.bundle} does not exist, so the guest is left as it is.`,
        "Sync the cluster's directory, with Kustomize.",
      );
    if (this.#parsed?.from === from) return this.#parsed.manifests;
    let manifests;
    try {
      manifests = parseBundle(
        from.data ?? {},
        this.#kinds.map(({ resource }) => resource),
      ).map(withoutOwnedFields);
    } catch (error) {
      manifests = bad(
        'BundleInvalid',
        `The ConfigMap ${NAMES.bundle} cannot be used, so the guest is left as it is. ${messageOf(error)}`,
        'Render and sync it again, with the release that the agent runs.',
      );
    }
    this.#failed.clear();
    this.#applied.clear();
    this.#parsed = { from, manifests };
    return manifests;
  }

  /** Parts the objects into those to apply, those that must wait, and notes on those that are passed over. */
  #sort(manifests: readonly Manifest[]): { items: Item[]; waiting: string[]; notes: string[] } {
    const [items, waiting, notes] = [[] as Item[], [] as string[], new Set<string>()];
    for (const source of manifests) {
      const { kind, metadata } = source;
      const title = titleOf(kind, metadata);
      const informer = this.#kinds.find(({ resource }) => resource.kind === kind);
      const live = informer?.get(metadata.name, metadata.namespace);
      const manifest = this.context.platform.complete(source);
      if (!informer?.served && POLICY_KINDS.some((each) => each.kind === kind))
        notes.add('It is too old for the admission policy.');
      else if (live && kind === NODE_CLASSES.kind && !isOurs(kind, live)) {
        notes.add(
          `Someone else made ${title}, so it gets only boot data; to hand it over, annotate it ${ANNOTATIONS.created}=${title}.`,
        );
      } else if (!informer?.served || !manifest || live?.metadata.deletionTimestamp) waiting.push(title);
      else items.push({ title, manifest, informer });
    }
    return { items, waiting, notes: [...notes] };
  }

  #isCurrent({ title, manifest, informer }: Item): boolean {
    const live = informer.get(manifest.metadata.name, manifest.metadata.namespace);
    if (!live) return false;
    if (this.#settled.get(live) === manifest) return true;
    const wanted = marked(manifest, isOurs(manifest.kind, live));
    const current = contains(live, bodyOf(wanted)) || this.#applied.get(title) === liveDigest(live, wanted);
    if (current) this.#settled.set(live, manifest);
    return current;
  }

  async #apply({ title, manifest, informer }: Item): Promise<void> {
    const { kind, metadata } = manifest;
    const resource = within(metadata.namespace, informer.resource);
    try {
      const cached = informer.get(metadata.name, metadata.namespace);
      const live = cached ?? (await informer.client.get(resource, metadata.name));
      // The watch has yet to show whose class this is.
      if (live && !cached && kind === NODE_CLASSES.kind) return informer.remember(live);
      const wanted = marked(manifest, !live || isOurs(kind, live));
      const result = await informer.client.apply(resource, {
        ...wanted,
        metadata: { ...wanted.metadata, ...(live && { uid: live.metadata.uid }) },
      });
      informer.remember(result);
      this.#applied.set(title, liveDigest(result, wanted));
      this.#failed.delete(title);
      metrics.bundleWrites.inc({ action: 'apply' });
      this.context.log.info({ object: title }, 'applied');
    } catch (error) {
      const failures = (this.#failed.get(title)?.failures ?? 0) + 1;
      this.#failed.set(title, {
        failures,
        message: messageOf(error),
        until: Date.now() + Math.min(50 * 2 ** failures, 2 * RETRY_MS),
      });
    }
  }

  /** What the agent made and the bundle no longer has, in the reverse order of applying. Never a CRD. */
  #leftovers(manifests: readonly Manifest[]): { informer: Informer; live: KubeObject }[] {
    const wanted = new Set(manifests.map(({ kind, metadata }) => titleOf(kind, metadata)));
    return this.#kinds.toReversed().flatMap((informer) => {
      const { kind } = informer.resource;
      const gone = (live: KubeObject): boolean =>
        createdByAgent(kind, live) && !live.metadata.deletionTimestamp && !wanted.has(titleOf(kind, live.metadata));
      return kind === CRDS.kind
        ? []
        : informer
            .all()
            .filter(gone)
            .map((live) => ({ informer, live }));
    });
  }

  async #prune({ client, resource }: Informer, { metadata }: KubeObject): Promise<void> {
    await client.delete(within(metadata.namespace, resource), metadata);
    metrics.bundleWrites.inc({ action: 'prune' });
    this.context.log.info({ object: titleOf(resource.kind, metadata) }, 'pruned');
  }
}
