// What the agent's and Karpenter's pods have in common.
import { k8s } from 'cdk8s-plus-28';
import { canonical, type StringMap } from '../contract/json.ts';
import { LABELS } from '../contract/names.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { asGiven, Verbatim, type Part } from './part.ts';
import type { Identity, Platform } from './platform.ts';
import { addAccount } from './prerequisites.ts';

/** Argo CD applies this wave first and deletes it last, so the agent can still release its finalizer as it stops. */
export const EARLY: StringMap = { 'argocd.argoproj.io/sync-wave': '-1' };

const Deployment = asGiven(k8s.KubeDeployment);

type Amounts = Record<string, string | number | undefined>;

const quantities = (amounts: Amounts = {}): Record<string, k8s.Quantity> =>
  Object.fromEntries(
    Object.entries(canonical(amounts)).map(([key, value]) => [key, k8s.Quantity.fromString(String(value))]),
  );

export const requests = (amounts?: Amounts, limits?: Amounts): k8s.ResourceRequirements => ({
  requests: quantities(amounts),
  limits: limits && quantities(limits),
});

export interface Workload {
  readonly name: string;
  readonly identity: Identity;
  readonly replicas?: number;
  readonly container: Pick<k8s.Container, 'name' | 'image' | 'args' | 'resources' | 'volumeMounts'>;
  readonly env: Record<string, string | undefined>;
  readonly volumes?: k8s.Volume[];
  readonly podAnnotations?: StringMap;
}

function proxyEnv({ settings: { proxy } }: Cluster, platform: Platform): Workload['env'] {
  if (!proxy?.httpProxy && !proxy?.httpsProxy) return {};
  return {
    HTTP_PROXY: proxy.httpProxy,
    HTTPS_PROXY: proxy.httpsProxy,
    NO_PROXY: [proxy.noProxy, ...platform.noProxy].filter(Boolean).join(),
  };
}

function probe(path: string, failureThreshold: number): k8s.Probe {
  return {
    httpGet: { path, port: k8s.IntOrString.fromString('health') },
    periodSeconds: 10,
    timeoutSeconds: 5,
    failureThreshold,
  };
}

function mainContainer({ container, identity, env }: Workload, proxy: Workload['env']): k8s.Container {
  return {
    ...container,
    env: Object.entries({ ...env, ...identity.env, ...proxy }).flatMap(([name, value]) =>
      value ? [{ name, value }] : [],
    ),
    ports: [
      { name: 'metrics', containerPort: 8080 },
      { name: 'health', containerPort: 8081 },
    ],
    startupProbe: probe('/healthz', 30),
    livenessProbe: probe('/healthz', 6),
    readinessProbe: probe('/readyz', 3),
    volumeMounts: [...(container.volumeMounts ?? []), ...(identity.mounts ?? []), { name: 'tmp', mountPath: '/tmp' }],
  };
}

/** A Deployment with its ServiceAccount and PodMonitor. */
export function addWorkload(part: Part, cluster: Cluster, platform: Platform, workload: Workload): void {
  const { name, identity } = workload;
  const metadata = { name, namespace: cluster.podNamespace };
  const conventions = platform.conventions(name);
  const selector = { matchLabels: { [LABELS.name]: name } };
  const volumes = [...(workload.volumes ?? []), ...(identity.volumes ?? []), { name: 'tmp', emptyDir: {} }];
  const finish = (container: k8s.Container): k8s.Container => ({
    ...container,
    imagePullPolicy: 'IfNotPresent',
    terminationMessagePolicy: 'FallbackToLogsOnError',
    resources: {
      ...container.resources,
      requests: { ...container.resources?.requests, ...quantities(conventions.requests?.(container.name)) },
    },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
  });
  const scratch = volumes.filter((volume) => volume.emptyDir).map((volume) => volume.name);
  addAccount(part, { ...metadata, annotations: EARLY }, platform.pullSecret);
  new Deployment(part, 'deployment', {
    metadata: { ...metadata, labels: { ...conventions.labels, ...selector.matchLabels } },
    spec: {
      replicas: conventions.stopped ? 0 : workload.replicas,
      revisionHistoryLimit: 2,
      selector,
      template: {
        metadata: {
          labels: { ...conventions.podLabels, ...selector.matchLabels },
          annotations: {
            ...conventions.podAnnotations,
            ...workload.podAnnotations,
            'cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes': scratch.join(),
          },
        },
        spec: {
          ...conventions.scheduling,
          serviceAccountName: name,
          automountServiceAccountToken: identity.inCluster,
          securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
          initContainers: identity.initContainers?.map(finish),
          containers: [finish(mainContainer(workload, proxyEnv(cluster, platform)))],
          volumes,
        },
      },
    },
  });
  if (!cluster.settings.monitoring) return;
  new Verbatim(part, {
    apiVersion: 'monitoring.coreos.com/v1',
    kind: 'PodMonitor',
    metadata,
    spec: { selector, podMetricsEndpoints: [{ port: 'metrics', path: '/metrics', interval: '30s' }] },
  });
}
