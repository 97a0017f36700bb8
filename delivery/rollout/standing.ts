// How one published cluster is doing.
import type { PublishedCluster } from '../../core/contract/rollout.ts';
import { conditionOf } from '../../clients/kube/resources.ts';
import { checkStateReached } from '../observe/drained.ts';
import type { ClusterStatus } from '../observe/rows.ts';
import type { Look } from './situation.ts';

export interface Standing {
  readonly cluster: PublishedCluster;
  readonly row?: ClusterStatus;
  /**
   * - `healthy`: it reports its revision, and is as its state asks.
   * - `pending`: it is not there yet, and nothing is known to be wrong.
   * - `troubled`: it has been given its revision, and something is wrong.
   */
  readonly health: 'healthy' | 'pending' | 'troubled';
  /** Unless it is healthy: the condition and its remedy. */
  readonly why: string;
}

const SEE_ENGINE = "See the cluster's Application or Kustomization.";

/** The condition that keeps a cluster from being Ready, with its remedy. */
export function faultOf({ reason, message, conditions = [] }: ClusterStatus): string {
  const cause = conditions.find((each) => each.type !== 'Ready' && each.reason === reason && each.status !== 'True');
  const remedy = cause?.remedy ?? 'Run hcp-karpenter doctor.';
  return `${cause ? `${cause.type} is ${cause.status} (${reason})` : reason}: ${message} Remedy: ${remedy}`;
}

const isWrong = ({ agentAlive, reason, conditions }: ClusterStatus): boolean =>
  !agentAlive || reason === 'ManagementUnreachable' || conditionOf(conditions, 'Ready')?.status === 'False';

function healthOf({ state, revision }: PublishedCluster, row?: ClusterStatus): Pick<Standing, 'health' | 'why'> {
  if (!row)
    return {
      health: 'pending',
      why: `NotSynced: The management cluster has none of its objects. Remedy: ${SEE_ENGINE}`,
    };
  if (row.syncedRevision !== revision)
    return {
      health: 'pending',
      why: `OutOfSync: The management cluster does not have ${revision}. Remedy: ${SEE_ENGINE}`,
    };
  if (state !== 'active') return { health: checkStateReached(state, row) ? 'pending' : 'healthy', why: faultOf(row) };
  if (row.ready) return { health: 'healthy', why: '' };
  return { health: isWrong(row) ? 'troubled' : 'pending', why: faultOf(row) };
}

export function standingOf(cluster: PublishedCluster, look: Look): Standing {
  const { row } = look(cluster);
  return { cluster, row, ...healthOf(cluster, row) };
}

/** One line for each of the first few. */
export function describeStandings(standings: readonly Standing[]): string {
  const more = standings.length - 5;
  const lines = standings.slice(0, 5).map(({ cluster, why }) => `\n  ${cluster.name}: ${why}`);
  return lines.join('') + (more > 0 ? `\n  and ${more} more` : '');
}
