// What the agent keeps of the guest's certificate requests.
import { PRODUCT } from '../../core/contract/names.ts';
import type { KubeObject, ObjectCondition } from '../../clients/kube/resources.ts';
import type { Claim } from '../../clients/guest/objects.ts';
import { claimedNode, pendingType, type Csr, type CsrType } from '../../clients/guest/csr-checks.ts';

const APPROVAL_REASON = 'KarpenterNodeVerified';

export interface PendingRequest extends Csr {
  readonly claimedNode?: string;
}

/** A request that an agent has approved. Kubernetes deletes it after an hour. */
export interface Approval extends KubeObject {
  readonly type: CsrType;
  readonly claim: string;
}

export const approvalCondition = ({ metadata, instance }: Claim): ObjectCondition => ({
  type: 'Approved',
  status: 'True',
  reason: APPROVAL_REASON,
  message: `${PRODUCT} matched it to the NodeClaim ${metadata.name} and the instance ${instance}.`,
});

export function toCachedRequest(csr: Csr): PendingRequest | Approval | undefined {
  if (pendingType(csr))
    return {
      spec: csr.spec,
      metadata: { ...csr.metadata, annotations: undefined, managedFields: undefined },
      claimedNode: claimedNode(csr),
    };
  const approval = csr.status?.conditions?.find(({ reason }) => reason === APPROVAL_REASON);
  const claim = /the NodeClaim (\S+)/.exec(approval?.message ?? '')?.[1];
  if (!claim) return undefined;
  const { name, resourceVersion } = csr.metadata;
  return {
    metadata: { name, resourceVersion },
    claim,
    type: csr.spec.signerName.endsWith('serving') ? 'serving' : 'client',
  };
}
