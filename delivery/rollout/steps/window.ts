import { nextOpening } from '../../../core/contract/windows.ts';
import { PASSED, waiting, type Offer, type Step } from './step.ts';

/** A change of nodes begins only when they may be replaced, by the newest build's windows and freezes. */
export const window: Step<Offer> = (draft, { cluster, build, change }) => {
  if (!change.nodeMark || draft.wishFor(cluster, build)?.isUrgent) return PASSED;
  const { now } = draft.state;
  const opensAt = nextOpening(draft.changeTo(cluster, draft.newest).replacement, now);
  return opensAt <= now ? PASSED : waiting('indefinite', { type: 'window', opensAt });
};
