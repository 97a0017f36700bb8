import { PRODUCT } from '../contract/names.ts';
import { clusterDir, type ClusterEntry } from '../contract/tree.ts';
import type { GitOps } from '../inventory/cluster.ts';
import { MANAGED, Verbatim } from './api-objects.ts';
import type { ManifestFile } from './manifest-file.ts';

type Flux = NonNullable<GitOps['flux']>;

export function addGitRepository(
  file: ManifestFile,
  { repoURL, branch }: GitOps,
  { namespace, secretRef }: Flux,
): void {
  new Verbatim(file, {
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind: 'GitRepository',
    metadata: { name: PRODUCT, namespace, labels: MANAGED },
    spec: { url: repoURL, ref: { branch }, interval: '1m', secretRef: secretRef && { name: secretRef } },
  });
}

export function addKustomization(
  file: ManifestFile,
  { path }: GitOps,
  { namespace }: Flux,
  cluster: ClusterEntry,
): void {
  new Verbatim(file, {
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
