// What HyperShift says of one of our boot pools.
import type { StringMap } from '../../core/base/json.ts';
import { ANNOTATIONS, LABELS } from '../../core/contract/names.ts';
import { openShiftMinor, versionInTag } from '../../core/contract/release.ts';
import { getRevision } from '../../core/contract/revision.ts';
import { findCondition, type KubeObject, type ObjectCondition } from '../../clients/kube/resources.ts';

export interface RawBootPool extends KubeObject {
  spec?: { nodeLabels?: StringMap; replicas?: number; release?: { image?: string } };
  status?: { version?: string; conditions?: ObjectCondition[] };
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
  /** Whether HyperShift has yet to find out if a payload can be built from its configuration. */
  readonly payloadPending: boolean;
  /** Whether it is refused because its release is of a lower minor than it has had. Only a new NodePool can have that release. */
  readonly goesBack: boolean;
}

const PAYLOAD = 'ValidGeneratedPayload';

/** After each change, HyperShift reports the new token's Secret as missing, and then as not yet looked at. */
const isPayloadPending = ({ type, status, reason }: ObjectCondition): boolean =>
  type === PAYLOAD && (status === 'Unknown' || reason === 'NotFound' || reason === 'CloudConfigPending');

/** Conditions such as AllMachinesReady are False at zero replicas too, and mean nothing for a boot pool. */
function isRefusal(condition: ObjectCondition): boolean {
  const { type, status } = condition;
  // If no payload can be built, HyperShift leaves the status of that condition empty.
  if (type === PAYLOAD) return status !== 'True' && !isPayloadPending(condition);
  return status === 'False' && (type.startsWith('Valid') || type === 'ReconciliationActive');
}

function hasLowerMinor({ metadata, spec, status }: RawBootPool, refusal: ObjectCondition): boolean {
  const wanted = versionInTag(spec?.release?.image ?? '') ?? metadata.annotations?.[ANNOTATIONS.releaseVersion];
  if (!wanted || !status?.version) return /y-stream downgrade/.test(refusal.message ?? '');
  return openShiftMinor(wanted) < openShiftMinor(status.version);
}

const getProbeId = ({ spec }: RawBootPool): string | undefined => spec?.nodeLabels?.[LABELS.probe];

export function toBootPoolState(raw: RawBootPool): BootPoolState {
  const { name, namespace, uid, resourceVersion, generation, deletionTimestamp } = raw.metadata;
  const conditions = raw.status?.conditions ?? [];
  const refusal = conditions.find(isRefusal);
  const release = findCondition(conditions, 'ValidReleaseImage');
  const observed = !!release && release.observedGeneration === generation;
  return {
    metadata: { name, namespace, uid, resourceVersion, deletionTimestamp },
    revision: getProbeId(raw) ?? getRevision(raw),
    observed,
    outdated: !!release && !observed,
    refusal: refusal && describeRefusal(refusal),
    payloadPending: conditions.some(isPayloadPending),
    goesBack: observed && release.status === 'False' && hasLowerMinor(raw, release),
  };
}

const describeRefusal = ({ type, status, reason, message }: ObjectCondition): string =>
  `${type} is ${status || 'not set'}: ${message ?? reason}`;
