// Applies patches to one object.
import jsonPatch, { type Operation } from 'fast-json-patch';
import { z } from 'zod';
import { Failure, messageOf } from '../../core/base/errors.ts';
import { canonical, formatPath, valueAt, type Path } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { LABELS, PRODUCT } from '../../core/contract/names.ts';
import { parseSelector } from '../../core/contract/selector.ts';
import { errorAt, type Fault } from '../checks/fault.ts';
import type { Patch } from '../cluster.ts';
import * as field from '../fields.ts';
import type { Problem } from '../problems.ts';
import { forbiddenChange } from './protected.ts';
import { strategicMerge } from './strategic-merge.ts';

export interface PatchStep {
  readonly patch: Patch;
  readonly before: Manifest;
  readonly after: Manifest;
}

export interface Patched {
  readonly manifest: Manifest;
  /** The patches that were applied, in order. */
  readonly steps: readonly PatchStep[];
}

const groupOf = ({ apiVersion }: Manifest): string => (apiVersion.includes('/') ? apiVersion.replace(/\/.*/, '') : '');

export function isTarget({ target }: Patch, manifest: Manifest): boolean {
  const { kind, name = manifest.metadata.name, group = groupOf(manifest), labelSelector } = target;
  if (kind !== manifest.kind || name !== manifest.metadata.name || group !== groupOf(manifest)) return false;
  // Every object gets this label, though a pool or class only later.
  return parseSelector(labelSelector)({ id: '', labels: { ...manifest.metadata.labels, [LABELS.managedBy]: PRODUCT } });
}

function patchedCopy(manifest: Manifest, { merge, json }: Patch): unknown {
  try {
    // The copies keep one cluster's patch out of the objects and values that clusters share.
    if (json)
      return jsonPatch.applyPatch(structuredClone(manifest), structuredClone(json) as Operation[], true).newDocument;
    return strategicMerge(manifest, merge);
  } catch (error) {
    const where =
      error instanceof jsonPatch.JsonPatchError ? ` (${JSON.stringify(valueAt(error, ['operation', 'path']))})` : '';
    throw new Failure(
      `This patch fails on ${manifest.kind} ${manifest.metadata.name}: ${messageOf(error).split('\n')[0]}${where}`,
    );
  }
}

const patchedMetadata = z.object({
  metadata: z.object({ labels: field.labels.optional(), annotations: field.deliveredAnnotations.optional() }),
});

function applyPatch(before: Manifest, patch: Patch): Manifest {
  const after = canonical(patchedCopy(before, patch));
  const refusal = forbiddenChange(before, after);
  if (refusal) throw new Failure(`This patch ${refusal}`);
  const issue = patchedMetadata.safeParse(after).error?.issues[0];
  if (issue)
    throw new Failure(
      `This patch leaves ${formatPath(issue.path as Path)} of ${before.kind} ${before.metadata.name} invalid. ${issue.message}`,
    );
  const { apiVersion, kind, metadata, ...rest } = after as Manifest;
  return { apiVersion, kind, metadata, ...rest };
}

export const patchProblem = ({ place }: Patch, { severity, check, message }: Fault): Problem => ({
  severity,
  check,
  ...place,
  message,
});

/** A patch that fails is reported, and left out. */
export function applyPatches(
  original: Manifest,
  patches: readonly Patch[],
  report: (problem: Problem) => void,
): Patched {
  let manifest = original;
  const steps: PatchStep[] = [];
  for (const patch of patches) {
    if (!isTarget(patch, manifest)) continue;
    try {
      const after = applyPatch(manifest, patch);
      steps.push({ patch, before: manifest, after });
      manifest = after;
    } catch (error) {
      report(patchProblem(patch, errorAt('patch-fails', [], messageOf(error))));
    }
  }
  return { manifest, steps };
}

/** Whether the patches of this object are applied while the fleet is read, since its checks have to see the result. */
export const isPatchedEarly = (manifest: Manifest): boolean =>
  /^(karpenter\.sh|karpenter\.k8s\.aws|autoscaling\.x-k8s\.io)$/.test(groupOf(manifest));
