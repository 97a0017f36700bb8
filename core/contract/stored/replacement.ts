// The guard's progress as it was stored before it had `oldNodes`.
import type { ReplacementProgress } from '../replacement.ts';

const EARLIER_MAX_BASELINE = 300;

/** Its `proved` stood for one node, and not for every workload. */
export function upgradeProgress(stored: ReplacementProgress): ReplacementProgress {
  if (stored.oldNodes !== undefined || stored.state === 'Finished') return stored;
  return { ...stored, oldNodes: 0, proved: undefined, isPartial: stored.baseline.length >= EARLIER_MAX_BASELINE };
}
