// Which build each cluster may have next, or what keeps it waiting.
import { memoize } from 'es-toolkit';
import type { Draft } from '../model/draft.ts';
import type { Cause, FleetCluster, Obstacle } from '../model/state.ts';
import { runChecks } from '../steps/checks.ts';
import { consent } from '../steps/consent.ts';
import type { Offer } from '../steps/step.ts';
import { findBarFor, type Holds } from './holds.ts';
import { needsMend, type RingState } from './rings.ts';
import { openSideLane } from './side-lane.ts';
import { isTroubled, type Looks } from './watch.ts';

export interface Candidate extends Offer {
  /** `ready` will show whether the build works. `mend` is in trouble from an earlier one. `unready` was so before, and proves nothing. */
  readonly condition: 'ready' | 'mend' | 'unready';
}

/** Whether a ring may pass a build without this cluster, which that build changes. */
export function isLeftOut(draft: Draft, cluster: FleetCluster, build: number): boolean {
  // One that is on its way back has had a change, and is not merely unready.
  const isUnready = draft.health(cluster).state !== 'healthy' && draft.entry(cluster).progress.phase !== 'returning';
  if (draft.has(cluster, draft.newest) || isUnready) return true;
  if (consent(draft, { cluster, build, change: draft.changeTo(cluster, build) }).result !== 'passed') return true;
  return !!draft.entry(cluster).check && runChecks(draft, cluster, build, 'blocked').result === 'failed';
}

type Refused = Pick<Obstacle, 'kind' | 'cause'>;

export class Offers {
  /** By the index of a ring. */
  readonly #sideLane = memoize((index: number) =>
    openSideLane(
      this.draft,
      this.rings.slice(0, index).flatMap(({ members }) => members),
    ),
  );

  constructor(
    private readonly draft: Draft,
    private readonly rings: readonly RingState[],
    private readonly looks: Looks,
    private readonly holds: Holds,
  ) {}

  /** The clusters of a ring that may go to the steps. Each of the others that has a change to come gets an obstacle. */
  list(ring: RingState): Candidate[] {
    const { draft } = this;
    const behind = ring.members.filter((each) => draft.isPicked(each) && draft.isBehind(each, draft.newest));
    return behind.flatMap((cluster) => {
      const result = this.#checkRequest(cluster) ?? this.#offer(cluster, ring);
      if ('condition' in result) return result;
      draft.obstruct(cluster, result.kind, result.cause);
      return [];
    });
  }

  #checkRequest(cluster: FleetCluster): Refused | undefined {
    const { draft } = this;
    if (draft.isSkipped(cluster)) return { kind: 'putOff', cause: { type: 'skipped' } };
    return draft.isLater(cluster) ? { kind: 'putOff', cause: { type: 'later' } } : undefined;
  }

  #chooseBuild(cluster: FleetCluster, { index, target }: RingState): number | undefined {
    const { draft, holds } = this;
    const { newest } = draft;
    if (draft.wishFor(cluster, newest)?.isNamed) return newest;
    if (target && draft.isBehind(cluster, target)) return target;
    return !holds.hasMoving(0, index) && this.#sideLane(index)(cluster) ? newest : undefined;
  }

  #offer(cluster: FleetCluster, ring: RingState): Candidate | Refused {
    const { draft } = this;
    const build = this.#chooseBuild(cluster, ring);
    const bar = findBarFor(draft, cluster, build ?? draft.newest);
    if (bar) return { kind: 'halted', cause: { type: 'barred', bar } };
    const { state, why } = draft.health(cluster);
    if (state === 'held' || state === 'unseen')
      return { kind: this.#isPutOff(cluster) ? 'putOff' : 'blocked', cause: { type: state, why } };
    if (!build) return { kind: 'blocked', cause: this.#findEarlierRing(ring) };
    const cause = this.holds.find(cluster, build);
    const condition = cause ? undefined : this.#judge(cluster, ring, build);
    return condition
      ? { cluster, build, condition, change: draft.changeTo(cluster, build) }
      : { kind: 'blocked', cause: cause ?? { type: 'turn' } };
  }

  /** A management cluster that shows none of the fleet may be the wrong one. */
  #isPutOff(cluster: FleetCluster): boolean {
    const { draft } = this;
    const { managementCluster } = cluster.entry;
    return draft.state.clusters.some((each) => each.entry.managementCluster === managementCluster && draft.row(each));
  }

  #findEarlierRing({ index }: RingState): Cause {
    const { draft } = this;
    const build = draft.newest;
    const ring = this.rings.slice(0, index).find(({ name }) => !draft.build(build)?.passed.includes(name));
    return ring ? { type: 'earlierRing', ring: ring.name, build } : { type: 'turn' };
  }

  /** Nothing if it has to finish what it is at, or another batch of its ring has to. */
  #judge(cluster: FleetCluster, { index }: RingState, build: number): Candidate['condition'] | undefined {
    const { draft, looks } = this;
    const wish = draft.wishFor(cluster, build);
    // What is urgent or named waits only for the other clusters of which that was said.
    const comesFirst = (other: FleetCluster): boolean =>
      !wish || (draft.has(other, build) && !!draft.wishFor(other, build));
    if (this.holds.hasMoving(index, index, comesFirst)) return undefined;
    if (needsMend(draft, cluster, looks)) return 'mend';
    const look = looks.get(cluster.key);
    const isBusy = isTroubled(look) || ['verifying', 'returning'].includes(draft.entry(cluster).progress.phase);
    if (isBusy) return wish && 'mend';
    return draft.health(cluster).state === 'healthy' ? 'ready' : 'unready';
  }
}
