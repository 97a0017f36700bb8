// Other projects' CRDs: the real ones where a copy is at hand, else stand-ins that take any field.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { pluralOf } from './api.ts';
import { ROOT } from './process.ts';

export const SHARED = process.env.HCP_KARPENTER_SHARED ?? join(ROOT, '../shared');
export const hasUpstream = existsSync(join(SHARED, 'upstream'));
export const upstream = (path) => loadAll(readFileSync(join(SHARED, 'upstream', path), 'utf8')).filter(Boolean);

export function standIn(apiVersion, kind, status = true) {
  const [group, name] = apiVersion.split('/');
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${pluralOf(kind)}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural: pluralOf(kind) },
      versions: [{ name, served: true, storage: true, schema, subresources: status ? { status: {} } : undefined }],
    },
  };
}

const crd = (dir, apiVersion, kind) =>
  hasUpstream ? upstream(`${dir}/${pluralOf(kind)}.yaml`)[0] : standIn(apiVersion, kind);

export const CAPI_VERSIONS = { '2024-12': 'v1beta1', '2026-08': 'v1beta2' };

export const managementCrds = (date) => [
  ...['HostedCluster', 'HostedControlPlane', 'NodePool'].map((kind) =>
    crd(`hypershift/${date}`, 'hypershift.openshift.io/v1beta1', kind),
  ),
  ...['Cluster', 'MachineDeployment'].map((kind) =>
    crd(`hypershift/${date}`, `cluster.x-k8s.io/${CAPI_VERSIONS[date]}`, kind),
  ),
  crd(`hypershift/${date}`, 'infrastructure.cluster.x-k8s.io/v1beta2', 'AWSMachineTemplate'),
];

export const monitoringCrds = () =>
  ['PodMonitor', 'PrometheusRule'].map((kind) => crd('prometheus', 'monitoring.coreos.com/v1', kind));

export const argoCrds = () =>
  ['Application', 'ApplicationSet', 'AppProject'].map((kind) =>
    hasUpstream
      ? upstream(`argocd/${kind.toLowerCase()}.yaml`)[0]
      : standIn('argoproj.io/v1alpha1', kind, kind === 'ApplicationSet'),
  );
