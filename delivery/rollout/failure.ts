// What follows when a change fails, and the way back.
import { count } from '../../core/base/text.ts';
import type { Change } from '../../core/contract/ledger.ts';
import { listNames, type Draft } from './draft.ts';
import { assessHealth, describeEach } from './health.ts';
import type { Action, Commit, Decision, FleetCluster } from './state.ts';
import { isAtGate, type Watched } from './watch.ts';

/** From now on no cluster gets any part of these changes. What had been shown for them no longer counts. */
export function recordFailure(
  draft: Draft,
  changes: readonly Pick<Change, 'parts' | 'lines'>[],
  message: string,
): void {
  const { ledger } = draft;
  const parts = [...new Set(changes.flatMap((change) => change.parts))];
  const lines = [...new Set(changes.flatMap((change) => change.lines))].slice(0, 10);
  ledger.failures = [...ledger.failures, { parts, lines, message, at: draft.nowText }];
  for (const part of parts) delete ledger.proofs[part];
}

const canGoBack = (draft: Draft, cluster: FleetCluster): boolean => {
  const { tried, phase } = draft.entry(cluster);
  return !!tried?.base && phase !== 'returning' && phase !== 'draining';
};

function sendBack(draft: Draft, clusters: readonly FleetCluster[]): Action[] {
  for (const cluster of clusters) {
    const { tried } = draft.entry(cluster);
    // Without a base the cluster cannot be rolled back a second time, which would take it forward again.
    draft.setPhase(cluster, 'returning', {
      tried: tried && { ...tried, revision: tried.from, base: undefined, from: undefined },
    });
  }
  return clusters.map((cluster) => ({ type: 'restore', cluster }));
}

/** Fails the batches of these clusters, and every other batch that has yet to pass with a part of the same change. */
export function failBatches(draft: Draft, unhealthy: readonly Watched[]): Commit {
  const changes = unhealthy.map(({ cluster }) => draft.triedChange(cluster));
  const parts = new Set(changes.flatMap((change) => change.parts));
  const affected = draft.state.clusters.filter((cluster) => {
    const entry = draft.entry(cluster);
    const sharesParts = isAtGate(entry) && draft.triedChange(cluster).parts.some((part) => parts.has(part));
    return (
      sharesParts || (entry.phase !== 'returning' && unhealthy.some(({ tried }) => tried.batch === entry.tried?.batch))
    );
  });
  const rings = [...new Set(unhealthy.map(({ tried }) => tried.ring))].join(', ');
  const message = `In ring ${rings}, ${count(unhealthy.length, 'cluster')} failed after the change.${describeEach(unhealthy)}`;
  recordFailure(draft, changes, message);
  const returning =
    draft.state.policy.onFailure === 'rollback' ? affected.filter((cluster) => canGoBack(draft, cluster)) : [];
  for (const cluster of affected) draft.setPhase(cluster, 'failed');
  const subject = returning.length ? `Ring ${rings}: roll back ${listNames(returning, 2)}` : 'Halt the rollout';
  return draft.commit(subject, sendBack(draft, returning), [message]);
}

/** `rollback`: without `--only`, the clusters that the last rollout changed. */
export function rollBack(draft: Draft): Decision {
  const { ledger, state } = draft;
  const isMeant = (cluster: FleetCluster): boolean =>
    state.request.only ? draft.isPicked(cluster) : draft.entry(cluster).tried?.rollout === ledger.rollout;
  const meant = state.clusters.filter(isMeant);
  const returning = meant.filter((cluster) => canGoBack(draft, cluster));
  if (!returning.length) {
    const why =
      'The ledger has no change of a rollout that could be undone. A cluster cannot go back if it is new, has been rolled back already, or was changed by publish since.';
    return { type: 'end', outcome: 'rolledBack', message: `Nothing is rolled back. ${why}` };
  }
  const changes = returning.map((cluster) => draft.triedChange(cluster));
  recordFailure(draft, changes, `The change was rolled back by hand in ${listNames(returning)}.`);
  ledger.probe = undefined;
  const lines = [...new Set(changes.flatMap((change) => change.lines))].map((line) => `- ${line}`);
  return draft.commit(`Roll back ${listNames(returning, 2)}`, sendBack(draft, returning), [
    `This undoes:\n${lines.slice(0, 20).join('\n')}`,
  ]);
}

export interface Returning {
  readonly cluster: FleetCluster;
  readonly why: string;
  readonly isStalled: boolean;
}

/** Ends the way back of each cluster that has arrived, and gives the others. A held cluster arrives without being Ready. */
export function reviewReturns(draft: Draft): Returning[] {
  const arrived: FleetCluster[] = [];
  const underWay = draft.state.clusters.flatMap((cluster) => {
    const { phase, since, tried } = draft.entry(cluster);
    if (phase !== 'returning' || draft.isSkipped(cluster)) return [];
    const observation = draft.state.observe(cluster.entry);
    const { state, why } = assessHealth(cluster, observation);
    const hasToBeReady = !!tried?.wasReady && state !== 'held';
    if (hasToBeReady ? state === 'healthy' : observation.row?.revision === cluster.revision) arrived.push(cluster);
    else if (tried?.wasReady) return [{ cluster, why, isStalled: draft.elapsedMs(since) >= draft.timeoutMs }];
    return [];
  });
  for (const cluster of arrived) draft.setPhase(cluster, undefined, { proved: cluster.revision, tried: undefined });
  if (arrived.length) draft.note(`${listNames(arrived, 2)} went back`);
  return underWay;
}

/** `--retry`: forgets what has failed, and starts every clock again. */
export function retry(draft: Draft): void {
  const { ledger, state } = draft;
  const stuck = state.clusters.filter((cluster) => draft.entry(cluster).phase ?? draft.entry(cluster).unreadySince);
  if (!stuck.length && !ledger.failures.length && !ledger.probe && !ledger.blockedSince) return;
  for (const cluster of stuck) {
    const { phase } = draft.entry(cluster);
    if (phase === 'returning') draft.setPhase(cluster, undefined, { tried: undefined });
    else if (phase !== 'soaking') draft.setPhase(cluster, phase === 'failed' ? 'applying' : phase);
  }
  Object.assign(ledger, { failures: [], probe: undefined, blockedSince: undefined });
  draft.note('Try again');
}
