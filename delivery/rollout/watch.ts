// Looks at every cluster that the present rollout has changed, and keeps the times of its troubles.
import { MINUTE_MS } from '../../core/base/clock.ts';
import { count } from '../../core/base/text.ts';
import type { Attempt, LedgerEntry } from '../../core/contract/ledger.ts';
import type { ClusterStatus } from '../observe/rows.ts';
import type { Draft } from './draft.ts';
import { assessHealth, assessReplacement, countOldNodes, type ClusterHealth } from './health.ts';
import type { FleetCluster } from './state.ts';

/** Pods restart, and boot data is made, while a revision is applied. A fault counts only after this long. */
const TIME_TO_APPLY_MS = 5 * MINUTE_MS;
/** After that, a cluster is unhealthy once it has had a fault for this long. */
const FAULT_GRACE_MS = MINUTE_MS;

export interface Watched {
  readonly cluster: FleetCluster;
  readonly tried: Attempt;
  readonly row?: ClusterStatus;
  /**
   * - `good`: Ready at its revision, with all that its ring asks of its nodes.
   * - `awaited`: not yet, or no longer, and there is time left.
   * - `stopped`: a hold or a closed window keeps it from going on. That counts against no timeout.
   * - `unhealthy`: there is evidence that the change has failed here.
   * - `stalled`: the time is up, with no evidence either way.
   */
  readonly verdict: 'good' | 'awaited' | 'stopped' | 'unhealthy' | 'stalled';
  readonly why: string;
  /** Whether workloads have run on one of its new nodes. */
  readonly hasRunWorkloads: boolean;
}

const hasPassed = ({ phase }: LedgerEntry): boolean => !phase;
export const isAtGate = ({ phase }: LedgerEntry): boolean =>
  phase === 'applying' || phase === 'waiting' || phase === 'soaking';

/** A short timeout shortens the graces with it. */
const graceMs = ({ timeoutMs }: Draft, usualMs: number): number => Math.min(usualMs, timeoutMs / 4);

/** While a revision is being applied, only a fault counts, and only once the cluster has had its time. */
function findTrouble(
  draft: Draft,
  cluster: FleetCluster,
  state: ClusterHealth['state'],
  row?: ClusterStatus,
): Record<'isFailing' | 'isUnready', boolean> {
  const { phase, since } = draft.entry(cluster);
  if (phase !== 'applying' && phase !== 'waiting')
    return { isFailing: state === 'failing', isUnready: state === 'failing' || state === 'silent' };
  const hadItsTime = row?.revision === cluster.revision || draft.elapsedMs(since) >= graceMs(draft, TIME_TO_APPLY_MS);
  const isFailing = state === 'failing' && hadItsTime;
  return { isFailing, isUnready: isFailing };
}

function keepTroubleTimes(
  draft: Draft,
  cluster: FleetCluster,
  { state, why }: ClusterHealth,
  row?: ClusterStatus,
): void {
  const { unreadySince, failingSince } = draft.entry(cluster);
  const { isFailing, isUnready } = findTrouble(draft, cluster, state, row);
  if (state === 'unseen' || (isFailing === !!failingSince && isUnready === !!unreadySince)) return;
  const startIf = (condition: boolean, earlier?: string): string | undefined =>
    condition ? (earlier ?? draft.nowText) : undefined;
  draft.update(cluster, {
    failingSince: startIf(isFailing, failingSince),
    unreadySince: startIf(isUnready, unreadySince),
  });
  draft.note(`${cluster.name} is ${isUnready ? 'not Ready' : 'no longer in trouble'}`, why || undefined);
}

type Judgement = Pick<Watched, 'verdict' | 'why'>;

