// The fourth stage: what can be checked only once a cluster's manifests are complete.
import { Failure } from '../../core/base/errors.ts';
import type { Cluster } from '../../inventory/cluster.ts';
import type { ClusterManifests, FileOf } from './manifests.ts';
import { countBytes, renderText } from './text.ts';

const CONFIG_MAP_LIMIT = 2 ** 20;

/**
 * Kustomize refuses or changes these characters in its resources, however they are written. The guest's manifests are
 * safe: it packs those as text, in which the characters are escaped.
 */
export const LOST_IN_KUSTOMIZE = /[\u007f-\u009f\ufffe\uffff]/;

function requireCarriable(cluster: Cluster, { documents }: FileOf): void {
  // Such a character is always written as an escape.
  if (!renderText(documents).includes('\\')) return;
  for (const manifest of documents) {
    const code = LOST_IN_KUSTOMIZE.exec(JSON.stringify(manifest))?.[0].charCodeAt(0);
    if (code === undefined) continue;
    const character = `U+${code.toString(16).toUpperCase().padStart(4, '0')}`;
    throw new Failure(
      `${manifest.kind} ${manifest.metadata.name} of ${cluster.id} holds the control character ${character}, which Kustomize cannot carry. Remove it from the annotation, variable or patch that has it.`,
    );
  }
}

export function validateCluster(cluster: Cluster, { management, guest }: ClusterManifests): void {
  for (const file of management) requireCarriable(cluster, file);
  const size = guest.reduce((sum, { documents }) => sum + countBytes(documents), 0);
  if (size > CONFIG_MAP_LIMIT) {
    throw new Failure(
      `The guest manifests of ${cluster.id} take ${size} bytes, and a ConfigMap holds 1 MiB. Deliver fewer NodePools and classes to it.`,
    );
  }
}
