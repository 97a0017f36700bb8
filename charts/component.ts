// What the agent's and Karpenter's pods have in common.
import { k8s } from 'cdk8s-plus-28';
import { canonical, constant, type StringMap } from '../core/base/json.ts';
import { LABELS } from '../core/contract/names.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { Verbatim, withoutSerializer } from './api-objects.ts';
import { buildEgress, type Egress } from './egress.ts';
import type { Layout, PodIdentity } from './layout.ts';
import type { ManifestFile } from './manifest-file.ts';
import type { Component } from './members.ts';
import { addAccount } from './prerequisites.ts';

/** Karpenter has a series of these for every instance type, zone and capacity type, whatever the pools allow: some 15,000. */
const DROP_OFFERINGS = {
  action: 'drop',
  sourceLabels: ['__name__'],
  regex: 'karpenter_cloudprovider_instance_type_.*',
};

const METRICS_ENDPOINTS = constant([
  { port: 'metrics', path: '/metrics', interval: '30s', metricRelabelings: [DROP_OFFERINGS] },
]);

/** Argo CD applies this wave first and deletes it last, so the agent can still release its finalizer as it stops. */
export const EARLY_SYNC_WAVE: StringMap = { 'argocd.argoproj.io/sync-wave': '-1' };

const Deployment = withoutSerializer(k8s.KubeDeployment);

type Amounts = Record<string, string | number | undefined>;

const quantities = (amounts: Amounts = {}): Record<string, k8s.Quantity> =>
  Object.fromEntries(
    Object.entries(canonical(amounts)).map(([key, value]) => [key, k8s.Quantity.fromString(String(value))]),
  );

export const resources = (amounts?: Amounts, limits?: Amounts): k8s.ResourceRequirements => ({
  requests: quantities(amounts),
  limits: limits && quantities(limits),
});

export interface ComponentProps {
  readonly name: string;
  readonly identity: PodIdentity;
  readonly replicas?: number;
  readonly container: Pick<k8s.Container, 'name' | 'image' | 'args' | 'resources' | 'volumeMounts'>;
  readonly env: Record<string, string | undefined>;
  readonly volumes?: k8s.Volume[];
  readonly podAnnotations?: StringMap;
  /** Whether it has several pods, which should not be lost together. */
  readonly spread?: boolean;
}

/** The port's name is plain text, since `withoutSerializer` needs no wrapper and a constant can hold none. */
const probe = (path: string, failureThreshold: number): k8s.Probe =>
  constant({
    httpGet: { path, port: 'health' as unknown as k8s.IntOrString },
    periodSeconds: 10,
    timeoutSeconds: 5,
    failureThreshold,
  });

const PORTS_AND_PROBES = {
  ports: constant([
    { name: 'metrics', containerPort: 8080 },
    { name: 'health', containerPort: 8081 },
  ]),
  startupProbe: probe('/healthz', 30),
  livenessProbe: probe('/healthz', 6),
  readinessProbe: probe('/readyz', 3),
};

const RESTRICTED = constant({
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ['ALL'] },
});

function mainContainer({ container, identity, env }: ComponentProps, egress: Egress): k8s.Container {
  return {
    ...container,
    env: Object.entries({ ...env, ...identity.env, ...egress.env }).flatMap(([name, value]) =>
      value === undefined ? [] : [{ name, value }],
    ),
    ...PORTS_AND_PROBES,
    volumeMounts: [
      ...(container.volumeMounts ?? []),
      ...(identity.mounts ?? []),
      ...egress.mounts,
      { name: 'tmp', mountPath: '/tmp' },
    ],
  };
}

/** They are on the pods, because OpenShift writes a ServiceAccount's list too, and a GitOps engine would fight it. */
function listPullSecrets(
  { settings: { imagePullSecrets = [] } }: Cluster,
  { pullSecret }: Layout,
): k8s.LocalObjectReference[] | undefined {
  const names = [...new Set([...imagePullSecrets, pullSecret ?? []].flat())];
  return names.length ? names.map((name) => ({ name })) : undefined;
}

/** Only a preference, so that a management cluster with one node or zone still runs every pod. */
const spreadPods = (labelSelector: k8s.LabelSelector): k8s.TopologySpreadConstraint[] =>
  ['kubernetes.io/hostname', 'topology.kubernetes.io/zone'].map((topologyKey) => ({
    topologyKey,
    labelSelector,
    maxSkew: 1,
    whenUnsatisfiable: 'ScheduleAnyway',
  }));

/** A Deployment with its ServiceAccount and PodMonitor. */
export function addComponent(file: ManifestFile, cluster: Cluster, layout: Layout, props: ComponentProps): Component {
  const { name, identity } = props;
  const metadata = { name, namespace: cluster.podNamespace };
  const conventions = layout.conventions(name);
  const selector = { matchLabels: { [LABELS.name]: name } };
  const egress = buildEgress(cluster, layout);
  const { runAsUser } = cluster.settings;
  const volumes = [
    ...(props.volumes ?? []),
    ...(identity.volumes ?? []),
    ...egress.volumes,
    { name: 'tmp', emptyDir: {} },
  ];
  const hardened = (container: k8s.Container): k8s.Container => ({
    ...container,
    imagePullPolicy: 'IfNotPresent',
    terminationMessagePolicy: 'FallbackToLogsOnError',
    resources: {
      ...container.resources,
      requests: { ...container.resources?.requests, ...quantities(conventions.requests?.(container.name)) },
    },
    securityContext: RESTRICTED,
  });
  const emptyDirs = volumes.filter((volume) => volume.emptyDir).map((volume) => volume.name);
  const serviceAccount = addAccount(file, { ...metadata, annotations: EARLY_SYNC_WAVE });
  const deployment = new Deployment(file, 'deployment', {
    metadata: { ...metadata, labels: selector.matchLabels },
    spec: {
      replicas: conventions.stopped ? 0 : props.replicas,
      revisionHistoryLimit: 2,
      selector,
      template: {
        metadata: {
          labels: { ...cluster.settings.labels, ...conventions.podLabels, ...selector.matchLabels },
          annotations: {
            ...cluster.settings.annotations,
            ...conventions.podAnnotations,
            ...props.podAnnotations,
            'cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes': emptyDirs.join(),
          },
        },
        spec: {
          ...conventions.scheduling,
          topologySpreadConstraints: props.spread ? spreadPods(selector) : undefined,
          imagePullSecrets: listPullSecrets(cluster, layout),
          serviceAccountName: name,
          automountServiceAccountToken: identity.inCluster,
          securityContext: {
            runAsNonRoot: true,
            runAsUser,
            runAsGroup: runAsUser,
            fsGroup: runAsUser,
            seccompProfile: { type: 'RuntimeDefault' },
          },
          initContainers: identity.initContainers?.map(hardened),
          containers: [hardened(mainContainer(props, egress))],
          volumes,
        },
      },
    },
  });
  if (props.spread)
    new Verbatim(file, {
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata,
      spec: { maxUnavailable: 1, selector },
    });
  if (!cluster.settings.monitoring) return { deployment, serviceAccount };
  const podMonitor = new Verbatim(file, {
    apiVersion: 'monitoring.coreos.com/v1',
    kind: 'PodMonitor',
    metadata,
    spec: { selector, podMetricsEndpoints: METRICS_ENDPOINTS },
  });
  return { deployment, serviceAccount, podMonitor };
}
