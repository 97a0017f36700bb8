// Takes each batch through its gate: Ready at its revision, then its nodes, then the soak.
import { SECOND_MS } from '../../core/base/clock.ts';
import { groupBy } from '../../core/base/collections.ts';
import { count } from '../../core/base/text.ts';
import { findCondition } from '../../clients/kube/resources.ts';
import { listNames, type Draft } from './draft.ts';
import { describeEach } from './health.ts';
import { waitFor, type FleetCluster, type Wait } from './state.ts';
import { isAtGate, type Watched } from './watch.ts';

/** Karpenter marks nodes as drifted a moment after it has seen their class change. */
const DRIFT_DELAY_SECONDS = 15;

export interface OpenGate {
  readonly wait: Wait;
  readonly clusters: readonly FleetCluster[];
}

export interface Gates {
  readonly open: readonly OpenGate[];
  /** The clusters that were Ready, and whose change is in doubt. No other cluster gets that change meanwhile. */
  readonly doubtful: readonly Watched[];
  /** Those of them whose time is up. */
  readonly stalled: readonly Watched[];
}

const clustersIn = (watched: readonly Watched[]): FleetCluster[] => watched.map(({ cluster }) => cluster);
const getReadyMark = ({ row }: Watched): string | undefined =>
  findCondition(row?.conditions, 'Ready')?.lastTransitionTime;

/** Of the clusters that were Ready and are not now, those that `maxUnhealthy` lets a ring go on without. */
export function findTolerated(draft: Draft, watched: readonly Watched[]): Set<Watched> {
  const lost = watched.filter(
    ({ tried, verdict }) => tried.wasReady && (verdict === 'unhealthy' || verdict === 'stalled'),
  );
  const hasOtherEvidence = ({ cluster, tried }: Watched): boolean =>
    watched.some(
      (other) => other.tried.batch === tried.batch && (other.verdict === 'good' || other.verdict === 'awaited'),
    ) ||
    draft
      .triedChange(cluster)
      .parts.every((part) => (draft.ledger.proofs[part]?.clusters ?? 0) > Number(!draft.entry(cluster).phase));
  const byRing = [...groupBy(lost, ({ tried }) => tried.ring)];
  return new Set(
    byRing.flatMap(([ring, own]) => (own.length <= draft.ring(ring).maxUnhealthy ? own.filter(hasOtherEvidence) : [])),
  );
}

function pass(draft: Draft, batch: readonly Watched[]): void {
  const { proofs } = draft.ledger;
  for (const { cluster, tried, hasRunWorkloads } of batch) {
    draft.setPhase(cluster, undefined, { proved: tried.revision, tried: { ...tried, urgent: undefined } });
    // A cluster without Karpenter shows nothing of a change.
    if (cluster.entry.state !== 'active') continue;
    for (const part of draft.triedChange(cluster).parts) {
      const { clusters = 0, rings = [], workloads } = proofs[part] ?? {};
      proofs[part] = {
        clusters: clusters + 1,
        rings: [...new Set([...rings, tried.ring])],
        workloads: hasRunWorkloads || workloads,
      };
    }
  }
  draft.note(`${listNames(clustersIn(batch), 2)} passed`);
}

function chooseSoakSeconds(draft: Draft, { cluster, tried }: Watched): number {
  const { soakSeconds, waitForNodes } = draft.ring(tried.ring);
  if (tried.urgent || (draft.state.request.urgent && draft.isPicked(cluster))) return 0;
  return waitForNodes && draft.triedChange(cluster).replacesNodes
    ? Math.max(soakSeconds, DRIFT_DELAY_SECONDS)
    : soakSeconds;
}

