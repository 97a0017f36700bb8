// Keeps the three owned fields current on every class.
import { RetrySchedule, type BackoffPolicy } from '../../core/base/backoff.ts';
import { MINUTE_MS } from '../../core/base/clock.ts';
import { groupBy } from '../../core/base/collections.ts';
import { inParallel } from '../../core/base/parallel.ts';
import { DEFAULT_CLASS } from '../../core/contract/node-class.ts';
import { getCapabilities } from '../../core/karpenter/releases.ts';
import { hasStatus } from '../../clients/kube/client.ts';
import { NODE_CLASSES } from '../../clients/kube/resources.ts';
import { IMAGE_RECHECK_MS } from '../boot/images.ts';
import type { ProfileState } from '../boot/profiles.ts';
import type { BundleReconciler } from '../bundle/reconciler.ts';
import { reasonToSkip, type Context } from '../context.ts';
import { takesBootData, type NodeClass } from '../../clients/guest/objects.ts';
import { CACHE_BEHIND, type Outcome, type Reconciler } from '../loop.ts';
import { metrics } from '../metrics.ts';
import { gravest, unknown, type Verdict } from '../verdict.ts';
import { decide, differsOnlyInToken, rotationDeadline, type Step } from './decide.ts';
import { classesVerdict, patchFailed, tokenVerdict } from './verdicts.ts';
import { writeStep } from './write.ts';

/** A flood of classes is worked off in batches, with those that have nodes first in each. */
const BATCH = 100;
const PARALLEL_CLASSES = 8;
const ERROR_BACKOFF: BackoffPolicy = { firstMs: 100, maxMs: 10_000 };
const CONFLICT_BACKOFF: BackoffPolicy = { firstMs: 10, maxMs: 10_000 };
const MAX_QUIET_CONFLICTS = 7;

interface Work {
  readonly nodeClass: NodeClass;
  readonly step: Step;
  readonly state: ProfileState;
  /** Whether nothing but its token may change for now. */
  readonly held: boolean;
}

type Assessed = ProfileState & { readonly classes: readonly NodeClass[] };

export class ClassReconciler implements Reconciler {
  readonly name = 'node-classes';
  readonly condition = 'NodeClassesCurrent';
  /** By class, with the error to report. */
  readonly #retries: RetrySchedule<unknown>;
  /** By class: when its present rotation may wait no longer. */
  #deadlines = new Map<string, number>();

  constructor(
    private readonly context: Context,
    private readonly bundle: Pick<BundleReconciler, 'holdsBootData' | 'hasLeft'>,
  ) {
    this.#retries = new RetrySchedule(context.clock, ERROR_BACKOFF);
  }

  async reconcile(): Promise<Outcome> {
    const { guest, profiles, findings, may } = this.context;
    const skip = reasonToSkip(this.context, 'token');
    if (skip || !guest.served) return this.#skip(skip ?? unknown('WaitingForCRDs', "Waiting for Karpenter's CRDs."));
    const states = await profiles.assess(guest.classes.all().filter(takesBootData));
    this.#reportBootData(states.map(({ verdict }) => verdict));
    // The guest or the mode may have changed during the wait for EC2.
    if (!guest.served || !may('token')) return CACHE_BEHIND;
    this.#deadlines = new Map(states.flatMap((state) => this.#listDeadlines(state)));
    const work = this.#plan(states);
    const writes = work.filter(({ step }) => step.type !== 'wait' && step.type !== 'done');
    this.#retries.retain(writes.map(({ nodeClass }) => nodeClass.metadata.name));
    const due = writes.filter(({ nodeClass }) => this.#retries.isDue(nodeClass.metadata.name));
    const outcome = this.#report(states, work, writes.length > 0);
    if (!due.length) return outcome;
    // While writes fail slowly, one of them may always be due. The condition must not wait for a pass without any.
    if (outcome.verdict) findings.set(this.condition, outcome.verdict);
    return this.#write(due.slice(0, BATCH));
  }

  #reportBootData(verdicts: readonly Verdict[]): void {
    const verdict = gravest(verdicts) ?? verdicts.find(({ reason }) => reason !== 'Verified') ?? verdicts[0];
    if (verdict) this.context.findings.set('BootDataValid', verdict);
  }

