import type { JsonObject, StringMap } from '../../core/base/json.ts';

export interface Resource {
  readonly apiVersion: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespace?: string;
}

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: StringMap;
  annotations?: StringMap;
  finalizers?: string[];
  ownerReferences?: { kind: string; name: string; controller?: boolean }[];
  managedFields?: {
    manager?: string;
    operation?: string;
    subresource?: string;
    time?: string;
    fieldsV1?: JsonObject;
  }[];
}

export interface KubeObject {
  metadata: Metadata;
}

export interface DataObject extends KubeObject {
  data?: StringMap;
}

export interface Deployment extends KubeObject {
  spec?: { replicas?: number; template?: { spec?: { containers?: { name: string; image?: string }[] } } };
  status?: {
    observedGeneration?: number;
    replicas?: number;
    updatedReplicas?: number;
    availableReplicas?: number;
    conditions?: ObjectCondition[];
  };
}

export interface ObjectCondition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
}

export const findCondition = (
  conditions: readonly ObjectCondition[] | undefined,
  type: string,
): ObjectCondition | undefined => conditions?.find((each) => each.type === type);

const kind = (apiVersion: string, name: string, plural = `${name.toLowerCase()}s`): Resource => ({
  apiVersion,
  kind: name,
  plural,
});
const RBAC = 'rbac.authorization.k8s.io/v1';
const ADMISSION = 'admissionregistration.k8s.io/v1';

export const CONFIG_MAPS = kind('v1', 'ConfigMap');
export const SECRETS = kind('v1', 'Secret');
export const EVENTS = kind('v1', 'Event');
export const PODS = kind('v1', 'Pod');
export const NODES = kind('v1', 'Node');
export const SERVICE_ACCOUNTS = kind('v1', 'ServiceAccount');
export const DAEMON_SETS = kind('apps/v1', 'DaemonSet');
export const DEPLOYMENTS = kind('apps/v1', 'Deployment');
export const DISRUPTION_BUDGETS = kind('policy/v1', 'PodDisruptionBudget');
export const PROMETHEUS_RULES = kind('monitoring.coreos.com/v1', 'PrometheusRule');
export const CRDS = kind('apiextensions.k8s.io/v1', 'CustomResourceDefinition');
export const CSRS = kind('certificates.k8s.io/v1', 'CertificateSigningRequest');
export const LEASES = kind('coordination.k8s.io/v1', 'Lease');
export const ROLES = kind(RBAC, 'Role');
export const ROLE_BINDINGS = kind(RBAC, 'RoleBinding');
export const RBAC_KINDS = [kind(RBAC, 'ClusterRole'), kind(RBAC, 'ClusterRoleBinding'), ROLES, ROLE_BINDINGS];
export const WEBHOOK_CONFIGURATIONS = kind(ADMISSION, 'ValidatingWebhookConfiguration');
export const POLICIES = kind(ADMISSION, 'ValidatingAdmissionPolicy', 'validatingadmissionpolicies');
export const POLICY_BINDINGS = kind(ADMISSION, 'ValidatingAdmissionPolicyBinding');
export const POLICY_KINDS = [POLICIES, POLICY_BINDINGS];
export const NODE_CLASSES = kind('karpenter.k8s.aws/v1', 'EC2NodeClass', 'ec2nodeclasses');
export const NODE_POOLS = kind('karpenter.sh/v1', 'NodePool');
export const NODE_CLAIMS = kind('karpenter.sh/v1', 'NodeClaim');
export const HOSTED_CLUSTERS = kind('hypershift.openshift.io/v1beta1', 'HostedCluster');
export const CONTROL_PLANES = kind('hypershift.openshift.io/v1beta1', 'HostedControlPlane');
export const BOOT_POOLS = kind('hypershift.openshift.io/v1beta1', 'NodePool');
export const MACHINE_SETS = kind('machine.openshift.io/v1beta1', 'MachineSet');

/** Cluster API kinds, in the versions to try. */
const capi = (group: string, name: string): Resource[] =>
  ['v1beta2', 'v1beta1'].map((version) => kind(`${group}/${version}`, name));
export const MACHINE_DEPLOYMENTS = capi('cluster.x-k8s.io', 'MachineDeployment');
export const CAPI_CLUSTERS = capi('cluster.x-k8s.io', 'Cluster');
export const MACHINE_TEMPLATES = capi('infrastructure.cluster.x-k8s.io', 'AWSMachineTemplate');

export const within = (namespace: string | undefined, resource: Resource): Resource => ({ ...resource, namespace });

export function toApiPath({ apiVersion, plural, namespace }: Resource, name?: string, subresource?: string): string {
  const parts = [...(namespace ? ['namespaces', namespace] : []), plural, name, subresource].filter(
    (part) => part !== undefined,
  );
  return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/${parts.map(encodeURIComponent).join('/')}`;
}

export function secretText(secret: DataObject | undefined, key: string): string | undefined {
  const value = secret?.data?.[key];
  return value === undefined ? undefined : Buffer.from(value, 'base64').toString();
}
