// The team's own checks, from `rollout.checks`.
import type { Draft } from '../model/draft.ts';
import type { FleetCluster } from '../model/state.ts';
import { PASSED, waiting, type Offer, type Step, type StepResult, type Waiting, type Watched } from './step.ts';

/** A check that fails says more than one that has no answer. `unanswered` is how long to wait for that. */
export function runChecks(draft: Draft, cluster: FleetCluster, build: number, unanswered: Waiting['kind']): StepResult {
  const causes = (draft.ring(cluster.ring).checks ?? []).map(
    (name) => ({ type: 'check', name, look: draft.state.facts.check(cluster, name, build) }) as const,
  );
  const failing = causes.find(({ look }) => look?.result === 'failed');
  if (failing) return { result: 'failed', blame: 'change', cause: failing, at: failing.look?.at };
  const open = causes.find(({ look }) => look?.result !== 'passed');
  return open ? waiting(unanswered, open) : PASSED;
}

export const checksBefore: Step<Offer> = (draft, { cluster, build }) => runChecks(draft, cluster, build, 'blocked');

export const checksAfter: Step<Watched> = (draft, { cluster }) =>
  runChecks(draft, cluster, draft.stop(cluster).build, 'moving');
