import { Chart } from 'cdk8s';
import type { Construct } from 'constructs';
import { mapSorted, type JsonObject, type StringMap } from '../core/base/json.ts';
import { fitName, PRODUCT } from '../core/contract/names.ts';
import { INDEX_FILE, type Destination } from '../core/contract/tree.ts';
import type { ArgoCdSettings, GitOps } from '../inventory/cluster.ts';
import { MANAGED, Verbatim } from './api-objects.ts';
import { addControllerRights, clusterScopedKinds, listNamespaces, PROJECT_KINDS } from './argocd-rights.ts';
import { ManifestFile } from './manifest-file.ts';

const apiVersion = 'argoproj.io/v1alpha1';

export interface ArgoCdChartProps {
  readonly gitops: GitOps;
  readonly argocd: ArgoCdSettings;
  readonly managementCluster: string;
  readonly destinations: readonly Destination[];
}

const nameProject = ({ managementCluster }: ArgoCdChartProps): string => fitName(`${PRODUCT}-${managementCluster}`);

function chooseServer({ argocd: { destination }, managementCluster }: ArgoCdChartProps): JsonObject {
  if (!destination) return { server: 'https://kubernetes.default.svc' };
  return mapSorted(destination, (text) =>
    (text as string | undefined)?.replaceAll('${MANAGEMENT_CLUSTER}', managementCluster),
  );
}

/** A user's text, such that the ApplicationSet's template leaves it as it is. */
const literal = (texts: StringMap = {}): JsonObject =>
  mapSorted(texts, (text) => (text as string).replaceAll('{{', '{{ "{{" }}'));

function projectSpec(props: ArgoCdChartProps): JsonObject {
  const { gitops, managementCluster, destinations } = props;
  return {
    description: `Karpenter for the clusters of ${managementCluster}`,
    sourceRepos: [gitops.repoURL],
    destinations: [...new Set(destinations.flatMap(listNamespaces))]
      .sort()
      .map((namespace) => ({ ...chooseServer(props), namespace })),
    namespaceResourceWhitelist: PROJECT_KINDS,
    clusterResourceWhitelist: clusterScopedKinds(destinations),
  };
}

function applicationTemplate(props: ArgoCdChartProps): JsonObject {
  const { repoURL, branch } = props.gitops;
  const { project = nameProject(props), labels, annotations, autoSync = true, retrySeconds = 600 } = props.argocd;
  return {
    metadata: {
      name: '{{ .cluster.application }}',
      labels: { ...labels, ...MANAGED },
      annotations: { 'argocd.argoproj.io/manifest-generate-paths': '.', ...literal(annotations) },
    },
    spec: {
      project,
      source: {
        repoURL,
        targetRevision: branch,
        path: '{{ .path.path }}',
        // HyperShift may make the namespace long after the commit, and Argo CD begins a failed sync anew only when its
        // source has changed. So the name changes at intervals. It has only two values, because Argo CD keeps a copy of the
        // manifests in Redis for each name, for a day.
        name: autoSync ? `attempt-{{ mod (div (now | unixEpoch | atoi) ${retrySeconds}) 2 }}` : undefined,
      },
      destination: { ...chooseServer(props), namespace: '{{ .cluster.namespace }}' },
      syncPolicy: {
        automated: autoSync ? { prune: true, selfHeal: true } : undefined,
        syncOptions: ['ServerSideApply=true'],
        // An Application cannot be deleted while it syncs, so the retries for a namespace that has gone must end.
        retry: { limit: 3, backoff: { duration: '5s', factor: 2, maxDuration: '1m' } },
      },
    },
  };
}

/** One Application per cluster directory of a management cluster, in a project that allows only what they hold. */
export class ArgoCdChart extends Chart {
  constructor(scope: Construct, id: string, props: ArgoCdChartProps) {
    super(scope, id, { labels: MANAGED });
    const { gitops, argocd, managementCluster, destinations } = props;
    const metadata = { name: nameProject(props), namespace: argocd.namespace };
    // On a hub, Argo CD reaches the management cluster with an identity that was set up there.
    if (!argocd.destination) addControllerRights(new ManifestFile(this, 'access'), argocd, destinations);
    if (!argocd.project)
      new Verbatim(new ManifestFile(this, 'app-project'), {
        apiVersion,
        kind: 'AppProject',
        metadata,
        spec: projectSpec(props),
      });

    const indexes = [gitops.path, 'clusters', managementCluster, '*/*', INDEX_FILE].filter(Boolean).join('/');
    new Verbatim(new ManifestFile(this, 'application-set'), {
      apiVersion,
      kind: 'ApplicationSet',
      metadata,
      spec: {
        goTemplate: true,
        goTemplateOptions: ['missingkey=error'],
        generators: [{ git: { repoURL: gitops.repoURL, revision: gitops.branch, files: [{ path: indexes }] } }],
        template: applicationTemplate(props),
      },
    });
  }
}
