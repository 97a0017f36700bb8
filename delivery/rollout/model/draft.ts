// One decision in the making: the ledger as it is to be, what has happened on the way there, and the questions asked of both.
import { isoTime, SECOND_MS } from '../../../core/base/clock.ts';
import { filesOf, lastStop, newestBuild, withoutUnusedBuilds } from '../../../core/contract/ledger.ts';
import type { Build, Ledger, LedgerEntry, Stop } from '../../../core/contract/ledger.ts';
import type { Ring } from '../../../core/contract/rollout-policy.ts';
import { parseSelector, type Selector } from '../../../core/contract/selector.ts';
import type { Change } from '../../builds/change.ts';
import { assessHealth, type ClusterHealth } from '../../observe/health.ts';
import type { ClusterStatus } from '../../observe/rows.ts';
import type { Commit } from './decision.ts';
import type { Cause, FleetCluster, Obstacle, RolloutState } from './state.ts';
import { transition, type Event } from './transition.ts';

export class Draft {
  readonly ledger: Ledger;
  readonly events: Event[] = [];
  readonly obstacles: Obstacle[] = [];
  readonly nowText: string;
  readonly timeoutMs: number;
  readonly #skips: Selector;

  constructor(readonly state: RolloutState) {
    this.ledger = { ...state.ledger, clusters: { ...state.ledger.clusters } };
    this.#skips = parseSelector(state.request.skip ?? state.ledger.skip?.selectors ?? []);
    this.nowText = isoTime(state.now);
    this.timeoutMs = state.policy.timeoutSeconds * SECOND_MS;
  }

  emit(event: Event): void {
    transition(this.ledger, event);
    this.events.push(event);
  }

  obstruct(cluster: FleetCluster, kind: Obstacle['kind'], cause: Cause): void {
    this.obstacles.push({ cluster, kind, cause });
  }

  /** Nothing if nothing has happened. */
  commit(): Commit | undefined {
    if (!this.events.length) return undefined;
    const ledger = withoutUnusedBuilds({ ...this.ledger, clusters: { ...this.ledger.clusters } });
    return { type: 'commit', ledger, events: [...this.events] };
  }

  /** The clusters that both the fleet and the branch have. */
  get members(): FleetCluster[] {
    return this.state.clusters.filter(({ key, isLeaving }) => !isLeaving && this.ledger.clusters[key]);
  }

  /** The number of the newest build of the source, or 0. */
  get newest(): number {
    return newestBuild(this.ledger)?.number ?? 0;
  }

  /** The builds of the source, the oldest first. */
  get builds(): Build[] {
    return this.ledger.builds.filter(({ kind }) => kind === 'source');
  }

  build(number: number): Build | undefined {
    return this.ledger.builds.find((each) => each.number === number);
  }

  entry({ key }: FleetCluster): LedgerEntry {
    return this.ledger.clusters[key] as LedgerEntry;
  }

  stop(cluster: FleetCluster): Stop {
    return lastStop(this.entry(cluster));
  }

  version({ key }: FleetCluster, build: number): string | undefined {
    return this.state.facts.version(key, build);
  }

  /** Whether it has the files of this build. */
  has(cluster: FleetCluster, build: number): boolean {
    const stop = this.stop(cluster);
    return stop.build === build || stop.version === this.version(cluster, build);
  }

  /** Whether this build is newer than its own, and has other files for it. */
  isBehind(cluster: FleetCluster, build: number): boolean {
    return filesOf(this.stop(cluster)) < build && !!this.version(cluster, build) && !this.has(cluster, build);
  }

  /** What a build does to the cluster as it is now. */
  changeTo(cluster: FleetCluster, build: number): Change {
    return this.state.facts.change(cluster.key, filesOf(this.stop(cluster)), build);
  }

  /** What a person has asked of the files that the cluster has in this build. */
  wishFor(cluster: FleetCluster, build: number): LedgerEntry['wish'] {
    const { wish } = this.entry(cluster);
    return wish && this.version(cluster, wish.build) === this.version(cluster, build) ? wish : undefined;
  }

  row({ entry }: FleetCluster): ClusterStatus | undefined {
    return this.state.observe(entry).row;
  }

  health(cluster: FleetCluster): ClusterHealth {
    return assessHealth(this.stop(cluster), this.state.observe(cluster.entry));
  }

  isGone({ entry }: FleetCluster): boolean {
    return !!this.state.observe(entry).isGone;
  }

  isPicked({ entry }: FleetCluster): boolean {
    return this.state.request.only?.(entry) ?? true;
  }

  isSkipped({ entry }: FleetCluster): boolean {
    return this.#skips(entry);
  }

  /** Whether its ring comes after that of `--until`. */
  isLater({ ring }: FleetCluster): boolean {
    const { until } = this.state.request;
    return !!until && this.ringIndex(ring) > this.ringIndex(until);
  }

  /** A ring that the ledger names may since have left the fleet. It then counts as the first. */
  ringIndex(name: string): number {
    return Math.max(
      this.state.policy.rings.findIndex((each) => each.name === name),
      0,
    );
  }

  ring(name: string): Ring {
    return this.state.policy.rings[this.ringIndex(name)] as Ring;
  }

  /** How long ago a time of the ledger is. One that is not set has only just come. */
  elapsedMs(time?: string): number {
    return time ? this.state.now - Date.parse(time) : 0;
  }

  /** A short timeout shortens the graces with it. */
  graceMs(usualMs: number): number {
    return Math.min(usualMs, this.timeoutMs / 4);
  }
}
