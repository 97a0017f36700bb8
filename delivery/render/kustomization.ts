// A cluster's kustomization.yaml. It is made last, because it holds digests of the other files.
import { basename } from 'node:path/posix';
import { canonical } from '../../core/base/json.ts';
import { toYaml } from '../../core/base/yaml.ts';
import { NO_SUBSTITUTION } from '../../charts/api-objects.ts';
import { buildLabels } from '../../charts/management.ts';
import { fileDigest, computeSeal } from '../../core/contract/bundle.ts';
import { ANNOTATIONS, NAMES } from '../../core/contract/names.ts';
import type { Cluster } from '../../inventory/cluster.ts';
import type { ClusterManifests, FileOf } from './manifests.ts';
import { digestDocuments } from './text.ts';

/** Lists the management files as resources, and packs the guest's files into the ConfigMap that the agent reads. */
function withoutRevision(cluster: Cluster, { management, guest }: ClusterManifests): object {
  const seal = computeSeal(
    guest.map(({ path, documents }) => ({ name: basename(path), digest: digestDocuments(documents) })),
  );
  const labels = { ...canonical(cluster.settings.labels), ...buildLabels(cluster) };
  const annotations = { ...canonical(cluster.settings.annotations), ...NO_SUBSTITUTION, [ANNOTATIONS.files]: seal };
  return {
    apiVersion: 'kustomize.config.k8s.io/v1beta1',
    kind: 'Kustomization',
    resources: management.map(({ path }) => path),
    configMapGenerator: [
      {
        name: NAMES.bundle,
        namespace: cluster.podNamespace,
        files: guest.map(({ path }) => path),
        options: { disableNameSuffixHash: true, labels, annotations },
      },
    ],
  };
}

/**
 * Has Kustomize put the revision on every object, so that a new revision changes no file but this one. `commonAnnotations`
 * would put it on the pod templates too, and restart both pods at every change.
 */
const revisionTransformer = (revision: string): string =>
  toYaml([
    {
      apiVersion: 'builtin',
      kind: 'AnnotationsTransformer',
      metadata: { name: 'revision' },
      annotations: { [ANNOTATIONS.revision]: revision },
      fieldSpecs: [{ path: 'metadata/annotations', create: true }],
    },
  ]);

/** The file, and the revision: a digest of everything in the cluster's directory that the engine applies. */
export function buildKustomization(
  cluster: Cluster,
  manifests: ClusterManifests,
): { file: FileOf<object>; revision: string } {
  const kustomization = withoutRevision(cluster, manifests);
  const managementDigests = manifests.management.map(({ documents }) => digestDocuments(documents));
  // The prefix keeps any YAML parser from reading the digest as a number.
  const revision = `r-${fileDigest(JSON.stringify([kustomization, managementDigests]))}`;
  const documents = [{ ...kustomization, transformers: [revisionTransformer(revision)] }];
  return { file: { path: 'kustomization.yaml', documents }, revision };
}
