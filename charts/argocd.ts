import { Chart } from 'cdk8s';
import type { Construct } from 'constructs';
import { fitName, MACHINE_API_NAMESPACE, PRODUCT } from '../contract/names.ts';
import { INDEX_FILE, type ClusterEntry } from '../contract/tree.ts';
import type { GitOps } from '../inventory/cluster.ts';
import { MANAGED, Verbatim } from './api-objects.ts';
import { ManifestFile } from './manifest-file.ts';

const apiVersion = 'argoproj.io/v1alpha1';
const server = 'https://kubernetes.default.svc';
const RBAC = 'rbac.authorization.k8s.io';
const ADMISSION = 'admissionregistration.k8s.io';
const kinds = (group: string, ...names: string[]): object[] => names.map((kind) => ({ group, kind }));

const NAMESPACED = [
  ...kinds('', 'ConfigMap', 'Secret', 'ServiceAccount'),
  ...kinds('apps', 'Deployment'),
  ...kinds('policy', 'PodDisruptionBudget'),
  ...kinds(RBAC, 'Role', 'RoleBinding'),
  ...kinds('monitoring.coreos.com', 'PodMonitor'),
  ...kinds('hypershift.openshift.io', 'NodePool'),
];

/** What each kind of cluster needs its project to allow. A pattern keeps the project as it is when a cluster joins. */
const NEEDS: Record<ClusterEntry['type'], { namespaces: (own: string) => string[]; cluster: object[] }> = {
  hosted: { namespaces: (own) => [own, `${own}-*`], cluster: [] },
  standalone: {
    namespaces: (own) => [own, MACHINE_API_NAMESPACE],
    cluster: [
      ...kinds('', 'Namespace'),
      ...kinds('apiextensions.k8s.io', 'CustomResourceDefinition'),
      ...kinds(RBAC, 'ClusterRole', 'ClusterRoleBinding'),
      ...kinds(ADMISSION, 'ValidatingAdmissionPolicy', 'ValidatingAdmissionPolicyBinding'),
    ],
  },
};

export interface ArgoCdChartProps {
  readonly gitops: GitOps;
  readonly namespace: string;
  readonly managementCluster: string;
  readonly clusters: readonly ClusterEntry[];
}

/** One Application per cluster directory of a management cluster, in a project that allows only what they hold. */
export class ArgoCdChart extends Chart {
  constructor(scope: Construct, id: string, { gitops, namespace, managementCluster, clusters }: ArgoCdChartProps) {
    super(scope, id, { labels: MANAGED });
    const { repoURL, branch, path } = gitops;
    const metadata = { name: fitName(`${PRODUCT}-${managementCluster}`), namespace };
    const namespaces = new Set(
      clusters.flatMap(({ id, type }) => NEEDS[type].namespaces(id.slice(0, id.indexOf('/')))),
    );
    new Verbatim(new ManifestFile(this, 'app-project'), {
      apiVersion,
      kind: 'AppProject',
      metadata,
      spec: {
        description: `Karpenter for the clusters of ${managementCluster}`,
        sourceRepos: [repoURL],
        destinations: [...namespaces].sort().map((each) => ({ server, namespace: each })),
        namespaceResourceWhitelist: NAMESPACED,
        clusterResourceWhitelist: [...new Set(clusters.map(({ type }) => type))].flatMap((type) => NEEDS[type].cluster),
      },
    });
    const indexes = [path, 'clusters', managementCluster, '*/*', INDEX_FILE].filter(Boolean).join('/');
    new Verbatim(new ManifestFile(this, 'application-set'), {
      apiVersion,
      kind: 'ApplicationSet',
      metadata,
      spec: {
        goTemplate: true,
        goTemplateOptions: ['missingkey=error'],
        generators: [{ git: { repoURL, revision: branch, files: [{ path: indexes }] } }],
        template: {
          metadata: {
            name: '{{ .cluster.application }}',
            labels: MANAGED,
            annotations: { 'argocd.argoproj.io/manifest-generate-paths': '.' },
          },
          spec: {
            project: metadata.name,
            source: { repoURL, targetRevision: branch, path: '{{ .path.path }}' },
            destination: { server, namespace: '{{ .cluster.namespace }}' },
            // OpenShift adds its registry's pull secret to every ServiceAccount.
            ignoreDifferences: [{ group: '', kind: 'ServiceAccount', jsonPointers: ['/imagePullSecrets'] }],
            syncPolicy: {
              automated: { prune: true, selfHeal: true },
              syncOptions: ['ServerSideApply=true', 'RespectIgnoreDifferences=true'],
              // Retry without limit, since HyperShift may not have made the namespace yet. `refresh` makes each retry
              // use the newest commit.
              retry: { limit: -1, refresh: true, backoff: { duration: '5s', factor: 2, maxDuration: '3m' } },
            },
          },
        },
      },
    });
  }
}
