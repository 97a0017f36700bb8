// Chooses a ring's next batch, has its change probed, and gives it out.
import { sortBy } from 'es-toolkit';
import { groupBy } from '../../../core/base/collections.ts';
import type { Ledger, Progress } from '../../../core/contract/ledger.ts';
import { shortHash } from '../../../core/contract/names.ts';
import type { Draft } from '../model/draft.ts';
import type { FleetCluster, Obstacle } from '../model/state.ts';
import { BEFORE } from '../steps/list.ts';
import { findEarlierReplacement } from '../steps/nodes.ts';
import { awaitProbe, findDueTrials, isProbedElsewhere, trialKey } from '../steps/probe.ts';
import { takeSteps } from '../steps/step.ts';
import { recordFailure } from './back.ts';
import type { Candidate } from './offers.ts';
import type { RingState } from './rings.ts';
import { beginVerifying, noteCheck } from './watch.ts';

/** A build goes to at most this many times as many clusters of a ring as it has passed on there. */
const GROWTH = 4;

const hasNodes = (draft: Draft, cluster: FleetCluster): boolean => !!draft.row(cluster)?.nodes;

/** Those that can show the most come first: one whose failure is open, those with nodes to change, and those that are Ready. */
function rank(draft: Draft, { cluster, condition, change }: Candidate): number {
  if (condition === 'mend' || draft.entry(cluster).failure?.isOpen) return 0;
  if (draft.ledger.probe?.cluster === cluster.key) return 1;
  if (condition === 'unready' || draft.stop(cluster).state !== 'active') return 4;
  return change.nodeMark && !hasNodes(draft, cluster) ? 3 : 2;
}

/** How large a ring's next batch of a build may be. */
class Room {
  readonly #size: number;
  readonly #proofs: ReadonlySet<string | undefined>;
  readonly #hasBegun: boolean;
  #taken = 0;
  #hasUnproved = false;

  constructor(
    private readonly draft: Draft,
    { name, members }: RingState,
    build: number,
  ) {
    const passed = members.flatMap((cluster) => {
      const { progress } = draft.entry(cluster);
      return progress.phase === 'passed' && draft.has(cluster, build)
        ? { progress, isNew: draft.stop(cluster).build === build }
        : [];
    });
    const count = passed.filter(({ isNew }) => isNew).length;
    this.#size = draft.ring(name).batchSize ?? Math.max(1, GROWTH * count);
    this.#proofs = new Set(passed.map(({ progress }) => progress.proved));
    this.#hasBegun = count > 0;
  }

  /** Until workloads have run on a new node in this ring, only one cluster's nodes are put at risk. */
  #isUnproved({ cluster, change: { nodeMark } }: Candidate): boolean {
    return !!nodeMark && !this.#proofs.has(nodeMark) && (hasNodes(this.draft, cluster) || !this.#hasBegun);
  }

  fits(candidate: Candidate): boolean {
    return this.#taken < this.#size && !(this.#hasUnproved && this.#isUnproved(candidate));
  }

  take(candidate: Candidate): void {
    this.#taken++;
    this.#hasUnproved ||= this.#isUnproved(candidate);
  }
}

/**
 * What keeps a cluster that is not Ready from a build, unless a person names it. Another has to have passed on that
 * build, and a change of nodes that is its alone waits until it can be probed.
 */
function findUnreadyWait(draft: Draft, candidate: Candidate): Obstacle['kind'] | undefined {
  const { cluster, build } = candidate;
  if (draft.wishFor(cluster, build)?.isNamed) return undefined;
  const isShown = (other: FleetCluster): boolean =>
    draft.entry(other).progress.phase === 'passed' && draft.stop(other).build === build;
  if (!draft.build(build)?.passed.includes(cluster.ring) && !draft.members.some(isShown)) return 'blocked';
  return isProbedElsewhere(draft, candidate) ? undefined : 'putOff';
}

/** Takes one through the steps. `stays` is for one that keeps its place in the batch, which then waits for it. */
function admit(draft: Draft, offered: Candidate): Candidate | 'stays' | undefined {
  const { cluster } = offered;
  const result = takeSteps(BEFORE, draft, offered);
  noteCheck(draft, cluster, result);
  if (result.result === 'waiting') {
    draft.obstruct(cluster, result.kind, result.cause);
    return result.kind === 'blocked' ? 'stays' : undefined;
  }
  // A check that fails before the change makes the cluster count as not Ready.
  const isUnready = offered.condition === 'unready' || (offered.condition === 'ready' && result.result === 'failed');
  if (!isUnready) return offered;
  const wait = findUnreadyWait(draft, offered);
  if (!wait) return { ...offered, condition: 'unready' };
  draft.obstruct(
    cluster,
    wait,
    result.result === 'failed' ? result.cause : { type: 'unready', why: draft.health(cluster).why },
  );
  return undefined;
}

