// Where a fleet's rollout stands. It asks the rollout's own decision, so it cannot disagree with the next run.
import { groupBy } from '../../core/base/collections.ts';
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import { findFailure, type Ledger } from '../../core/contract/ledger.ts';
import { resolvePolicy } from '../../inventory/rollout.ts';
import type { Observe } from '../../delivery/observe/observer.ts';
import type { ClusterStatus } from '../../delivery/observe/rows.ts';
import type { Job } from '../../delivery/publish/job.ts';
import type { BranchState } from '../../delivery/rollout/commits.ts';
import { decide } from '../../delivery/rollout/decide.ts';
import { isIdle, toRolloutState } from '../../delivery/rollout/run.ts';
import type { Decision, FleetCluster } from '../../delivery/rollout/state.ts';

export type Stage = 'current' | 'changing' | 'waiting' | 'failed';

export interface RolloutOverview {
  readonly state: 'idle' | 'under way' | 'halted';
  readonly message: string;
  readonly rings: readonly ({ readonly name: string } & Record<Stage, number>)[];
}

const PHASES = {
  applying: 'applying its change',
  waiting: 'waiting for a window or a hold',
  soaking: 'soaking',
  failed: 'has a change that failed',
  returning: 'being rolled back',
  draining: 'being drained',
};

/** Where one cluster stands, with words for any but `current`. */
export function findStage({ key, pending }: FleetCluster, ledger: Ledger): { stage: Stage; words?: string } {
  const { phase } = ledger.clusters[key] ?? {};
  if (phase)
    return { stage: phase === 'failed' || phase === 'returning' ? 'failed' : 'changing', words: PHASES[phase] };
  if (!pending) return { stage: 'current' };
  return {
    stage: 'waiting',
    words: findFailure(ledger, pending.change) ? 'kept from a change that failed' : 'waits its turn',
  };
}

function describeDecision(decision: Decision, { ledger }: BranchState): Pick<RolloutOverview, 'state' | 'message'> {
  if (decision.type === 'wait')
    return {
      state: 'under way',
      message: `Waiting for ${decision.what}${decision.detail ? `: ${decision.detail}` : '.'}`,
    };
  if (decision.type === 'end')
    return { state: decision.outcome === 'completed' ? 'idle' : 'halted', message: decision.message };
  const failure = decision.ledger.failures.at(ledger.failures.length);
  return failure
    ? { state: 'halted', message: failure.message }
    : { state: 'under way', message: `The next run of rollout will commit: ${decision.subject}.` };
}

export function overviewRollout(branch: BranchState, job: Job, rows: readonly ClusterStatus[]): RolloutOverview {
  const byName = new Map(rows.flatMap((row) => (row.syncedRevision ? [[row.id, row] as const] : [])));
  const observe: Observe = (entry) => ({ row: byName.get(qualifiedName(entry)) ?? byName.get(entry.id) });
  const byRing = groupBy(branch.survey.clusters, ({ ring }) => ring);
  const rings = resolvePolicy(job.rollout).rings.flatMap(({ name }) => {
    const stages = byRing.get(name)?.map((cluster) => findStage(cluster, branch.ledger).stage) ?? [];
    const having = (stage: Stage): number => stages.filter((each) => each === stage).length;
    return stages.length
      ? [
          {
            name,
            current: having('current'),
            changing: having('changing'),
            waiting: having('waiting'),
            failed: having('failed'),
          },
        ]
      : [];
  });
  if (isIdle(branch)) return { state: 'idle', message: 'The branch has all that the fleet directory says.', rings };
  // What the next run would only note in the ledger says nothing of where the rollout stands, so this looks past it.
  let state = toRolloutState(branch, job, { consent: () => false }, observe);
  let decision = decide(state);
  for (
    let i = 0;
    i < 3 &&
    decision.type === 'commit' &&
    !decision.actions.length &&
    decision.ledger.failures.length === branch.ledger.failures.length;
    i++
  ) {
    state = { ...state, ledger: decision.ledger, ledgerIsLost: false };
    decision = decide(state);
  }
  return { ...describeDecision(decision, branch), rings };
}