/** The soak begins anew after any break in a cluster's readiness, also one that no run was there to see. */
function soak(draft: Draft, batch: readonly [Watched, ...Watched[]]): Wait | 'passed' | 'stalled' {
  const soakMs = chooseSoakSeconds(draft, batch[0]) * SECOND_MS;
  const { ring } = batch[0].tried;
  const entries = batch.map(({ cluster }) => draft.entry(cluster));
  const isUnbroken = batch.every(
    (each, i) => entries[i]?.phase === 'soaking' && entries[i].readyMark === getReadyMark(each),
  );
  const soakedMs = isUnbroken ? Math.min(...entries.map(({ soakingSince }) => draft.elapsedMs(soakingSince))) : 0;
  if (soakedMs >= soakMs) return 'passed';
  if (!isUnbroken) {
    if (entries.some(({ phase, since }) => phase === 'soaking' && draft.elapsedMs(since) >= draft.timeoutMs + soakMs))
      return 'stalled';
    for (const each of batch) {
      const { phase, since } = draft.entry(each.cluster);
      const fields = { readyMark: getReadyMark(each), soakingSince: draft.nowText };
      draft.setPhase(each.cluster, 'soaking', phase === 'soaking' ? { ...fields, since } : fields);
    }
    draft.note(`Ring ${ring}: soak ${listNames(clustersIn(batch), 2)}`);
  }
  const remainingMs = soakMs - soakedMs;
  return waitFor(
    `the soak of ring ${ring}`,
    `${Math.ceil(remainingMs / SECOND_MS)} s to go`,
    draft.state.now + remainingMs,
  );
}

/** While a hold or a window stops a cluster, its clock stops too. */
function keepClock(draft: Draft, { cluster, verdict, why, row }: Watched): void {
  const { phase } = draft.entry(cluster);
  if (verdict === 'stopped' && phase !== 'waiting') {
    draft.setPhase(cluster, 'waiting');
    draft.note(`${cluster.name} has to wait`, why);
  } else if (verdict !== 'stopped' && phase === 'waiting' && row) {
    draft.setPhase(cluster, 'applying');
    draft.note(`${cluster.name} goes on`);
  }
}

function waitForBatch(behind: readonly [Watched, ...Watched[]]): Wait {
  const { row, why, verdict } = behind[0];
  const names = listNames(clustersIn(behind));
  if (verdict === 'stopped') return waitFor(`${names} to be free to go on`, why);
  return waitFor(
    row?.ready && row.revision === behind[0].tried.revision
      ? `the nodes of ${names}`
      : `${names} to be Ready at the new revision`,
    why,
  );
}

export function reviewGates(draft: Draft, watched: readonly Watched[], tolerated: ReadonlySet<Watched>): Gates {
  const atGate = watched.filter(({ cluster }) => isAtGate(draft.entry(cluster)));
  const gating = watched.filter((each) => each.tried.wasReady && !tolerated.has(each));
  const open: OpenGate[] = [];
  const flapping: Watched[] = [];
  for (const batch of groupBy(
    gating.filter((each) => atGate.includes(each)),
    ({ tried }) => String(tried.batch),
  ).values()) {
    for (const each of batch) keepClock(draft, each);
    const [first, ...others] = batch.filter(({ verdict }) => verdict !== 'good');
    if (batch.some(({ verdict }) => verdict === 'stalled')) continue;
    const result = first ? waitForBatch([first, ...others]) : soak(draft, batch);
    if (result === 'passed') pass(draft, batch);
    else if (result === 'stalled') flapping.push(...batch.map((each) => ({ ...each, why: FLAPPING })));
    else open.push({ wait: result, clusters: clustersIn(batch) });
  }
  const stalled = [...gating.filter(({ verdict }) => verdict === 'stalled'), ...flapping];
  const faltering = gating.filter((each) => each.verdict === 'awaited' && !atGate.includes(each));
  const waits = faltering.map(({ cluster, why }) => ({
    wait: waitFor(`${cluster.name} to be Ready again`, why),
    clusters: [cluster],
  }));
  return { open: [...open, ...waits], stalled, doubtful: [...stalled, ...faltering] };
}

const FLAPPING = 'It did not stay Ready through the soak without a break. Remedy: See the Events of its agent.';

export const describeStall = (draft: Draft, stalled: readonly Watched[]): string =>
  `After ${draft.state.policy.timeoutSeconds} s, ${count(stalled.length, 'cluster')} had not shown that the change works. Nothing shows that it has failed, so it is not rolled back.${describeEach(stalled)}`;
