// What Argo CD has to be allowed, by its project and by Kubernetes.
import { groupBy } from '../core/base/collections.ts';
import { pluralizeKind } from '../core/base/manifest.ts';
import { MACHINE_API_NAMESPACE, NAMES, PRODUCT } from '../core/contract/names.ts';
import type { Destination } from '../core/contract/tree.ts';
import { allow, READ, type PolicyRule } from '../core/karpenter/rbac.ts';
import type { ArgoCdSettings } from '../inventory/cluster.ts';
import { AGENT_RULES } from './agent.ts';
import { hostedAgentRules } from './hosted.ts';
import type { ManifestFile } from './manifest-file.ts';
import { grant } from './rbac.ts';
import { standaloneRules } from './standalone.ts';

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
export const listNamespaces = ({ namespace, type }: Destination): string[] => [
  namespace,
  type === 'hosted' ? `${namespace}-*` : MACHINE_API_NAMESPACE,
];

export const OPENSHIFT_GITOPS = 'openshift-gitops';

const WRITE = ['create', 'update', 'patch', 'delete'];

/** Kubernetes lets an account grant only the rights that it has. With these, Argo CD needs neither `escalate` nor `bind`. */
function grantedRules(destinations: readonly Destination[]): PolicyRule[] {
  const has = (wanted: Destination['type']): boolean => destinations.some(({ type }) => type === wanted);
  return [
    ...AGENT_RULES,
    ...(has('hosted') ? hostedAgentRules({ name: '', infraID: '' }, true) : []),
    ...(has('standalone') ? standaloneRules() : []),
  ];
}

/** One rule for each resource, without names: most of those differ from cluster to cluster. */
function mergeRules(rules: readonly PolicyRule[]): PolicyRule[] {
  const single = rules.flatMap(({ apiGroups: [group = ''], resources, verbs, resourceNames }) =>
    resources.map((resource) => ({ group, resource, verbs, resourceNames })),
  );
  return [...groupBy(single, ({ group, resource }) => `${group} ${resource}`).values()].map((own) => {
    const [{ group, resource, resourceNames }] = own;
    const verbs = [...new Set(own.flatMap((each) => each.verbs))];
    return allow(group, [resource], verbs, resource === 'signers' ? resourceNames : undefined);
  });
}

/**
 * OpenShift GitOps's controller is no cluster admin. Control plane namespaces come and go, so its rights cannot be for a list
 * of them. It is given only our own Secrets: any Argo CD that manages a whole cluster can already read them all.
 */
export function addControllerRights(
  file: ManifestFile,
  { namespace, serviceAccount }: ArgoCdSettings,
  destinations: readonly Destination[],
): void {
  const usual = `${namespace === OPENSHIFT_GITOPS ? `${OPENSHIFT_GITOPS}-` : ''}argocd-application-controller`;
  const applied = [...NAMESPACED, ...clusterScopedKinds(destinations)].map(({ group, kind }) =>
    allow(group, [pluralizeKind(kind)], [...READ, ...WRITE]),
  );
  const rules = [
    ...mergeRules([...applied, ...grantedRules(destinations)]).filter(
      ({ resources }) => !resources.includes('secrets'),
    ),
    allow('', ['secrets'], ['get', ...WRITE], [NAMES.credentials, NAMES.access]),
  ];
  grant(file, { name: `${PRODUCT}-argocd`, to: { namespace, name: serviceAccount ?? usual }, rules });
}
