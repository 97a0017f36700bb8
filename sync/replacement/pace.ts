// Moves a replacement on: one node, and after each wave that has settled twice as many.
import { HOUR_MS, isoTime } from '../../core/base/clock.ts';
import { count, listSome } from '../../core/base/text.ts';
import type { ReplacementProgress } from '../../core/contract/replacement.ts';
import type { Evidence } from './evidence.ts';
import { findLimits, stalled, type NodeFacts, type Snapshot } from './snapshot.ts';
import { fillWave, findObstacle, isEmpty, isLeaving, orderNodes, type ListUntried } from './waves.ts';

/** These bound the size of the status. */
const MAX_WAVE = 64;
const MAX_NAMES = 100;
/** A tenant's probes may allow a pod any time. The wait for it ends all the same. */
const MAX_ALLOWANCE_MS = 2 * HOUR_MS;

export interface Situation extends Snapshot {
  readonly evidence: Evidence;
  readonly listUntried: ListUntried;
}

const toWave = (nodes: readonly NodeFacts[]): ReplacementProgress['wave'] =>
  nodes.map(({ name, pool }) => ({ node: name, pool }));
const listNames = (nodes: readonly NodeFacts[]): string => listSome(nodes.map(({ name }) => name));

/** Every wait has an end. It leaves time for Karpenter to take a node, for its successor to join, and for the pods there. */
function waitFor(what: string, situation: Situation): ReplacementProgress {
  const { progress, now, evidence } = situation;
  const { takeMs, joinMs, readyMs, settleMs } = findLimits(situation);
  const { movedAt = isoTime(now) } = progress;
  const allowanceMs = evidence.concerns.reduce((most, each) => Math.max(most, each.allowanceMs), 0);
  const limitMs = takeMs + joinMs + readyMs + settleMs + Math.min(allowanceMs, MAX_ALLOWANCE_MS);
  return now - Date.parse(movedAt) < limitMs
    ? { ...progress, movedAt, state: 'Replacing', reason: undefined, message: `Waiting for ${what}.` }
    : { ...progress, ...stalled('ReplacementOverdue', `Waiting since ${movedAt} for ${what}.`) };
}

/** The next wave is no larger if this one's pods all found room on old nodes, since that shows nothing of the change. */
function closeWave({ progress, evidence, pools, now }: Situation): ReplacementProgress {
  const { wave, size, provedPools } = progress;
  // The pods of a pool that is retiring move to any other.
  const hasWorked = (pool: string): boolean =>
    evidence.workingPools.has(pool) || (pools.get(pool)?.isRetiring !== false && evidence.workingPools.size > 0);
  const shown = wave.map(({ pool }) => pool).filter(hasWorked);
  return {
    ...progress,
    wave: [],
    movedAt: isoTime(now),
    provedPools: [...new Set([...provedPools, ...shown])].slice(-MAX_NAMES),
    size: shown.length ? Math.min(Math.max(2 * wave.length, size), MAX_WAVE) : size,
  };
}

/** Until Karpenter has begun on a wave, the agent can take a node back: if something has come to keep it, or it is overdue. */
function reviewUntaken(untaken: readonly NodeFacts[], situation: Situation): ReplacementProgress {
  const { progress, now, listUntried } = situation;
  const isOverdue = now - Date.parse(progress.movedAt ?? '') >= findLimits(situation).takeMs;
  const staying = isOverdue ? [] : fillWave(untaken, listUntried, situation);
  const back = untaken.filter((node) => !staying.includes(node));
  const wave = progress.wave.filter(({ node }) => !back.some(({ name }) => name === node));
  if (isOverdue) {
    const passedOver = [
      ...(progress.passedOver ?? []).filter((name) => !back.some((node) => node.name === name)),
      ...back.map(({ name }) => name),
    ];
    const why = back.find(({ event }) => event)?.event ?? 'It gives no reason.';
    const verdict = stalled(
      'NodeNotTaken',
      `Karpenter has not replaced ${listNames(back)} after it was let go. ${why}`,
    );
    return { ...progress, ...verdict, wave, passedOver: passedOver.slice(-MAX_NAMES) };
  }
  // It stays Stalled while the next node is tried, until Karpenter takes one.
  if (progress.reason === 'NodeNotTaken') return { ...progress, wave };
  return waitFor(`Karpenter to replace ${listNames(untaken)}`, { ...situation, progress: { ...progress, wave } });
}

