// Keeps the three owned fields current on every class.
import { count, listSome, messageOf } from '../../contract/failure.ts';
import { groupBy, omit, sameJson } from '../../contract/json.ts';
import { DEFAULT_CLASS, OWNED_FIELDS } from '../../contract/node-class.ts';
import { inParallel } from '../../contract/parallel.ts';
import { hasStatus, unlessMissing } from '../../kube/client.ts';
import { ImageCheck } from '../boot/images.ts';
import type { BootReading } from '../boot/source.ts';
import { resting, type Context } from '../context.ts';
import { BOOT_MANAGER, type NodeClass } from '../guest.ts';
import { bad, good, STALE, unknown, type Outcome, type Reconciler, type Verdict } from '../loop.ts';
import { metrics } from '../metrics.ts';
import { decide, differsOnlyInToken, type Step } from './decide.ts';

/** A flood of classes is worked off in batches, with those that have nodes first in each. */
const BATCH = 100;
const WIDTH = 8;
/** HyperShift issues a token every 5.5 hours, and each lives for 11. */
const STALE_TOKEN_MS = 7 * 3_600_000;

type Work = { nodeClass: NodeClass; step: Step };
type Backoff = { failures: number; until: number; message?: string };

export class ClassReconciler implements Reconciler {
  readonly name = 'node-classes';
  readonly condition = 'NodeClassesCurrent';
  readonly #images: ImageCheck;
  readonly #waitingSince = new Map<string, number>();
  readonly #backoff = new Map<string, Backoff>();

  constructor(private readonly context: Context) {
    this.#images = new ImageCheck(context.ec2, context.management.hooks.onChange);
  }

  async reconcile(): Promise<Outcome> {
    const { guest, platform, reporter, mode } = this.context;
    const boot = platform.boot.read();
    if (boot.problem) reporter.set('BootDataValid', boot.problem);
    const rest =
      resting(this.context, 'active', 'paused') ??
      (guest.served ? undefined : { verdict: unknown('WaitingForCRDs', "Waiting for Karpenter's CRDs.") });
    if (rest?.verdict) {
      this.#waitingSince.clear();
      if (!boot.problem) reporter.set('BootDataValid', rest.verdict);
      reporter.set('TokenCurrent', rest.verdict);
      if (mode() === 'teardown' || mode() === 'standing-down') reporter.note({ tokenIssuedAt: undefined });
      return rest;
    }
    const checked = await this.#check(boot);
    if (checked) reporter.set('BootDataValid', checked.verdict);
    // The check may have taken a while.
    if (!guest.served || !['active', 'paused'].includes(mode())) return STALE;
    const amis = checked?.verdict.status === 'True' && mode() === 'active' ? Object.values(boot.amis ?? {}) : undefined;
    const classes = guest.classes.all().filter(({ metadata, spec }) => spec && !metadata.deletionTimestamp);
    const work = this.#plan(classes, boot, amis);
    const due = work.filter(
      ({ nodeClass, step }) =>
        step.type !== 'wait' && (this.#backoff.get(nodeClass.metadata.name)?.until ?? 0) <= Date.now(),
    );
    if (!due.length) return this.#report(classes, work, boot, amis, checked?.retryInMs);
    // The classes were read before this, and each write names the version that was read: none can undo a newer one.
    if (!(await platform.boot.confirm()) || platform.boot.read().userData !== boot.userData) return STALE;
    await inParallel(due.slice(0, BATCH), WIDTH, (each) => this.#attempt(each));
    return { retryInMs: 0 };
  }

  async #check({ amis, problem }: BootReading): Promise<(Outcome & { verdict: Verdict }) | undefined> {
    if (!amis || problem) return undefined;
    const terms = Object.values(amis).map((id) => ({ id }));
    const classes = this.context.guest.classes.all();
    if (!classes.length) return undefined;
    return this.#images.verdict(
      amis,
      classes.every(({ spec }) => sameJson(spec?.amiSelectorTerms, terms)),
    );
  }

