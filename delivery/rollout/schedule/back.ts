// What follows when a cluster fails, and its way back.
import { uniq } from 'es-toolkit';
import { filesOf, type LedgerEntry, type Stop } from '../../../core/contract/ledger.ts';
import type { Draft } from '../model/draft.ts';
import type { FleetCluster, Refusal } from '../model/state.ts';
import type { Evidence } from '../model/transition.ts';
import { describeEvidence } from '../report/causes.ts';
import { findEarlierReplacement } from '../steps/nodes.ts';

type Stops = LedgerEntry['stops'];

/** The builds that failed in a cluster, and what it had until then. */
interface Blame {
  readonly before: Stop;
  readonly blamed: readonly Pick<Stop, 'build' | 'filesOf' | 'version'>[];
}

export function recordFailure(
  draft: Draft,
  cluster: FleetCluster,
  { before, blamed }: Blame,
  evidence: Evidence,
): void {
  const { key } = cluster;
  const changes = blamed.map((stop) => draft.state.facts.change(key, filesOf(before), stop.filesOf ?? stop.build));
  const builds = blamed.flatMap(({ build, filesOf: files = build }) => [build, files]);
  const failure = {
    isOpen: true,
    first: Math.min(...builds),
    last: Math.max(...builds),
    message: describeEvidence(cluster, evidence),
    lines: [...(changes.at(-1)?.lines ?? [])],
    marks: uniq(changes.flatMap(({ marks }) => marks)),
    // A stop has another version than its build once a brake or an edit by hand has changed the files.
    versions: uniq(blamed.flatMap(({ version, build }) => [version, draft.version(cluster, build) ?? version])),
    setups: uniq(changes.flatMap(({ setup, changesSetup }) => (changesSetup && setup) || [])),
  };
  draft.emit({ type: 'failed', key, failure });
  draft.emit({ type: 'ended', first: failure.first, last: failure.last, end: 'failed' });
}

/** The stops that are left if the cluster goes back to before the one at `index`. Going back never brings a failed build. */
function stopsBefore(draft: Draft, cluster: FleetCluster, index: number): Stops | undefined {
  const earlier = draft.entry(cluster).stops.slice(0, index);
  const last = earlier.findLastIndex(({ build }) => draft.build(build)?.end !== 'failed');
  return last < 0 ? undefined : (earlier.slice(0, last + 1) as Stops);
}

export function sendBack(draft: Draft, cluster: FleetCluster, stops: Stops): void {
  const { key, ring } = cluster;
  const change = draft.changeTo(cluster, filesOf(stops.at(-1) as Stop));
  const earlierReplacement = findEarlierReplacement(draft, cluster, change);
  const progress = { phase: 'returning', ring, earlierReplacement, clock: { since: draft.nowText } } as const;
  draft.emit({ type: 'sentBack', key, stops, progress });
}

/** Why going back to these stops needs a consent that this run has not been given, if it does. */
export function findUnaskedRemoval(draft: Draft, cluster: FleetCluster, stops: Stops): string | undefined {
  const { removal } = draft.changeTo(cluster, filesOf(stops.at(-1) as Stop));
  return draft.state.request.goal === 'back' && draft.state.request.consent(cluster.entry) ? undefined : removal;
}

/** The index of the first stop that a fault is put down to, or -1 if the rollout of all its builds is complete. */
function findBlamed(draft: Draft, cluster: FleetCluster): number {
  const { stops, progress } = draft.entry(cluster);
  const isRegression = draft.row(cluster)?.replacement?.state === 'Regressed' && progress.phase !== 'returning';
  const named = isRegression ? stops.findLastIndex(({ replacesNodes, settled }) => replacesNodes && !settled) : -1;
  return named >= 0 ? named : stops.findLastIndex(({ settled }) => !settled);
}

/** Fails a cluster on evidence, and sends it back if it may go. Says whether there was a build to blame. */
export function failCluster(draft: Draft, cluster: FleetCluster, evidence: Evidence): boolean {
  const { stops } = draft.entry(cluster);
  const index = findBlamed(draft, cluster);
  const before = stops[index - 1];
  if (!before) return false;
  recordFailure(draft, cluster, { before, blamed: stops.slice(index) }, evidence);
  const wayBack = draft.state.policy.onFailure === 'rollback' ? stopsBefore(draft, cluster, index) : undefined;
  if (wayBack && !findUnaskedRemoval(draft, cluster, wayBack)) sendBack(draft, cluster, wayBack);
  else draft.emit({ type: 'stood', key: cluster.key, progress: { phase: 'failed' } });
  return true;
}

/** Where `rollback --to` takes a cluster: to its files of that build, by way of the stops that it has had until then. */
function stopsAt(draft: Draft, cluster: FleetCluster, build: number): Stops | undefined {
  const version = draft.version(cluster, build);
  if (!version || draft.stop(cluster).build <= build || draft.has(cluster, build)) return undefined;
  const earlier = draft.entry(cluster).stops.filter((stop) => stop.build <= build);
  if (earlier.at(-1)?.version === version) return earlier as Stops;
  const { revision, state } = draft.changeTo(cluster, build);
  return [...earlier, { build, version, revision, state, settled: true }] as Stop[] as Stops;
}

/** Where a plain `rollback` takes a cluster. One that has gone back already stays, so a second `rollback` changes nothing. */
function stopsBeforeLast(draft: Draft, cluster: FleetCluster): Stops | undefined {
  const { stops, failure, progress } = draft.entry(cluster);
  const { build } = draft.stop(cluster);
  const isMeant = draft.state.request.only ? !failure || build >= failure.first : build === draft.ledger.lastGiven;
  const index =
    progress.phase === 'failed' ? stops.findIndex((stop) => stop.build >= (failure?.first ?? build)) : stops.length - 1;
  return isMeant || progress.phase === 'failed' ? stopsBefore(draft, cluster, index) : undefined;
}

/** `rollback`. It changes nothing if it gives a refusal. */
export function rollBack(draft: Draft, to?: number): Refusal[] {
  if (to !== undefined && !draft.build(to)) return [{ type: 'unknownBuild', build: to }];
  if (to !== undefined && draft.build(to)?.end === 'failed') return [{ type: 'endedBuild', build: to }];
  const moves = draft.members
    .filter((each) => draft.isPicked(each))
    .flatMap((cluster) => {
      const stops = to === undefined ? stopsBeforeLast(draft, cluster) : stopsAt(draft, cluster, to);
      return stops ? { cluster, stops } : [];
    });
  const refusals = moves.flatMap(({ cluster, stops }): Refusal[] => {
    const removal = findUnaskedRemoval(draft, cluster, stops);
    return removal ? [{ type: 'consent', cluster, removal }] : [];
  });
  for (const { cluster, stops } of refusals.length ? [] : moves) {
    const before = stops.at(-1) as Stop;
    const blamed = draft.entry(cluster).stops.filter(({ build }) => build > before.build);
    recordFailure(draft, cluster, { before, blamed }, { type: 'person' });
    sendBack(draft, cluster, stops);
  }
  return refusals;
}
