// What a cluster's nodes have to show.
import type { ReplacementProgress } from '../../../core/contract/replacement.ts';
import { listWarnings } from '../../../core/contract/status.ts';
import type { Change } from '../../builds/change.ts';
import { countOldNodes } from '../../observe/health.ts';
import type { Draft } from '../model/draft.ts';
import type { FleetCluster } from '../model/state.ts';
import { PASSED, waiting, type Step, type StepResult, type Watched } from './step.ts';

/** The agent's replacement of nodes, if one has begun since the cluster got its build. */
export function findReplacement(draft: Draft, { cluster, progress }: Watched): ReplacementProgress | undefined {
  const { replacement } = draft.row(cluster) ?? {};
  return replacement?.changedAt === progress.earlierReplacement ? undefined : replacement;
}

/** For a cluster that gets other files. A replacement that an earlier build began is still this rollout's to see to its end. */
export function findEarlierReplacement(draft: Draft, cluster: FleetCluster, { nodeMark }: Change): string | undefined {
  const { progress } = draft.entry(cluster);
  return 'clock' in progress && !nodeMark ? progress.earlierReplacement : draft.row(cluster)?.replacement?.changedAt;
}

const isOver = ({ state }: ReplacementProgress): boolean => state === 'Finished' || state === 'Blocked';

function waitForNodes(draft: Draft, { cluster }: Watched): StepResult {
  const row = draft.row(cluster);
  const { state, message, oldNodes = countOldNodes(row) } = row?.replacement ?? {};
  const left = Math.max(oldNodes, countOldNodes(row));
  return waiting(state === 'Waiting' ? 'indefinite' : 'moving', { type: 'nodes', left, why: message }, left);
}

/** Each workload has been tried on a new node, or is named as blocked. With `waitForNodes`, no node is old. */
export const workloads: Step<Watched> = (draft, watched) => {
  const { cluster, progress } = watched;
  const replacement = findReplacement(draft, watched);
  const awaitsProof = replacement && !replacement.proved && !isOver(replacement);
  const awaitsAll =
    draft.ring(progress.ring).waitForNodes &&
    draft.stop(cluster).state === 'active' &&
    !draft.row(cluster)?.nodesCurrentSince;
  return awaitsProof || awaitsAll ? waitForNodes(draft, watched) : PASSED;
};

/** The last node has been replaced, or is named as blocked. Without the guard, that shows only in Karpenter's own counts. */
export const lastNode: Step<Watched> = (draft, watched) => {
  const { cluster } = watched;
  const replacement = findReplacement(draft, watched);
  if (replacement) return isOver(replacement) ? PASSED : waitForNodes(draft, watched);
  const row = draft.row(cluster);
  const hasChangedNodes = draft.entry(cluster).stops.some(({ replacesNodes, settled }) => replacesNodes && !settled);
  const isBlocked = row?.conditions?.flatMap(listWarnings).includes('NodesBlocked');
  return hasChangedNodes && countOldNodes(row) && !isBlocked ? waitForNodes(draft, watched) : PASSED;
};
