// Chooses the next batch, and enters it in the ledger.
import { count } from '../../core/base/text.ts';
import { groupBy } from '../../core/base/collections.ts';
import type { Attempt } from '../../core/contract/ledger.ts';
import { combineChanges } from '../plan/parts.ts';
import { listNames, type Draft } from './draft.ts';
import type { Changing, Standing } from './eligibility.ts';
import type { Commit, FleetCluster } from './state.ts';
import { isAtGate } from './watch.ts';

/** A change goes to at most this many times as many clusters as it has passed on. */
const GROWTH = 4;

const hasNodes = ({ state }: Draft, { entry }: FleetCluster): boolean => !!state.observe(entry).row?.nodes;

/** Clusters that can show the most come first: those that are Ready, and for a change of nodes those that have some. */
function rank(draft: Draft, { cluster, state }: Standing): number {
  if (state !== 'ready') return 3;
  if (draft.entry(cluster).phase) return 0;
  return cluster.pending.change.replacesNodes && !hasNodes(draft, cluster) ? 2 : 1;
}

function countPassed({ ledger }: Draft): number {
  const entries = ledger.underWay ? Object.values(ledger.clusters) : [];
  return entries.filter(({ phase, tried }) => !phase && tried?.wasReady && tried.rollout === ledger.rollout).length;
}

/** `eligible` are of one ring. */
export function chooseBatch(draft: Draft, eligible: readonly [Standing, ...Standing[]]): Standing[] {
  const { proofs } = draft.ledger;
  const { batchSize } = draft.ring(eligible[0].cluster.ring);
  const size = batchSize ?? Math.max(1, GROWTH * countPassed(draft));
  const taken = new Map<string, number>();
  const limitFor = (cluster: Changing, part: string): number => {
    // Until workloads have run on a new node somewhere, only one cluster's are put at risk.
    if (
      cluster.pending.change.replacesNodes &&
      hasNodes(draft, cluster) &&
      !proofs[part]?.workloads &&
      cluster.pending.replacement?.guard !== false
    )
      return 1;
    return batchSize ?? Math.max(1, GROWTH * (proofs[part]?.clusters ?? 0));
  };
  const batch: Standing[] = [];
  for (const each of eligible.toSorted((a, b) => rank(draft, a) - rank(draft, b))) {
    const { parts } = each.cluster.pending.change;
    if (parts.some((part) => (taken.get(part) ?? 0) >= limitFor(each.cluster, part))) continue;
    for (const part of parts) taken.set(part, (taken.get(part) ?? 0) + 1);
    if (batch.push(each) === size) break;
  }
  return batch;
}

/** A change that comes on top of one that has not passed takes that one through the gate with it, and has its way back. */
function newAttempt(draft: Draft, { cluster, state }: Standing): Attempt {
  const {
    ledger,
    state: { tip, observe, request },
  } = draft;
  const { pending, ring, revision, entry } = cluster;
  const stored = draft.entry(cluster);
  const attempt = {
    revision: pending.revision,
    ring,
    rollout: ledger.rollout,
    batch: ledger.batch,
    urgent: request.urgent || undefined,
  };
  if (stored.tried && (isAtGate(stored) || stored.phase === 'failed')) {
    const change = draft.addChange(combineChanges(draft.triedChange(cluster), pending.change));
    return { ...stored.tried, ...attempt, change, wasReady: state === 'ready' || stored.tried.wasReady };
  }
  return {
    ...attempt,
    change: draft.addChange(pending.change),
    // Going back to `draining` would remove nodes that nobody has agreed to lose.
    base: entry.state === 'active' ? tip : undefined,
    from: revision,
    wasReady: state === 'ready' || undefined,
    earlierReplacement: observe(entry).row?.replacement?.changedAt,
  };
}

/** What changed, from what to what, with the clusters that get it. */
function listChanges(clusters: readonly Changing[]): string[] {
  const byChange = [...groupBy(clusters, ({ pending }) => pending.change.lines.map((line) => `- ${line}`).join('\n'))];
  const shown = byChange
    .slice(0, 20)
    .map(([lines, own]) => `${listNames(own, Infinity)}:\n${lines || '- no field of any object'}`);
  return byChange.length > 20 ? [...shown, `And ${count(byChange.length - 20, 'other change')}.`] : shown;
}

export function publishBatch(draft: Draft, batch: readonly Standing[]): Commit {
  draft.beginRollout();
  draft.ledger.batch++;
  for (const each of batch) {
    const { cluster, state } = each;
    const { proved, phase } = draft.entry(cluster);
    const wasProved = state === 'ready' && !phase;
    draft.setPhase(cluster, 'applying', {
      tried: newAttempt(draft, each),
      proved: wasProved ? cluster.revision : proved,
      consent: undefined,
    });
  }
  const clusters = batch.map(({ cluster }) => cluster);
  const unready = batch.filter(({ state }) => state !== 'ready').map(({ cluster }) => cluster);
  const names = listNames(clusters, Infinity);
  return draft.commit(
    `Ring ${clusters[0]?.ring}: change ${names.length <= 56 ? names : count(clusters.length, 'cluster')}`,
    clusters.map((cluster) => ({ type: 'publish', cluster })),
    [
      ...listChanges(clusters),
      ...(unready.length ? [`Not Ready before, and so no proof: ${listNames(unready, 20)}.`] : []),
    ],
  );
}
