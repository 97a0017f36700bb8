// Carries out a probe: launches a node for each trial in turn, reports how far it came, and removes it.
import { describeError } from '../../core/base/errors.ts';
import { sameJson, valueAt } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { NAMES } from '../../core/contract/names.ts';
import { parseProbe, PROBE_KEY, type Probe, type ProbeProgress, type Trial } from '../../core/contract/probe.ts';
import { hasStatus } from '../../clients/kube/client.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import {
  findCondition,
  CONFIG_MAPS,
  DAEMON_SETS,
  NODE_CLAIMS,
  NODES,
  toApiPath,
  type DataObject,
  type KubeObject,
  type ObjectCondition,
} from '../../clients/kube/resources.ts';
import type { Context } from '../context.ts';
import type { CertificateState } from '../csr/reconciler.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { isProbeObject, trialName } from '../../clients/guest/ownership.ts';
import { CandidateBoot } from './candidate.ts';
import { advanceProbe, beginProbe, failedProbe, type TrialFacts, shunsProbe } from './decide.ts';
import { trialClaim } from './objects.ts';

/** A Node's conditions are not watched, and deadlines pass without an event. */
const POLL_MS = 2000;

/** Not the bundle's field manager, whose classes are pruned. */
const PROBE_MANAGER = NAMES.probe;

interface ProbeObject extends KubeObject {
  readonly probe?: Probe;
}

const toProbeObject = ({ metadata: { name, namespace, resourceVersion }, data }: DataObject): ProbeObject => ({
  metadata: { name, namespace, resourceVersion },
  probe: parseProbe(data?.[PROBE_KEY]),
});

export class ProbeReconciler implements Reconciler {
  readonly name = 'probe';
  readonly #source: Informer<ProbeObject>;
  readonly #poll: Outcome;
  #boot?: CandidateBoot;

  constructor(
    private readonly context: Context,
    private readonly certificates: { state(): CertificateState },
  ) {
    const { management, namespace, checkIntervalMs } = context;
    this.#source = management.watch(CONFIG_MAPS, { namespace, name: NAMES.probe, trim: toProbeObject });
    this.#poll = { retryInMs: Math.min(POLL_MS, checkIntervalMs) };
  }

