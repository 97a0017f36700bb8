// What `rollout --plan` says. It runs the rollout's own decisions in a world in which all goes well.
import { isoTime } from '../../core/base/clock.ts';
import type { Ledger } from '../../core/contract/ledger.ts';
import type { Observation, Observe } from '../observe/observer.ts';
import type { ClusterStatus } from '../observe/rows.ts';
import { countNodes, planNodes } from '../plan/cluster-plan.ts';
import { addCounts, NO_NODES } from '../plan/pool-plan.ts';
import type { ChangeAction, NodeCounts } from '../plan/report.ts';
import type { BranchState } from './commits.ts';
import { decide } from './decide.ts';
import type { Commit, Ending, FleetCluster, RolloutState } from './state.ts';
import { applyCommit } from './survey.ts';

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
  /** Set if a window has to open first. */
  readonly notBefore?: string;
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

/** Every cluster takes what it is given and is then Ready. One that has been given nothing stays as `seen` has it. */
function imagine(cluster: FleetCluster, { clusters, probe }: Ledger, seen: Observation): Observation {
  const { key, revision, entry } = cluster;
  const { phase, tried } = clusters[key] ?? {};
  const passed = probe?.cluster === key ? { probe: { id: probe.id, result: 'Passed', removed: true } } : {};
  if (!phase && !tried) return seen.row ? { row: { ...seen.row, ...passed } as ClusterStatus } : seen;
  const isDraining = phase === 'draining' || entry.state === 'draining';
  const reason = isDraining ? 'Drained' : { active: 'Ready', detached: 'Detached', draining: '' }[entry.state];
  const replacement = { changedAt: `batch ${tried?.batch}`, proved: true };
  const outcome = {
    ready: reason === 'Ready',
    reason,
    revision,
    syncedRevision: revision,
    nodesCurrentSince: 'then',
    replacement,
  };
  return { row: { ...seen.row, agentAlive: true, ...outcome, ...passed } as ClusterStatus };
}

/** For a plan that asks no cluster: each runs what the branch has, and has nodes. */
export function assumeReady(clusters: readonly FleetCluster[]): Observe {
  const byPlace = new Map(
    clusters.map((cluster) => [`${cluster.entry.managementCluster}/${cluster.entry.id}`, cluster]),
  );
  return ({ id, managementCluster }) => {
    const cluster = byPlace.get(`${managementCluster}/${id}`);
    if (!cluster || cluster.pending?.action === 'added') return {};
    const { revision, entry } = cluster;
    const reason = { active: 'Ready', detached: 'Detached', draining: 'Drained' }[entry.state];
    return {
      row: {
        id,
        ready: reason === 'Ready',
        reason,
        agentAlive: true,
        revision,
        syncedRevision: revision,
        nodes: 1,
      } as ClusterStatus,
    };
  };
}

interface Step {
  readonly commit: Commit;
  /** Set if the rollout had to wait for a window first. */
  readonly notBefore?: number;
}

function imagineRollout(first: RolloutState, { survey }: BranchState): { steps: Step[]; ending: Ending } {
  const steps: Step[] = [];
  let state = first;
  let notBefore: number | undefined;
  for (;;) {
    const { ledger, clusters, now } = state;
    const byKey = new Map(clusters.map((cluster) => [cluster.key, cluster]));
    const observe: Observe = (entry) => {
      const cluster = byKey.get(`${entry.managementCluster}/${entry.id}`);
      const isUntouched =
        !cluster ||
        (ledger.clusters[cluster.key]?.tried === first.ledger.clusters[cluster.key]?.tried &&
          !ledger.clusters[cluster.key]?.phase);
      const own = isUntouched ? { ...ledger, clusters: {} } : ledger;
      return cluster ? imagine(cluster, own, first.observe(entry)) : first.observe(entry);
    };
    const decision = decide({ ...state, observe });
    if (decision.type === 'end') return { steps, ending: decision };
    if (decision.type === 'commit') {
      steps.push({ commit: decision, notBefore });
      const next = {
        ledger: decision.ledger,
        clusters: applyCommit({ ...survey, clusters }, decision),
        tip: 'imagined',
      };
      state = {
        ...state,
        ...next,
        ledgerIsLost: false,
        hasOtherChanges: false,
        request: { ...state.request, retry: false },
      };
      if (decision.actions.some(({ type }) => type === 'publish')) notBefore = undefined;
    } else {
      const { until = now, what, detail } = decision;
      if (!Number.isFinite(until))
        return { steps, ending: { type: 'end', outcome: 'halted', message: `It would wait for ${what}. ${detail}` } };
      if (what.startsWith('a window')) notBefore = until;
      state = { ...state, now: until > now ? until : now + first.policy.timeoutSeconds * 1000 };
    }
  }
}

