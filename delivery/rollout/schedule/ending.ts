// What a rollout does when it has nothing to give: it settles what is complete, and then waits, halts, pauses or finishes.
import type { Draft } from '../model/draft.ts';
import type { Decision, Rest } from '../model/decision.ts';
import type { FleetCluster, Obstacle } from '../model/state.ts';
import { isMend } from './holds.ts';
import { recordSkip } from './requests.ts';
import { isTroubled, type Looks } from './watch.ts';

/** Adds an obstacle for each cluster that has yet to pass a step, and for each failure that the newest build does not mend. */
export function listWaits(draft: Draft, looks: Looks): void {
  for (const { cluster, result, isOverdue } of looks.values()) {
    if (result.result === 'passed') continue;
    const kind = result.result === 'failed' ? 'moving' : result.kind;
    draft.obstruct(cluster, isOverdue ? 'halted' : kind, result.cause);
  }
  for (const cluster of draft.members) {
    const { failure, progress } = draft.entry(cluster);
    if (!failure?.isOpen) continue;
    const hasMend = isMend(draft, cluster, draft.newest);
    draft.obstruct(cluster, hasMend ? 'blocked' : 'halted', {
      type: 'failure',
      bar: failure,
      hasChange: progress.phase === 'failed',
    });
  }
}

/** Settles the clusters' stops up to a build. One that is set aside is still looked at, in case it recovers. */
function settleUpTo(draft: Draft, upTo: number): void {
  for (const cluster of draft.members) {
    const { stops, progress } = draft.entry(cluster);
    const isDue = stops.some(({ build, settled }) => build <= upTo && !settled);
    if (isDue && (progress.phase === 'passed' || (progress.phase === 'verifying' && draft.stop(cluster).build > upTo)))
      draft.emit({ type: 'settled', key: cluster.key, upTo });
  }
}

/** A build is complete once it has passed every ring, and no cluster that has it is in trouble or has nodes to replace. */
export function settleBuilds(draft: Draft, looks: Looks): void {
  const { rings } = draft.state.policy;
  const isOpen = (cluster: FleetCluster, build: number): boolean => {
    const look = looks.get(cluster.key);
    const own = draft.entry(cluster).stops.filter((stop) => stop.build <= build && !stop.settled);
    const isReplacing = look?.progress.phase === 'verifying' && own.some(({ replacesNodes }) => replacesNodes);
    return (
      own.length > 0 &&
      (look?.progress.phase === 'passed' ||
        isTroubled(look) ||
        (isReplacing && !!draft.row(cluster)?.replacement?.oldNodes))
    );
  };
  const watched = [...looks.values()].map(({ cluster }) => cluster);
  const complete = draft.builds.findLast(
    ({ number, passed, end }) =>
      !end &&
      number < draft.newest &&
      rings.every(({ name }) => passed.includes(name)) &&
      !watched.some((each) => isOpen(each, number)),
  );
  if (!complete) return;
  settleUpTo(draft, complete.number);
  if (
    draft.ledger.skip &&
    draft.ledger.skip.build <= complete.number &&
    !draft.state.request.skip &&
    !draft.build(draft.ledger.skip.build)?.end
  )
    draft.emit({ type: 'skipped', skip: undefined });
}

/** With `--only` the other clusters count only if they are in the way. */
function listOwn(draft: Draft): Obstacle[] {
  const own = draft.obstacles.filter(({ cluster }) => draft.isPicked(cluster));
  return own.some(({ kind }) => kind === 'blocked') ? draft.obstacles : own;
}

function findWakeUp({ cause, kind }: Obstacle, now: number): number {
  if (cause.type === 'window') return cause.opensAt;
  if (cause.type === 'soak') return cause.endsAt;
  return kind === 'indefinite' && (cause.type === 'approval' || cause.type === 'paused') ? Infinity : now;
}

/** The outcome that the most pressing kind of obstacle gives, if there is any but those that are blocked or put off. */
export function findRest(draft: Draft, obstacles: readonly Obstacle[]): Rest | undefined {
  const having = (...kinds: Obstacle['kind'][]): Obstacle[] =>
    kinds.flatMap((kind) => obstacles.filter((each) => each.kind === kind));
  const waits = having('moving', 'indefinite');
  const until = waits.reduce((least, each) => Math.min(least, findWakeUp(each, draft.state.now)), Infinity);
  if (having('moving').length) return { type: 'wait', obstacles: [...waits, ...having('halted', 'blocked')], until };
  if (having('halted').length) return { type: 'halted', obstacles: having('halted', 'indefinite', 'blocked') };
  if (!waits.length) return undefined;
  return { type: draft.ledger.pause ? 'paused' : 'wait', obstacles: having('indefinite', 'blocked'), until };
}

function waitOrHalt(draft: Draft, obstacles: readonly Obstacle[]): Rest {
  const { blockedSince } = draft.ledger;
  if (!blockedSince) draft.emit({ type: 'blocked', since: draft.nowText });
  return { type: draft.elapsedMs(blockedSince) < draft.timeoutMs ? 'wait' : 'halted', obstacles };
}

function finish(draft: Draft): void {
  const { length } = draft.events;
  settleUpTo(draft, Infinity);
  const { ledger, state } = draft;
  const isOpen = ledger.skip ?? ledger.blockedSince ?? (Object.keys(ledger.candidates).length || state.hasOtherChanges);
  if (draft.events.length > length || isOpen) draft.emit({ type: 'finished' });
}

/** Nothing if no obstacle keeps the run from being complete. */
function chooseRest(draft: Draft, obstacles: readonly Obstacle[]): Rest | undefined {
  const rest = findRest(draft, obstacles);
  if (rest && draft.ledger.blockedSince) draft.emit({ type: 'blocked' });
  if (rest) return rest;
  const due = obstacles.filter(({ cause }) => cause.type !== 'later');
  if (due.some(({ kind }) => kind === 'blocked')) return waitOrHalt(draft, due);
  return due.length < obstacles.length ? { type: 'paused', obstacles } : undefined;
}

export function endRollout(draft: Draft): Decision {
  const obstacles = listOwn(draft);
  const rest = chooseRest(draft, obstacles);
  // With `--only`, the other clusters may be in the middle of a rollout of their own.
  const hasOthers =
    draft.obstacles.length > obstacles.length ||
    draft.members.some((each) => !draft.isPicked(each) && draft.isBehind(each, draft.newest));
  if (!rest && !hasOthers && !draft.ledger.pause) finish(draft);
  else recordSkip(draft);
  return draft.commit() ?? rest ?? { type: 'completed', obstacles };
}