  async reconcile(): Promise<Outcome> {
    const { guest, findings, may } = this.context;
    if (!may('removeProbe') || !guest.served || !this.#source.listed) return {};
    const probe = this.#source.get()?.probe;
    const progress = findings.facts().probe;
    if (!probe || probe.id !== progress?.id) return this.#replace(progress, probe);
    return progress.result ? this.#cleanUp(progress) : this.#run(probe, progress);
  }

  /** Removes what an earlier probe left, and then begins the new one, if there is one. */
  async #replace(earlier?: ProbeProgress, probe?: Probe): Promise<Outcome> {
    const { findings, adapter, clock } = this.context;
    this.#dropBoot();
    if (await this.#removeObjects()) return this.#poll;
    if (earlier) await adapter.removeCandidate(earlier.id);
    findings.note({ probe: probe && beginProbe(probe, clock.now()) });
    return {};
  }

  /** A node is removed only once its result is stored, or the next agent would launch another. */
  async #cleanUp(progress: ProbeProgress): Promise<Outcome> {
    const { findings, guest } = this.context;
    this.#dropBoot();
    // A claim without an instance stops all provisioning, and so cannot wait for a management cluster that may be down.
    const blocking = guest.claims.all().some(({ ofProbe, instance }) => ofProbe && !instance);
    if (!blocking && !findings.isStored('probe')) return {};
    if (await this.#removeObjects()) return this.#poll;
    findings.note({ probe: { ...progress, removed: true } });
    return {};
  }

  async #run(probe: Probe, progress: ProbeProgress): Promise<Outcome> {
    const { findings, clock, log } = this.context;
    const name = trialName(progress.id, progress.trial);
    const cannotInitialize =
      progress.step === 'Initialized' && (await this.#cannotInitialize(probe.trials[progress.trial]));
    const facts = { ...(await this.#gatherFacts(probe, name)), cannotInitialize };
    const next = advanceProbe(probe, progress, facts, clock.now());
    if (!sameJson(next, progress)) {
      if (next.step !== progress.step || next.result) log.info({ probe: next }, 'probe advanced');
      findings.note({ probe: next });
    } else if (findings.isStored('probe') && !(await this.#removeObjects(name)))
      await this.#create(probe, progress, facts);
    return this.#poll;
  }

  async #cannotInitialize(trial?: Trial): Promise<boolean> {
    const daemons: string[][] = [];
    for await (const { items } of this.context.guest.informers.client.pages(DAEMON_SETS))
      for (const item of items) {
        const tolerations = (valueAt(item, ['spec', 'template', 'spec', 'tolerations']) ?? []) as { key?: string }[];
        daemons.push(tolerations.map(({ key = '' }) => key));
      }
    return shunsProbe(daemons, trial?.startupTaints.map(({ key }) => key) ?? []);
  }

  async #gatherFacts(probe: Probe, name: string): Promise<TrialFacts> {
    const { guest, management } = this.context;
    this.#boot ??= new CandidateBoot(probe, management.subgroup(), this.context);
    const boot = await this.#boot.assess();
    const claim = guest.claims.get(name);
    const node = claim?.node
      ? await guest.informers.client.get<{ status?: { conditions?: ObjectCondition[] } }>(NODES, claim.node)
      : undefined;
    const { approvals, refusals } = this.certificates.state();
    return {
      boot,
      claim,
      nodeClass: guest.classes.get(name),
      nodeReady: findCondition(node?.status?.conditions, 'Ready'),
      certificates: {
        approvals: approvals.filter((each) => each.claim === name),
        refusals: refusals.filter((each) => each.claim === name),
      },
    };
  }

  /** Creates the class or the claim that the present step waits for, if it is missing. */
  async #create({ trials }: Probe, progress: ProbeProgress, { nodeClass }: TrialFacts): Promise<void> {
    const { guest, clock } = this.context;
    const trial = trials[progress.trial];
    if (!trial || progress.claimed) return;
    if (progress.step === 'Launch') await this.#post(guest.claims, trialClaim(progress, trial, clock.now()), progress);
    if (progress.step === 'Class' && !nodeClass)
      await this.#post(guest.classes, await this.#boot?.classFor(progress, trial), progress);
  }

  async #post(cache: Informer, body: Manifest | undefined, progress: ProbeProgress): Promise<void> {
    const { findings, may } = this.context;
    if (!body || !may('probe')) return;
    // Strict, because a field that the present CRD lacks would be dropped, and the probe would pass without it.
    const query = { fieldManager: PROBE_MANAGER, fieldValidation: 'Strict' };
    try {
      cache.remember(await cache.client.request({ method: 'POST', path: toApiPath(cache.resource), query, body }));
      if (body.kind === NODE_CLAIMS.kind) findings.note({ probe: { ...progress, claimed: true } });
    } catch (error) {
      if (!hasStatus(error, 400, 403, 422)) throw error;
      findings.note({
        probe: failedProbe(progress, { step: progress.step, message: `The guest refuses it. ${describeError(error)}` }),
      });
    }
  }

  /** Deletes the claims of probes and then their classes, but for those of one name. Returns whether any is left. */
  async #removeObjects(except?: string): Promise<boolean> {
    const { claims, classes } = this.context.guest;
    const doomed = ({ metadata }: KubeObject): boolean => metadata.name !== except;
    const ownClaims = claims.all().filter((claim) => claim.ofProbe && doomed(claim));
    const cache = ownClaims.length ? claims : classes;
    const left = ownClaims.length ? ownClaims : classes.all().filter((each) => isProbeObject(each) && doomed(each));
    for (const { metadata } of left)
      if (!metadata.deletionTimestamp) await cache.client.delete(cache.resource, metadata);
    return left.length > 0;
  }

  #dropBoot(): void {
    this.#boot?.stop();
    this.#boot = undefined;
  }
}
