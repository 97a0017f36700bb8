// What HyperShift says of one of our boot pools.
import type { StringMap } from '../../core/base/json.ts';
import { LABELS } from '../../core/contract/names.ts';
import { revisionOf } from '../../core/contract/revision.ts';
import { conditionOf, type KubeObject, type ObjectCondition } from '../../clients/kube/resources.ts';

export interface RawBootPool extends KubeObject {
  spec?: { nodeLabels?: StringMap };
  status?: { conditions?: ObjectCondition[] };
}

export interface BootPoolState extends KubeObject {
  /** For a probe's pool, the id of the probe. */
  readonly revision?: string;
  /** Whether HyperShift has reconciled the present spec. */
  readonly observed: boolean;
  /** Whether its last word is on an earlier spec. Before its first, neither this nor `observed` holds. */
  readonly outdated: boolean;
  /** The condition with which HyperShift refuses it. It then also stops renewing the pool's userData. */
  readonly refusal?: string;
}

/** Conditions such as AllMachinesReady are False at zero replicas too, and mean nothing for a boot pool. */
function isRefusal({ type, status, reason }: ObjectCondition): boolean {
  // After each change, HyperShift reports the new token's Secret as missing just before it creates it.
  if (type === 'ValidGeneratedPayload' && reason === 'NotFound') return false;
  return status === 'False' && (type.startsWith('Valid') || type === 'ReconciliationActive');
}

export function toBootPoolState(raw: RawBootPool): BootPoolState {
  const { name, namespace, resourceVersion, generation } = raw.metadata;
  const conditions = raw.status?.conditions ?? [];
  const refusal = conditions.find(isRefusal);
  const release = conditionOf(conditions, 'ValidReleaseImage');
  return {
    metadata: { name, namespace, resourceVersion },
    revision: raw.spec?.nodeLabels?.[LABELS.probe] ?? revisionOf(raw),
    observed: !!release && release.observedGeneration === generation,
    outdated: !!release && release.observedGeneration !== generation,
    refusal: refusal && `${refusal.type} is False: ${refusal.message ?? refusal.reason}`,
  };
}
