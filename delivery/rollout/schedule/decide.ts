// The one function that decides what a rollout does next. It is pure: the ledger, the builds, the observations and the time
// go in, and a commit, a wait or an ending comes out. So a run can be killed at any point, and the next decides the same.
import { Draft } from '../model/draft.ts';
import type { Decision } from '../model/decision.ts';
import type { Refusal, RolloutState } from '../model/state.ts';
import { rollBack } from './back.ts';
import { advanceRing, type Outcome } from './batches.ts';
import { endRollout, findRest, listWaits, settleBuilds } from './ending.ts';
import { Holds } from './holds.ts';
import { addClusters, drainClusters, endDrains, removeClusters } from './membership.ts';
import { isLeftOut, Offers } from './offers.ts';
import { findRefusals, recordAct, recordSkip, recordWishes, refuseLostBranch, retry } from './requests.ts';
import { reviewRings } from './rings.ts';
import { applyBrakes, closeFailures, refreshClusters, takeBackChanges } from './ungated.ts';
import { watchClusters, type Looks } from './watch.ts';

const refuse = (refusals: readonly Refusal[]): Decision | undefined =>
  refusals.length ? { type: 'refused', refusals } : undefined;

/** `rollback` waits until its clusters have arrived, and does nothing else. */
function goBack(draft: Draft): Decision {
  const { act } = draft.state.request;
  const refusal = act?.type === 'rollback' && refuse(rollBack(draft, act.to));
  if (refusal) return refusal;
  const looks = watchClusters(draft, 'returning');
  applyBrakes(draft);
  listWaits(draft, looks);
  const awaited = draft.obstacles.filter(({ cluster, cause }) => draft.isPicked(cluster) && cause.type !== 'failure');
  return draft.commit() ?? findRest(draft, awaited) ?? { type: 'rolledBack', obstacles: [] };
}

/** Later rings go first, so that a canary that is never idle cannot keep them waiting. */
function advance(draft: Draft, looks: Looks, holds: Holds): Outcome {
  const rings = reviewRings(draft, { looks, holds, isLeftOut: (cluster, build) => isLeftOut(draft, cluster, build) });
  const offers = new Offers(draft, rings, looks, holds);
  let outcome: Outcome = 'idle';
  for (const ring of rings.toReversed()) {
    const own = advanceRing(draft, ring, offers.list(ring));
    if (own === 'stepped') return own;
    if (own === 'probing') outcome = own;
  }
  const { probe } = draft.ledger;
  if (!probe || outcome === 'probing' || isProbeOfOthers(draft)) return outcome;
  draft.emit({ type: 'probeEnded', key: probe.cluster });
  return 'stepped';
}

/** A run with `--only` or `--until` does not see whether another cluster's probe is still wanted. It ends one that is in its way. */
function isProbeOfOthers(draft: Draft): boolean {
  const cluster = draft.members.find(({ key }) => key === draft.ledger.probe?.cluster);
  return (
    !!cluster &&
    (!draft.isPicked(cluster) || draft.isLater(cluster)) &&
    !draft.obstacles.some(({ cause }) => cause.type === 'turn')
  );
}

/** Says whether anything has happened in the course of some work. */
function hasEvents(draft: Draft, work: () => void): boolean {
  const { length } = draft.events;
  work();
  return draft.events.length > length;
}

/** A commit changes clusters in one way only, so that its subject can say all of it. */
function takeStep(draft: Draft, looks: Looks): boolean {
  if (hasEvents(draft, () => takeBackChanges(draft, looks))) return true;
  refreshClusters(draft);
  applyBrakes(draft);
  closeFailures(draft, looks);
  const holds = new Holds(draft, looks);
  if (hasEvents(draft, () => addClusters(draft, holds.findBarToAdding()))) return true;
  if (hasEvents(draft, () => removeClusters(draft)) || advance(draft, looks, holds) === 'stepped') return true;
  settleBuilds(draft, looks);
  listWaits(draft, looks);
  // Clusters are drained last.
  const isBusy = draft.obstacles.some(({ kind }) => kind === 'moving' || kind === 'indefinite');
  return !isBusy && hasEvents(draft, () => drainClusters(draft));
}

function goForward(draft: Draft): Decision {
  const { request, newBuild, refusals } = draft.state;
  if (request.act?.type === 'retry') retry(draft);
  endDrains(draft);

  // What has been published is looked after first, also if the fleet directory is refused.
  const looks = watchClusters(draft);
  applyBrakes(draft);
  const lookedAfter = draft.commit();
  if (newBuild) draft.emit({ type: 'built', build: newBuild });
  recordWishes(draft);
  const refusal = refuse([
    ...refusals.map((message) => ({ type: 'source', message }) as const),
    ...findRefusals(draft),
  ]);
  if (refusal) return lookedAfter ?? refusal;

  if (!takeStep(draft, looks)) return endRollout(draft);
  recordSkip(draft);
  applyBrakes(draft);
  return draft.commit() as Decision;
}

export function decide(state: RolloutState): Decision {
  const draft = new Draft(state);
  const { goal, act } = state.request;
  if (state.isRestored) draft.emit({ type: 'restored' });
  if (goal === 'record') return refuse(recordAct(draft, act)) ?? draft.commit() ?? { type: 'completed', obstacles: [] };
  return goal === 'back' ? goBack(draft) : (refuse(refuseLostBranch(draft)) ?? goForward(draft));
}
