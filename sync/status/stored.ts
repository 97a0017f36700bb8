// The status as its ConfigMap has it.
import { STATUS_KEY, SUMMARY_KEYS } from '../../core/contract/names.ts';
import { parseStatus, type AgentStatus } from '../../core/contract/status.ts';
import type { DataObject, KubeObject } from '../../clients/kube/resources.ts';

export interface StatusObject extends KubeObject {
  readonly status?: AgentStatus;
  /** Whether it has the keys that the engines' health checks read. */
  readonly hasSummary: boolean;
}

export const toStatusObject = ({ metadata: { name, namespace, resourceVersion }, data }: DataObject): StatusObject => ({
  metadata: { name, namespace, resourceVersion },
  status: parseStatus(data?.[STATUS_KEY]),
  hasSummary: !!data?.[SUMMARY_KEYS.ready],
});