function followWave(situation: Situation): ReplacementProgress {
  const { progress, nodes, evidence, now } = situation;
  const present = nodes.filter(({ name, isOld }) => isOld && progress.wave.some(({ node }) => node === name));
  const going = present.filter((node) => (node.leavingSince ? isLeaving(node, situation) : node.isTaken));
  if (going.length) return waitFor(`Karpenter to replace ${listNames(going)}`, situation);
  const untaken = present.filter(({ leavingSince }) => !leavingSince);
  if (untaken.length) return reviewUntaken(untaken, situation);
  const { leftAt = isoTime(now) } = progress;
  const settling = { ...situation, progress: { ...progress, leftAt } };
  const [concern] = evidence.concerns;
  if (concern) return waitFor(concern.awaited, settling);
  const isSettled = now - Date.parse(leftAt) >= findLimits(situation).settleMs && progress.leftAt;
  return isSettled
    ? startWave({ ...situation, progress: closeWave(situation) })
    : waitFor('the workloads to settle', settling);
}

/** With no node to let go, it says why. */
function explainStandstill(old: readonly NodeFacts[], situation: Situation): ReplacementProgress {
  const progress = { ...situation.progress, movedAt: undefined };
  const obstacles = old.map((node) =>
    node.isDrifted && !isLeaving(node, situation) ? findObstacle(node, situation) : undefined,
  );
  const awaited = old.filter((_, i) => !obstacles[i]);
  if (awaited.length) return waitFor(`Karpenter to look at ${listNames(awaited)}, and remove what is empty`, situation);
  const named = obstacles.find((each) => each?.kind === 'noRoom') ?? obstacles[0];
  const message = `${count(old.length, 'old node')} cannot go. One is ${named?.text}.`;
  return named?.kind === 'noRoom'
    ? { ...progress, ...stalled('NoRoomForPods', message) }
    : { ...progress, state: 'Blocked', reason: undefined, message };
}

function startWave(situation: Situation): ReplacementProgress {
  const { progress, nodes, evidence, listUntried, now } = situation;
  const [concern] = evidence.concerns;
  if (concern) return waitFor(concern.awaited, situation);
  const old = nodes.filter(({ isOld }) => isOld);
  if (!old.length) return finish(progress);
  const candidates = old.filter(({ isDrifted, leavingSince }) => isDrifted && !leavingSince);
  const unread = candidates.filter(({ pods }) => !pods);
  if (unread.length) return waitFor(`the pods of ${listNames(unread)} to be read`, situation);
  const busy = candidates.filter((node) => !isEmpty(node, situation));
  const wave = fillWave(orderNodes(busy, listUntried, situation), listUntried, situation);
  if (!wave.length) return explainStandstill(old, situation);
  const started = { ...progress, wave: toWave(wave), hasBegun: true, movedAt: isoTime(now), leftAt: undefined };
  if (progress.reason === 'NodeNotTaken') return started;
  return { ...started, state: 'Replacing', reason: undefined, message: `Letting ${count(wave.length, 'node')} go.` };
}

/** What only a replacement under way needs is dropped, so that an idle status stays small. */
export function finish(progress: ReplacementProgress): ReplacementProgress {
  const dropped = {
    baseline: [],
    provedPools: [],
    wave: [],
    ailing: undefined,
    passedOver: undefined,
    movedAt: undefined,
  };
  return { ...progress, ...dropped, state: 'Finished', reason: undefined, message: 'No node is being replaced.' };
}

export const moveOn = (situation: Situation): ReplacementProgress =>
  situation.progress.wave.length ? followWave(situation) : startWave(situation);
