import type { JsonObject } from '../base/json.ts';

export const ADMISSION_API = 'admissionregistration.k8s.io/v1';

/** The policy and binding that keep a pool within its share of the cluster's limit. */
export const LIMIT_POLICY = 'hcp-karpenter-limit';

/** A policy's rule for one operation on one resource. `scope` is written out because an API server would add it. */
export function admissionRule(group: string, resource: string, operation: 'CREATE' | 'UPDATE'): JsonObject {
  return { apiGroups: [group], apiVersions: ['*'], operations: [operation], resources: [resource], scope: '*' };
}
