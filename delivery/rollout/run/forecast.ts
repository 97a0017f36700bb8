// What `rollout --plan` says. It runs the rollout's own decisions in a world in which all goes well.
import { isoTime, SECOND_MS } from '../../../core/base/clock.ts';
import { qualifiedName } from '../../../core/contract/cluster-names.ts';
import { filesOf, lastStop, type Ledger, type LedgerEntry } from '../../../core/contract/ledger.ts';
import { EVERY } from '../../../core/contract/selector.ts';
import { planCluster } from '../../builds/change.ts';
import type { Observation, Observe } from '../../observe/observer.ts';
import type { ClusterStatus } from '../../observe/rows.ts';
import { countNodes } from '../../plan/cluster-plan.ts';
import { addCounts, NO_NODES } from '../../plan/pool-plan.ts';
import type { ChangeAction, NodeCounts } from '../../plan/report.ts';
import type { Commit, Decision, Rest } from '../model/decision.ts';
import type { FleetCluster, RolloutState } from '../model/state.ts';
import { transition, type Event, type EventOf } from '../model/transition.ts';
import { describeRefusals, describeWait } from '../report/endings.ts';
import { decide } from '../schedule/decide.ts';
import type { BranchLoader } from './load.ts';
import { toEnding, type Ending } from './run.ts';

type Known = Omit<RolloutState, 'facts'>;

export interface ForecastCluster {
  readonly name: string;
  readonly action: ChangeAction;
  readonly ready: boolean;
  /** Absent if the change affects its nodes, and no status says how many it has. */
  readonly nodes?: NodeCounts;
}

export interface ForecastBatch {
  readonly ring: string;
  readonly probes: readonly { readonly cluster: string; readonly trials: readonly string[] }[];
  readonly clusters: readonly ForecastCluster[];
  readonly soakSeconds: number;
  readonly waitForNodes: boolean;
  /** The names of the team's checks, which a plan takes to pass. */
  readonly checks?: readonly string[];
  /** Set if a window has to open first, and if a person has to approve. */
  readonly notBefore?: string;
  readonly needsApproval?: boolean;
}

export interface Forecast {
  readonly batches: readonly ForecastBatch[];
  /** Of the clusters whose counts are known. */
  readonly nodes: NodeCounts;
  /** The clusters that are published already, and have yet to pass their gate. */
  readonly awaited: readonly string[];
  readonly putOff: readonly string[];
  readonly halted?: string;
  readonly refusals: readonly string[];
}

/** The row of a cluster that runs what the ledger says, and is well. */
function imagineRow(entry: LedgerEntry, seen?: ClusterStatus): ClusterStatus {
  const { revision, state, build } = lastStop(entry);
  const reason =
    entry.progress.phase === 'draining'
      ? 'Drained'
      : { active: 'Ready', detached: 'Detached', draining: 'Drained' }[state];
  const replacement = { changedAt: `build ${build}`, state: 'Finished', proved: true };
  const well = {
    ready: reason === 'Ready',
    reason,
    agentAlive: true,
    revision,
    syncedRevision: revision,
    nodesCurrentSince: 'then',
  };
  return { nodes: 1, ...seen, ...well, replacement, pools: [], unlistedPools: undefined } as unknown as ClusterStatus;
}

/** For a plan that asks no cluster: each runs what the branch has, and has nodes. */
export const assumeReady =
  ({ clusters }: Ledger): Observe =>
  (place) => {
    const entry = clusters[qualifiedName(place)];
    return entry ? { row: imagineRow(entry) } : {};
  };

/** Every cluster takes what it is given and is then Ready. One that has been given nothing stays as it is seen. */
function imagine(first: Known, { clusters, probe }: Ledger, changed: ReadonlySet<string>): Observe {
  const rows = new Map<string, Observation>();
  const observe = (key: string, seen: Observation): Observation => {
    const entry = clusters[key];
    const isMoving = entry && (changed.has(key) || !['settled', 'aside', 'failed'].includes(entry.progress.phase));
    const row = isMoving ? imagineRow(entry, seen.row) : seen.row;
    if (!row) return seen;
    return {
      row:
        probe?.cluster === key
          ? ({ ...row, probe: { id: probe.id, result: 'Passed', removed: true } } as ClusterStatus)
          : row,
    };
  };
  return (place) => {
    const key = qualifiedName(place);
    const observation = rows.get(key) ?? observe(key, first.observe(place));
    rows.set(key, observation);
    return observation;
  };
}

