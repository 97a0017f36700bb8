// Keeps the three owned fields current on every class.
import { RetrySchedule, type BackoffPolicy } from '../../base/backoff.ts';
import { MINUTE_MS } from '../../base/clock.ts';
import { groupBy } from '../../base/collections.ts';
import { sameJson } from '../../base/json.ts';
import { inParallel } from '../../base/parallel.ts';
import { DEFAULT_CLASS } from '../../contract/node-class.ts';
import { capabilitiesOf } from '../../karpenter/releases.ts';
import { hasStatus } from '../../kube/client.ts';
import { IMAGE_RECHECK_MS, ImageCheck } from '../boot/images.ts';
import type { BootReading } from '../boot/source.ts';
import { reasonToSkip, type Context } from '../context.ts';
import type { NodeClass } from '../guest-objects.ts';
import { CACHE_BEHIND, type Outcome, type Reconciler } from '../loop.ts';
import { metrics } from '../metrics.ts';
import { unknown, type Verdict } from '../verdict.ts';
import { decide, differsOnlyInToken, rotationDeadline, type Step } from './decide.ts';
import { classesVerdict, tokenVerdict } from './verdicts.ts';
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
}

export class ClassReconciler implements Reconciler {
  readonly name = 'node-classes';
  readonly condition = 'NodeClassesCurrent';
  readonly #images: ImageCheck;
  /** By class, with the error to report. */
  readonly #retries: RetrySchedule<unknown>;
  /** By class: when its present rotation may wait no longer. */
  #deadlines = new Map<string, number>();

  constructor(private readonly context: Context) {
    this.#images = new ImageCheck(context.ec2, context.clock, context.management.hooks.onChange);
    this.#retries = new RetrySchedule(context.clock, ERROR_BACKOFF);
  }

  async reconcile(): Promise<Outcome> {
    const { guest, adapter, findings, may } = this.context;
    const boot = adapter.boot.read();
    if (boot.problem) findings.set('BootDataValid', boot.problem);
    const skip = reasonToSkip(this.context, 'token');
    if (skip || !guest.served)
      return this.#skip(skip ?? unknown('WaitingForCRDs', "Waiting for Karpenter's CRDs."), boot);
    const amis = await this.#usableAmis(boot);
    // The guest or the mode may have changed during the wait for EC2.
    if (!guest.served || !may('token')) return CACHE_BEHIND;
    const classes = guest.classes.all().filter(({ metadata, spec }) => spec && !metadata.deletionTimestamp);
    this.#trackRotations(classes, boot);
    const work = this.#plan(classes, boot, amis);
    const writes = work.filter(({ step }) => step.type !== 'wait');
    this.#retries.retain(writes.map(({ nodeClass }) => nodeClass.metadata.name));
    const due = writes.filter(({ nodeClass }) => this.#retries.isDue(nodeClass.metadata.name));
    return due.length ? this.#write(due, boot) : this.#report(classes, work, boot, !!amis);
  }

  #skip(verdict: Verdict, boot: BootReading): Outcome {
    const { findings, mode, may } = this.context;
    if (!boot.problem) findings.set('BootDataValid', verdict);
    findings.set('TokenCurrent', verdict);
    // Nothing renews the token in this mode, so its age must not raise an alert.
    if (mode() !== 'waiting' && !may('token')) findings.note({ tokenIssuedAt: undefined });
    return { verdict };
  }

