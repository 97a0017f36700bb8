// A fleet's rollout settings with their defaults, and which ring a cluster is in.
import { SECOND_MS } from '../../core/base/clock.ts';
import type { Match, Pace, RolloutSettings } from '../../inventory/cluster.ts';

export interface Ring extends Required<Pace> {
  readonly name: string;
  readonly match?: Match;
}

export interface Policy {
  /** In order. The last takes every cluster that is left. */
  readonly rings: readonly Ring[];
  readonly timeoutMs: number;
  readonly probe: NonNullable<RolloutSettings['probe']>;
}

const DEFAULT_PACE: Required<Pace> = { batchSize: Infinity, soakSeconds: 0, maxUnhealthy: 0, waitForNodes: false };

export function policyOf({
  rings = [],
  timeoutSeconds = 1800,
  probe = 'first',
  ...pace
}: RolloutSettings = {}): Policy {
  const last = { name: rings.length ? 'rest' : 'all' };
  return {
    rings: [...rings, last].map((ring) => ({ ...DEFAULT_PACE, ...pace, ...ring })),
    timeoutMs: timeoutSeconds * SECOND_MS,
    probe,
  };
}

/** A ring that the record names may since have left the settings. It then has the default pace. */
export const ringNamed = ({ rings }: Policy, name: string): Ring =>
  rings.find((ring) => ring.name === name) ?? { ...DEFAULT_PACE, name };
