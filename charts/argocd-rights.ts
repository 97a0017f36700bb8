// What Argo CD has to be allowed, by its project and by Kubernetes.
import { groupBy } from '../core/base/collections.ts';
import { pluralOf } from '../core/base/manifest.ts';
import { MACHINE_API_NAMESPACE, PRODUCT } from '../core/contract/names.ts';
import type { Destination } from '../core/contract/tree.ts';
import { allow, READ } from '../core/karpenter/rbac.ts';
import type { ArgoCdSettings } from '../inventory/cluster.ts';
import type { ManifestFile } from './manifest-file.ts';
import { grant } from './rbac.ts';

export interface GroupKind {
  readonly group: string;
  readonly kind: string;
}

const RBAC = 'rbac.authorization.k8s.io';

const kinds = (group: string, ...names: string[]): GroupKind[] => names.map((kind) => ({ group, kind }));

const NAMESPACED = [
  ...kinds('', 'ConfigMap', 'Secret', 'ServiceAccount'),
  ...kinds('apps', 'Deployment'),
  ...kinds('policy', 'PodDisruptionBudget'),
  ...kinds(RBAC, 'Role', 'RoleBinding'),
  ...kinds('monitoring.coreos.com', 'PodMonitor', 'PrometheusRule'),
  ...kinds('hypershift.openshift.io', 'NodePool'),
];

/** Argo CD hides the kinds that a project does not list, and with a pod its log. */
export const PROJECT_KINDS = [...NAMESPACED, ...kinds('', 'Pod'), ...kinds('apps', 'ReplicaSet')];

const OF_STANDALONE = [
  ...kinds('', 'Namespace'),
  ...kinds('apiextensions.k8s.io', 'CustomResourceDefinition'),
  ...kinds(RBAC, 'ClusterRole', 'ClusterRoleBinding'),
  ...kinds(
    'admissionregistration.k8s.io',
    'ValidatingAdmissionPolicy',
    'ValidatingAdmissionPolicyBinding',
    'ValidatingWebhookConfiguration',
  ),
];

export const clusterScopedKinds = (destinations: readonly Destination[]): GroupKind[] =>
  destinations.some(({ type }) => type === 'standalone') ? OF_STANDALONE : [];

/** A pattern keeps the project as it is when a cluster joins. */
export const namespacesOf = ({ namespace, type }: Destination): string[] => [
  namespace,
  type === 'hosted' ? `${namespace}-*` : MACHINE_API_NAMESPACE,
];

export const OPENSHIFT_GITOPS = 'openshift-gitops';

/** OpenShift GitOps's controller is no cluster admin. Control plane namespaces come and go, so its rights cannot be for a list of them. */
export function addControllerRights(
  file: ManifestFile,
  { namespace, serviceAccount }: ArgoCdSettings,
  destinations: readonly Destination[],
): void {
  const usual = `${namespace === OPENSHIFT_GITOPS ? `${OPENSHIFT_GITOPS}-` : ''}argocd-application-controller`;
  const byGroup = groupBy([...NAMESPACED, ...clusterScopedKinds(destinations)], ({ group }) => group);
  const rules = [...byGroup].map(([group, own]) =>
    allow(
      group,
      own.map(({ kind }) => pluralOf(kind)),
      // Without `escalate` and `bind` it could grant the agent only the rights that it has itself.
      [...READ, 'create', 'update', 'patch', 'delete', ...(group === RBAC ? ['escalate', 'bind'] : [])],
    ),
  );
  grant(file, { name: `${PRODUCT}-argocd`, to: { namespace, name: serviceAccount ?? usual }, rules });
}
