// Applies patches to one object.
import jsonPatch, { type Operation } from 'fast-json-patch';
import * as z from 'zod';
import { groupBy } from '../../core/base/collections.ts';
import { Failure, describeError } from '../../core/base/errors.ts';
import { canonical, formatPath, valueAt, type Path } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { LABELS, PRODUCT } from '../../core/contract/names.ts';
import { parseSelector } from '../../core/contract/selector.ts';
import { errorAt, type Fault } from '../checks/fault.ts';
import type { Patch } from '../cluster.ts';
import * as field from '../fields.ts';
import { toProblem, type Problem } from '../problems.ts';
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

const getApiGroup = ({ apiVersion }: Manifest): string =>
  apiVersion.includes('/') ? apiVersion.replace(/\/.*/, '') : '';

export function isTarget({ target }: Patch, manifest: Manifest): boolean {
  const { kind, name = manifest.metadata.name, group = getApiGroup(manifest), labelSelector } = target;
  if (kind !== manifest.kind || name !== manifest.metadata.name || group !== getApiGroup(manifest)) return false;
  // Every object gets this label, though a pool or class only later.
  return parseSelector(labelSelector)({ id: '', labels: { ...manifest.metadata.labels, [LABELS.managedBy]: PRODUCT } });
}

/** Kubernetes stores no ConfigMap that is larger, and hardly any other object. */
const MAX_OBJECT_CHARACTERS = 2 ** 20;

function applyOperations(manifest: Manifest, operations: readonly Operation[]): unknown {
  // The copies keep one cluster's patch out of the objects and values that clusters share.
  let document = structuredClone(manifest);
  for (const operation of structuredClone(operations)) {
    document = jsonPatch.applyOperation(document, operation, true).newDocument;
    // Only a copy adds more than the patch itself holds, and each one can double the object.
    if (operation.op === 'copy' && JSON.stringify(document).length > MAX_OBJECT_CHARACTERS)
      throw new Failure('Its copies take the object over the limit of 1 MiB.');
  }
  return document;
}

function patchedCopy(manifest: Manifest, { merge, json }: Patch): unknown {
  try {
    return json ? applyOperations(manifest, json as Operation[]) : strategicMerge(manifest, merge);
  } catch (error) {
    const where =
      error instanceof jsonPatch.JsonPatchError ? ` (${JSON.stringify(valueAt(error, ['operation', 'path']))})` : '';
    throw new Failure(
      `This patch fails on ${manifest.kind} ${manifest.metadata.name}: ${describeError(error).split('\n')[0]}${where}`,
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

export const patchProblem = ({ place }: Patch, { severity, check, message }: Fault): Problem =>
  toProblem({ severity, check, ...place, message });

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
      report(patchProblem(patch, errorAt('patch-fails', [], describeError(error))));
    }
  }
  return { manifest, steps };
}

/** Whether the patches of this object are applied while the fleet is read, since its checks have to see the result. */
export const isPatchedEarly = (manifest: Manifest): boolean =>
  /^(karpenter\.sh|karpenter\.k8s\.aws|autoscaling\.x-k8s\.io)$/.test(getApiGroup(manifest));

/** Tells a patch from every other of the fleet. */
export const keyOfPatch = ({ place }: Patch): string => place.field ?? '';

/** By the key of each patch: the titles of the objects that it was applied to. */
export const titlesByPatch = (steps: readonly PatchStep[]): Map<string, string[]> =>
  new Map(
    [...groupBy(steps, ({ patch }) => keyOfPatch(patch))].map(([key, own]) => [
      key,
      own.map(({ after }) => `${after.kind} ${after.metadata.name}`),
    ]),
  );
