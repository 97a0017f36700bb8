// Applies the guest bundle, restores what is edited or deleted, and prunes what has left Git.
import { SECOND_MS } from '../../core/base/clock.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { listSome } from '../../core/base/text.ts';
import { GATED_KINDS } from '../../core/contract/gated-kinds.ts';
import { GUEST_ACCOUNT, LABELS, NAMES, PRODUCT } from '../../core/contract/names.ts';
import { refreshAll, type Informer } from '../../clients/kube/informer.ts';
import {
  CONFIG_MAPS,
  NODE_CLASSES,
  SERVICE_ACCOUNTS,
  type DataObject,
  type KubeObject,
  type Resource,
} from '../../clients/kube/resources.ts';
import { reasonToSkip, type Context } from '../context.ts';
import type { NodeClass } from '../../clients/guest/objects.ts';
import { CACHE_BEHIND, type Outcome, type Reconciler } from '../loop.ts';
import { isTenantKind, classifyOwnership, formatTitle, tracked, type Tracked } from '../../clients/guest/ownership.ts';
import { bad, unknown, type Verdict } from '../verdict.ts';
import { Applier } from './applier.ts';
import { ClassBoot } from './class-boot.ts';
import { LeftoverReport } from './leftover-report.ts';
import { planDisposal, type Disposal } from './leftovers.ts';
import { toBundle, type Bundle } from './parse.ts';
import { findStuckDeletions, planBundle, prunable, type BundlePlan } from './plan.ts';
import { BUNDLE_MISSING, bundleInvalid, deletionStuck, nameTaken, settledVerdict } from './verdicts.ts';

const RETRY_MS = 5000;
const CRD_RETRY_MS = 250;

type Cache = Informer<Tracked>;
type Reported = Outcome & { readonly verdict: Verdict };

export class BundleReconciler implements Reconciler {
  readonly name = 'bundle';
  readonly condition = 'BundleApplied';
  readonly #source: Informer<Bundle>;
  readonly #caches: Cache[];
  readonly #applier: Applier;
  readonly #classBoot: ClassBoot;
  readonly #leftovers: LeftoverReport;
  #applied?: Bundle;

