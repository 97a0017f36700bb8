// Approves the certificate requests of Karpenter's nodes. Any other stays pending: it may be an ordinary worker's.
import { RetrySchedule, type BackoffPolicy } from '../../core/base/backoff.ts';
import { groupBy } from '../../core/base/collections.ts';
import { sameJson } from '../../core/base/json.ts';
import { inParallel } from '../../core/base/parallel.ts';
import { count, listSome } from '../../core/base/text.ts';
import { unlessMissing } from '../../clients/kube/client.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import { CSRS, toApiPath } from '../../clients/kube/resources.ts';
import { reasonToSkip, type Context } from '../context.ts';
import type { Claim } from '../../clients/guest/objects.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { metrics } from '../metrics.ts';
import { bad, healthy, unknown, warning, type Verdict } from '../verdict.ts';
import { approvalCondition, toCachedRequest, type Approval, type PendingRequest } from './cached.ts';
import {
  checkRequest,
  isFlood,
  matchToClaim,
  type Applicant,
  type Csr,
  type CsrType,
} from '../../clients/guest/csr-checks.ts';
import { dropDomain, withDomains, type NamedInstance } from '../../clients/guest/domains.ts';
import { InstanceNames } from './instance-names.ts';

const RECHECK: BackoffPolicy = { firstMs: 1000, maxMs: 60_000 };
const PARALLEL_APPROVALS = 8;
/** Parsing a request verifies its signature. A pass does so for this many, and then lets other work run. */
const PARSE_BATCH = 50;

/** A request that passes its own checks, with the claims that it could belong to. */
interface Case {
  readonly applicant: Applicant;
  readonly claims: readonly Claim[];
  /** Changes when the claims or the Node do, so that the request is then checked again at once. */
  readonly circumstances: string;
}

/** A request of a claim's instance that fails a check. */
export interface Refusal {
  readonly claim: string;
  readonly type: CsrType;
  readonly reason: string;
}

/** What is known of the certificates of claims. */
export interface CertificateState {
  readonly approvals: readonly Pick<Approval, 'claim' | 'type'>[];
  readonly refusals: readonly Refusal[];
}

const getRequestName = ({ applicant }: Case): string => applicant.csr.metadata.name;

const FLOODED = warning(
  'TooManyPending',
  "Over 100 more node requests are pending than the cluster has nodes. Only those that name a claim's instance are checked.",
);

export class CsrReconciler implements Reconciler {
  readonly name = 'csrs';
  readonly condition = 'CSRsHandled';
  readonly #requests: Informer<PendingRequest | Approval>;
  /** Each request is parsed once. The value is who is asking, or why the request is refused. */
  readonly #checked = new WeakMap<Csr, Applicant | string>();
  /** By request: what came of the last check against EC2. */
  readonly #retries: RetrySchedule<{ circumstances: string; refusal?: Refusal }>;
  readonly #instanceNames: InstanceNames;

  constructor(private readonly context: Context) {
    this.#retries = new RetrySchedule(context.clock, RECHECK);
    this.#instanceNames = new InstanceNames(context);
    this.#requests = context.guest.informers.watch(CSRS, { trim: toCachedRequest });
  }

  state(): CertificateState {
    return {
      approvals: this.#requests.all().filter((each) => 'claim' in each),
      refusals: this.#retries.entries().flatMap(([, { detail }]) => detail.refusal ?? []),
    };
  }

  async reconcile(): Promise<Outcome> {
    const { guest, clock } = this.context;
    metrics.csrsWaiting.set(0);
    const skip = reasonToSkip(this.context, 'certificates') ?? this.#unreadable();
    if (skip) return { verdict: skip };
    const pending = guest.claims.size ? this.#requests.all().filter((each) => 'spec' in each) : [];
    const flooded = isFlood(pending, Math.max(guest.claims.size, guest.nodes.size), clock.now());
    const candidates = flooded ? await this.#namingClaims(pending) : pending;
    const unchecked = await this.#checkNewRequests(candidates);
    const cases = this.#cases(candidates);
    this.#retries.retain(cases.map(getRequestName));
    metrics.csrsWaiting.set(cases.length);
    const due = cases.filter((each) => this.#isDue(each));
    if (due.length) await this.#checkAgainstEc2(due);
    const outcome = this.#report(flooded);
    return due.length || unchecked ? { ...outcome, retryInMs: 0 } : outcome;
  }

  #unreadable(): Verdict | undefined {
    const { current, error } = this.#requests;
    if (error) return bad('RequestFailed', error, 'Check that the rendered RBAC is synced.');
    return current ? undefined : unknown('WaitingForGuest', 'Waiting for the guest.');
  }

