import { groupBy } from '../core/base/collections.ts';
import { parseSshAddress } from '../core/base/ssh-address.ts';
import { byText } from '../core/base/text.ts';
import { PRODUCT, shortHash } from '../core/contract/names.ts';
import { clusterDir, TREE_ROOTS, type ClusterEntry } from '../core/contract/tree.ts';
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

/** The GitRepository from which a cluster's Kustomization reads. */
function chooseSource({ sources = 1 }: Flux, { id }: ClusterEntry): string {
  return sources > 1 ? `${PRODUCT}-${(parseInt(shortHash(id), 16) % sources) + 1}` : PRODUCT;
}

/**
 * Every Kustomization unpacks its source's whole artifact on every pass, so each source leaves out what its readers do not
 * need. The first has all that belongs to the management cluster. With `sources`, each further one has a share of the clusters.
 */
export function addGitRepositories(
  file: ManifestFile,
  { repoURL = '', branch, path }: GitOps,
  flux: Flux,
  clusters: readonly ClusterEntry[],
): void {
  const { namespace, secretRef, verify } = flux;
  const root = path ? `/${path}` : '';
  const own = clusters[0]?.managementCluster ?? '';
  const withoutOthers = TREE_ROOTS.flatMap((dir) => [`${root}/${dir}/*`, `!${root}/${dir}/${own}/`]);
  const add = (name: string, ignore: readonly string[]): unknown =>
    new Verbatim(file, {
      apiVersion: 'source.toolkit.fluxcd.io/v1',
      kind: 'GitRepository',
      metadata: { name, namespace, labels: MANAGED },
      spec: {
        url: asUrl(repoURL),
        ref: { branch },
        interval: '1m',
        ignore: `${ignore.join('\n')}\n`,
        secretRef: secretRef && { name: secretRef },
        verify: verify && { mode: 'HEAD', secretRef: { name: verify.secretRef } },
      },
    });
  add(PRODUCT, withoutOthers);
  const shares = [...groupBy(clusters, (cluster) => chooseSource(flux, cluster))].filter(([name]) => name !== PRODUCT);
  for (const [name, share] of shares.sort(([a], [b]) => byText(a, b))) {
    const kept = share.map((cluster) => `!${root}/${clusterDir(cluster)}/`).sort();
    add(name, [`${root}/bootstrap/`, `${root}/clusters/*/*/*`, ...kept]);
  }
}

export function addKustomization(file: ManifestFile, { path }: GitOps, flux: Flux, cluster: ClusterEntry): void {
  const { namespace, interval = '10m', serviceAccountName, healthCheck = true } = flux;
  new Verbatim(file, {
    apiVersion: 'kustomize.toolkit.fluxcd.io/v1',
    kind: 'Kustomization',
    metadata: { name: cluster.application, namespace, labels: MANAGED },
    spec: {
      sourceRef: { kind: 'GitRepository', name: chooseSource(flux, cluster) },
      path: ['.', path, clusterDir(cluster)].filter(Boolean).join('/'),
      prune: true,
      interval,
      retryInterval: '1m',
      serviceAccountName,
      ...(healthCheck && fluxHealthCheck(cluster.namespace)),
    },
  });
}