/** For a cluster that is Ready and has yet to pass: what its nodes still have to show. */
function judgeNodes(draft: Draft, cluster: FleetCluster, row?: ClusterStatus): Judgement {
  const { replacement: progress, nodesCurrentSince } = row ?? {};
  const awaitsFirst = ['running', 'waiting'].includes(assessReplacement(draft.entry(cluster), row));
  const awaitsAll = draft.ring(cluster.ring).waitForNodes && cluster.entry.state === 'active' && !nodesCurrentSince;
  if (!awaitsFirst && !awaitsAll) return { verdict: 'good', why: '' };
  if (progress?.state === 'Waiting') return { verdict: 'stopped', why: progress.message };
  const why = `${count(countOldNodes(row), 'node')} to replace. ${progress?.message ?? ''} Remedy: See the pools' disruption budgets, or raise rollout.timeoutSeconds.`;
  return { verdict: 'awaited', why };
}

function judge(draft: Draft, cluster: FleetCluster, { state, why }: ClusterHealth, row?: ClusterStatus): Judgement {
  const entry = draft.entry(cluster);
  if (state === 'held') return { verdict: 'stopped', why };
  if (
    state === 'failing' &&
    entry.failingSince &&
    draft.elapsedMs(entry.failingSince) >= graceMs(draft, FAULT_GRACE_MS)
  )
    return { verdict: 'unhealthy', why };
  if (state !== 'healthy') return { verdict: 'awaited', why };
  return hasPassed(entry) ? { verdict: 'good', why } : judgeNodes(draft, cluster, row);
}

function isOutOfTime(draft: Draft, cluster: FleetCluster, tried: Attempt): boolean {
  const entry = draft.entry(cluster);
  if (entry.phase === 'waiting') return false;
  if (hasPassed(entry)) return draft.elapsedMs(entry.unreadySince) >= draft.timeoutMs;
  const soakMs = entry.phase === 'soaking' ? draft.ring(tried.ring).soakSeconds * 1000 : 0;
  return draft.elapsedMs(entry.since) >= draft.timeoutMs + soakMs;
}

/** A cluster that was not Ready before, and is so at its new revision, goes through the gate from there, in a batch of its own. */
function admitIfRecovered(draft: Draft, cluster: FleetCluster, tried: Attempt): Attempt {
  if (tried.wasReady || assessHealth(cluster, draft.state.observe(cluster.entry)).state !== 'healthy') return tried;
  const admitted = { ...tried, wasReady: true, batch: ++draft.ledger.batch } as const;
  draft.setPhase(cluster, 'applying', { tried: admitted });
  draft.note(`${cluster.name} has become Ready`);
  return admitted;
}

function watchOne(draft: Draft, cluster: FleetCluster, tried: Attempt): Watched[] {
  const observation = draft.state.observe(cluster.entry);
  const { row } = observation;
  const health = assessHealth(cluster, observation);
  // A cluster that has passed, and is then out of sight or stopped, takes nothing back of what it showed.
  if (hasPassed(draft.entry(cluster)) && (health.state === 'unseen' || health.state === 'held')) return [];
  if (tried.wasReady) keepTroubleTimes(draft, cluster, health, row);
  const { verdict, why } = judge(draft, cluster, health, row);
  const isStalled = verdict === 'awaited' && isOutOfTime(draft, cluster, tried);
  const hasRunWorkloads = assessReplacement(draft.entry(cluster), row) === 'proved';
  return [{ cluster, tried, row, why, hasRunWorkloads, verdict: isStalled ? 'stalled' : verdict }];
}

/** The clusters at a gate, and those that have passed in this rollout, since a canary may fail late. */
export function watchClusters(draft: Draft): Watched[] {
  const { ledger } = draft;
  return draft.state.clusters.flatMap((cluster) => {
    const entry = draft.entry(cluster);
    const { tried } = entry;
    if (!tried || draft.isSkipped(cluster)) return [];
    const hasJustPassed = hasPassed(entry) && ledger.underWay && tried.rollout === ledger.rollout && tried.wasReady;
    return isAtGate(entry) || hasJustPassed ? watchOne(draft, cluster, admitIfRecovered(draft, cluster, tried)) : [];
  });
}