  /** The requests that say they come from a claim's node or instance. In a flood, no other is even parsed. */
  async #namingClaims(pending: readonly PendingRequest[]): Promise<PendingRequest[]> {
    const claims = this.context.guest.claims.all();
    await this.#instanceNames.learn(claims.filter((claim) => !claim.node));
    const names = new Set(claims.flatMap((claim) => claim.node ?? this.#instanceNames.of(claim) ?? []).map(dropDomain));
    return pending.filter((request) => request.claimedNode && names.has(dropDomain(request.claimedNode)));
  }

  #isDue(each: Case): boolean {
    return (
      this.#retries.get(getRequestName(each))?.detail.circumstances !== each.circumstances ||
      this.#retries.isDue(getRequestName(each))
    );
  }

  #report(flooded: boolean): Outcome {
    const retryInMs = this.#retries.nextInMs();
    if (flooded)
      return {
        verdict: FLOODED,
        retryInMs: Math.min(retryInMs ?? RECHECK.maxMs, this.#instanceNames.retries.nextInMs() ?? RECHECK.maxMs),
      };
    const refused = this.#retries
      .entries()
      .flatMap(([name, { detail }]) => (detail.refusal ? [`${name} (${detail.refusal.reason})`] : []));
    if (!refused.length)
      return { retryInMs, verdict: healthy('Handled', "No request of Karpenter's nodes is refused.") };
    const message = `Left pending: ${count(refused.length, 'request')}: ${listSome(refused.sort(), 3)}.`;
    return { retryInMs, verdict: warning('SomeRefused', message) };
  }

  /** Checks a batch, and returns how many are left. The nodes take turns, so that many requests in one name delay no other. */
  async #checkNewRequests(pending: readonly PendingRequest[]): Promise<number> {
    const unchecked = pending.filter((each) => !this.#checked.has(each));
    const byNode = [...groupBy(unchecked, (each) => each.claimedNode ?? '').values()];
    const inTurns = byNode
      .flatMap((requests) => requests.map((csr, turn) => ({ csr, turn })))
      .sort((a, b) => a.turn - b.turn);
    for (const { csr } of inTurns.slice(0, PARSE_BATCH)) {
      // Loaded on first use, so that an agent whose cluster gets no nodes never pays for the X.509 library.
      const request = await (await import('../../clients/guest/csr-request.ts')).parseRequest(csr.spec.request);
      const outcome = typeof request === 'string' ? request : checkRequest(csr, request);
      this.#checked.set(csr, outcome);
      if (typeof outcome === 'string')
        this.context.log.info({ csr: csr.metadata.name, reason: outcome }, 'left a request pending');
    }
    return Math.max(unchecked.length - PARSE_BATCH, 0);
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
      const mayHaveName = (claim: Claim): boolean =>
        dropDomain(this.#instanceNames.of(claim) ?? node) === dropDomain(node);
      const claims = type === 'serving' ? (byNode.get(node) ?? []) : withoutNode.filter(mayHaveName);
      const circumstances = JSON.stringify([claims.map((claim) => claim.instance), !!guest.nodes.get(node)]);
      return claims.length ? [{ applicant, claims, circumstances }] : [];
    });
  }

  /** Asks EC2 once for all the cases, and approves those that it bears out. */
  async #checkAgainstEc2(cases: readonly Case[]): Promise<void> {
    const ids = new Set(cases.flatMap(({ claims }) => claims.map((claim) => claim.instance ?? '')));
    const described = await this.#instanceNames.describe([...ids]);
    const instances = await withDomains(
      this.context.ec2,
      described.values(),
      cases.map(({ applicant }) => applicant.node),
    );
    await inParallel(cases, PARALLEL_APPROVALS, (each) => this.#decide(each, instances));
  }

  async #decide(
    { applicant, claims, circumstances }: Case,
    instances: ReadonlyMap<string, NamedInstance>,
  ): Promise<void> {
    const { guest, config, log } = this.context;
    const match = matchToClaim(applicant, claims, instances, {
      infraID: config().infraID,
      nodeExists: !!guest.nodes.get(applicant.node),
    });
    if (match && !match.refusal) return this.#approve(applicant, match.claim);
    const { name } = applicant.csr.metadata;
    const refusal = match?.refusal
      ? { claim: match.claim.metadata.name, type: applicant.type, reason: match.refusal }
      : undefined;
    if (refusal && !sameJson(refusal, this.#retries.get(name)?.detail.refusal))
      log.warn({ csr: name, reason: refusal.reason }, 'left a request pending');
    this.#retries.recordFailure(name, { circumstances, refusal });
  }

  async #approve({ csr: { metadata, spec }, type, node }: Applicant, claim: Claim): Promise<void> {
    if (!this.context.may('certificates')) return;
    const body = {
      apiVersion: CSRS.apiVersion,
      kind: CSRS.kind,
      metadata,
      spec,
      status: { conditions: [approvalCondition(claim)] },
    };
    const approved = await unlessMissing(
      this.#requests.client.request<Csr>({ method: 'PUT', path: toApiPath(CSRS, metadata.name, 'approval'), body }),
    );
    if (!approved) return this.#requests.relist();
    this.#requests.remember(approved);
    metrics.csrsApproved.inc({ type });
    this.context.log.info({ csr: metadata.name, type, node, nodeClaim: claim.metadata.name }, 'approved a request');
  }
}
