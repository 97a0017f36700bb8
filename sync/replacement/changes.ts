// How the stored progress begins: with a change, or from the marks on the Nodes if the status does not know of one.
import type { ReplacementProgress } from '../../core/contract/replacement.ts';
import { isSince, type NodeFacts } from './snapshot.ts';

type Start = Pick<ReplacementProgress, 'revision' | 'priority' | 'isFromGit' | 'ignoresOrder' | 'fromRelease'>;

/** A change on top of one that has not finished starts the pace again, and forgets nothing of the workloads. */
export function newProgress(changedAt: string, start: Start, earlier?: ReplacementProgress): ReplacementProgress {
  const unfinished = earlier?.state === 'Finished' ? undefined : earlier;
  const {
    startedAt = changedAt,
    baseline = [],
    fromRelease = start.fromRelease,
    ailing,
    isPartial,
    failedSince,
  } = { ...unfinished };
  return {
    ...start,
    changedAt,
    startedAt,
    leftAt: changedAt,
    failedSince: failedSince ?? (start.priority === 'rollback' ? earlier?.startedAt : undefined),
    fromRelease,
    state: 'Replacing',
    message: 'The nodes are pinned, until Karpenter has seen which of them the change drifts.',
    oldNodes: 0,
    provedPools: [],
    wave: [],
    size: 1,
    baseline,
    ailing,
    isPartial,
  };
}

/** If nodes have been let go and the status is lost, so is the record of how their workloads did. */
export function recoverProgress(fresh: ReplacementProgress, nodes: readonly NodeFacts[]): ReplacementProgress {
  const wave = nodes.filter(({ isReleased }) => isReleased).map(({ name, pool }) => ({ node: name, pool }));
  const hasBegun = wave.length > 0 || nodes.some(({ launchedAt }) => isSince(launchedAt, fresh.startedAt));
  return hasBegun ? { ...fresh, wave, hasBegun, isPartial: true, leftAt: undefined } : fresh;
}
