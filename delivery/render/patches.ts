// The third stage: patches. Those of pools, classes and the like were applied when the fleet was read.
import type { Manifest } from '../../core/base/manifest.ts';
import { errorAt } from '../../inventory/checks/fault.ts';
import type { Cluster, GitOps, Patch } from '../../inventory/cluster.ts';
import { applyPatches, isPatchedEarly, isTarget, patchProblem, titlesByPatch } from '../../inventory/patches/apply.ts';
import { InvalidFleetError, type Problem } from '../../inventory/problems.ts';
import type { ClusterManifests, FileOf } from './manifests.ts';

function refuse(problem: Problem): never {
  throw new InvalidFleetError([problem]);
}

/** The documents with these patches applied. The array is the same one if none applies, since clusters may share it. */
function patchDocuments(documents: readonly Manifest[], patches: readonly Patch[] = []): readonly Manifest[] {
  const isDue = (manifest: Manifest): boolean =>
    !isPatchedEarly(manifest) && patches.some((patch) => isTarget(patch, manifest));
  if (!patches.length || !documents.some(isDue)) return documents;
  return documents.map((manifest) => (isDue(manifest) ? applyPatches(manifest, patches, refuse).manifest : manifest));
}

export const patchFiles = (files: readonly FileOf[], patches?: readonly Patch[]): FileOf[] =>
  files.map(({ path, documents }) => ({ path, documents: patchDocuments(documents, patches) }));

export function patchCluster(
  { management, guest, flux }: ClusterManifests,
  { patches }: Cluster,
  gitops?: GitOps,
): ClusterManifests {
  return {
    management: patchFiles(management, patches),
    guest: patchFiles(guest, patches),
    flux: flux && patchDocuments(flux, gitops?.patches),
  };
}

/** By the field of each patch that applies to some of these documents: their titles. */
export function findTargets(documents: readonly Manifest[], patches: readonly Patch[] = []): Map<string, string[]> {
  // They are really applied, since an earlier patch may add the label that a later one selects.
  const steps = documents.flatMap((manifest) =>
    isPatchedEarly(manifest) ? [] : applyPatches(manifest, patches, refuse).steps,
  );
  return titlesByPatch(steps);
}

export const unmatched = (patch: Patch, where: string): Problem =>
  patchProblem(
    patch,
    errorAt(
      'patch-unused',
      [],
      `This patch matches no object ${where}. Compare its target with the rendered files, or remove it.`,
    ),
  );
