import type { JsonObject } from '../base/json.ts';

export const ADMISSION_API = 'admissionregistration.k8s.io/v1';

/** A policy's rule for one operation on one resource. `scope` is written out because an API server would add it. */
export function admissionRule(group: string, resource: string, operation: 'CREATE' | 'UPDATE'): JsonObject {
  return { apiGroups: [group], apiVersions: ['*'], operations: [operation], resources: [resource], scope: '*' };
}
