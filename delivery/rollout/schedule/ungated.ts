// What needs no gate: the brakes, a build that differs in nothing else, and a change that the source takes back.
import type { LedgerEntry } from '../../../core/contract/ledger.ts';
import { digestBrakes } from '../../builds/brakes.ts';
import type { Draft } from '../model/draft.ts';
import type { FleetCluster } from '../model/state.ts';
import { findUnaskedRemoval, sendBack } from './back.ts';
import { isMend } from './holds.ts';
import { isTroubled, type Looks } from './watch.ts';

/** A cluster that has not passed needs no proof of what it ran before. */
function takeBack(draft: Draft, cluster: FleetCluster): void {
  const { stops } = draft.entry(cluster);
  const index = stops.findLastIndex(
    ({ version, build }) => version === draft.version(cluster, draft.newest) && draft.build(build)?.end !== 'failed',
  );
  const kept = stops.slice(0, index + 1) as LedgerEntry['stops'];
  const next = stops[index + 1];
  if (index < 0 || !next || next.settled || findUnaskedRemoval(draft, cluster, kept)) return;
  draft.emit({ type: 'ended', first: next.build, last: draft.newest - 1, end: 'superseded' });
  sendBack(draft, cluster, kept);
}

export function takeBackChanges(draft: Draft, looks: Looks): void {
  for (const cluster of draft.members) {
    const isUnproved =
      ['verifying', 'failed', 'aside'].includes(draft.entry(cluster).progress.phase) ||
      isTroubled(looks.get(cluster.key));
    if (isUnproved && draft.isPicked(cluster) && draft.isBehind(cluster, draft.newest)) takeBack(draft, cluster);
  }
}

/** A failure is over once its cluster is healthy on a later build. The builds in between still had what failed. */
export function closeFailures(draft: Draft, looks: Looks): void {
  for (const cluster of draft.members) {
    const { failure, progress } = draft.entry(cluster);
    if (!failure?.isOpen || !['passed', 'settled'].includes(progress.phase) || isTroubled(looks.get(cluster.key)))
      continue;
    const mend = draft.builds.find(
      ({ number }) => number > failure.last && draft.has(cluster, number) && isMend(draft, cluster, number),
    );
    if (!mend || (draft.health(cluster).state !== 'healthy' && !draft.isGone(cluster))) continue;
    draft.emit({ type: 'mended', key: cluster.key });
    draft.emit({ type: 'ended', first: failure.first, last: mend.number - 1, end: 'superseded' });
  }
}

/** A cluster for which the newest build has nothing but brakes gets that build itself. */
export function refreshClusters(draft: Draft): void {
  const build = draft.newest;
  for (const cluster of draft.members.filter((each) => draft.isBehind(each, build))) {
    const { needsGate, revision } = draft.changeTo(cluster, build);
    if (needsGate || ['failed', 'returning'].includes(draft.entry(cluster).progress.phase)) continue;
    draft.emit({ type: 'refreshed', key: cluster.key, build, version: draft.version(cluster, build) ?? '', revision });
  }
}

export function applyBrakes(draft: Draft): void {
  const build = draft.newest;
  for (const cluster of draft.members) {
    const brakes = draft.isBehind(cluster, build) ? digestBrakes(draft.changeTo(cluster, build).brakes) : undefined;
    if (brakes !== draft.entry(cluster).brakes) draft.emit({ type: 'braked', key: cluster.key, brakes });
  }
}
