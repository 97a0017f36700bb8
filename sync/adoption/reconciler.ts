// Takes running nodes over from AutoNode, or from our own Karpenter on another management cluster.
import { isoTime, SECOND_MS } from '../../core/base/clock.ts';
import { groupBy } from '../../core/base/collections.ts';
import { describeError } from '../../core/base/errors.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { inParallel } from '../../core/base/parallel.ts';
import { listSome } from '../../core/base/text.ts';
import { BUILT_IN_DEPLOYMENTS } from '../../core/contract/names.ts';
import type { Adoption } from '../../core/contract/status.ts';
import { hasStatus } from '../../clients/kube/client.ts';
import { refreshAll } from '../../clients/kube/informer.ts';
import { PODS, within } from '../../clients/kube/resources.ts';
import type { BundleReconciler } from '../bundle/reconciler.ts';
import type { Step } from '../classes/decide.ts';
import { writeStep } from '../classes/write.ts';
import type { Context } from '../context.ts';
import { takesBootData, type NodeClass } from '../../clients/guest/objects.ts';
import { readLease } from '../health/karpenter.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { carryStep, countKept, describeAdoption } from './decide.ts';
import { takeOver } from './take-over.ts';

const POLL_MS = 1000;

/** Karpenter renews its Lease every 2 seconds, and stops leading when it has failed to for 10. */
const LEASE_MS = 20_000;

const PARALLEL_CLASSES = 8;

export class HandOverReconciler implements Reconciler {
  readonly name = 'hand-over';
  /** Completes the sentence "The hand-over waits for …". */
  awaited = 'the guest';
  /** Whether this process has seen the built-in Karpenter run, and so knows when it went. */
  #sawBuiltIn = false;
  /** The bundle for which AutoNode's hold has been removed. */
  #takenFor?: readonly Manifest[];

  constructor(
    private readonly context: Context,
    private readonly bundle: Pick<BundleReconciler, 'manifests' | 'isApplied'>,
  ) {}

  async reconcile(): Promise<Outcome> {
    const { findings, mode } = this.context;
    const { adoption } = findings.facts();
    if (mode() === 'waiting') return {};
    if (mode() === 'blocked' || mode() === 'adopting') return this.#advance(adoption ?? this.#firstRecord());
    this.#takenFor = undefined;
    this.#sawBuiltIn = mode() === 'standing-down';
    // Once another Karpenter may have the nodes, the next hand-over begins anew.
    if (this.#sawBuiltIn || mode() === 'detached' || !adoption?.handedOverAt) findings.note({ adoption: undefined });
    else if (!adoption.result) return this.#report(adoption, adoption.handedOverAt);
    return {};
  }

  #firstRecord(): Adoption {
    return { withoutKarpenterSince: isoTime(this.context.clock.now()), sinceIsKnown: this.#sawBuiltIn };
  }

  async #advance(adoption: Adoption): Promise<Outcome> {
    const { findings, config, may, management, checkIntervalMs } = this.context;
    findings.note({ adoption });
    if (!config().adopt) return {};
    const work = may('handOver') ? this.#carry(adoption) : this.#begin(adoption);
    const awaited = await work.catch((error: unknown) =>
      hasStatus(error, 409) ? this.awaited : `a request that fails: ${describeError(error)}`,
    );
    if (awaited !== this.awaited) management.hooks.onChange();
    this.awaited = awaited;
    return { retryInMs: Math.min(POLL_MS, checkIntervalMs) };
  }

  /** Begins if nothing stands in the way. Gives what it waits for. */
  async #begin(adoption: Adoption): Promise<string> {
    const { guest, findings, clock, log } = this.context;
    const obstacle = this.#obstacle() ?? (await this.#builtInPods());
    if (obstacle) return obstacle;
    const renewedAt = await this.#leaseRenewedAt();
    if (clock.now() - renewedAt < LEASE_MS)
      return 'the other Karpenter to stop renewing its Lease. In a move, detach the cluster first';
    // AutoNode's Karpenter keeps no Lease, so after it any Lease is from an earlier time.
    const fromLease = renewedAt &&
      !guest.hasAutoNodeLeftovers && { withoutKarpenterSince: isoTime(renewedAt), sinceIsKnown: true };
    const { withoutKarpenterSince, sinceIsKnown } =
      fromLease || (adoption.handedOverAt ? this.#firstRecord() : adoption);
    findings.note({ adoption: { withoutKarpenterSince, sinceIsKnown, startedAt: isoTime(clock.now()) } });
    log.info('began the hand-over');
    return 'its first step';
  }

