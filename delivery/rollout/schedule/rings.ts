// Which build each ring works on, and when that has passed it.
import type { Build } from '../../../core/contract/ledger.ts';
import type { Draft } from '../model/draft.ts';
import type { FleetCluster } from '../model/state.ts';
import { isMend, type Holds } from './holds.ts';
import type { Looks } from './watch.ts';

export interface RingState {
  readonly name: string;
  readonly index: number;
  readonly members: readonly FleetCluster[];
  /** Absent if no build has passed every earlier ring. */
  readonly target?: number;
}

/** Whether a cluster needs a newer build to get anywhere: it has failed, or its time is up. */
export function needsMend(draft: Draft, cluster: FleetCluster, looks: Looks): boolean {
  const look = looks.get(cluster.key);
  const isOnlyLate = look?.progress.phase === 'passed' && draft.health(cluster).state === 'healthy';
  return draft.entry(cluster).progress.phase === 'failed' || (!!look?.isOverdue && !isOnlyLate);
}

/** The build that a cluster of the ring has, or that is being probed there. */
function findBegun(draft: Draft, { name, members }: RingState): number | undefined {
  const { candidates, probe } = draft.ledger;
  const hasIt = (cluster: FleetCluster): boolean =>
    probe?.cluster === cluster.key || draft.stop(cluster).build === candidates[name];
  return members.some(hasIt) ? candidates[name] : undefined;
}

/** A ring keeps the build that it has begun with, or that someone has approved. Only an urgent one or a mend takes its place. */
function chooseTarget(draft: Draft, ring: RingState, looks: Looks): number | undefined {
  const { name, index, members } = ring;
  const earlier = draft.state.policy.rings.slice(0, index);
  // A build that the ring has left out for a later one stays left out, also if that one fails.
  const lastPassed = draft.builds.findLast(({ passed }) => passed.includes(name))?.number ?? 0;
  const open = draft.builds
    .filter(({ passed, end }) => !end && earlier.every((each) => passed.includes(each.name)))
    .filter(({ number, passed }) => number > lastPassed || passed.includes(name));
  const newest = open.at(-1)?.number;
  const unpassed = open.filter(({ number }) => number > lastPassed);
  const isApproved = ({ number, approvals = {} }: Build): boolean =>
    Object.hasOwn(approvals, name) && members.some((each) => draft.isBehind(each, number));
  const begun = findBegun(draft, ring);
  const kept = unpassed.find(({ number }) => number === begun) ?? unpassed.findLast(isApproved);
  if (!kept || !newest) return newest;
  const staysFailed = (cluster: FleetCluster): boolean => {
    const { failure } = draft.entry(cluster);
    return (
      !!failure && (failure.isOpen || draft.isBehind(cluster, kept.number)) && !isMend(draft, cluster, kept.number)
    );
  };
  const cannotWait = (cluster: FleetCluster): boolean =>
    (needsMend(draft, cluster, looks) || !!draft.wishFor(cluster, newest)?.isUrgent) &&
    draft.version(cluster, newest) !== draft.version(cluster, kept.number);
  return members.some(cannotWait) || draft.members.some(staysFailed) ? newest : kept.number;
}

/** A cluster that is left out, or was excused, shows nothing of a build. Another one of its ring then has to. */
function hasPassed(
  draft: Draft,
  { name, members }: RingState,
  build: number,
  isLeftOut: (cluster: FleetCluster) => boolean,
): boolean {
  const counted = members.filter((each) => !draft.isSkipped(each) && !draft.isGone(each));
  if (counted.some((each) => draft.isBehind(each, build) && !isLeftOut(each))) return false;
  const stable = draft.builds.findLast(
    ({ number, passed, end }) => number < build && passed.includes(name) && !end,
  )?.number;
  const phaseOf = (cluster: FleetCluster): string => draft.entry(cluster).progress.phase;
  const isActive = (cluster: FleetCluster): boolean => draft.stop(cluster).state === 'active';
  // Without an earlier build to compare with, any cluster may have got this one a moment ago, and be broken by it.
  const running = counted.filter(isActive);
  if (!stable && running.length && !running.some((each) => draft.health(each).state === 'healthy')) return false;
  const needsWitness = (cluster: FleetCluster): boolean =>
    isActive(cluster) &&
    (!draft.has(cluster, build) || (phaseOf(cluster) !== 'passed' && !draft.stop(cluster).settled)) &&
    (!stable || draft.version(cluster, stable) !== draft.version(cluster, build));
  const isWitness = (cluster: FleetCluster): boolean =>
    phaseOf(cluster) === 'passed' &&
    isActive(cluster) &&
    draft.has(cluster, build) &&
    draft.stop(cluster).build > (stable ?? 0);
  return (
    !members.filter((each) => counted.includes(each) || phaseOf(each) === 'aside').some(needsWitness) ||
    members.some(isWitness)
  );
}

export interface Review {
  readonly looks: Looks;
  readonly holds: Holds;
  /** Whether a cluster that a build changes is left out of it for now. */
  readonly isLeftOut: (cluster: FleetCluster, build: number) => boolean;
}

/** Enters the builds that have passed, ring by ring, and gives each ring's next. */
export function reviewRings(draft: Draft, { looks, holds, isLeftOut }: Review): RingState[] {
  const { members } = draft;
  return draft.state.policy.rings.map(({ name }, index) => {
    const ring = { name, index, members: members.filter((each) => each.ring === name) };
    for (;;) {
      const target = chooseTarget(draft, ring, looks);
      const isOpen = target && !draft.build(target)?.passed.includes(name);
      if (
        !isOpen ||
        holds.keepsFromPassing(index, target) ||
        !hasPassed(draft, ring, target, (each) => isLeftOut(each, target))
      )
        return { ...ring, target };
      draft.emit({ type: 'ringPassed', ring: name, build: target });
    }
  });
}
