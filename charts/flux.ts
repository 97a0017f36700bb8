import { parseSshAddress } from '../core/base/ssh-address.ts';
import { PRODUCT } from '../core/contract/names.ts';
import { clusterDir, type ClusterEntry } from '../core/contract/tree.ts';
import type { GitOps } from '../inventory/cluster.ts';
import { MANAGED, Verbatim } from './api-objects.ts';
import { fluxHealthCheck } from './health-checks.ts';
import type { ManifestFile } from './manifest-file.ts';

type Flux = NonNullable<GitOps['flux']>;

/** Flux does not take `USER@HOST:PATH`. */
function asUrl(repoURL: string): string {
  const ssh = repoURL.includes('://') ? undefined : parseSshAddress(repoURL);
  return ssh ? `ssh://${ssh.user ?? 'git'}@${ssh.host}/${ssh.path.replace(/^\//, '')}` : repoURL;
}

export function addGitRepository(
  file: ManifestFile,
  { repoURL = '', branch }: GitOps,
  { namespace, secretRef, verify }: Flux,
): void {
  new Verbatim(file, {
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind: 'GitRepository',
    metadata: { name: PRODUCT, namespace, labels: MANAGED },
    spec: {
      url: asUrl(repoURL),
      ref: { branch },
      interval: '1m',
      secretRef: secretRef && { name: secretRef },
      verify: verify && { mode: 'HEAD', secretRef: { name: verify.secretRef } },
    },
  });
}

export function addKustomization(
  file: ManifestFile,
  { path }: GitOps,
  { namespace, interval = '10m', serviceAccountName, healthCheck = true }: Flux,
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
      interval,
      retryInterval: '1m',
      serviceAccountName,
      ...(healthCheck && fluxHealthCheck(cluster.namespace)),
    },
  });
}
