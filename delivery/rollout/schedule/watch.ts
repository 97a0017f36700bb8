// Looks at every cluster whose rollout is not complete: takes it through its steps, keeps its clock, and judges its faults.
import { MINUTE_MS } from '../../../core/base/clock.ts';
import { groupBy } from '../../../core/base/collections.ts';
import { sameJson } from '../../../core/base/json.ts';
import { filesOf, type Progress, type WaitClock } from '../../../core/contract/ledger.ts';
import type { Draft } from '../model/draft.ts';
import type { FleetCluster } from '../model/state.ts';
import { describeCheck } from '../report/causes.ts';
import { runChecks } from '../steps/checks.ts';
import { AFTER } from '../steps/list.ts';
import { findReplacement } from '../steps/nodes.ts';
import { TIME_TO_APPLY_MS } from '../steps/ready.ts';
import { findSoakStart, readReadyMark, soak, soakMs } from '../steps/soak.ts';
import { takeSteps, type Failed, type StepResult, type Watched } from '../steps/step.ts';
import { failCluster } from './back.ts';

/** A fault is evidence once a second look, this much later, agrees. */
const FAULT_GRACE_MS = MINUTE_MS;

export interface Look extends Watched {
  readonly result: StepResult;
  readonly isOverdue: boolean;
}

/** By cluster: those that have yet to pass a step. */
export type Looks = ReadonlyMap<string, Look>;

const stand = (draft: Draft, { key }: FleetCluster, progress: Progress): void =>
  draft.emit({ type: 'stood', key, progress });

export function beginVerifying(
  draft: Draft,
  { ring }: FleetCluster,
  batch: number,
  before: 'healthy' | 'unknown',
): Progress {
  return { phase: 'verifying', ring, batch, before, clock: { since: draft.nowText } };
}

/** Progress is written down only when half the time is up, so that not every node costs a commit. */
const isProgressDue = (draft: Draft, { since, left = Infinity }: WaitClock, leftNow = Infinity): boolean =>
  leftNow < left && (!since || draft.elapsedMs(since) >= draft.timeoutMs / 2);

function advanceClock(draft: Draft, { clock, phase }: Watched['progress'], result: StepResult): WaitClock {
  const { since = draft.nowText, left, faultSince = draft.nowText } = clock;
  if (result.result === 'passed') return phase === 'verifying' ? { since, left } : {};
  if (result.result === 'failed') return { since, left, faultSince };
  if (result.kind === 'indefinite') return {};
  return isProgressDue(draft, clock, result.left) ? { since: draft.nowText, left: result.left } : { since, left };
}

function look(draft: Draft, watched: Watched): Look {
  const { cluster, progress: stored } = watched;
  const result = takeSteps(AFTER[stored.phase], draft, watched);
  const clock = advanceClock(draft, stored, result);
  const isVerifying = stored.phase === 'verifying';
  const isLate =
    draft.elapsedMs(clock.since) >= draft.timeoutMs + (isVerifying && stored.soak ? soakMs(draft, watched) : 0);
  // A soak that a hold or a halt has cut starts afresh.
  const isCut = isVerifying && result.result !== 'passed' && (isLate || !clock.since);
  const progress = { ...stored, clock, ...(isCut && { soak: undefined }) };
  if (!sameJson(progress, stored)) stand(draft, cluster, progress);
  if (isVerifying) noteCheck(draft, cluster, result);
  return { cluster, progress, result, isOverdue: isLate && !awaitsSecondLook(draft, { progress, result }) };
}

/** A new fault gets that, however late it comes. */
const awaitsSecondLook = (draft: Draft, each: Pick<Look, 'progress' | 'result'>): boolean =>
  each.result.result === 'failed' && !findEvidence(draft, each);

/** Only a change between passing and not passing is written down, since a value may differ at every look. */
export function noteCheck(draft: Draft, cluster: FleetCluster, result: StepResult): void {
  const cause = result.result !== 'passed' && result.cause.type === 'check' ? result.cause : undefined;
  const isKnown = result.result === 'passed' || !!cause?.look;
  if (isKnown && !cause !== !draft.entry(cluster).check)
    draft.emit({ type: 'checked', key: cluster.key, check: cause && describeCheck(cause) });
}