type ReadRow = (cluster: FleetCluster) => ClusterStatus | undefined;

async function countFor(
  { key, pending }: FleetCluster,
  { survey, tip }: BranchState,
  row?: ClusterStatus,
): Promise<NodeCounts | undefined> {
  if (pending?.action === 'removed' && pending.removal)
    return row && { ...NO_NODES, removed: row.nodes ?? 0, vcpus: row.vcpus ?? 0 };
  const change = survey.changes.get(key);
  const [plan] = await planNodes(tip.tree, change ? [change] : []);
  return plan ? countNodes(plan, row) : NO_NODES;
}

const describeProbe = ({ actions, ledger }: Commit): ForecastBatch['probes'] =>
  actions.flatMap(({ type, cluster }) =>
    type === 'probe' ? { cluster: cluster.name, trials: ledger.probe?.trials.map(({ label }) => label) ?? [] } : [],
  );

async function listBatches(
  steps: readonly Step[],
  state: RolloutState,
  branch: BranchState,
  readRow: ReadRow,
): Promise<ForecastBatch[]> {
  const describe = async (cluster: FleetCluster): Promise<ForecastCluster> => ({
    name: cluster.name,
    action: cluster.pending?.action ?? 'changed',
    ready: !!state.observe(cluster.entry).row?.ready,
    nodes: await countFor(cluster, branch, readRow(cluster)),
  });
  const batches: ForecastBatch[] = [];
  let probes: ForecastBatch['probes'] = [];
  for (const { commit, notBefore } of steps) {
    probes = [...probes, ...describeProbe(commit)];
    const [first] = commit.actions;
    if (first?.type !== 'publish') continue;
    const clusters: ForecastCluster[] = [];
    for (const { cluster } of commit.actions) clusters.push(await describe(cluster));
    batches.push({
      ...describeGate(state, first.cluster),
      probes,
      clusters,
      notBefore: notBefore ? isoTime(notBefore) : undefined,
    });
    probes = [];
  }
  return batches;
}

export async function forecastRollout(state: RolloutState, branch: BranchState, readRow: ReadRow): Promise<Forecast> {
  // The batches are shown also if the rollout would be refused.
  const refusal = decide(state);
  const request = { ...state.request, consent: () => true };
  const { steps, ending } = imagineRollout({ ...state, refusals: [], request }, branch);
  const batches = await listBatches(steps, state, branch, readRow);
  return {
    batches,
    nodes: addCounts(batches.flatMap(({ clusters }) => clusters.flatMap(({ nodes }) => nodes ?? []))),
    awaited: state.clusters.filter(({ key }) => state.ledger.clusters[key]?.phase).map(({ name }) => name),
    putOff: ending.putOff ?? [],
    halted: ending.outcome === 'halted' ? ending.message : undefined,
    refusals: [
      ...new Set(
        [refusal, ending].flatMap((each) =>
          each.type === 'end' && each.outcome === 'refused' ? each.message.split('\n') : [],
        ),
      ),
    ],
  };
}

function describeGate(
  { policy, request }: RolloutState,
  { ring, pending }: FleetCluster,
): Pick<ForecastBatch, 'ring' | 'soakSeconds' | 'waitForNodes'> {
  const pace = pending?.action === 'changed' ? policy.rings.find(({ name }) => name === ring) : undefined;
  return { ring, soakSeconds: request.urgent ? 0 : (pace?.soakSeconds ?? 0), waitForNodes: !!pace?.waitForNodes };
}
