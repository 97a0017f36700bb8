// How a cluster is doing with the revision that a rollout gave it.
import type { Stop } from '../../core/contract/ledger.ts';
import { findReason } from '../../core/contract/reasons.ts';
import { findCondition } from '../../clients/kube/resources.ts';
import { checkStateReached } from './drained.ts';
import type { Observation } from './observer.ts';
import type { ClusterStatus } from './rows.ts';

export interface ClusterHealth {
  /**
   * - `healthy`: it reports its revision, and is as its state asks.
   * - `failing`: it has been given its revision, and its agent reports a fault that the change may have caused.
   * - `tenant`: its agent reports a fault of the tenant's.
   * - `silent`: it is not Ready, and nothing shows that the change is at fault.
   * - `held`: someone has stopped it, so it says nothing of the change.
   * - `unseen`: its management cluster does not answer, or has nothing of it.
   */
  readonly state: 'healthy' | 'failing' | 'tenant' | 'silent' | 'held' | 'unseen';
  /** Unless it is healthy: the condition and its remedy. */
  readonly why: string;
}

const SEE_ENGINE = "Remedy: See the cluster's Application or Kustomization.";

const STOPPED = ['Paused', 'Deleting'];

/** The condition that keeps a cluster from being Ready, with its remedy. */
function describeFault({ reason, message, conditions = [] }: ClusterStatus): string {
  const cause = conditions.find((each) => each.type !== 'Ready' && each.reason === reason && each.status !== 'True');
  const remedy = cause?.remedy ?? 'Run hcp-karpenter doctor.';
  return `${cause ? `${cause.type} is ${cause.status} (${reason})` : reason}: ${message} Remedy: ${remedy}`;
}

const isStopped = (row: ClusterStatus): boolean => row.agentAlive && (!!row.hold || STOPPED.includes(row.reason));

function judgeUnready(row: ClusterStatus): ClusterHealth['state'] {
  const ready = findCondition(row.conditions, 'Ready');
  const isReported = row.agentAlive && ready?.status === 'False' && ready.reason === row.reason;
  const blame = (isReported && findReason(row.reason)?.blame) || 'outside';
  return ({ change: 'failing', tenant: 'tenant', outside: 'silent' } as const)[blame];
}

export function assessHealth({ revision, state }: Stop, { row, error }: Observation): ClusterHealth {
  if (!row)
    return {
      state: 'unseen',
      why: error ?? `NotSynced: The management cluster has none of its objects. ${SEE_ENGINE}`,
    };
  if (isStopped(row)) return { state: 'held', why: describeFault(row) };
  if (row.syncedRevision !== revision)
    return { state: 'silent', why: `OutOfSync: The management cluster does not have ${revision}. ${SEE_ENGINE}` };
  const isHealthy = state === 'active' ? row.ready : !checkStateReached(state, row);
  if (isHealthy) return { state: 'healthy', why: '' };
  return { state: state === 'active' ? judgeUnready(row) : 'silent', why: describeFault(row) };
}

/** How many of a cluster's nodes are drifted, or belong to a pool that is retiring. */
export const countOldNodes = ({ pools = [], unlistedPools }: Partial<ClusterStatus> = {}): number =>
  pools.reduce((sum, pool) => sum + (pool.retiringSince ? pool.nodes : pool.drifted), unlistedPools?.drifted ?? 0);
