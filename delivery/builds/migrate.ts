// Turns a ledger of format 2 into builds: one of what the clusters can go back to, and two of what they have now.
import { isoTime } from '../../core/base/clock.ts';
import { Failure } from '../../core/base/errors.ts';
import { emptyLedger, lastStop } from '../../core/contract/ledger.ts';
import type { ClusterFailure, Ledger, LedgerEntry, Progress, Stop } from '../../core/contract/ledger.ts';
import type { SecondEntry, SecondLedger } from '../../core/contract/stored/ledger-2.ts';
import type { Tip } from '../../clients/git/repository.ts';
import type { Grafts, Snapshot } from '../../clients/git/snapshot.ts';
import { RenderedBranch } from '../plan/branch.ts';
import { renderedDepth } from '../plan/changes.ts';
import { markLine } from '../plan/fields.ts';
import { newBuild, readStop } from './record.ts';
import type { OpenBuild, Shelf } from './shelf.ts';
import { dirOf, pathsOf } from './versions.ts';

/** The clusters of the last rollout get a number of their own, so that `rollback` takes those alone. */
const BUILDS = { before: 1, earlierRollouts: 2, lastRollout: 3 };

/** By cluster: the tree that it can go back to. A commit that the branch has lost is no way back. */
async function findBases(shelf: Shelf, tip: Tip, path: string, old: SecondLedger): Promise<Map<string, Snapshot>> {
  const bases = new Map<string, Snapshot>();
  const branch = new RenderedBranch(tip.tree, path);
  for (const [key, { tried }] of Object.entries(old.clusters)) {
    if (!tried?.base || !(await branch.index(dirOf(key)))) continue;
    try {
      bases.set(key, await shelf.repository.ancestor(tried.base, tip.commit ?? '', renderedDepth(path)));
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
    }
  }
  return bases;
}

function toGate(
  { since, failingSince, soakingSince, readyMark }: SecondEntry,
  tried: NonNullable<SecondEntry['tried']>,
): Progress {
  const { ring, batch, earlierReplacement, wasReady } = tried;
  if (!wasReady) return { phase: 'aside', ring, why: 'unready' };
  const soak = soakingSince ? { since: soakingSince, readyMark } : undefined;
  return {
    phase: 'verifying',
    ring,
    earlierReplacement,
    clock: { since, faultSince: failingSince },
    batch,
    before: 'healthy',
    soak,
  };
}

function toProgress(entry: SecondEntry, old: SecondLedger): Progress {
  const { phase, tried, since = isoTime(Date.now()) } = entry;
  if (phase === 'draining') return { phase, since };
  if (!tried) return { phase: 'settled' };
  const { ring, earlierReplacement, rollout } = tried;
  if (phase === 'failed') return { phase };
  if (phase === 'returning') return { phase, ring, earlierReplacement, clock: { since } };
  if (phase) return toGate(entry, tried);
  const clock = { since: entry.unreadySince, faultSince: entry.failingSince };
  return old.underWay && rollout === old.rollout
    ? { phase: 'passed', ring, earlierReplacement, clock }
    : { phase: 'settled' };
}

function toFailure({ build, version }: Stop, old: SecondLedger): ClusterFailure {
  const { message = 'The change has failed.', lines = [] } = old.failures.at(-1) ?? {};
  return {
    isOpen: true,
    first: build,
    last: build,
    message,
    lines,
    marks: lines.map(markLine),
    versions: [version],
    setups: [],
  };
}

function toEntry(own: SecondEntry, stops: Stop[], old: SecondLedger): LedgerEntry {
  const progress = toProgress(own, old);
  const isWatched = ['verifying', 'passed', 'failed', 'aside'].includes(progress.phase);
  const replacesNodes = old.changes[own.tried?.change ?? '']?.replacesNodes || undefined;
  const entry = {
    stops: stops.map((stop, i) =>
      isWatched && i === stops.length - 1 ? { ...stop, replacesNodes } : { ...stop, settled: true },
    ),
    progress,
    consent: own.consent,
  } as LedgerEntry;
  const last = lastStop(entry);
  const wish = own.tried?.urgent && { build: last.build, isUrgent: true as const };
  return { ...entry, wish, failure: progress.phase === 'failed' ? toFailure(last, old) : undefined };
}

async function graftBases(bases: ReadonlyMap<string, Snapshot>, path: string): Promise<Grafts> {
  const grafts: Grafts[number][] = [];
  for (const [key, tree] of bases)
    for (const each of pathsOf(key)) {
      const entry = await tree.entry(new RenderedBranch(tree, path).at(each));
      if (entry) grafts.push([each, entry]);
      // The new build is read before the server has it, so its files are fetched here, through the commit that holds them.
      if (entry?.type === 'tree') await new RenderedBranch(tree, path).read(each);
    }
  return grafts;
}

/** `before` has the files that the cluster can go back to, if there are any. */
async function migrateEntry(
  key: string,
  old: SecondLedger,
  present: OpenBuild,
  before?: OpenBuild,
): Promise<LedgerEntry | undefined> {
  const own = old.clusters[key] ?? {};
  const { rollout, revision } = own.tried ?? {};
  const stop = await readStop(key, rollout === old.rollout ? BUILDS.lastRollout : BUILDS.earlierRollouts, present);
  if (!stop) return undefined;
  // What `publish` has changed since is no longer the rollout's.
  if (revision && revision !== stop.revision) return toEntry({}, [stop], old);
  const wayBack = before && (await readStop(key, BUILDS.before, before));
  return toEntry(own, wayBack ? [wayBack, stop] : [stop], old);
}

export async function migrateLedger(shelf: Shelf, tip: Tip, path: string, old: SecondLedger): Promise<Ledger> {
  const branch = new RenderedBranch(tip.tree, path);
  const bases = await findBases(shelf, tip, path, old);
  const before = await shelf.make(branch, await graftBases(bases, path));
  const present = await shelf.make(branch);
  const { batch, probe, probed, blockedSince } = old;
  const bars = old.failures.map(({ parts, lines, message }) => ({
    marks: parts && lines.map(markLine),
    lines,
    message,
  }));
  const ledger: Ledger = { ...emptyLedger(), lastGiven: BUILDS.lastRollout, batch, probe, probed, blockedSince, bars };
  for (const open of [before, present, present]) ledger.builds.push(newBuild(ledger, open, 'partial'));
  for (const key of present.versions.keys()) {
    const base = bases.get(key);
    const entry = await migrateEntry(key, old, present, base && { ...before, files: new RenderedBranch(base, path) });
    if (entry) ledger.clusters[key] = entry;
  }
  return ledger;
}
