// The one function that decides what a rollout does next. It is pure: the ledger, the plan, the observations and the time
// go in, and a commit, a wait or an ending comes out. So a run can be killed at any point, and the next decides the same.
import { chooseBatch, publishBatch } from './batches.ts';
import { Draft, listNames } from './draft.ts';
import { Eligibility, type Changing, type Standing } from './eligibility.ts';
import { endRollout, findWait, type Remainder } from './ending.ts';
import { failBatches, retry, reviewReturns, rollBack, type Returning } from './failure.ts';
import { findTolerated, reviewGates, type Gates } from './gate.ts';
import { describeEach } from './health.ts';
import { addClusters, drainClusters, removeClusters, returnToProved } from './membership.ts';
import { beginProbe, findDueTrials, reviewProbe, type OpenProbe } from './probing.ts';
import { findRefusals, refuseLostBranch } from './refusals.ts';
import { waitFor, type Commit, type Decision, type Ending, type FleetCluster, type RolloutState } from './state.ts';
import { watchClusters } from './watch.ts';

const isChanging = (cluster: FleetCluster): cluster is Changing => !!cluster.pending;
const refused = (refusals: readonly string[]): Ending => ({
  type: 'end',
  outcome: 'refused',
  message: refusals.join('\n'),
});

function commitEvents(draft: Draft): Commit | undefined {
  const halt = draft.events.find(({ subject }) => subject.startsWith('Halt'));
  const event = halt ?? draft.events.at(-1);
  return event && draft.commit(event.subject);
}

/** Whether what the ledger says of a cluster has been overtaken: by `publish`, by its deletion, or by its return to the fleet. */
function isOvertaken(draft: Draft, cluster: FleetCluster): boolean {
  const { tried, phase } = draft.entry(cluster);
  if (phase === 'draining') return cluster.pending?.action !== 'removed';
  if (phase && draft.state.observe(cluster.entry).isGone) return true;
  // A record of format 1 does not say which revision a cluster returns to.
  return !!tried?.revision && tried.revision !== cluster.revision;
}

function reconcileLedger(draft: Draft): void {
  const { ledger, state } = draft;
  if (state.ledgerIsLost) draft.note("Restore the ledger from the branch's history");
  const known = new Set(state.clusters.map(({ key }) => key));
  for (const key of Object.keys(ledger.clusters)) if (!known.has(key)) delete ledger.clusters[key];
  for (const cluster of state.clusters) {
    const { phase, since } = draft.entry(cluster);
    if (isOvertaken(draft, cluster)) {
      draft.setPhase(cluster, undefined, { tried: undefined, consent: undefined });
      if (phase) draft.note(`Stop waiting for ${cluster.name}`);
    } else if (phase && !since) {
      draft.setPhase(cluster, phase);
      draft.note(`Wait for ${cluster.name}`);
    }
  }
}

/** `rollback` waits until its clusters have arrived, and does nothing else. */
function decideRollback(draft: Draft): Decision {
  if (draft.state.request.rollBack) {
    const decision = rollBack(draft);
    const isUnderWay = draft.state.clusters.some((cluster) => draft.entry(cluster).phase === 'returning');
    if (decision.type === 'commit' || !isUnderWay) return decision;
  }
  const returning = reviewReturns(draft).filter(({ cluster }) => draft.isPicked(cluster));
  const awaited = returning.filter(({ isStalled }) => !isStalled);
  if (awaited[0])
    return waitFor(
      `${listNames(awaited.map(({ cluster }) => cluster))} to be Ready at the earlier revision`,
      awaited[0].why,
    );
  if (returning.length)
    return {
      type: 'end',
      outcome: 'halted',
      message: `The change is rolled back, but these are not Ready:${describeEach(returning)}`,
    };
  const message = 'The change is rolled back, and marked as failed. Take it out of the fleet directory.';
  return commitEvents(draft) ?? { type: 'end', outcome: 'rolledBack', message };
}

interface Review {
  readonly gates: Gates;
  readonly probe?: OpenProbe;
  readonly returning: readonly Returning[];
}

