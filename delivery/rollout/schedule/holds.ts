// Which clusters hold which builds back, and from whom.
import { filesOf, type Build, type ClusterFailure } from '../../../core/contract/ledger.ts';
import { findBar, repeatsFailure, shareMark, type Bar } from '../../builds/bars.ts';
import type { Draft } from '../model/draft.ts';
import type { Cause, FleetCluster } from '../model/state.ts';
import { isMoving, isTroubled, type Looks } from './watch.ts';

interface Hold {
  readonly by: FleetCluster;
  readonly ring: number;
  /** `unproved`: it has yet to pass. `doubted`: something is wrong with it. `failed`: its failure is open. */
  readonly why: 'unproved' | 'doubted' | 'failed' | 'barred';
  /** The builds of the source that it holds back. */
  readonly builds: readonly number[];
  /** The marks of the change that is in doubt. */
  readonly marks: () => readonly string[];
}

/** The cluster's own failure, if this build would repeat it. Other brakes do not make it another change. */
function findOwnBar(draft: Draft, cluster: FleetCluster, build: number): ClusterFailure | undefined {
  const { failure } = draft.entry(cluster);
  const version = failure && draft.version(cluster, build);
  if (!failure || !version) return undefined;
  const differsInBrakes = ({ number, end }: Build): boolean =>
    (end === 'failed' || number === failure.last) &&
    failure.versions.includes(draft.version(cluster, number) ?? '') &&
    !draft.state.facts.change(cluster.key, number, build).needsGate;
  const isRepeat =
    repeatsFailure(failure, version, draft.changeTo(cluster, build)) || draft.ledger.builds.some(differsInBrakes);
  return isRepeat ? failure : undefined;
}

export const findBarFor = (draft: Draft, cluster: FleetCluster, build: number): Bar | undefined =>
  findOwnBar(draft, cluster, build) ??
  (draft.ledger.bars.length ? findBar(draft.ledger, draft.changeTo(cluster, build)) : undefined);

/** Whether a build may close the cluster's open failure. */
export const isMend = (draft: Draft, cluster: FleetCluster, build: number): boolean =>
  build > (draft.entry(cluster).failure?.last ?? 0) && !findOwnBar(draft, cluster, build);

/** A build that reached a cluster outside a rollout is held back in the form that the source gave it next. */
const toSourceBuild = (draft: Draft, build: number): number[] =>
  draft.builds
    .filter(({ number }) => number >= build)
    .slice(0, 1)
    .map(({ number }) => number);

/** The builds up to the newest that would all repeat a failure, also one that is closed. */
function findBarredRun(draft: Draft, cluster: FleetCluster): number[] {
  const numbers = draft.builds.map(({ number }) => number);
  const isBarred = (build: number): boolean => draft.isBehind(cluster, build) && !!findOwnBar(draft, cluster, build);
  return numbers.slice(numbers.findLastIndex((build) => !isBarred(build)) + 1);
}

/** The index of a cluster's ring, now or when it got its build, whichever is earlier. */
function findHoldingRing(draft: Draft, cluster: FleetCluster): number {
  const { progress } = draft.entry(cluster);
  return Math.min(draft.ringIndex(cluster.ring), 'ring' in progress ? draft.ringIndex(progress.ring) : Infinity);
}

function listHolds(draft: Draft, by: FleetCluster, looks: Looks): Hold[] {
  const { stops, progress, failure } = draft.entry(by);
  const ring = findHoldingRing(draft, by);
  const look = looks.get(by.key);
  const holds: Hold[] = [];
  if (failure) {
    const marks = (): string[] => failure.marks;
    const failed = [failure.first, failure.last].flatMap((build) => toSourceBuild(draft, build));
    holds.push({ by, ring, marks, why: 'barred', builds: findBarredRun(draft, by) });
    if (failure.isOpen) holds.push({ by, ring, marks, why: 'failed', builds: failed });
  }
  const isInDoubt = isTroubled(look) || progress.phase === 'failed';
  if (!isInDoubt && (progress.phase !== 'verifying' || draft.isGone(by))) return holds;
  const doubted = isInDoubt ? stops.filter(({ settled }) => !settled) : stops.slice(-1);
  const before = stops.at(-1 - doubted.length);
  const marks = (): readonly string[] =>
    before ? draft.state.facts.change(by.key, filesOf(before), draft.stop(by).build).marks : [];
  const builds = doubted.flatMap(({ build }) => toSourceBuild(draft, build));
  return [...holds, { by, ring, marks, why: isInDoubt ? 'doubted' : 'unproved', builds }];
}