  #skip(verdict: Verdict): Outcome {
    const { findings, profiles, mode, may } = this.context;
    findings.set('BootDataValid', profiles.problem() ?? verdict);
    findings.set('TokenCurrent', verdict);
    // Nothing renews the token in this mode, so its age must not raise an alert.
    if (mode() !== 'waiting' && !may('token')) findings.note({ tokenIssuedAt: undefined });
    return { verdict };
  }

  /** The deadline of each class that has a rotation under way. */
  #listDeadlines({ classes, boot: { userData, issuedAt } }: Assessed): [string, number][] {
    const { config, clock } = this.context;
    // Keep the deadlines while the userData cannot be read, so that a blip does not start them again.
    const deadline = userData ? rotationDeadline(issuedAt, config().rotation.maxWaitSeconds, clock.now()) : Infinity;
    const rotating = classes.filter(({ spec }) => !userData || differsOnlyInToken(spec?.userData, userData));
    return rotating.map(({ metadata: { name } }) => [name, Math.min(this.#deadlines.get(name) ?? Infinity, deadline)]);
  }

  /** How much longer a class's rotation may wait. Infinity if it has none under way. */
  #remainingWaitMs(name: string): number {
    return (this.#deadlines.get(name) ?? Infinity) - this.context.clock.now();
  }

  /** The next step of each class. The default class and those with nodes come first. */
  #plan(states: readonly Assessed[]): Work[] {
    const { rotation, karpenterVersion } = this.context.config();
    const claims = groupBy(this.context.guest.claims.all(), (claim) => claim.nodeClass ?? '');
    const common = {
      rechecksHash: !getCapabilities(karpenterVersion).writesObservedGeneration,
      preserveNodes: rotation.preserveNodes,
    };
    const workFor = (nodeClass: NodeClass, state: ProfileState): Work => {
      const { name } = nodeClass.metadata;
      const held = !state.amis || this.bundle.holdsBootData(nodeClass);
      const wanted = { userData: state.boot.userData, amis: held ? undefined : state.amis };
      const overdue = this.#remainingWaitMs(name) <= 0;
      return {
        nodeClass,
        state,
        held,
        step: decide({ ...common, ...wanted, nodeClass, overdue, claims: claims.get(name) ?? [] }),
      };
    };
    const urgency = ({ nodeClass: { metadata } }: Work): number =>
      Number(claims.has(metadata.name) || metadata.name === DEFAULT_CLASS);
    return states
      .flatMap((state) => state.classes.map((each) => workFor(each, state)))
      .sort((a, b) => urgency(b) - urgency(a));
  }

  async #write(due: readonly Work[]): Promise<Outcome> {
    // Check with the server that the userData is the newest. The classes were read before this check, and each write
    // names the resourceVersion that was read, so no write can replace newer userData from another agent.
    const confirmed = new Set<ProfileState>();
    for (const state of new Set(due.map((each) => each.state)))
      if (await state.profile.confirm(state)) confirmed.add(state);
    await inParallel(
      due.filter(({ state }) => confirmed.has(state)),
      PARALLEL_CLASSES,
      (each) => this.#attempt(each),
    );
    return CACHE_BEHIND;
  }

  /** One class that cannot be written holds up no other. */
  async #attempt({ nodeClass, step }: Work): Promise<void> {
    const { name } = nodeClass.metadata;
    try {
      await writeStep(this.context, nodeClass, step);
      if (step.type === 'class' && step.spec?.userData) this.#deadlines.delete(name);
      this.#retries.forget(name);
    } catch (error) {
      const failures = this.#retries.get(name)?.failures ?? 0;
      if (hasStatus(error, 404, 409) && failures < MAX_QUIET_CONFLICTS)
        this.#retries.recordFailure(name, undefined, CONFLICT_BACKOFF);
      else this.#fail(name, error);
    }
  }

  /** The rest of the batch may take minutes to fail too, so the condition does not wait for it. */
  #fail(name: string, error: unknown): void {
    const { findings } = this.context;
    this.#retries.recordFailure(name, error);
    if (!findings.hasFailed(this.condition)) findings.set(this.condition, patchFailed([name], error));
  }

  #noteFacts(states: readonly Assessed[], work: readonly Work[]): void {
    const { findings } = this.context;
    const allHaveToken =
      work.length > 0 && work.every(({ nodeClass, state }) => nodeClass.spec?.userData === state.boot.userData);
    const oldest = work.map(({ state }) => state.boot.issuedAt).sort()[0];
    if (allHaveToken) findings.note({ tokenIssuedAt: oldest });
    const settled = work.length > 0 && work.every(({ held, step }) => !held && step.type === 'done');
    if (settled) findings.note({ amis: states[0]?.boot.amis });
  }

  #report(states: readonly Assessed[], all: readonly Work[], writing: boolean): Outcome {
    const work = all.filter(({ nodeClass }) => !this.bundle.hasLeft(NODE_CLASSES.kind, nodeClass));
    const { findings, clock } = this.context;
    const waits = work.flatMap(({ nodeClass: { metadata }, step }) =>
      step.type === 'wait' ? [{ name: metadata.name, on: step.on }] : [],
    );
    metrics.rotationsWaiting.set(waits.length);
    this.#noteFacts(states, work);
    const unwritten = [...this.#deadlines.keys()].filter((name) => this.#retries.get(name)?.detail);
    const descriptions = [
      ...waits.map(({ name, on }) => `${name} for ${on}`),
      ...unwritten.map((name) => `${name} for a write that fails`),
    ];
    findings.set('TokenCurrent', tokenVerdict(findings.facts().tokenIssuedAt, descriptions, clock.now()));
    const retrying = this.#retries.entries().map(([name, { detail }]) => ({ name, error: detail }));
    // Look again within a minute in any case, since the token's age changes without an event.
    const recheckMs = states.every(({ verdict }) => verdict.reason === 'Verified') ? MINUTE_MS : IMAGE_RECHECK_MS;
    const deadlines = waits.map(({ name }) => Math.max(this.#remainingWaitMs(name), 1));
    return {
      verdict: classesVerdict({ classes: work.length, retrying, writing, held: work.some(({ held }) => held) }),
      retryInMs: Math.min(recheckMs, this.#retries.nextInMs() ?? Infinity, ...deadlines),
    };
  }
}
