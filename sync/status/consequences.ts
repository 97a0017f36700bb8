// One broken link makes later ones fail too. Only the cause is reported as False, so that the status and the alerts name it.
import type { ConditionType } from '../../core/contract/status.ts';
import { unknown, type TypedVerdict } from '../verdict.ts';

interface Consequence {
  readonly cause: ConditionType;
  /** Whether this verdict says nothing of its own while the cause is False. */
  readonly follows: (verdict: TypedVerdict) => boolean;
}

const hasFailed =
  (type: ConditionType) =>
  (verdict: TypedVerdict): boolean =>
    verdict.type === type && verdict.status === 'False';

const CONSEQUENCES: readonly Consequence[] = [
  // The guest's kubeconfig comes from the management cluster.
  {
    cause: 'ManagementReachable',
    follows: ({ reason }) => reason === 'RequestFailed' || reason === 'GuestUnreachable',
  },
  { cause: 'GuestReachable', follows: ({ reason }) => reason === 'RequestFailed' },
  { cause: 'AccessCurrent', follows: hasFailed('KarpenterAvailable') },
  // Karpenter finds no AMI for a class that has no boot data.
  { cause: 'BootDataValid', follows: hasFailed('NodePoolsReady') },
  // Without Karpenter, nothing keeps the conditions of pools and claims up to date, be they good or bad.
  { cause: 'KarpenterAvailable', follows: ({ type }) => type === 'NodePoolsReady' || type === 'NodesJoining' },
];

/** Turns each verdict that follows from another's failure into Unknown. */
export function withoutConsequences(verdicts: readonly TypedVerdict[]): TypedVerdict[] {
  const active = CONSEQUENCES.filter(({ cause }) => verdicts.some(hasFailed(cause)));
  return verdicts.map((verdict) => {
    const found = active.find(({ cause, follows }) => cause !== verdict.type && follows(verdict));
    return found ? { type: verdict.type, ...unknown('Blocked', `Not known while ${found.cause} is False.`) } : verdict;
  });
}