interface Step extends Pick<ForecastBatch, 'notBefore' | 'needsApproval'> {
  readonly before: Ledger;
  readonly commit: Commit;
}

class Imagination {
  readonly steps: Step[] = [];
  readonly #changed = new Set<string>();
  #waited: Pick<Step, 'notBefore' | 'needsApproval'> = {};
  #state: Known;

  constructor(
    private readonly loader: BranchLoader,
    private readonly first: Known,
  ) {
    this.#state = first;
  }

  async run(): Promise<Partial<Ending> & { refusals?: string[] }> {
    for (;;) {
      const observe = imagine(this.first, this.#state.ledger, this.#changed);
      const { decision, state } = await decideUnchecked(this.loader, { ...this.#state, observe });
      if (decision.type === 'refused') return { refusals: describeRefusals(decision.refusals, state) };
      if (decision.type === 'commit') this.#land(decision);
      else if (decision.type !== 'wait') return toEnding(decision, state);
      else if (!this.#wait(decision)) {
        const { what, why } = describeWait(decision, state.now);
        return { outcome: 'halted', message: `It would wait for ${what}. ${why}` };
      }
    }
  }

  #land(commit: Commit): void {
    const { ledger: before, request } = this.#state;
    this.steps.push({ commit, before, ...this.#waited });
    for (const event of commit.events)
      if (event.type === 'given' || event.type === 'added' || event.type === 'refreshed') this.#changed.add(event.key);
    if (commit.events.some(({ type }) => type === 'given')) this.#waited = {};
    const hasOtherChanges = this.#state.hasOtherChanges && !commit.events.some(({ type }) => type === 'finished');
    const newBuild = commit.events.some(({ type }) => type === 'built') ? undefined : this.#state.newBuild;
    const landed = { ledger: commit.ledger, newBuild, hasOtherChanges, isRestored: false, hasBranch: true };
    this.#state = { ...this.#state, ...landed, request: { ...request, act: undefined } };
  }

  /** Says whether the wait has an end. */
  #wait({ obstacles, until = this.#state.now }: Rest): boolean {
    const { now, ledger, policy } = this.#state;
    const approval = obstacles.flatMap(({ cause }) => (cause.type === 'approval' ? cause : []))[0];
    if (approval) {
      const approved = { ...ledger };
      transition(approved, { type: 'approved', build: approval.build, ring: approval.ring, by: '', at: '' });
      this.#waited = { ...this.#waited, needsApproval: true };
      this.#state = { ...this.#state, ledger: approved };
      return true;
    }
    const isForWindow =
      Number.isFinite(until) && obstacles.some(({ cause }) => cause.type === 'window' && cause.opensAt === until);
    if (isForWindow) this.#waited = { ...this.#waited, notBefore: isoTime(until) };
    this.#state = { ...this.#state, now: until > now ? until : now + policy.timeoutSeconds * SECOND_MS };
    return (
      Number.isFinite(until) && !obstacles.some(({ cause, kind }) => cause.type === 'held' && kind === 'indefinite')
    );
  }
}

/** A plan runs no check, and takes each to pass. */
const decideUnchecked = (loader: BranchLoader, known: Known): Promise<{ decision: Decision; state: RolloutState }> =>
  loader.facts.resolve(known, (asked) => {
    const state = {
      ...asked,
      facts: { ...asked.facts, check: () => ({ result: 'passed', detail: '', at: asked.now }) as const },
    };
    return { decision: decide(state), state };
  });

type ReadRow = (cluster: FleetCluster) => ClusterStatus | undefined;

async function countReplaced(
  loader: BranchLoader,
  { before, commit }: Step,
  { key, stop }: EventOf<'given'>,
  row?: ClusterStatus,
): Promise<NodeCounts | undefined> {
  if (!stop.replacesNodes) return NO_NODES;
  if (!row?.pools) return undefined;
  const builds = [...before.builds, ...commit.ledger.builds];
  const from = await loader.shelf.openFiles(builds, filesOf(lastStop(before.clusters[key] as LedgerEntry)));
  return countNodes(await planCluster(key, from, await loader.shelf.openFiles(builds, stop.build)), row);
}

async function countFor(
  loader: BranchLoader,
  step: Step,
  event: Event,
  row?: ClusterStatus,
): Promise<NodeCounts | undefined> {
  if (event.type === 'given') return countReplaced(loader, step, event, row);
  if (event.type !== 'removed' || step.before.clusters[event.key]?.progress.phase !== 'draining') return NO_NODES;
  return row && { ...NO_NODES, removed: row.nodes ?? 0, vcpus: row.vcpus ?? 0 };
}

const ACTIONS: Partial<Record<Event['type'], ChangeAction>> = {
  given: 'changed',
  refreshed: 'changed',
  added: 'added',
  removed: 'removed',
};

function describeGate(
  { policy, request }: Known,
  ring: string,
  isGated: boolean,
): Pick<ForecastBatch, 'ring' | 'soakSeconds' | 'waitForNodes' | 'checks'> {
  const {
    soakSeconds = 0,
    waitForNodes = false,
    checks,
  } = policy.rings.find(({ name }) => isGated && name === ring) ?? {};
  return { ring, soakSeconds: request.urgent ? 0 : soakSeconds, waitForNodes, checks };
}

async function listBatches(
  loader: BranchLoader,
  steps: readonly Step[],
  state: Known,
  readRow: ReadRow,
): Promise<ForecastBatch[]> {
  const byKey = new Map(state.clusters.map((cluster) => [cluster.key, cluster]));
  const batches: ForecastBatch[] = [];
  let probes: ForecastBatch['probes'][number][] = [];
  for (const step of steps) {
    const { commit, notBefore, needsApproval } = step;
    const moves = commit.events.flatMap((event) => {
      const action = ACTIONS[event.type];
      const cluster = byKey.get('key' in event ? (event.key ?? '') : '');
      if (event.type === 'probeBegan')
        probes.push({ cluster: cluster?.name ?? '', trials: event.probe?.trials.map(({ label }) => label) ?? [] });
      return action && cluster ? { event, action, cluster } : [];
    });
    const last = moves.at(-1);
    if (!last) continue;
    const clusters: ForecastCluster[] = [];
    for (const { event, action, cluster } of moves)
      clusters.push({
        name: cluster.name,
        action,
        ready: !!state.observe(cluster.entry).row?.ready,
        nodes: await countFor(loader, step, event, readRow(cluster)),
      });
    batches.push({
      ...describeGate(state, last.cluster.ring, last.event.type === 'given'),
      probes,
      clusters,
      notBefore,
      needsApproval,
    });
    probes = [];
  }
  return batches;
}

export async function forecastRollout(loader: BranchLoader, known: Known, readRow: ReadRow): Promise<Forecast> {
  // The batches are shown also if the rollout would be refused.
  const { decision, state } = await decideUnchecked(loader, known);
  const imagination = new Imagination(loader, {
    ...known,
    refusals: [],
    request: { ...known.request, consent: EVERY },
  });
  const ending = await imagination.run();
  const batches = await listBatches(loader, imagination.steps, known, readRow);
  const refusals = decision.type === 'refused' ? describeRefusals(decision.refusals, state) : known.refusals;
  const isAwaited = ({ key }: FleetCluster): boolean =>
    !['settled', 'passed', undefined].includes(known.ledger.clusters[key]?.progress.phase);
  return {
    batches,
    nodes: addCounts(batches.flatMap(({ clusters }) => clusters.flatMap(({ nodes }) => nodes ?? []))),
    awaited: known.clusters.filter(isAwaited).map(({ name }) => name),
    putOff: ending.putOff ?? [],
    halted: ending.outcome === 'halted' || known.ledger.pause ? ending.message : undefined,
    refusals: [...new Set([...refusals, ...(ending.refusals ?? [])])],
  };
}
