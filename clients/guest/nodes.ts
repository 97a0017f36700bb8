// A guest's Node, cut down to what the agent reads of its metadata.
import { valueAt } from '../../core/base/json.ts';
import { ANNOTATIONS, BOOT_POOL_LABEL, LABELS, PRODUCT, PULL_SECRET_LABEL } from '../../core/contract/names.ts';
import { DO_NOT_DISRUPT, NODE_POOL_LABEL } from '../../core/karpenter/names.ts';
import type { KubeObject } from '../kube/resources.ts';

export const MARK_MANAGER = `${PRODUCT}-replacement`;

/** The annotation `hcp-karpenter.dev/replacement`: up to three words. */
export interface Mark {
  /**
   * - `held`: a change drifts the node, and it has to wait.
   * - `released`: it may be replaced. `empty`: it may go, since it runs nothing.
   * - `stopped`: it is current, and the cluster is on hold or frozen.
   * - `watched`: it is new, and something on it is not well yet. This outlasts the loss of the agent's status.
   */
  readonly state: 'held' | 'released' | 'empty' | 'stopped' | 'watched';
  /** When that change began. */
  readonly changedAt?: string;
  /** A digest of its class as it was before, apart from the token. */
  readonly spec?: string;
}

export const isPinnedForChange = (mark?: Mark): boolean =>
  !!mark && mark.state !== 'stopped' && mark.state !== 'watched';

export const formatMark = ({ state, changedAt, spec }: Mark): string =>
  [state, changedAt, spec].filter(Boolean).join(' ');

function parseMark(text?: string): Mark | undefined {
  if (text === undefined) return undefined;
  const [, state, changedAt, spec] =
    /^(held|released|empty|watched) (\d{4}-[\d-]{5}T[\d:.]{12}Z)(?: (\w{1,64}))?$/.exec(text) ?? [];
  // A mark that a tenant has garbled, or dated ahead, is taken off like that of a hold which has ended.
  return state && Date.parse(changedAt ?? '') < Date.now() + 3_600_000
    ? { state: state as Mark['state'], changedAt, spec }
    : { state: 'stopped' };
}

export interface GuestNode extends KubeObject {
  managed: boolean;
  /** The boot pool that its label names, if it also has the other label that HyperShift would give it. */
  bootPool?: string;
  /** For a node that is not Karpenter's: its NodePool in HyperShift. */
  fixedPool?: string;
  /** The OpenShift release that it has booted, once the agent has labelled it. */
  release?: string;
  mark?: Mark;
  /** Whether it has do-not-disrupt, and whether someone other than the agent has set that. */
  isUndisruptable: boolean;
  isKeptByTenant: boolean;
  /** Whether a tenant has asked the agent not to let it go. */
  isDeferred: boolean;
  /** Whether it has the taint of a change that has failed. */
  isTainted: boolean;
}

export function toGuestNode({ metadata }: KubeObject): GuestNode {
  const { name, uid, resourceVersion, labels = {}, annotations = {}, managedFields = [] } = metadata;
  const isUndisruptable = annotations[DO_NOT_DISRUPT] === 'true';
  const setters = managedFields.filter(({ fieldsV1 }) =>
    valueAt(fieldsV1, ['f:metadata', 'f:annotations', `f:${DO_NOT_DISRUPT}`]),
  );
  return {
    metadata: { name, uid, resourceVersion },
    managed: NODE_POOL_LABEL in labels,
    bootPool: labels[PULL_SECRET_LABEL] ? labels[BOOT_POOL_LABEL] : undefined,
    fixedPool: NODE_POOL_LABEL in labels ? undefined : labels[BOOT_POOL_LABEL],
    release: labels[LABELS.release],
    mark: parseMark(annotations[ANNOTATIONS.replacement]),
    isUndisruptable,
    isKeptByTenant: isUndisruptable && setters.some(({ manager }) => manager !== MARK_MANAGER),
    isDeferred: annotations[ANNOTATIONS.defer] === 'true',
    isTainted: ANNOTATIONS.failed in annotations,
  };
}
