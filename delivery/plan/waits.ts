// What `diff` says of how a rollout will take a change: that it will wait, or that it leaves the first rings out.
import { isoTime } from '../../core/base/clock.ts';
import { findFreeze, nextOpening } from '../../core/contract/windows.ts';
import type { ClusterPlan } from './cluster-plan.ts';
import type { Notice, RingSummary } from './report.ts';

export function findWindowNotices({ causes, sides }: ClusterPlan, now: number): Notice[] {
  const { replacement } = sides?.now.config ?? {};
  const opensAt = causes.length ? nextOpening(replacement, now) : now;
  if (opensAt <= now) return [];
  const freeze = findFreeze(replacement, now);
  const cause = freeze ? `the freeze that lasts through ${freeze.until}` : 'its window';
  const when = Number.isFinite(opensAt) ? `It can begin at ${isoTime(opensAt)}` : 'It cannot begin within a year';
  return [
    {
      kind: 'will-wait',
      message: `This change of nodes waits for ${cause}. ${when}, or at once with rollout --urgent.`,
    },
  ];
}

/** `names` are all rings, in order. */
export function findLateStart(
  ring: string,
  plan: ClusterPlan,
  rings: readonly RingSummary[],
  names: readonly string[],
): Notice[] {
  const first = rings.find(({ clustersLosingNodes }) => clustersLosingNodes)?.name;
  if (!plan.causes.length || ring !== first || ring === names[0]) return [];
  const message = `This change of nodes begins in the ring ${ring}. No cluster of an earlier ring gets it, so none tries it first.`;
  return [{ kind: 'begins-in-later-ring', message }];
}