/** The earliest ring that has clusters to change goes next, once its own gates and those before it have passed. */
function advance(draft: Draft, standings: readonly Standing[], { gates, probe }: Review): Commit | undefined {
  const getRingIndex = ({ ring }: FleetCluster): number => draft.ring(ring).index;
  const eligible = standings.filter(({ state }) => state === 'ready' || state === 'unready');
  const earliest = eligible.reduce((least, { cluster }) => Math.min(least, getRingIndex(cluster)), Infinity);
  const [first, ...others] = eligible.filter(({ cluster }) => getRingIndex(cluster) === earliest);
  if (!first) return undefined;
  const batch = chooseBatch(draft, [first, ...others]);
  const isInTheWay = (cluster: FleetCluster): boolean =>
    getRingIndex(cluster) <= earliest && draft.isPicked(cluster) && !batch.some((each) => each.cluster === cluster);
  if (gates.open.some(({ clusters }) => clusters.some(isInTheWay))) return undefined;
  for (const { cluster, state } of batch) {
    // An unready cluster gets a change that others have proved. If the user has asked for it, it is probed all the same.
    const trials = state === 'ready' || draft.state.request.only ? findDueTrials(draft, cluster) : undefined;
    if (trials) return probe ? undefined : beginProbe(draft, cluster, trials);
  }
  return publishBatch(draft, batch);
}

/** The parts that no further cluster gets while a cluster or a probe that has them is silent. */
const findDoubtedParts = (draft: Draft, { gates, probe }: Review): Set<string> =>
  new Set([
    ...gates.doubtful.flatMap(({ cluster }) => draft.triedChange(cluster).parts),
    ...(probe?.stall ? (probe.cluster.pending?.change.parts ?? []) : []),
  ]);

function goForward(draft: Draft, pending: readonly Changing[], review: Review): Decision {
  const eligibility = new Eligibility(draft, findDoubtedParts(draft, review));
  const standings = pending.filter((each) => each.pending.action === 'changed').map((each) => eligibility.assess(each));
  const members = pending.filter((each) => each.pending.action !== 'changed');
  const remainder: Remainder = { ...review, standings, members };
  const commit =
    returnToProved(draft, pending) ??
    addClusters(draft, members) ??
    removeClusters(draft, members) ??
    advance(draft, standings, review);
  if (commit) return commit;
  const wait = findWait(draft, remainder);
  if (wait) return commitEvents(draft) ?? wait;
  return drainIfDue(draft, remainder) ?? finishOrCommit(draft, remainder);
}

/** Clusters are drained last, and not while another's drain is stuck. */
function drainIfDue(draft: Draft, { members }: Remainder): Commit | undefined {
  const { until } = draft.state.request;
  if (members.some((cluster) => draft.entry(cluster).phase === 'draining')) return undefined;
  return drainClusters(
    draft,
    members.filter(({ ring }) => !until || draft.ring(ring).index <= draft.ring(until).index),
  );
}

function finishOrCommit(draft: Draft, remainder: Remainder): Decision {
  const decision = endRollout(draft, remainder);
  return decision.type === 'commit' ? decision : (commitEvents(draft) ?? decision);
}

export function decide(state: RolloutState): Decision {
  const draft = new Draft(state);
  const { ledger, request, target } = state;
  const pending = state.clusters.filter(isChanging);
  reconcileLedger(draft);
  if (request.onlyBack) return decideRollback(draft);
  const lost = refuseLostBranch(draft, pending);
  if (lost.length) return refused(lost);
  if (request.retry) retry(draft);

  // What has been published is looked after first, also if the fleet directory is refused.
  const watched = watchClusters(draft);
  const tolerated = findTolerated(draft, watched);
  const unhealthy = watched.filter(
    (each) => each.verdict === 'unhealthy' && each.tried.wasReady && !tolerated.has(each),
  );
  if (unhealthy.length) return failBatches(draft, unhealthy);
  const review = {
    gates: reviewGates(draft, watched, tolerated),
    probe: reviewProbe(draft),
    returning: reviewReturns(draft),
  };
  const reviewed = commitEvents(draft);

  const picked = pending.filter((cluster) => draft.isPicked(cluster));
  const refusals = findRefusals(draft, picked);
  if (refusals.length) return reviewed ?? refused(refusals);
  // This commit tells a run that still works toward the earlier fleet to stop.
  if (ledger.underWay && ledger.target !== target) draft.note('Take over the rollout');
  return goForward(draft, picked, review);
}
