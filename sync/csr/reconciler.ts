// Approves the certificate requests of Karpenter's nodes. Any other stays pending: it may be an ordinary worker's.
import type { Instance } from '../../aws/ec2.ts';
import { RetrySchedule, type BackoffPolicy } from '../../base/backoff.ts';
import { groupBy } from '../../base/collections.ts';
import { inParallel } from '../../base/parallel.ts';
import { count, listSome } from '../../base/text.ts';
import { PRODUCT } from '../../contract/names.ts';
import { unlessMissing } from '../../kube/client.ts';
import type { Informer } from '../../kube/informer.ts';
import { CSRS, pathOf } from '../../kube/resources.ts';
import { reasonToSkip, type Context } from '../context.ts';
import type { Claim } from '../guest.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { metrics } from '../metrics.ts';
import { bad, good, unknown, type Verdict } from '../verdict.ts';
import { checkAgainstInstance, checkRequest, isFlood, pendingType, type Applicant, type Csr } from './checks.ts';

const RECHECK: BackoffPolicy = { firstMs: 1000, maxMs: 60_000 };
const PARALLEL_APPROVALS = 8;

/** A request that passes its own checks, with the claims that it could belong to. */
interface Case {
  readonly applicant: Applicant;
  readonly claims: readonly Claim[];
  /** Changes when the claims or the Node do, so that the request is then checked again at once. */
  readonly circumstances: string;
}

const nameOf = ({ applicant }: Case): string => applicant.csr.metadata.name;

export class CsrReconciler implements Reconciler {
  readonly name = 'csrs';
  readonly condition = 'CSRsHandled';
  readonly #pending: Informer<Csr>;
  /** Each request is parsed once. The value is who is asking, or why the request is refused. */
  readonly #checked = new WeakMap<Csr, Applicant | string>();
  /** By request: what came of the last check against EC2. */
  readonly #retries: RetrySchedule<{ circumstances: string; refusal?: string }>;
  /** The private DNS name of each claim's instance, so that an ordinary worker's request costs no call to EC2. */
  readonly #dnsNames = new Map<string, string>();

