import { PRODUCT } from '../contract/names.ts';
import { clusterDir, type ClusterEntry } from '../contract/tree.ts';
import type { GitOps } from '../inventory/settings.ts';
import { MANAGED, Verbatim, type Part } from './part.ts';

type Flux = NonNullable<GitOps['flux']>;

export function addGitRepository(part: Part, { repoURL, branch }: GitOps, { namespace, secretRef }: Flux): void {
  new Verbatim(part, {
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind: 'GitRepository',
    metadata: { name: PRODUCT, namespace, labels: MANAGED },
    spec: { url: repoURL, ref: { branch }, interval: '1m', secretRef: secretRef && { name: secretRef } },
  });
}

export function addKustomization(part: Part, { path }: GitOps, { namespace }: Flux, cluster: ClusterEntry): void {
  new Verbatim(part, {
    apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
    kind: 'Kustomization',
    metadata: { name: cluster.application, namespace, labels: MANAGED },
    spec: {
      sourceRef: { kind: 'GitRepository', name: PRODUCT },
      path: ['.', path, clusterDir(cluster)].filter(Boolean).join('/'),
      prune: true,
      interval: '10m',
      retryInterval: '1m',
    },
  });
}
