// One decision in the making: the ledger as it is to be, and what has happened on the way there.
import { isoTime, SECOND_MS } from '../../core/base/clock.ts';
import { digest, omit } from '../../core/base/json.ts';
import { listSome } from '../../core/base/text.ts';
import type { Change, Ledger, LedgerEntry } from '../../core/contract/ledger.ts';
import type { Ring } from '../../core/contract/rollout-policy.ts';
import type { Action, Commit, FleetCluster, RolloutState } from './state.ts';

const NO_CHANGE: Change = { parts: [], lines: [], replacesNodes: false };

export const listNames = (clusters: readonly FleetCluster[], most?: number): string =>
  listSome(
    clusters.map(({ name }) => name),
    most,
  );

export class Draft {
  readonly ledger: Ledger;
  /** Each says why the ledger has changed. The first is the subject of a commit that changes no cluster. */
  readonly events: { subject: string; detail?: string }[] = [];
  readonly nowText: string;
  readonly timeoutMs: number;

  constructor(readonly state: RolloutState) {
    const { ledger, now, policy } = state;
    this.ledger = {
      ...ledger,
      proofs: { ...ledger.proofs },
      changes: { ...ledger.changes },
      clusters: { ...ledger.clusters },
    };
    this.nowText = isoTime(now);
    this.timeoutMs = policy.timeoutSeconds * SECOND_MS;
  }

  entry({ key }: FleetCluster): LedgerEntry {
    return this.ledger.clusters[key] ?? {};
  }

  update(cluster: FleetCluster, fields: LedgerEntry): void {
    this.ledger.clusters[cluster.key] = { ...this.entry(cluster), ...fields };
  }

  /** Begins a phase, or with `undefined` ends the last. */
  setPhase(cluster: FleetCluster, phase: LedgerEntry['phase'], fields: LedgerEntry = {}): void {
    const { proved, tried, consent } = this.entry(cluster);
    this.ledger.clusters[cluster.key] = { proved, tried, phase, since: phase && this.nowText, consent, ...fields };
  }

  /** The change that the cluster was last given. */
  triedChange(cluster: FleetCluster): Change {
    return this.ledger.changes[this.entry(cluster).tried?.change ?? ''] ?? NO_CHANGE;
  }

  /** Stores a change, and gives its key. */
  addChange({ parts, lines, replacesNodes }: Change): string {
    const key = digest([parts, replacesNodes]).slice(0, 12);
    this.ledger.changes[key] ??= { parts, lines, replacesNodes };
    return key;
  }

  /** How long ago a time of the ledger is. One that is not set has only just come. */
  elapsedMs(time?: string): number {
    return time ? this.state.now - Date.parse(time) : 0;
  }

  /** A ring that the ledger names may since have left the settings. It then counts as the last. */
  ring(name: string): Ring & { readonly index: number } {
    const { rings } = this.state.policy;
    const found = rings.findIndex((ring) => ring.name === name);
    const index = found < 0 ? rings.length - 1 : found;
    return { ...(rings[index] as Ring), index };
  }

  isSkipped({ entry }: FleetCluster): boolean {
    return !!this.state.request.skip?.(entry);
  }

  /** Whether this run may change the cluster, by `--only` and `--skip`. */
  isPicked(cluster: FleetCluster): boolean {
    return (this.state.request.only?.(cluster.entry) ?? true) && !this.isSkipped(cluster);
  }

  note(subject: string, detail?: string): void {
    this.events.push({ subject, detail });
  }

  /** Numbers a new rollout, unless one is under way. */
  beginRollout(): void {
    if (!this.ledger.underWay) this.ledger.rollout++;
    this.ledger.underWay = true;
    this.ledger.blockedSince = undefined;
  }

  commit(subject: string, actions: readonly Action[] = [], paragraphs: readonly string[] = []): Commit {
    const { ledger, events, state } = this;
    const used = new Set(Object.values(ledger.clusters).map(({ tried }) => tried?.change));
    const happened = events.flatMap((event) => [
      ...(event.subject === subject ? [] : [`${event.subject}.`]),
      ...(event.detail ? [event.detail] : []),
    ]);
    return {
      type: 'commit',
      subject,
      actions,
      paragraphs: [...paragraphs, ...happened],
      ledger: {
        ...ledger,
        target: state.request.onlyBack ? ledger.target : state.target,
        changes: omit(ledger.changes, (key) => !used.has(key)),
      },
    };
  }
}
