// Whether the newest build may go to a cluster past earlier rings that wait. It may if all that it brings this cluster came
// after a build that the cluster has, and none of that is for a cluster of those rings, unless it has passed there.
import { memoize, uniq } from 'es-toolkit';
import { once } from '../../../core/base/once.ts';
import { shareMark } from '../../builds/bars.ts';
import type { Draft } from '../model/draft.ts';
import type { FleetCluster } from '../model/state.ts';

/** `earlier` are the clusters of the rings before the one that is asked about. */
export function openSideLane(draft: Draft, earlier: readonly FleetCluster[]): (cluster: FleetCluster) => boolean {
  const { newest } = draft;
  const waiting = earlier.filter(
    (each) => !draft.has(each, newest) || !['passed', 'settled'].includes(draft.entry(each).progress.phase),
  );
  const hasNothingMore = memoize((since: number) =>
    waiting.every((each) => draft.version(each, since) === draft.version(each, newest)),
  );
  // A cluster that loses an override gets values of older builds, which those rings may not have seen yet.
  const listAwaited = once(() =>
    uniq(waiting.filter((each) => draft.isBehind(each, newest)).flatMap((each) => draft.changeTo(each, newest).marks)),
  );
  return (cluster) => {
    const since = draft.builds.findLast(({ number }) => draft.has(cluster, number))?.number;
    return (
      !!since &&
      !draft.build(newest)?.end &&
      hasNothingMore(since) &&
      !shareMark(draft.changeTo(cluster, newest).marks, listAwaited())
    );
  };
}
