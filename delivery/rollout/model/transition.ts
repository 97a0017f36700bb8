// Everything that can happen in a rollout, and the one function that moves the ledger on by it.
import { union } from 'es-toolkit';
import { lastStop, settleStops } from '../../../core/contract/ledger.ts';
import type { Build, ClusterFailure, Ledger, LedgerEntry, Progress, Stop } from '../../../core/contract/ledger.ts';
import type { Cause } from './state.ts';

type Stops = LedgerEntry['stops'];

/** What a cluster has failed on. */
export type Evidence =
  | { readonly type: 'fault'; readonly ring: string; readonly cause: Cause }
  | { readonly type: 'probe'; readonly trial?: string; readonly progress: ProbeFailure }
  | { readonly type: 'person' };

export interface ProbeFailure {
  readonly step: string;
  readonly message: string;
  readonly remedy?: string;
  readonly instances: readonly string[];
}

interface Events {
  restored: object;
  built: { build: Build };
  paused: { pause: Ledger['pause'] };
  skipped: { skip: Ledger['skip'] };
  approved: { build: number; ring: string; by: string; at: string };
  wished: { key: string; wish: LedgerEntry['wish'] };
  consented: { key: string; consent?: string };
  /** Without a key it is for the whole rollout. */
  retried: { key?: string };
  added: { key: string; stop: Stop };
  removed: { key: string };
  /** A build that needs no gate. */
  refreshed: { key: string; build: number; version: string; revision?: string };
  braked: { key: string; brakes?: string };
  begun: { ring: string; build: number };
  probeBegan: { key: string; build: number; probe: Ledger['probe'] };
  /** Without `passed` it has failed, or is withdrawn. */
  probeEnded: { key: string; passed?: readonly string[] };
  given: { key: string; stop: Stop; progress: Progress };
  /** Only a new phase, or the start of a soak, is worth telling. */
  stood: { key: string; progress: Progress };
  checked: { key: string; check?: string };
  ringPassed: { ring: string; build: number };
  failed: { key: string; failure: ClusterFailure };
  mended: { key: string };
  /** `stops` are those that it goes back to. */
  sentBack: { key: string; stops: Stops; progress: Progress };
  /** These builds, both included, go to no further cluster. */
  ended: { first: number; last: number; end: NonNullable<Build['end']> };
  settled: { key: string; upTo: number };
  blocked: { since?: string };
  finished: object;
}

export type Event = { [Type in keyof Events]: { readonly type: Type } & Readonly<Events[Type]> }[keyof Events];
export type EventOf<Type extends Event['type']> = Extract<Event, { type: Type }>;

function update(ledger: Ledger, key: string, change: (entry: LedgerEntry) => Partial<LedgerEntry>): void {
  const entry = ledger.clusters[key] as LedgerEntry;
  ledger.clusters[key] = { ...entry, ...change(entry) };
}

function updateBuilds(ledger: Ledger, first: number, last: number, change: (build: Build) => Partial<Build>): void {
  ledger.builds = ledger.builds.map((each) =>
    each.number >= first && each.number <= last ? { ...each, ...change(each) } : each,
  );
}

/** A failure that is retried is forgotten, and its builds go through every ring again. */
function retry(ledger: Ledger, { key }: Events['retried']): void {
  if (!key) return void Object.assign(ledger, { bars: [], probe: undefined, blockedSince: undefined });
  const { failure } = ledger.clusters[key] ?? {};
  if (failure?.isOpen) updateBuilds(ledger, failure.first, Infinity, () => ({ end: undefined, passed: [] }));
  update(ledger, key, () => ({ failure: undefined }));
}

/** What is barred stays so. A failure that is still open also keeps its builds. */
function addFailure(earlier: ClusterFailure | undefined, added: ClusterFailure): ClusterFailure {
  if (!earlier) return added;
  const barred = {
    ...added,
    versions: union(earlier.versions, added.versions),
    setups: union(earlier.setups, added.setups),
  };
  const builds = { first: Math.min(earlier.first, added.first), last: Math.max(earlier.last, added.last) };
  return earlier.isOpen ? { ...barred, ...builds, marks: union(earlier.marks, added.marks) } : barred;
}

