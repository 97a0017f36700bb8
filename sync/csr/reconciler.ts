// Approves the certificate requests of Karpenter's nodes. Any other stays pending: it may be an ordinary worker's.
import { count, listSome } from '../../contract/failure.ts';
import { groupBy } from '../../contract/json.ts';
import { PRODUCT } from '../../contract/names.ts';
import { inParallel } from '../../contract/parallel.ts';
import { unlessMissing } from '../../kube/client.ts';
import type { Informer } from '../../kube/informer.ts';
import { CSRS, pathOf } from '../../kube/resources.ts';
import { resting, type Context } from '../context.ts';
import type { Claim } from '../guest.ts';
import { bad, good, unknown, type Outcome, type Reconciler } from '../loop.ts';
import { metrics } from '../metrics.ts';
import { admit, isFlood, pendingType, vouch, type Applicant, type Csr } from './checks.ts';

const MAX_RECHECK_MS = 60_000;

/** What came of the last look at a request. It is looked at again when its claims change, or the time is up. */
interface Attempt {
  readonly claims: string;
  readonly tries: number;
  readonly until: number;
  readonly refusal?: string;
}

type Case = { applicant: Applicant; claims: Claim[]; key: string };

export class CsrReconciler implements Reconciler {
  readonly name = 'csrs';
  readonly condition = 'CSRsHandled';
  readonly #pending: Informer<Csr>;
  readonly #admitted = new WeakMap<Csr, Applicant | string>();
  readonly #attempts = new WeakMap<Csr, Attempt>();
  /** Instances' DNS names, so that another worker's request costs no call to EC2. */
  readonly #names = new Map<string, string>();

  constructor(private readonly context: Context) {
    this.#pending = context.guest.informers.watch(CSRS, {
      trim: (csr: Csr) =>
        pendingType(csr) ? { spec: csr.spec, metadata: { ...csr.metadata, managedFields: undefined } } : undefined,
    });
  }

  async reconcile(): Promise<Outcome> {
    const { guest, mode } = this.context;
    metrics.csrsWaiting.set(0);
    const rest = resting(this.context, 'active', 'paused', 'teardown');
    if (rest) return rest;
    if (!this.#pending.current)
      return { verdict: unknown('WaitingForGuest', this.#pending.error ?? 'Waiting for the guest.') };
    // While paused, no node joins; those that have joined still get their serving certificates.
    const pending = this.#pending.all().filter((csr) => mode() !== 'paused' || pendingType(csr) === 'serving');
    if (guest.claims.size && isFlood(pending, Math.max(guest.claims.size, guest.nodes.size), Date.now())) {
      metrics.csrsWaiting.set(pending.length);
      return {
        retryInMs: MAX_RECHECK_MS,
        verdict: bad(
          'TooManyPending',
          'Approval is paused: over 100 more node requests are pending than the cluster has nodes.',
          'Find what makes them, and delete them.',
        ),
      };
    }
    const cases = pending.length && guest.claims.size ? await this.#cases(pending) : [];
    const last = ({ applicant }: Case): Attempt | undefined => this.#attempts.get(applicant.csr);
    const due = cases.filter((each) => last(each)?.claims !== each.key || (last(each)?.until ?? 0) <= Date.now());
    metrics.csrsWaiting.set(cases.length);
    if (due.length) {
      await this.#settle(due);
      return { retryInMs: 0 };
    }
    const refused = cases.flatMap((each) =>
      last(each)?.refusal ? [`${each.applicant.csr.metadata.name} (${last(each)?.refusal})`] : [],
    );
    const retryInMs = cases.length ? Math.min(...cases.map((each) => last(each)?.until ?? 0)) - Date.now() : undefined;
    if (!refused.length) return { retryInMs, verdict: good('Handled', "No request of Karpenter's nodes is refused.") };
    return {
      retryInMs,
      verdict: good(
        'SomeRefused',
        `Left pending: ${count(refused.length, 'request')}: ${listSome(refused.sort(), 3)}.`,
        'If the node is genuine, delete its NodeClaim, and Karpenter launches another.',
      ),
    };
  }

  /** The requests that pass on their own, each with the claims that it could belong to. */
  async #cases(pending: readonly Csr[]): Promise<Case[]> {
    const { guest, log } = this.context;
    const launched = guest.claims.all().filter((claim) => claim.instance);
    const byNode = groupBy(launched, (claim) => claim.node ?? '');
    const ids = new Set(launched.map((claim) => claim.instance));
    for (const id of this.#names.keys()) if (!ids.has(id)) this.#names.delete(id);
    const cases: Case[] = [];
    for (const csr of pending) {
      let applicant = this.#admitted.get(csr);
      if (!applicant) {
        const request = await (await import('./request.ts')).parseRequest(csr.spec.request);
        applicant = typeof request === 'string' ? request : admit(csr, request);
        this.#admitted.set(csr, applicant);
        if (typeof applicant === 'string')
          log.info({ csr: csr.metadata.name, reason: applicant }, 'left a request pending');
      }
      if (typeof applicant === 'string') continue;
      const { type, node } = applicant;
      const claims =
        type === 'serving'
          ? (byNode.get(node) ?? [])
          : (byNode.get('') ?? []).filter((claim) => (this.#names.get(claim.instance ?? '') ?? node) === node);
      if (claims.length)
        cases.push({
          applicant,
          claims,
          key: `${claims.map((claim) => claim.instance).join()} ${!!guest.nodes.get(node)}`,
        });
    }
    return cases;
  }

  /** Asks EC2 once for all the cases, and approves those that it bears out. */
  async #settle(cases: readonly Case[]): Promise<void> {
    const { ec2, guest, config, log } = this.context;
    const ids = new Set(cases.flatMap(({ claims }) => claims.map((claim) => claim.instance ?? '')));
    const instances = new Map((await ec2.instances({ 'instance-id': [...ids] })).map((each) => [each.id, each]));
    for (const { id, privateDnsName } of instances.values()) if (privateDnsName) this.#names.set(id, privateDnsName);
    await inParallel(cases, 8, async ({ applicant, claims, key }) => {
      const { csr, type, node } = applicant;
      const cluster = { infraID: config().infraID, nodeExists: !!guest.nodes.get(node) };
      const verdicts = claims.flatMap((claim) => {
        const instance = instances.get(claim.instance ?? '');
        return instance && (type === 'serving' || instance.privateDnsName === node)
          ? [{ claim, refusal: vouch(applicant, claim, instance, cluster) }]
          : [];
      });
      const match = verdicts.find(({ refusal }) => !refusal);
      if (match) return this.#approve(applicant, match.claim);
      const before = this.#attempts.get(csr);
      const [tries, refusal] = [(before?.tries ?? 0) + 1, verdicts[0]?.refusal];
      this.#attempts.set(csr, {
        claims: key,
        tries,
        refusal,
        until: Date.now() + Math.min(500 * 2 ** tries, MAX_RECHECK_MS),
      });
      if (refusal && refusal !== before?.refusal)
        log.warn({ csr: csr.metadata.name, reason: refusal }, 'left a request pending');
    });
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
