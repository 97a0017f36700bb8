// Health checks for the GitOps engines, which follow the agent's condition Ready through its status ConfigMap.
import type { JsonObject } from '../core/base/json.ts';
import { NAMES, SUMMARY_KEYS } from '../core/contract/names.ts';
import type { ArgoCdSettings } from '../inventory/cluster.ts';
import { OPENSHIFT_GITOPS } from './argocd-rights.ts';

/** Not Ready because someone has asked for it. */
const DELIBERATE = ['Paused', 'Draining', 'Drained', 'Detaching', 'Detached'];

const { ready, reason, message } = SUMMARY_KEYS;

/** Argo CD runs it on every ConfigMap. */
const LUA = `\
if obj.metadata.name ~= "${NAMES.status}" then
  return { status = "Healthy" }
end
local data = obj.data or {}
local deliberate = { ${DELIBERATE.map((each) => `${each} = true`).join(', ')} }
local status = "Progressing"
if data.${ready} == "True" then
  status = "Healthy"
elseif data.${ready} == "False" then
  status = deliberate[data.${reason}] and "Suspended" or "Degraded"
end
return { status = status, message = data.${message} or "The agent has not reported." }
`;

/** A merge patch for Argo CD's own settings. OpenShift GitOps writes those from its ArgoCD object, and would undo any other change. */
export function argoCdHealthPatch({ namespace }: ArgoCdSettings): object {
  const setting = { 'resource.customizations.health.ConfigMap': LUA };
  return namespace === OPENSHIFT_GITOPS ? { spec: { extraConfig: setting } } : { data: setting };
}

/** The fields of a Flux Kustomization. Flux has no state for what is deliberate, so that counts as Ready. */
export function fluxHealthCheck(namespace: string): JsonObject {
  const kind = { apiVersion: 'v1', kind: 'ConfigMap' };
  const deliberate = `data.${reason} in ${JSON.stringify(DELIBERATE)}`;
  return {
    healthChecks: [{ ...kind, name: NAMES.status, namespace }],
    healthCheckExprs: [
      {
        ...kind,
        current: `data.${ready} == 'True' || ${deliberate}`,
        failed: `data.${ready} == 'False' && !(${deliberate})`,
      },
    ],
    // A Kustomization that waits holds one of Flux's few workers.
    timeout: '1m',
  };
}