export class Holds {
  readonly #all: readonly Hold[];

  constructor(
    private readonly draft: Draft,
    private readonly looks: Looks,
  ) {
    this.#all = draft.members
      .flatMap((cluster) => listHolds(draft, cluster, looks))
      .filter(({ builds }) => builds.length);
  }

  /** Whether a cluster of this ring keeps the build from passing it. */
  keepsFromPassing(ring: number, build: number): boolean {
    return this.#all.some((hold) => hold.ring === ring && hold.builds.some((held) => held <= build));
  }

  /**
   * Why no cluster may be added, if another is in trouble. A new cluster has no earlier files to compare, so it may get
   * whatever that trouble comes from. A person who names it overrules a doubt, and not a failure.
   */
  findBarToAdding(): Cause | undefined {
    const isNamed = !!this.draft.state.request.only;
    const hold = this.#all.find(({ why }) => (why === 'doubted' ? !isNamed : why !== 'unproved'));
    return hold && { type: 'heldBack', by: hold.by, build: hold.builds[0] ?? 0 };
  }

  /** Whether a cluster of these rings is on its way through the steps. */
  hasMoving(first: number, last: number, counts: (cluster: FleetCluster) => boolean = () => true): boolean {
    return this.#all.some(({ by, ring }) => {
      const look = this.looks.get(by.key);
      return ring >= first && ring <= last && look?.progress.phase === 'verifying' && isMoving(look) && counts(by);
    });
  }

  /** Why this cluster may not get this build, if another holds it back. */
  find(cluster: FleetCluster, build: number): Cause | undefined {
    const { draft } = this;
    const ring = draft.ringIndex(cluster.ring);
    const isNamed = draft.wishFor(cluster, build)?.isNamed;
    const counts = (hold: Hold): boolean => {
      if (hold.by === cluster) return false;
      if (hold.why === 'unproved') return hold.ring <= ring && !isNamed;
      return hold.why === 'barred' || !this.#isMendOnItsWay(hold, cluster, build);
    };
    const hold = this.#all.find((each) => counts(each) && this.#reaches(each, cluster, build));
    return hold && { type: 'heldBack', by: hold.by, build: hold.builds[0] ?? build };
  }

  /** A mend has to get through the earlier rings, and to each of the clusters that are in trouble together. */
  #isMendOnItsWay(hold: Hold, cluster: FleetCluster, build: number): boolean {
    const { draft } = this;
    // One that is in doubt on an older build would only be given the other's trouble too.
    const isInTroubleToo =
      draft.entry(cluster).failure?.isOpen ||
      (this.looks.get(cluster.key)?.isOverdue && draft.stop(cluster).build >= draft.stop(hold.by).build);
    const goesFirst = isInTroubleToo
      ? findHoldingRing(draft, cluster) <= hold.ring
      : draft.ringIndex(cluster.ring) < hold.ring;
    const hasCure = hold.why === 'failed' || draft.isBehind(hold.by, build);
    return goesFirst && hasCure && isMend(draft, hold.by, build);
  }

  /** A build that is held back leaves the clusters that it changes where they are, and those that would get the like. */
  #reaches({ builds, marks, why }: Hold, cluster: FleetCluster, build: number): boolean {
    const { draft } = this;
    const held = builds.filter((each) => each <= build);
    // Of a run of barred builds only the first is known to have brought what is barred.
    if ((why === 'barred' ? held.slice(0, 1) : held).some((each) => draft.isBehind(cluster, each))) return true;
    if (!held.length && why !== 'failed') return false;
    const change = draft.changeTo(cluster, build);
    return (why === 'failed' && !!change.nodeMark) || shareMark(marks(), change.marks);
  }
}
