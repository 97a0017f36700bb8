import type { Manifest } from '../../core/base/manifest.ts';
import type { Probe, ProbeProgress, Trial } from '../../core/contract/probe.ts';
import type { Informers } from '../../clients/kube/informer.ts';
import { ImageCheck } from '../boot/images.ts';
import type { Candidate, Context } from '../context.ts';
import { CHECKING, unknown, type Verdict } from '../verdict.ts';
import { trialClass } from './objects.ts';

/** The boot data of one probe, watched for as long as the probe runs. */
export class CandidateBoot {
  readonly #candidate?: Candidate;
  readonly #images: ImageCheck;
  readonly #adapter: Context['adapter'];

  constructor(
    readonly probe: Probe,
    private readonly informers: Informers,
    { adapter, ec2, clock }: Context,
  ) {
    this.#adapter = adapter;
    this.#candidate = adapter.candidate(probe.platform, informers);
    this.#images = new ImageCheck(ec2, clock, informers.hooks.onChange);
  }

  /** Whether it can be used, and is that of this very probe. */
  async assess(): Promise<Verdict> {
    const source = this.#candidate?.source;
    if (!source) return unknown('Waiting', 'The probe is for another kind of cluster.');
    await source.poll();
    const awaited = source.awaitedFor(this.probe.id);
    if (awaited) return unknown('Waiting', `Waiting for ${awaited}.`);
    // An earlier probe may have left these pools at a higher minor. The engine makes them anew.
    if (source.poolsGoingBack().length) await this.#adapter.removeCandidate(this.probe.id);
    const { problem, amis = {} } = source.read();
    if (problem) return problem;
    this.#images.ask(amis);
    const verdict = this.#images.verdict();
    return verdict.reason === CHECKING ? unknown(CHECKING, verdict.message) : verdict;
  }

  /** A trial's class. Undefined if the caches turn out to be behind the server. */
  async classFor(progress: ProbeProgress, trial: Trial): Promise<Manifest | undefined> {
    const candidate = this.#candidate;
    if (!candidate || !(await candidate.source.refresh()) || (await this.assess()).status !== 'True') return undefined;
    return candidate.complete(trialClass(progress, trial, candidate.source.read()));
  }

  stop(): void {
    this.informers.stop();
  }
}
