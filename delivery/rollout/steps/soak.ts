// A batch has to stay well for a while. That is timed by the rollout's own clock, since an agent's may be wrong.
import { SECOND_MS } from '../../../core/base/clock.ts';
import { findCondition } from '../../../clients/kube/resources.ts';
import type { Draft } from '../model/draft.ts';
import type { FleetCluster } from '../model/state.ts';
import { findReplacement } from './nodes.ts';
import { PASSED, waiting, type Step, type Watched } from './step.ts';

/** Karpenter marks nodes as drifted a moment after it has seen their class change. */
const DRIFT_DELAY_SECONDS = 15;

export const readReadyMark = (draft: Draft, cluster: FleetCluster): string | undefined =>
  findCondition(draft.row(cluster)?.conditions, 'Ready')?.lastTransitionTime;

export function soakMs(draft: Draft, watched: Watched): number {
  const { cluster, progress } = watched;
  const { build, replacesNodes } = draft.stop(cluster);
  if (draft.wishFor(cluster, build)?.isUrgent) return 0;
  const { soakSeconds, waitForNodes } = draft.ring(progress.ring);
  const isUnguarded = !!draft.row(cluster)?.nodes && !findReplacement(draft, watched);
  return SECOND_MS * Math.max(soakSeconds, replacesNodes && (waitForNodes || isUnguarded) ? DRIFT_DELAY_SECONDS : 0);
}

/** When its soak began, unless there has been a break in its readiness since, also one that no run was there to see. */
export function findSoakStart(draft: Draft, { cluster, progress }: Watched): string | undefined {
  const soak = progress.phase === 'verifying' ? progress.soak : undefined;
  return soak?.readyMark === readReadyMark(draft, cluster) ? soak?.since : undefined;
}

export const soak: Step<Watched> = (draft, watched) => {
  const remainingMs = soakMs(draft, watched) - draft.elapsedMs(findSoakStart(draft, watched));
  const cause = { type: 'soak', ring: watched.progress.ring, endsAt: draft.state.now + remainingMs } as const;
  return remainingMs > 0 ? waiting('moving', cause) : PASSED;
};