function give(ledger: Ledger, { key, stop, progress }: Events['given']): void {
  Object.assign(ledger, { lastGiven: stop.build, blockedSince: undefined });
  if (progress.phase === 'verifying') ledger.batch = progress.batch;
  update(ledger, key, ({ stops, wish }) => ({
    stops: [...stops, stop],
    progress,
    wish: wish && wish.build >= stop.build ? wish : undefined,
    consent: undefined,
    brakes: undefined,
    check: undefined,
  }));
}

function settle(ledger: Ledger, { key, upTo }: Events['settled']): void {
  update(ledger, key, (entry) => ({
    stops: settleStops(ledger, entry.stops, upTo),
    ...(lastStop(entry).build <= upTo && { progress: { phase: 'settled' }, check: undefined }),
  }));
}

function finish(ledger: Ledger): void {
  Object.assign(ledger, { skip: undefined, blockedSince: undefined, candidates: {} });
  for (const [key, { wish }] of Object.entries(ledger.clusters))
    if (wish) update(ledger, key, () => ({ wish: undefined }));
}

const TRANSITIONS: { [Type in keyof Events]: (ledger: Ledger, event: Events[Type]) => unknown } = {
  restored: () => undefined,
  built: (ledger, { build }) => (ledger.builds = [...ledger.builds, build]),
  paused: (ledger, { pause }) => Object.assign(ledger, { pause, blockedSince: undefined }),
  skipped: (ledger, { skip }) => (ledger.skip = skip),
  approved: (ledger, { build, ring, by, at }) =>
    updateBuilds(ledger, build, build, ({ approvals }) => ({ approvals: { ...approvals, [ring]: { by, at } } })),
  wished: (ledger, { key, wish }) => update(ledger, key, () => ({ wish })),
  consented: (ledger, { key, consent }) => update(ledger, key, () => ({ consent })),
  retried: retry,
  added: (ledger, { key, stop }) => (ledger.clusters[key] = { stops: [stop], progress: { phase: 'settled' } }),
  removed: (ledger, { key }) => delete ledger.clusters[key],
  refreshed: (ledger, { key, build, version, revision }) =>
    update(ledger, key, (entry) => ({
      stops: entry.stops.with(-1, { ...lastStop(entry), filesOf: build, version, revision }) as Stops,
      brakes: undefined,
    })),
  braked: (ledger, { key, brakes }) => update(ledger, key, () => ({ brakes })),
  begun: (ledger, { ring, build }) => (ledger.candidates = { ...ledger.candidates, [ring]: build }),
  probeBegan: (ledger, { probe }) => Object.assign(ledger, { probe, blockedSince: undefined }),
  probeEnded: (ledger, { passed = [] }) =>
    Object.assign(ledger, { probe: undefined, probed: [...ledger.probed, ...passed] }),
  given: give,
  stood: (ledger, { key, progress }) => update(ledger, key, () => ({ progress })),
  checked: (ledger, { key, check }) => update(ledger, key, () => ({ check })),
  ringPassed: (ledger, { ring, build }) =>
    updateBuilds(ledger, build, build, ({ passed }) => ({ passed: [...passed, ring] })),
  failed: (ledger, { key, failure }) =>
    update(ledger, key, (entry) => ({ failure: addFailure(entry.failure, failure), wish: undefined })),
  mended: (ledger, { key }) =>
    update(ledger, key, ({ failure }) => ({ failure: failure && { ...failure, isOpen: false } })),
  sentBack: (ledger, { key, stops, progress }) =>
    update(ledger, key, () => ({ stops, progress, wish: undefined, brakes: undefined, check: undefined })),
  ended: (ledger, { first, last, end }) =>
    updateBuilds(ledger, first, last, (build) => ({ end: build.end === 'failed' ? 'failed' : end })),
  settled: settle,
  blocked: (ledger, { since }) => (ledger.blockedSince = since),
  finished: finish,
};

/** Changes the ledger and its table of clusters. All that lies deeper is replaced, and so may be shared with other ledgers. */
export function transition(ledger: Ledger, event: Event): void {
  (TRANSITIONS[event.type] as (ledger: Ledger, event: Event) => unknown)(ledger, event);
}