  constructor(private readonly context: Context) {
    this.#retries = new RetrySchedule(context.clock, RECHECK);
    this.#pending = context.guest.informers.watch(CSRS, {
      trim: (csr: Csr) =>
        pendingType(csr) ? { spec: csr.spec, metadata: { ...csr.metadata, managedFields: undefined } } : undefined,
    });
  }

  async reconcile(): Promise<Outcome> {
    const { guest, may, clock } = this.context;
    metrics.csrsWaiting.set(0);
    const skip = reasonToSkip(this.context, 'servingCertificates');
    if (skip) return { verdict: skip };
    if (!this.#pending.current)
      return { verdict: unknown('WaitingForGuest', this.#pending.error ?? 'Waiting for the guest.') };
    const allowed = this.#pending.all().filter((csr) => pendingType(csr) === 'serving' || may('clientCertificates'));
    const pending = guest.claims.size ? allowed : [];
    if (isFlood(pending, Math.max(guest.claims.size, guest.nodes.size), clock.now())) {
      metrics.csrsWaiting.set(pending.length);
      const message = 'Approval is paused: over 100 more node requests are pending than the cluster has nodes.';
      return {
        retryInMs: RECHECK.maxMs,
        verdict: bad('TooManyPending', message, 'Find what makes them, and delete them.'),
      };
    }
    await this.#checkNewRequests(pending);
    const cases = this.#cases(pending);
    this.#retries.retain(cases.map(nameOf));
    metrics.csrsWaiting.set(cases.length);
    const due = cases.filter((each) => this.#isDue(each));
    if (!due.length) return { retryInMs: this.#retries.nextInMs(), verdict: this.#verdict() };
    await this.#checkAgainstEc2(due);
    return { retryInMs: 0 };
  }

  #isDue(each: Case): boolean {
    return (
      this.#retries.get(nameOf(each))?.detail.circumstances !== each.circumstances || this.#retries.isDue(nameOf(each))
    );
  }

  #verdict(): Verdict {
    const refused = this.#retries
      .entries()
      .flatMap(([name, { detail }]) => (detail.refusal ? [`${name} (${detail.refusal})`] : []));
    if (!refused.length) return good('Handled', "No request of Karpenter's nodes is refused.");
    return good(
      'SomeRefused',
      `Left pending: ${count(refused.length, 'request')}: ${listSome(refused.sort(), 3)}.`,
      'If the node is genuine, delete its NodeClaim, and Karpenter launches another.',
    );
  }

  async #checkNewRequests(pending: readonly Csr[]): Promise<void> {
    for (const csr of pending.filter((each) => !this.#checked.has(each))) {
      // Loaded on first use, so that an agent whose cluster gets no nodes never pays for the X.509 library.
      const request = await (await import('./request.ts')).parseRequest(csr.spec.request);
      const outcome = typeof request === 'string' ? request : checkRequest(csr, request);
      this.#checked.set(csr, outcome);
      if (typeof outcome === 'string')
        this.context.log.info({ csr: csr.metadata.name, reason: outcome }, 'left a request pending');
    }
  }

  #cases(pending: readonly Csr[]): Case[] {
    if (!pending.length) return [];
    const { guest } = this.context;
    const byNode = groupBy(
      guest.claims.all().filter((claim) => claim.instance),
      (claim) => claim.node ?? '',
    );
    const withoutNode = byNode.get('') ?? [];
    return pending.flatMap((csr) => {
      const applicant = this.#checked.get(csr);
      if (typeof applicant !== 'object') return [];
      const { type, node } = applicant;
      const mayHaveName = (claim: Claim): boolean => (this.#dnsNames.get(claim.instance ?? '') ?? node) === node;
      const claims = type === 'serving' ? (byNode.get(node) ?? []) : withoutNode.filter(mayHaveName);
      const circumstances = JSON.stringify([claims.map((claim) => claim.instance), !!guest.nodes.get(node)]);
      return claims.length ? [{ applicant, claims, circumstances }] : [];
    });
  }

  /** Asks EC2 once for all the cases, and approves those that it bears out. */
  async #checkAgainstEc2(cases: readonly Case[]): Promise<void> {
    const { ec2, guest } = this.context;
    const ids = new Set(cases.flatMap(({ claims }) => claims.map((claim) => claim.instance ?? '')));
    const instances = new Map((await ec2.instances({ 'instance-id': [...ids] })).map((each) => [each.id, each]));
    const claimed = new Set(guest.claims.all().map((claim) => claim.instance));
    for (const id of this.#dnsNames.keys()) if (!claimed.has(id)) this.#dnsNames.delete(id);
    for (const { id, privateDnsName } of instances.values()) if (privateDnsName) this.#dnsNames.set(id, privateDnsName);
    await inParallel(cases, PARALLEL_APPROVALS, (each) => this.#decide(each, instances));
  }

  async #decide({ applicant, claims, circumstances }: Case, instances: ReadonlyMap<string, Instance>): Promise<void> {
    const { guest, config, log } = this.context;
    const { csr, type, node } = applicant;
    const cluster = { infraID: config().infraID, nodeExists: !!guest.nodes.get(node) };
    const results = claims.flatMap((claim) => {
      const instance = instances.get(claim.instance ?? '');
      // A client request whose name no claim's instance has is an ordinary worker's, and so is not refused.
      if (!instance || (type === 'client' && instance.privateDnsName !== node)) return [];
      return [{ claim, refusal: checkAgainstInstance(applicant, claim, instance, cluster) }];
    });
    const match = results.find(({ refusal }) => !refusal);
    if (match) return this.#approve(applicant, match.claim);
    const { name } = csr.metadata;
    const refusal = results[0]?.refusal;
    if (refusal && refusal !== this.#retries.get(name)?.detail.refusal)
      log.warn({ csr: name, reason: refusal }, 'left a request pending');
    this.#retries.recordFailure(name, { circumstances, refusal });
  }

  async #approve({ csr, type, node }: Applicant, claim: Claim): Promise<void> {
    const condition = {
      type: 'Approved',
      status: 'True',
      reason: 'KarpenterNodeVerified',
      message: `${PRODUCT} matched it to the NodeClaim ${claim.metadata.name} and the instance ${claim.instance}.`,
    };
    const body = { apiVersion: CSRS.apiVersion, kind: CSRS.kind, ...csr, status: { conditions: [condition] } };
    const approved = await unlessMissing(
      this.#pending.client.request<Csr>({ method: 'PUT', path: pathOf(CSRS, csr.metadata.name, 'approval'), body }),
    );
    if (!approved) return this.#pending.relist();
    this.#pending.remember(approved);
    metrics.csrsApproved.inc({ type });
    this.context.log.info({ csr: csr.metadata.name, type, node, nodeClaim: claim.metadata.name }, 'approved a request');
  }
}
