// Where a fleet's rollout stands. It asks the rollout's own decision, so it cannot disagree with the next run.
import { groupBy } from '../../core/base/collections.ts';
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import { lastStop, newestBuild, type Progress } from '../../core/contract/ledger.ts';
import { NONE } from '../../core/contract/selector.ts';
import type { Observe } from '../../delivery/observe/observer.ts';
import type { ClusterStatus } from '../../delivery/observe/rows.ts';
import type { Commit } from '../../delivery/rollout/model/decision.ts';
import type { FleetCluster, Request, RolloutState } from '../../delivery/rollout/model/state.ts';
import { describeCause } from '../../delivery/rollout/report/causes.ts';
import { describeCommit } from '../../delivery/rollout/report/commits.ts';
import { describePause, describeRefusals, describeRest, describeWait } from '../../delivery/rollout/report/endings.ts';
import type { BranchLoader, BranchState } from '../../delivery/rollout/run/load.ts';
import { decide } from '../../delivery/rollout/schedule/decide.ts';

export type Stage = 'current' | 'changing' | 'waiting' | 'failed';

export interface RolloutOverview {
  readonly state: 'idle' | 'under way' | 'paused' | 'halted';
  readonly message: string;
  readonly rings: readonly ({ readonly name: string } & Record<Stage, number>)[];
}

/** Where one cluster stands, with words for any but `current`. */
export interface ClusterStage {
  readonly stage: Stage;
  readonly words?: string;
  /** The one that the branch has. */
  readonly revision?: string;
}

const PHASES: Partial<Record<Progress['phase'], ClusterStage>> = {
  verifying: { stage: 'changing', words: 'being verified' },
  aside: { stage: 'changing', words: 'changed, and not yet Ready' },
  failed: { stage: 'failed', words: 'has a change that failed' },
  returning: { stage: 'failed', words: 'being rolled back' },
  draining: { stage: 'changing', words: 'being drained' },
};

const LOOKING: Request = { goal: 'forward', consent: NONE, allowRemove: NONE };

function findStage({ ledger, newBuild, facts }: RolloutState, { key }: FleetCluster): ClusterStage {
  const entry = ledger.clusters[key];
  if (!entry) return { stage: 'waiting', words: 'waits its turn' };
  const { version, revision } = lastStop(entry);
  const own = PHASES[entry.progress.phase];
  if (own) return { ...own, revision };
  if (version === facts.version(key, (newBuild ?? newestBuild(ledger))?.number ?? 0))
    return { stage: 'current', revision };
  return {
    stage: 'waiting',
    revision,
    words: entry.failure?.isOpen ? 'kept from a change that failed' : 'waits its turn',
  };
}

/** By key. */
export const findStages = (loader: BranchLoader, branch: BranchState): Promise<Map<string, ClusterStage>> =>
  loader.facts.resolve(
    loader.toState(branch, LOOKING, () => ({})),
    (state) => new Map(state.clusters.map((cluster) => [cluster.key, findStage(state, cluster)])),
  );

type Position = Pick<RolloutOverview, 'state' | 'message'>;

/** The events that change a cluster's files. */
const MOVES = ['given', 'probeBegan', 'added', 'removed', 'sentBack', 'refreshed', 'braked'];
const MAX_LOOKS_AHEAD = 4;

function describeNextCommit(commit: Commit, state: RolloutState): Position {
  const failed = commit.events.find((event) => event.type === 'failed');
  if (failed) return { state: 'halted', message: failed.failure.message };
  return {
    state: 'under way',
    message: `The next run of rollout will commit: ${describeCommit(commit, state).subject}.`,
  };
}

/** What the next run would only note in the ledger says nothing of where the rollout stands, so this looks past it. */
function findPosition(state: RolloutState, looks = 0): Position {
  const decision = decide(state);
  if (decision.type === 'refused')
    return { state: 'halted', message: describeRefusals(decision.refusals, state).join('\n') };
  if (decision.type === 'commit') {
    const types = decision.events.map(({ type }) => type);
    if (looks >= MAX_LOOKS_AHEAD || types.some((type) => [...MOVES, 'failed', 'finished'].includes(type)))
      return describeNextCommit(decision, state);
    const newBuild = types.includes('built') ? undefined : state.newBuild;
    return findPosition({ ...state, ledger: decision.ledger, newBuild, isRestored: false }, looks + 1);
  }
  if (decision.type !== 'wait') {
    const states = { halted: 'halted', paused: 'paused', completed: 'idle', rolledBack: 'idle' } as const;
    return { state: states[decision.type], message: describeRest(decision, state) };
  }
  const { what, why } = describeWait(decision, state.now);
  const approvals = decision.obstacles.flatMap(({ cause }) =>
    cause.type === 'approval' ? describeCause(cause, '', state.now) : [],
  );
  const lines = [{ what, why }, ...approvals].map(
    (each) => `Waiting for ${each.what}${each.why ? `: ${each.why}` : '.'}`,
  );
  return { state: 'under way', message: [...new Set(lines)].join('\n') };
}

/** What only the ledger knows: a pause, and what the last run saw of the team's checks. */
function listNotes({ ledger, clusters }: BranchState): string[] {
  const checks = clusters.flatMap(({ key, name }) => {
    const check = ledger.clusters[key]?.check;
    return check ? `${name}: ${check}` : [];
  });
  const remedy = 'Mend that, and run hcp-karpenter rollout DIR. To undo the change, run hcp-karpenter rollback DIR.';
  return [describePause({ ledger }) ?? [], checks.slice(0, 5), checks.length ? remedy : []].flat();
}

export async function overviewRollout(
  loader: BranchLoader,
  branch: BranchState,
  rows: readonly ClusterStatus[],
): Promise<RolloutOverview> {
  const byName = new Map(rows.flatMap((row) => (row.syncedRevision ? [[row.id, row] as const] : [])));
  const observe: Observe = (entry) => ({ row: byName.get(qualifiedName(entry)) ?? byName.get(entry.id) });
  const known = loader.toState(branch, LOOKING, observe);
  const stages = await findStages(loader, branch);
  const byRing = groupBy(branch.clusters, ({ ring }) => ring);
  const rings = known.policy.rings.flatMap(({ name }) => {
    const own = byRing.get(name)?.map(({ key }) => stages.get(key)?.stage) ?? [];
    const having = (stage: Stage): number => own.filter((each) => each === stage).length;
    return own.length
      ? {
          name,
          current: having('current'),
          changing: having('changing'),
          waiting: having('waiting'),
          failed: having('failed'),
        }
      : [];
  });
  const idle: Position = { state: 'idle', message: 'The branch has all that the fleet directory says.' };
  const { state, message } = branch.isIdle ? idle : await loader.facts.resolve(known, findPosition);
  const isPaused = !!branch.ledger.pause && state !== 'halted';
  return {
    state: isPaused ? 'paused' : state,
    message: [...new Set([message, ...listNotes(branch)])].join('\n'),
    rings,
  };
}
