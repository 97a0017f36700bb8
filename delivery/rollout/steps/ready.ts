import { MINUTE_MS } from '../../../core/base/clock.ts';
import { PASSED, waiting, type Step, type Watched } from './step.ts';

/** Pods restart, and boot data is made, while a revision is applied. A fault counts only after that, or after this long. */
export const TIME_TO_APPLY_MS = 5 * MINUTE_MS;

/** The cluster reports its revision, and is as its state asks. */
export const ready: Step<Watched> = (draft, { cluster, progress }) => {
  const { state, why } = draft.health(cluster);
  if (state === 'healthy') return PASSED;
  if (state === 'held') return waiting('indefinite', { type: 'held', why });
  const cause = { type: progress.phase === 'returning' ? 'return' : 'ready', why } as const;
  const hasHadItsTime =
    draft.row(cluster)?.revision === draft.stop(cluster).revision ||
    draft.elapsedMs(progress.clock.since) >= draft.graceMs(TIME_TO_APPLY_MS);
  if (!hasHadItsTime || state === 'silent' || state === 'unseen') return waiting('moving', cause);
  return { result: 'failed', cause, blame: state === 'tenant' ? 'tenant' : 'change' };
};