  #obstacle(): string | undefined {
    const { guest, adapter, profiles, clock } = this.context;
    const { deleting, pausedUntil } = adapter.lifecycle();
    if (deleting) return 'nothing more: the control plane is being deleted';
    if (pausedUntil > clock.now()) return 'the pause to end';
    if (!guest.current) return 'the guest';
    if (adapter.karpenterHasAccess()) return 'our own Karpenter to be stopped';
    if (profiles.problem()) return 'our boot data';
    return this.bundle.manifests ? undefined : 'the bundle';
  }

  /** The pods outlast their Deployments, and the Karpenter among them would go on with its work. */
  async #builtInPods(): Promise<string | undefined> {
    const { management, namespace } = this.context;
    const pods = await management.client.list(within(namespace, PODS));
    const names = pods
      .map(({ metadata }) => metadata.name)
      .filter((name) => BUILT_IN_DEPLOYMENTS.some((each) => name.startsWith(`${each}-`)));
    return names.length ? `AutoNode's pods to go: ${listSome(names)}` : undefined;
  }

  /** 0 if there is no Lease. */
  async #leaseRenewedAt(): Promise<number> {
    return Date.parse((await readLease(this.context)).renewTime ?? '') || 0;
  }

  /** Takes the next step, and gives what it waits for. */
  async #carry(adoption: Adoption): Promise<string> {
    const { guest, clock } = this.context;
    const { manifests } = this.bundle;
    if (adoption.handedOverAt) return 'its end to be stored';
    if (!guest.current || !manifests) return manifests ? 'the guest' : 'the bundle';
    if (this.#takenFor !== manifests || guest.hasAutoNodeLeftovers)
      await takeOver(guest.informers.client, manifests, clock.now());
    this.#takenFor = manifests;
    if (guest.hasAutoNodeLeftovers || !this.bundle.isApplied)
      return 'the bundle to be applied. See the condition BundleApplied';
    return (await this.#carryClasses()) ?? this.#end(adoption);
  }

  /** Undefined once every class is ready for our Karpenter. */
  async #carryClasses(): Promise<string | undefined> {
    const { guest, profiles, may } = this.context;
    const claims = groupBy(guest.claims.all(), (claim) => claim.nodeClass ?? '');
    const work: { nodeClass: NodeClass; step: Step }[] = [];
    for (const {
      classes,
      boot: { userData },
      amis,
      verdict,
    } of await profiles.assess(guest.classes.all().filter(takesBootData))) {
      if (!amis || !userData) return `our boot data. ${verdict.message}`;
      work.push(
        ...classes.map((nodeClass) => ({
          nodeClass,
          step: carryStep({ nodeClass, userData, amis, claims: claims.get(nodeClass.metadata.name) ?? [] }),
        })),
      );
    }
    const due = work.filter(({ step }) => step.type !== 'done');
    if (may('handOver'))
      await inParallel(due, PARALLEL_CLASSES, ({ nodeClass, step }) => writeStep(this.context, nodeClass, step));
    return due.length ? 'the claims to be carried over' : undefined;
  }

  async #end(adoption: Adoption): Promise<string> {
    const { guest, findings, clock } = this.context;
    // A claim that the cache has missed would be replaced.
    const current = (await Promise.all([refreshAll(guest.claims), refreshAll(guest.classes)])).every(Boolean);
    if (current && !(await this.#carryClasses()))
      findings.note({ adoption: { ...adoption, handedOverAt: isoTime(clock.now()) } });
    return 'its end to be stored';
  }

  async #report(adoption: Adoption, handedOverAt: string): Promise<Outcome> {
    const { guest, findings, events, clock, checkIntervalMs } = this.context;
    const counts = guest.served && countKept(guest.classes.all(), guest.claims.all(), handedOverAt);
    if (!counts || (await this.#leaseRenewedAt()) < Date.parse(handedOverAt))
      return { retryInMs: Math.min(POLL_MS, checkIntervalMs) };
    const secondsWithoutKarpenter = Math.round((clock.now() - Date.parse(adoption.withoutKarpenterSince)) / SECOND_MS);
    const ended = { ...adoption, result: { ...counts, secondsWithoutKarpenter } };
    findings.note({ adoption: ended });
    await events.record('Normal', 'HandedOver', describeAdoption(ended) ?? '');
    return {};
  }
}