  /** The AMIs to put on the classes; undefined while nothing but the token may change. */
  async #usableAmis({ amis, problem }: BootReading): Promise<string[] | undefined> {
    const { guest, findings, may } = this.context;
    const classes = guest.classes.all();
    if (!amis || problem || !classes.length) return undefined;
    const ids = Object.values(amis);
    const terms = ids.map((id) => ({ id }));
    this.#images.ask(amis);
    const switching = classes.some(({ spec }) => !sameJson(spec?.amiSelectorTerms, terms));
    if (switching) await this.#images.waitBriefly();
    const verdict = this.#images.verdict();
    findings.set('BootDataValid', verdict);
    return verdict.status === 'True' && may('bootData') ? ids : undefined;
  }

  #trackRotations(classes: readonly NodeClass[], { userData, issuedAt }: BootReading): void {
    // Keep the deadlines while the userData cannot be read, so that a blip does not start them again.
    if (userData === undefined) return;
    const { config, clock } = this.context;
    const deadline = rotationDeadline(issuedAt, config().rotation.maxWaitSeconds, clock.now());
    const rotating = classes.filter(({ spec }) => differsOnlyInToken(spec?.userData, userData));
    this.#deadlines = new Map(
      rotating.map(({ metadata: { name } }) => [name, Math.min(this.#deadlines.get(name) ?? Infinity, deadline)]),
    );
  }

  /** How much longer a class's rotation may wait. Infinity if it has none under way. */
  #remainingWaitMs(name: string): number {
    return (this.#deadlines.get(name) ?? Infinity) - this.context.clock.now();
  }

  /** The next step of each class that needs one. The default class and those with nodes come first. */
  #plan(classes: readonly NodeClass[], { userData }: BootReading, amis?: string[]): Work[] {
    const { rotation, karpenterVersion } = this.context.config();
    const claims = groupBy(this.context.guest.claims.all(), (claim) => claim.nodeClass ?? '');
    const probes = !capabilitiesOf(karpenterVersion).writesObservedGeneration;
    const common = { userData, amis, probes, preserveNodes: rotation.preserveNodes };
    const work = classes.map((nodeClass) => {
      const { name } = nodeClass.metadata;
      const overdue = this.#remainingWaitMs(name) <= 0;
      return { nodeClass, step: decide({ ...common, nodeClass, overdue, claims: claims.get(name) ?? [] }) };
    });
    const urgency = ({ nodeClass: { metadata } }: Work): number =>
      Number(claims.has(metadata.name) || metadata.name === DEFAULT_CLASS);
    return work.filter(({ step }) => step.type !== 'done').sort((a, b) => urgency(b) - urgency(a));
  }

  async #write(due: readonly Work[], { userData }: BootReading): Promise<Outcome> {
    const { boot } = this.context.adapter;
    // Check with the server that the userData is the newest. The classes were read before this check, and each write
    // names the resourceVersion that was read, so no write can replace newer userData from another agent.
    if (!(await boot.refresh()) || boot.read().userData !== userData) return CACHE_BEHIND;
    await inParallel(due.slice(0, BATCH), PARALLEL_CLASSES, (each) => this.#attempt(each));
    return { retryInMs: 0 };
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
      else this.#retries.recordFailure(name, error);
    }
  }

  #report(classes: readonly NodeClass[], work: readonly Work[], boot: BootReading, amisUsable: boolean): Outcome {
    const { findings, clock } = this.context;
    const waits = work.flatMap(({ nodeClass: { metadata }, step }) =>
      step.type === 'wait' ? [{ name: metadata.name, on: step.on }] : [],
    );
    metrics.rotationsWaiting.set(waits.length);
    const allHaveToken = classes.length > 0 && classes.every(({ spec }) => spec?.userData === boot.userData);
    if (allHaveToken) findings.note({ tokenIssuedAt: boot.issuedAt });
    if (amisUsable && !work.length) findings.note({ amis: boot.amis });
    const descriptions = waits.map(({ name, on }) => `${name} for ${on}`);
    findings.set('TokenCurrent', tokenVerdict(findings.facts().tokenIssuedAt, descriptions, clock.now()));
    const retrying = this.#retries.entries().map(([name, { detail }]) => ({ name, error: detail }));
    // Look again within a minute in any case, since the token's age changes without an event.
    const recheckMs = this.#images.verdict().reason === 'Verified' ? MINUTE_MS : IMAGE_RECHECK_MS;
    const deadlines = waits.map(({ name }) => Math.max(this.#remainingWaitMs(name), 1));
    return {
      verdict: classesVerdict({ classes: classes.length, retrying, held: !amisUsable }),
      retryInMs: Math.min(recheckMs, this.#retries.nextInMs() ?? Infinity, ...deadlines),
    };
  }
}