/** The fault that a second look has confirmed. After a way back the old fault takes its time to go. */
function findEvidence(draft: Draft, { progress, result }: Pick<Look, 'progress' | 'result'>): Failed | undefined {
  if (result.result !== 'failed') return undefined;
  const graceMs = draft.graceMs(progress.phase === 'returning' ? TIME_TO_APPLY_MS : FAULT_GRACE_MS);
  return (result.at ?? draft.state.now) - Date.parse(progress.clock.faultSince ?? '') >= graceMs ? result : undefined;
}

/** `maxUnhealthy` excuses a few of a ring's clusters, as long as another has the same build and is well. */
function findTolerated(draft: Draft, looks: readonly Look[], lost: readonly Look[]): Look[] {
  const hasWitness = ({ cluster, progress }: Look): boolean =>
    looks.some(
      (other) =>
        other.progress.ring === progress.ring &&
        draft.stop(other.cluster).build === draft.stop(cluster).build &&
        other.result.result !== 'failed' &&
        draft.health(other.cluster).state === 'healthy' &&
        !lost.includes(other),
    );
  return [...groupBy(lost, ({ progress }) => progress.ring)].flatMap(([ring, own]) =>
    own.length + listTolerated(draft, ring).length <= draft.ring(ring).maxUnhealthy ? own.filter(hasWitness) : [],
  );
}

const listTolerated = (draft: Draft, ring: string): FleetCluster[] =>
  draft.members.filter((cluster) => {
    const { progress } = draft.entry(cluster);
    return progress.phase === 'aside' && progress.why === 'tolerated' && progress.ring === ring;
  });

const isAwaitingNodes = ({ result }: Look): boolean => result.result === 'waiting' && result.cause.type === 'nodes';

/** Sets aside, fails or sends back the clusters whose trouble has lasted. Gives the others. */
function judge(draft: Draft, looks: readonly Look[]): Look[] {
  const isLost = (each: Look): boolean =>
    each.progress.phase !== 'returning' &&
    (findEvidence(draft, each)?.blame === 'change' ||
      (each.isOverdue && each.result.result !== 'passed' && !isAwaitingNodes(each)));
  const tolerated = findTolerated(draft, looks, looks.filter(isLost));
  return looks.filter((each) => {
    const { cluster, progress } = each;
    const { ring } = progress;
    const evidence = findEvidence(draft, each);
    const excuse = evidence?.blame === 'tenant' ? 'tenant' : tolerated.includes(each) && 'tolerated';
    if (excuse) return stand(draft, cluster, { phase: 'aside', ring, why: excuse });
    if (!evidence || (progress.phase === 'verifying' && progress.before === 'unknown')) return true;
    const fault = { type: 'fault', ring, cause: evidence.cause } as const;
    // Those that were excused are too many now.
    for (const other of listTolerated(draft, ring).filter((it) => draft.health(it).state === 'failing'))
      failCluster(draft, other, { ...fault, cause: { type: 'ready', why: draft.health(other).why } });
    return !failCluster(draft, cluster, fault);
  });
}

function pass(draft: Draft, watched: Watched): Look {
  const { cluster, progress } = watched;
  const [before, stop] = draft.entry(cluster).stops.slice(-2);
  const isProof = before && stop && findReplacement(draft, watched)?.proved;
  const proved = isProof ? draft.state.facts.change(cluster.key, filesOf(before), stop.build).nodeMark : undefined;
  const { ring, earlierReplacement } = progress;
  const passed = { phase: 'passed', ring, earlierReplacement, clock: {}, proved } as const;
  stand(draft, cluster, passed);
  return look(draft, { cluster, progress: passed });
}

/** A batch soaks together, so that it costs one commit. Its clusters that are stuck hold the build back by themselves. */
function soakBatch(draft: Draft, batch: readonly Look[]): Look[] {
  const arrived = batch.filter(({ result }) => result.result === 'passed');
  const others = batch.filter((each) => !arrived.includes(each));
  if (others.some(isMoving)) return others;
  const soaking = arrived.map((each) => ({ ...each, result: soak(draft, each) }));
  if (soaking.every(({ result }) => result.result === 'passed'))
    return [...others, ...arrived.map((each) => pass(draft, each))];
  return [...others, ...soaking.map((each) => keepSoaking(draft, each))];
}

