// Whether a cluster may get its change now, and if not, why not.
import { findFailure, type FailedChange } from '../../core/contract/ledger.ts';
import { nextOpening } from '../../core/contract/windows.ts';
import { isoTime } from '../../core/base/clock.ts';
import type { Draft } from './draft.ts';
import { assessHealth } from './health.ts';
import type { FleetCluster, Pending } from './state.ts';

export type Changing = FleetCluster & { readonly pending: Pending };

export interface Standing {
  readonly cluster: Changing;
  /**
   * - `ready`: it may get its change, and will show whether that works.
   * - `unready`: it may get its change, which others have proved or the user has asked for. It will prove nothing.
   * - `failed`, `doubted`: a part of its change has failed, or has left another cluster in doubt.
   * - `unseen`, `held`: it is put off.
   * - `unproved`: it needs another cluster to show that the change works.
   * - `closed`: it is outside its window.
   * - `later`: its ring comes after that of `--until`.
   */
  readonly state: 'ready' | 'unready' | 'failed' | 'doubted' | 'unseen' | 'held' | 'unproved' | 'closed' | 'later';
  readonly why: string;
  readonly failure?: FailedChange;
  readonly opensAt?: number;
}

type Verdict = Omit<Standing, 'cluster'>;

export class Eligibility {
  /** By part: the rings in which it has yet to pass on some active cluster. */
  readonly #openIn = new Map<string, Set<string>>();

  constructor(
    private readonly draft: Draft,
    private readonly doubtedParts: ReadonlySet<string>,
  ) {
    const counts = (cluster: FleetCluster): boolean =>
      cluster.entry.state === 'active' && !draft.isSkipped(cluster) && !draft.state.observe(cluster.entry).isGone;
    for (const cluster of draft.state.clusters.filter(counts)) {
      const { phase } = draft.entry(cluster);
      const unpassed = phase && phase !== 'returning' ? draft.triedChange(cluster).parts : [];
      for (const part of [...unpassed, ...(cluster.pending?.change.parts ?? [])])
        this.#openIn.set(part, (this.#openIn.get(part) ?? new Set<string>()).add(cluster.ring));
    }
  }

  assess(cluster: Changing): Standing {
    const verdict = this.#checkChange(cluster) ?? this.#checkCluster(cluster);
    const mayGo = verdict.state === 'ready' || verdict.state === 'unready';
    return { cluster, ...((mayGo ? this.#checkWindow(cluster) : undefined) ?? verdict) };
  }

  #checkChange({ pending: { change }, ring }: Changing): Verdict | undefined {
    const { draft } = this;
    const { until } = draft.state.request;
    const failure = findFailure(draft.ledger, change);
    if (failure) return { state: 'failed', why: failure.message, failure };
    if (until && draft.ring(ring).index > draft.ring(until).index) return { state: 'later', why: '' };
    return change.parts.some((part) => this.doubtedParts.has(part)) ? { state: 'doubted', why: '' } : undefined;
  }

  #checkCluster(cluster: Changing): Verdict {
    const { state, why } = assessHealth(cluster, this.draft.state.observe(cluster.entry));
    if (state === 'unseen' || state === 'held') return { state, why };
    const isReady = state === 'healthy' && cluster.entry.state === 'active';
    if (this.draft.state.request.only) return { state: isReady ? 'ready' : 'unready', why };
    const ring = this.#findUnprovedRing(cluster);
    if (ring) return { state: 'unproved', why: `No cluster of the ring ${ring} has shown that the change works.` };
    if (isReady) return { state: 'ready', why };
    if (this.#isProvedElsewhere(cluster)) return { state: 'unready', why };
    return {
      state: 'unproved',
      why: `It is not Ready, and no other cluster has proved its change. If that change is its cure, pass --only ${cluster.name}. ${why}`,
    };
  }

  /** An earlier ring that is to get a part of the change too, and in which that part has not passed. */
  #findUnprovedRing({ ring, pending }: Changing): string | undefined {
    const { draft } = this;
    const { index } = draft.ring(ring);
    for (const part of pending.change.parts)
      for (const other of this.#openIn.get(part) ?? [])
        if (draft.ring(other).index < index && !draft.ledger.proofs[part]?.rings.includes(other)) return other;
    return undefined;
  }

  /** A cluster that is drained or detached needs proof only of what an active cluster could prove. */
  #isProvedElsewhere({ entry, pending }: Changing): boolean {
    return pending.change.parts.every(
      (part) => this.draft.ledger.proofs[part] ?? (entry.state !== 'active' && !this.#openIn.has(part)),
    );
  }

  #checkWindow({ pending: { change, replacement } }: Changing): Verdict | undefined {
    const { request, now } = this.draft.state;
    const opensAt = change.replacesNodes && !request.urgent ? nextOpening(replacement, now) : now;
    if (opensAt <= now) return undefined;
    return {
      state: 'closed',
      opensAt,
      why: Number.isFinite(opensAt)
        ? `Its next window opens at ${isoTime(opensAt)}.`
        : 'It has no window within a year.',
    };
  }
}