/** A batch has one build: the oldest that some cluster may have now. */
function chooseBatch(draft: Draft, ring: RingState, candidates: readonly Candidate[]): Candidate[] {
  const batch: (Candidate | 'stays')[] = [];
  const ranked = sortBy([...candidates], [({ build }) => build, (each) => rank(draft, each)]);
  for (const own of groupBy(ranked, ({ build }) => String(build)).values()) {
    const room = batch.length ? undefined : new Room(draft, ring, own[0].build);
    for (const each of own) {
      const admitted = room?.fits(each)
        ? admit(draft, each)
        : draft.obstruct(each.cluster, 'blocked', { type: 'turn' });
      if (!admitted) continue;
      room?.take(each);
      batch.push(admitted);
    }
  }
  return batch.includes('stays') ? [] : (batch as Candidate[]);
}

function give(draft: Draft, { cluster, build, change, condition }: Candidate, batch: number): void {
  const { key, ring } = cluster;
  const { stops } = draft.entry(cluster);
  // The builds that it was in trouble on will never be shown to work.
  const doubted = condition === 'mend' ? stops.find(({ settled }) => !settled) : undefined;
  if (doubted) draft.emit({ type: 'ended', first: doubted.build, last: build - 1, end: 'superseded' });
  const { revision, state, nodeMark } = change;
  const stop = {
    build,
    version: draft.version(cluster, build) ?? '',
    revision,
    state,
    replacesNodes: !!nodeMark || undefined,
  };
  const earlierReplacement = findEarlierReplacement(draft, cluster, change);
  const progress = { ...beginVerifying(draft, cluster, batch, 'healthy'), earlierReplacement } as Progress;
  draft.emit({
    type: 'given',
    key,
    stop,
    progress: condition === 'unready' ? { phase: 'aside', ring, why: 'unready' } : progress,
  });
}

/** Sees to the probe that is on the branch, which is this candidate's. Says whether it has ended. */
function concludeProbe(draft: Draft, { cluster, build }: Candidate, running: NonNullable<Ledger['probe']>): boolean {
  const outcome = awaitProbe(draft, cluster, running);
  if (outcome.result === 'waiting') {
    draft.obstruct(cluster, outcome.kind, outcome.cause);
    return false;
  }
  const { progress } = outcome;
  const hasPassed = progress.result === 'Passed';
  const passed = hasPassed ? running.trials.map(({ digest }) => trialKey(draft, cluster, digest)) : undefined;
  draft.emit({ type: 'probeEnded', key: cluster.key, passed });
  const blame = { before: draft.stop(cluster), blamed: [{ build, version: draft.version(cluster, build) ?? '' }] };
  if (!hasPassed)
    recordFailure(draft, cluster, blame, { type: 'probe', trial: running.trials[progress.trial]?.label, progress });
  return true;
}

export type Outcome = 'idle' | 'probing' | 'stepped';

/** One probe runs at a time. `probing` says that the one on the branch is still wanted. */
function probe(draft: Draft, candidate: Candidate): Outcome | undefined {
  const { cluster, build } = candidate;
  // One that is not Ready gets a change that others have proved. If a person names it, it is probed all the same.
  const trials =
    candidate.condition !== 'unready' || draft.wishFor(cluster, build) ? findDueTrials(draft, candidate) : undefined;
  if (!trials) return undefined;
  const running = draft.ledger.probe;
  if (
    running?.cluster === cluster.key &&
    running.trials.every(({ digest }) => trials.some((each) => each.digest === digest))
  )
    return concludeProbe(draft, candidate, running) ? 'stepped' : 'probing';
  if (running) {
    draft.obstruct(cluster, 'blocked', { type: 'turn' });
    return 'idle';
  }
  const id = `p${shortHash(JSON.stringify([draft.nowText, cluster.key, trials]))}`;
  draft.emit({
    type: 'probeBegan',
    key: cluster.key,
    build,
    probe: { id, cluster: cluster.key, since: draft.nowText, trials },
  });
  return 'stepped';
}

export function advanceRing(draft: Draft, ring: RingState, candidates: readonly Candidate[]): Outcome {
  const batch = chooseBatch(draft, ring, candidates);
  const [first] = batch;
  if (!first) return 'idle';
  const { name, target } = ring;
  if (first.build === target && draft.ledger.candidates[name] !== target)
    draft.emit({ type: 'begun', ring: name, build: target });
  for (const candidate of batch) {
    const { length } = draft.ledger.probed;
    const outcome = probe(draft, candidate);
    // A probe that has passed is followed at once by the next, or by its batch.
    if (outcome) return draft.ledger.probed.length > length ? advanceRing(draft, ring, candidates) : outcome;
  }
  const number = draft.ledger.batch + 1;
  for (const candidate of batch) give(draft, candidate, number);
  return 'stepped';
}