  #plan(classes: readonly NodeClass[], { userData }: BootReading, amis?: string[]): Work[] {
    const { rotation, karpenterVersion } = this.context.config();
    const claims = groupBy(this.context.guest.claims.all(), (claim) => claim.nodeClass ?? '');
    const common = {
      userData,
      amis,
      preserveNodes: rotation.preserveNodes,
      probes: karpenterVersion.startsWith('1.0.'),
    };
    const rotating = new Set<string>();
    const work = classes.map((nodeClass) => {
      const { name } = nodeClass.metadata;
      if (differsOnlyInToken(nodeClass.spec?.userData, userData)) rotating.add(name);
      const since = this.#waitingSince.get(name) ?? Date.now();
      if (rotating.has(name)) this.#waitingSince.set(name, since);
      const overdue = Date.now() - since >= rotation.maxWaitSeconds * 1000;
      return { nodeClass, step: decide({ ...common, nodeClass, overdue, claims: claims.get(name) ?? [] }) };
    });
    const open = work.filter(({ step }) => step.type !== 'done');
    const names = new Set(open.map(({ nodeClass }) => nodeClass.metadata.name));
    for (const name of this.#waitingSince.keys()) if (!rotating.has(name)) this.#waitingSince.delete(name);
    for (const name of this.#backoff.keys()) if (!names.has(name)) this.#backoff.delete(name);
    const rank = ({ nodeClass: { metadata } }: Work): number =>
      Number(claims.has(metadata.name) || metadata.name === DEFAULT_CLASS);
    return open.sort((a, b) => rank(b) - rank(a));
  }

  /** One class that cannot be written holds up no other. */
  async #attempt(work: Work): Promise<void> {
    const { name } = work.nodeClass.metadata;
    try {
      await this.#write(work);
      this.#backoff.delete(name);
    } catch (error) {
      const failures = (this.#backoff.get(name)?.failures ?? 0) + 1;
      const passing = hasStatus(error, 404, 409) && failures < 8;
      this.#backoff.set(name, {
        failures,
        until: Date.now() + Math.min((passing ? 5 : 50) * 2 ** failures, 10_000),
        message: passing ? undefined : messageOf(error),
      });
    }
  }

  async #write({ nodeClass: { metadata, spec = {} }, step }: Work): Promise<void> {
    const {
      guest: { classes, claims },
      platform,
      log,
    } = this.context;
    const options = { manager: BOOT_MANAGER, headers: platform.bootHeaders };
    if (step.type === 'class') {
      classes.remember(
        await classes.client.merge(
          classes.resource,
          metadata,
          { metadata: { annotations: step.annotations }, spec: step.spec },
          options,
        ),
      );
      if (step.spec?.userData) this.#waitingSince.delete(metadata.name);
      metrics.classPatches.inc({ cause: step.cause });
      log[step.cause === 'overdue-token' ? 'warn' : 'info'](
        { nodeClass: metadata.name, cause: step.cause },
        'patched a class',
      );
    } else if (step.type === 'own') {
      const owned = {
        metadata: { name: metadata.name, uid: metadata.uid, resourceVersion: metadata.resourceVersion },
        spec: omit(spec, (field) => !(OWNED_FIELDS as readonly string[]).includes(field)),
      };
      classes.remember(await classes.client.apply(classes.resource, owned, options));
    } else if (step.type === 'claims') {
      if (
        !(await classes.confirm(metadata.name)) ||
        classes.get(metadata.name)?.metadata.resourceVersion !== metadata.resourceVersion
      )
        return;
      await inParallel(step.patches, WIDTH, async ({ claim, annotations }) => {
        const patched = await unlessMissing(
          claims.client.merge(claims.resource, claim.metadata, { metadata: { annotations } }),
        );
        if (patched) claims.remember(patched);
        metrics.claimPatches.inc();
      });
    }
  }

  #report(
    classes: readonly NodeClass[],
    work: readonly Work[],
    boot: BootReading,
    amis?: string[],
    recheckInMs = 60_000,
  ): Outcome {
    const { reporter, config } = this.context;
    const waits = work.flatMap(({ nodeClass, step }) =>
      step.type === 'wait' ? [`${nodeClass.metadata.name} for ${step.on}`] : [],
    );
    metrics.rotationsWaiting.set(waits.length);
    if (classes.length && classes.every(({ spec }) => spec?.userData === boot.userData))
      reporter.note({ tokenIssuedAt: boot.issuedAt });
    if (amis && !work.length) reporter.note({ amis: boot.amis });
    const stale = Date.now() - Date.parse(reporter.facts.tokenIssuedAt ?? '') > STALE_TOKEN_MS;
    if (stale)
      reporter.set(
        'TokenCurrent',
        bad(
          'TokenStale',
          'The ignition token in the classes is over 7 hours old, and dies at 11.',
          "Check that HyperShift's NodePool is not paused, and see the other conditions.",
        ),
      );
    else
      reporter.set(
        'TokenCurrent',
        waits.length
          ? good('Postponed', `A rotation is waiting: ${listSome(waits)}.`)
          : good('Current', 'No rotation is waiting.'),
      );
    const deadlines = [
      ...[...this.#backoff.values()].map(({ until }) => until),
      ...[...this.#waitingSince.values()].map((since) => since + config().rotation.maxWaitSeconds * 1000),
    ];
    const retryInMs = deadlines.reduce(
      (least, at) => (at > Date.now() - 100 ? Math.min(least, Math.max(at - Date.now(), 1)) : least),
      recheckInMs,
    );
    const failed = [...this.#backoff].filter(([, { message }]) => message);
    if (failed[0])
      return {
        retryInMs,
        verdict: bad(
          'PatchFailed',
          `Cannot patch ${listSome(failed.map(([name]) => name).sort())}: ${failed[0][1].message}`,
          'Correct the class, or the admission rule that refuses the write.',
        ),
      };
    if (this.#backoff.size) return { retryInMs };
    if (!classes.length) return { retryInMs, verdict: unknown('NoClasses', 'The guest has no EC2NodeClass yet.') };
    return {
      retryInMs,
      verdict: amis
        ? good('Current', `The boot data is current on ${count(classes.length, 'class')}.`)
        : unknown('Held', 'The classes keep their last good values; only a token is renewed.'),
    };
  }
}
