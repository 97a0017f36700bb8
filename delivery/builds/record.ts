// Enters in the ledger what reaches the branch without a rollout: by `publish`, by a pull request, or by hand.
import { isoTime } from '../../core/base/clock.ts';
import { lastStop, nextBuildNumber, settleStops } from '../../core/contract/ledger.ts';
import type { Build, Ledger, LedgerEntry, Stop } from '../../core/contract/ledger.ts';
import type { RenderedBranch } from '../plan/branch.ts';
import type { OpenBuild, Shelf } from './shelf.ts';
import { dirOf, readVersions } from './versions.ts';

export const newBuild = (ledger: Ledger, { id }: OpenBuild, kind: Build['kind']): Build => ({
  number: nextBuildNumber(ledger),
  id,
  kind,
  at: isoTime(Date.now()),
  passed: [],
});

/** Nothing for a directory without an index, which belongs to somebody else. */
export async function readStop(key: string, build: number, { files, versions }: OpenBuild): Promise<Stop | undefined> {
  const { cluster, revision } = (await files.index(dirOf(key))) ?? {};
  return cluster && { build, version: versions.get(key) ?? '', revision, state: cluster.state };
}

/** With `isTrusted` nobody is going to verify it: the cluster is new, or the whole fleet has got the same. */
export function enterStop(ledger: Ledger, key: string, stop: Stop, isTrusted: boolean): void {
  const earlier = ledger.clusters[key];
  const stops = [...(earlier?.stops ?? []), stop] as LedgerEntry['stops'];
  if (earlier) ledger.lastGiven = stop.build;
  ledger.clusters[key] =
    isTrusted || !earlier
      ? { stops: settleStops(ledger, stops), progress: { phase: 'settled' }, failure: earlier?.failure }
      : { stops, progress: { phase: 'published' }, failure: earlier.failure };
}

/** Makes the ledger say what the branch has. Files that it cannot explain become a build, so that they too can be compared. */
export async function adoptBranch(shelf: Shelf, branch: RenderedBranch, stored: Ledger): Promise<Ledger> {
  const versions = await readVersions(branch);
  const kept = Object.entries(stored.clusters).filter(([key]) => versions.has(key));
  const ledger = { ...stored, builds: [...stored.builds], clusters: Object.fromEntries(kept) };
  const unexplained: string[] = [];
  for (const [key, version] of versions) {
    const entry = ledger.clusters[key];
    if (entry ? version !== (entry.onBranch ?? lastStop(entry).version) : await branch.index(dirOf(key)))
      unexplained.push(key);
  }
  if (!unexplained.length) return ledger;
  const found = await shelf.make(branch);
  const build = newBuild(ledger, found, 'partial');
  ledger.builds.push(build);
  for (const key of unexplained) adoptCluster(ledger, key, await readStop(key, build.number, found));
  return ledger;
}

function adoptCluster(ledger: Ledger, key: string, stop?: Stop): void {
  const entry = ledger.clusters[key];
  if (!stop) delete ledger.clusters[key];
  else if (!entry || lastStop(entry).revision !== stop.revision) enterStop(ledger, key, stop, false);
  else {
    // An edit by hand leaves the revision as it is. The cluster stands as before, and its next build mends the files.
    const edited = { ...lastStop(entry), filesOf: stop.build, version: stop.version };
    const stops = entry.stops.with(-1, edited) as LedgerEntry['stops'];
    ledger.clusters[key] = { ...entry, stops, onBranch: undefined, brakes: undefined };
  }
}
