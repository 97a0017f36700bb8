// Applies the guest bundle, restores what is edited or deleted, and prunes what has left Git.
import { count, listSome } from '../../base/text.ts';
import { LABELS, NAMES, PRODUCT } from '../../contract/names.ts';
import type { Informer } from '../../kube/informer.ts';
import { CONFIG_MAPS, type DataObject } from '../../kube/resources.ts';
import { reasonToSkip, type Context } from '../context.ts';
import { CACHE_BEHIND, type Outcome, type Reconciler } from '../loop.ts';
import { bad, good, unknown, type Verdict } from '../verdict.ts';
import { Applier } from './applier.ts';
import { toBundle, type Bundle } from './parse.ts';
import { planBundle, type BundlePlan, type Deliverable } from './plan.ts';

const RETRY_MS = 5000;
const CRD_RETRY_MS = 250;

const MISSING = bad(
  'BundleMissing',
  `The ConfigMap ${NAMES.bundle} does not exist, so the guest is left as it is.`,
  "Sync the cluster's directory, with Kustomize.",
);

const invalid = (error: string): Verdict =>
  bad(
    'BundleInvalid',
    `The ConfigMap ${NAMES.bundle} cannot be used, so the guest is left as it is. ${error}`,
    'Render and sync it again, with the release that the agent runs.',
  );

export class BundleReconciler implements Reconciler {
  readonly name = 'bundle';
  readonly condition = 'BundleApplied';
  readonly #source: Informer<Bundle>;
  readonly #caches: Informer[];
  readonly #applier: Applier;

  constructor(private readonly context: Context) {
    const { management, namespace, guest, adapter } = context;
    const labelSelector = `${LABELS.managedBy}=${PRODUCT}`;
    this.#applier = new Applier(context);
    this.#caches = [
      ...adapter.bundleKinds.map((kind) => guest.informers.watch(kind, { labelSelector })),
      guest.classes,
      guest.pools,
    ];
    const kinds = this.#caches.map(({ resource }) => resource);
    this.#source = management.watch(CONFIG_MAPS, {
      namespace,
      name: NAMES.bundle,
      trim: (raw: DataObject) => toBundle(raw, kinds),
      // A new bundle may have corrected what failed, so try it without waiting out the backoff.
      onChange: () => this.#applier.failures.retain([]),
    });
  }

  async reconcile(): Promise<Outcome> {
    const skip = reasonToSkip(this.context, 'bundle') ?? this.#unreadable();
    if (skip) return { verdict: skip };
    const bundle = this.#source.get();
    if (!bundle) return { verdict: MISSING };
    if (bundle.error) return { verdict: invalid(bundle.error) };
    const plan = planBundle(bundle.manifests, this.#caches, (manifest) => this.context.adapter.complete(manifest));
    const outdated = this.#applier.compare(plan.deliverable);
    this.#applier.failures.retain(outdated.map(({ title }) => title));
    const due = outdated.filter(({ title }) => this.#applier.failures.isDue(title));
    // Prune only once everything else is applied, since an object that left Git may have a replacement among the rest.
    const prunable = outdated.length ? [] : plan.leftovers;
    return due.length || prunable.length ? this.#write(due, prunable) : this.#report(plan);
  }

  #unreadable(): Verdict | undefined {
    const behind = [this.#source, ...this.#caches].find((each) => !each.current);
    if (behind?.error) return bad('RequestFailed', behind.error, 'The agent keeps trying.');
    return behind && unknown('Waiting', 'Reading the bundle and the guest.');
  }

  async #write(due: readonly Deliverable<Informer>[], prunable: BundlePlan<Informer>['leftovers']): Promise<Outcome> {
    if (!(await this.#source.refresh())) return CACHE_BEHIND;
    for (const item of due) if (this.context.may('bundle')) await this.#applier.apply(item);
    for (const { cache, live } of prunable) await this.#applier.prune(cache, live);
    return CACHE_BEHIND;
  }

  #report({ deliverable, waiting, notes }: BundlePlan<Informer>): Outcome {
    const { guest } = this.context;
    const failures = this.#applier.failures.entries();
    if (failures[0]) {
      const message = `Cannot apply ${listSome(failures.map(([title]) => title))}: ${failures[0][1].detail}`;
      return {
        verdict: bad(
          'ApplyFailed',
          message,
          'Correct the object in the fleet directory, or what refuses it in the guest.',
        ),
        retryInMs: this.#applier.failures.nextInMs(),
      };
    }
    if (waiting.length || !guest.served) {
      for (const cache of [...this.#caches, guest.claims].filter(({ served }) => !served)) cache.retryNow();
      return {
        verdict: unknown('Waiting', `Waiting to apply ${listSome(waiting) || "Karpenter's objects"}.`),
        retryInMs: guest.served ? RETRY_MS : CRD_RETRY_MS,
      };
    }
    const message = [`The guest has ${count(deliverable.length, 'object')} of the bundle.`, ...notes.slice(0, 5)].join(
      ' ',
    );
    return { verdict: good(notes.length ? 'AppliedInPart' : 'Applied', message) };
  }
}
