// Whether what a rollout has published is healthy enough for it to go on.
import { partition } from 'es-toolkit';
import { MINUTE_MS, SECOND_MS } from '../../core/base/clock.ts';
import { groupBy } from '../../core/base/collections.ts';
import { count, listSome } from '../../core/base/text.ts';
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import { conditionOf } from '../../clients/kube/resources.ts';
import { ringNamed, type Ring } from './rings.ts';
import { holdForSight, waitFor, waitOrHalt, type Halt, type Hold, type Situation } from './situation.ts';
import { describeStandings, standingOf, type Standing } from './standing.ts';

/** How long a cluster may be wrong before it counts as unhealthy. Pods restart, and boot data is made, while a revision is applied. */
const GRACE_WHILE_APPLYING_MS = 5 * MINUTE_MS;
const GRACE_ONCE_APPLIED_MS = MINUTE_MS;

/** Karpenter marks nodes as drifted a moment after it has seen their class change. */
const DRIFT_DELAY_MS = 15 * SECOND_MS;

const namesOf = (standings: readonly Standing[]): string => listSome(standings.map(({ cluster }) => cluster.name));

/** `passed` says that its batch has passed, so that it has no excuse left for being pending. */
function isUnhealthy({ waits, policy }: Situation, { cluster, row, health }: Standing, passed: boolean): boolean {
  if (health === 'pending' && !passed) return false;
  const grace = passed || row?.revision === cluster.revision ? GRACE_ONCE_APPLIED_MS : GRACE_WHILE_APPLYING_MS;
  return waits.running(`trouble ${qualifiedName(cluster)}`) >= Math.min(grace, policy.timeoutMs / 4);
}

function haltIfTooMany({ policy }: Situation, unhealthy: readonly Standing[]): Halt | undefined {
  for (const [name, own] of groupBy(unhealthy, ({ cluster }) => cluster.ring)) {
    const { maxUnhealthy } = ringNamed(policy, name);
    if (own.length <= maxUnhealthy) continue;
    const message = `Ring ${name} has ${count(own.length, 'cluster')} that was Ready before and is not now, and maxUnhealthy is ${maxUnhealthy}.`;
    return { type: 'halt', message: message + describeStandings(own) };
  }
  return undefined;
}

/** Covers the earlier batches too: a canary may fail late. */
function holdForHealth(
  situation: Situation,
  batch: readonly Standing[],
  earlier: readonly Standing[],
): Hold | undefined {
  const { waits, policy } = situation;
  const behind = [...batch, ...earlier].filter(({ cluster, health }) => cluster.wasReady && health !== 'healthy');
  const [unhealthy, awaited] = partition(behind, (each) => isUnhealthy(situation, each, !batch.includes(each)));
  const halt = haltIfTooMany(situation, unhealthy);
  if (halt || !awaited[0]) return halt;
  if (waits.running(`ready ${situation.record.passed.length}`) >= policy.timeoutMs)
    return haltIfTooMany(situation, behind);
  return waitFor(`${namesOf(awaited)} to be Ready at the new revision`, awaited[0].why);
}

/** Once a ring has been published in full, at least one of its clusters has to show that the change works. */
function holdForWitness(situation: Situation, ring: string, all: readonly Standing[]): Hold | undefined {
  const own = all.filter(({ cluster }) => cluster.ring === ring && cluster.state === 'active');
  const hasMore = situation.members.some(
    (member) => member.ring === ring && member.action !== 'removed' && member.entry.state === 'active',
  );
  if (hasMore || !own[0] || own.some(({ health }) => health === 'healthy')) return undefined;
  return waitOrHalt(
    situation,
    `witness ${ring}`,
    waitFor(`a cluster of ring ${ring} to be Ready at the new revision`, own[0].why),
    `no cluster of ring ${ring} is Ready at the new revision, so nothing shows that the change works.${describeStandings(own)}`,
  );
}