/** A soak that begins anew after the time is up is overdue. It may still end, and so may any other, however late a run comes. */
function keepSoaking(draft: Draft, each: Look): Look {
  const { cluster, progress } = each;
  if (progress.phase !== 'verifying') return each;
  const start = findSoakStart(draft, each);
  const clock = progress.soak ? progress.clock : { since: draft.nowText };
  const soaking = { since: draft.nowText, readyMark: readReadyMark(draft, cluster) };
  if (!start) stand(draft, cluster, { ...progress, clock, soak: soaking });
  return { ...each, isOverdue: draft.elapsedMs(clock.since) - draft.elapsedMs(start) >= draft.timeoutMs };
}

/** A cluster that got its build unseen, or is no longer excused, goes through the steps from there. */
function admit(draft: Draft, cluster: FleetCluster, batch: number): void {
  const { progress } = draft.entry(cluster);
  if (progress.phase === 'published') stand(draft, cluster, beginVerifying(draft, cluster, batch, 'unknown'));
  if (progress.phase !== 'aside') return;
  const { state } = draft.health(cluster);
  const isWell =
    state === 'healthy' && runChecks(draft, cluster, draft.stop(cluster).build, 'moving').result === 'passed';
  if (isWell || (progress.why === 'tenant' && state === 'failing'))
    stand(draft, cluster, beginVerifying(draft, cluster, batch, 'healthy'));
}

/** Skipping ends the watch only of a cluster that has passed. */
function toWatched(draft: Draft, cluster: FleetCluster): Watched[] {
  const { progress } = draft.entry(cluster);
  const isLetGo = draft.isGone(cluster) || (progress.phase !== 'verifying' && draft.isSkipped(cluster));
  return 'clock' in progress && !isLetGo ? [{ cluster, progress }] : [];
}

/** A held cluster is given its way back too, and arrives without being Ready. */
function arrive(draft: Draft, each: Look): Look[] {
  const { cluster, progress, result } = each;
  const isHeldThere =
    draft.health(cluster).state === 'held' && draft.row(cluster)?.revision === draft.stop(cluster).revision;
  if (result.result !== 'passed' && !isHeldThere) return [each];
  const passed = {
    phase: 'passed',
    ring: progress.ring,
    clock: {},
    earlierReplacement: progress.earlierReplacement,
  } as const;
  const { settled, build } = draft.stop(cluster);
  // Coming back to a build is no proof of it. Unless its ring has passed that build, the cluster takes the steps again.
  const there = draft.build(build)?.passed.includes(progress.ring)
    ? passed
    : beginVerifying(draft, cluster, ADMITTED, 'unknown');
  stand(draft, cluster, settled ? { phase: 'settled' } : there);
  return [];
}

/** The clusters that are admitted together are one batch, with a number that no other has. */
const ADMITTED = 0;

/** With a phase, it looks only at the clusters that are in it. */
export function watchClusters(draft: Draft, phase?: Progress['phase']): Looks {
  const members = draft.members.filter((each) => !phase || draft.entry(each).progress.phase === phase);
  for (const cluster of members) admit(draft, cluster, ADMITTED);
  const all = members.flatMap((cluster) => toWatched(draft, cluster)).map((each) => look(draft, each));
  const kept = judge(draft, all);
  const sentBack = all.filter((each) => !kept.includes(each)).flatMap(({ cluster }) => toWatched(draft, cluster));
  const groups = groupBy([...kept, ...sentBack.map((each) => look(draft, each))], ({ progress }) =>
    progress.phase === 'verifying' ? `${progress.batch} ${progress.ring}` : progress.phase,
  );
  const looks = [...groups].flatMap(([name, own]) => {
    if (name === 'returning') return own.flatMap((each) => arrive(draft, each));
    return name === 'passed' ? own : soakBatch(draft, own);
  });
  return new Map(looks.filter(({ result }) => result.result !== 'passed').map((each) => [each.cluster.key, each]));
}

/** Whether something is wrong with the cluster itself. Waiting for its nodes or its soak is not. */
export function isTroubled(each?: Look): boolean {
  if (!each || each.result.result === 'passed') return false;
  if (each.result.result === 'failed') return each.result.blame === 'change';
  return !['nodes', 'soak'].includes(each.result.cause.type) || (each.isOverdue && each.progress.phase !== 'passed');
}

/** Whether it will pass or fail by itself, in a limited time. */
export const isMoving = ({ result, isOverdue }: Look): boolean =>
  !isOverdue && (result.result !== 'waiting' || result.kind === 'moving');