  constructor(private readonly context: Context) {
    const { management, namespace, guest, adapter } = context;
    const watch = (kind: Resource): Cache => {
      // Karpenter's account may be someone else's, and so lack our label.
      const which = kind === SERVICE_ACCOUNTS ? GUEST_ACCOUNT : { labelSelector: `${LABELS.managedBy}=${PRODUCT}` };
      return guest.informers.watch(kind, { ...which, trim: tracked<KubeObject> });
    };
    this.#classBoot = new ClassBoot(context);
    this.#leftovers = new LeftoverReport(context);
    this.#applier = new Applier(context, this.#classBoot);
    const gatedKinds = GATED_KINDS.filter(({ kind }) => context.config().gatedKinds?.includes(kind));
    this.#caches = [...adapter.bundleKinds.map(watch), guest.classes, guest.pools, ...gatedKinds.map(watch)];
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
    if (!bundle) return { verdict: BUNDLE_MISSING };
    if (bundle.error) return { verdict: bundleInvalid(bundle.error) };
    const plan = planBundle(bundle.manifests, this.#caches, (manifest) => this.context.adapter.complete(manifest));
    const outdated = this.#applier.compare(plan.deliverable);
    this.#applier.failures.retain(outdated.map(({ title }) => title));
    for (const { manifest, title } of outdated)
      if (await this.#classBoot.mustWait(manifest, bundle)) plan.waiting.push(title);
    const due = outdated.filter(({ title }) => this.#applier.failures.isDue(title) && !plan.waiting.includes(title));
    const leaving = plan.leftovers.map(({ title }) => title);
    const disposal = planDisposal(prunable(plan, outdated.length), this.context);
    const writes = [
      ...due.map((item) => () => this.#applier.apply(item, leaving)),
      ...disposal.changes.map((manifest) => () => this.#applier.retire(manifest)),
      ...disposal.deletions.map((each) => () => this.#applier.prune(each)),
    ];
    if (writes.length) return this.#write(bundle, writes, disposal.deletions.length > 0);
    return this.#conclude(bundle, plan, disposal);
  }

  async #conclude(bundle: Bundle, plan: BundlePlan<Cache>, disposal: Disposal): Promise<Outcome> {
    // The CRDs have been applied, so these kinds will be served in a moment.
    for (const cache of this.#unserved()) cache.retryNow();
    const outcome = this.#failure() ?? (await this.#report(bundle, plan, disposal));
    if (outcome.verdict.status === 'True') this.#noteApplied(bundle);
    return outcome;
  }

  /** The objects of the bundle; undefined if it cannot be used. */
  get manifests(): readonly Manifest[] | undefined {
    const bundle = this.#source.get();
    return bundle?.error ? undefined : bundle?.manifests;
  }

  /** The revision of the bundle that the management cluster has. */
  get revision(): string | undefined {
    return this.#source.get()?.revision;
  }

  /** Whether the guest was last found to have all of the present bundle. */
  get isApplied(): boolean {
    return !!this.#applied && this.#applied === this.#source.get();
  }

  /** Whether an object that the agent created is no longer in the bundle. It stays only while it is in use. */
  hasLeft(kind: string, object: Tracked): boolean {
    const { manifests } = this;
    const isIt = (manifest: Manifest): boolean =>
      manifest.kind === kind && manifest.metadata.name === object.metadata.name;
    return !!manifests && classifyOwnership(kind, object) === 'created' && !manifests.some(isIt);
  }

  /** Whether a class's new boot data has to wait, because it is to come in one write with a change from the bundle. */
  holdsBootData(nodeClass: NodeClass): boolean {
    const bundle = this.#source.get();
    if (!bundle) return !this.#source.listed && !this.#source.error;
    // The token in older userData dies soon, so boot data does not wait for what fails.
    if (bundle.error || this.#applier.failures.get(formatTitle(NODE_CLASSES.kind, nodeClass.metadata))) return false;
    return this.#classBoot.holdsBootData(nodeClass, bundle);
  }

  #unreadable(): Verdict | undefined {
    const behind = [this.#source, ...this.#caches].find((each) => !each.current);
    if (behind?.error) return bad('RequestFailed', behind.error, 'The agent keeps trying.');
    return behind && unknown('Waiting', 'Reading the bundle and the guest.');
  }

  /** Stops as soon as the mode or the bundle is no longer the one that the writes were planned for. */
  async #write(bundle: Bundle, writes: readonly (() => Promise<void>)[], deletes: boolean): Promise<Outcome> {
    const { guest, findings } = this.context;
    this.#applied = undefined;
    // A claim or a pool that the caches have missed may use what is about to be deleted.
    const checks = [this.#source.refresh(), ...(deletes ? [refreshAll(guest.claims), refreshAll(guest.pools)] : [])];
    if (!(await Promise.all(checks)).every(Boolean)) return CACHE_BEHIND;
    for (const write of writes) {
      if (!this.context.may('bundle') || this.#source.get() !== bundle) break;
      await write();
      // While writes fail slowly, one of them may always be due. The condition must not wait for a pass without any.
      const failure = this.#failure();
      if (failure) findings.set(this.condition, failure.verdict);
    }
    return CACHE_BEHIND;
  }

  #noteApplied(bundle: Bundle): void {
    if (bundle === this.#applied) return;
    this.#applied = bundle;
    this.context.management.hooks.onChange();
  }

  #failure(): Reported | undefined {
    const { failures } = this.#applier;
    const [first, ...others] = failures.entries();
    if (!first) return undefined;
    const verdict = first[1].detail;
    const also = others.length ? ` Also not applied: ${listSome(others.map(([title]) => title))}.` : '';
    return { verdict: { ...verdict, message: verdict.message + also }, retryInMs: failures.nextInMs() };
  }

  async #report({ manifests }: Bundle, plan: BundlePlan<Cache>, disposal: Disposal): Promise<Reported> {
    const { guest, clock } = this.context;
    if (plan.taken.length) return { verdict: nameTaken(plan.taken) };
    if (!plan.waiting.length && guest.served) {
      // A retirement has deadlines and blockers, which change without an event.
      const ofLeftovers = await this.#leftovers.verdict(disposal);
      return {
        verdict: ofLeftovers ?? settledVerdict(plan),
        retryInMs: disposal.retiring.length ? SECOND_MS : undefined,
      };
    }
    const [stuck, ...moreStuck] = findStuckDeletions(manifests, this.#caches, clock.now());
    const waiting = unknown('Waiting', `Waiting to apply ${listSome(plan.waiting) || "Karpenter's objects"}.`);
    return {
      verdict: stuck ? deletionStuck([stuck, ...moreStuck]) : waiting,
      retryInMs: this.#unserved().length ? CRD_RETRY_MS : RETRY_MS,
    };
  }

  #unserved(): Informer[] {
    const karpenters = this.#caches.filter(({ resource }) => isTenantKind(resource.kind));
    return [...karpenters, this.context.guest.claims].filter(({ served }) => !served);
  }
}