function hasCurrentNodes({ cluster, row }: Standing, now: number): boolean {
  const applied = Date.parse(row?.revisionAppliedAt ?? '');
  const current = Date.parse(row?.nodesCurrentSince ?? '');
  if (Number.isNaN(current)) return false;
  return !cluster.replacesNodes || current > applied || now - applied >= DRIFT_DELAY_MS;
}

function holdForNodes(
  situation: Situation,
  { name, waitForNodes }: Ring,
  witnesses: readonly Standing[],
): Hold | undefined {
  const replacing = waitForNodes ? witnesses.filter((each) => !hasCurrentNodes(each, situation.now)) : [];
  if (!replacing.length) return undefined;
  const pools = replacing.flatMap(({ row }) => row?.pools ?? []);
  const left = count(
    pools.reduce((sum, pool) => sum + (pool.retiringSince ? pool.nodes : pool.drifted), 0) +
      replacing.reduce((sum, { row }) => sum + (row?.unlistedPools?.drifted ?? 0), 0),
    'node',
  );
  return waitOrHalt(
    situation,
    `nodes ${name} ${situation.record.passed.length}`,
    waitFor(`the nodes of ${namesOf(replacing)} to be replaced`, `${left} to go`),
    `${namesOf(replacing)} still had ${left} to replace. Remedy: See the pools' disruption budgets, or raise rollout.timeoutSeconds.`,
  );
}

/** The soak counts from the times in the statuses, so it outlasts this process, and begins anew if a cluster falters. */
function soakStart(witnesses: readonly Standing[], { waitForNodes }: Ring): number {
  const times = witnesses.flatMap(({ row }) => [
    row?.revisionAppliedAt,
    conditionOf(row?.conditions, 'Ready')?.lastTransitionTime,
    waitForNodes ? row?.nodesCurrentSince : undefined,
  ]);
  return times.reduce((latest, time) => Math.max(latest, Date.parse(time ?? '') || 0), 0);
}

function holdForSoak(
  { waits, policy, record, now }: Situation,
  ring: Ring,
  witnesses: readonly Standing[],
): Hold | undefined {
  const soakMs = ring.soakSeconds * SECOND_MS;
  const remainingMs = soakStart(witnesses, ring) + soakMs - now;
  if (!soakMs || remainingMs <= 0) return undefined;
  if (waits.total(`soak ${ring.name} ${record.passed.length}`) < soakMs + policy.timeoutMs)
    return waitFor(`the soak of ring ${ring.name}`, `${Math.ceil(remainingMs / SECOND_MS)} s to go`);
  return {
    type: 'halt',
    message: `${namesOf(witnesses)} did not stay Ready for ${ring.soakSeconds} s without a break. Remedy: See the Events of their agents.`,
  };
}

/** Undefined if the gate is passed. */
export function holdAtGate(situation: Situation): Hold | undefined {
  const { record, policy, look } = situation;
  const published = record.batch?.purpose === 'publish' ? record.batch : undefined;
  const batch = (published?.clusters ?? []).map((cluster) => standingOf(cluster, look));
  const earlier = record.passed.map((cluster) => standingOf(cluster, look));
  const all = [...batch, ...earlier];
  const hold =
    holdForSight(
      situation,
      all.map(({ cluster }) => cluster),
    ) ?? holdForHealth(situation, batch, earlier);
  if (hold || !published) return hold;
  const ring = ringNamed(policy, published.ring);
  const witnesses = witnessesAmong(batch);
  return (
    holdForWitness(situation, ring.name, all) ??
    holdForNodes(situation, ring, witnesses) ??
    holdForSoak(situation, ring, witnesses)
  );
}

/** A cluster that was unhealthy before holds nothing up, unless it is the only one that is healthy now. */
function witnessesAmong(batch: readonly Standing[]): Standing[] {
  const healthy = batch.filter(({ cluster, health }) => health === 'healthy' && cluster.state === 'active');
  const steady = healthy.filter(({ cluster }) => cluster.wasReady);
  return steady.length ? steady : healthy;
}
