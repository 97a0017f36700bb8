import { digest, isObject, omit, sameJson, valueAt, type JsonObject } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { ANNOTATIONS, LABELS, PRODUCT } from '../../core/contract/names.ts';
import { isOwnedField } from '../../core/contract/node-class.ts';
import { NODE_CLASSES, type KubeObject } from '../kube/resources.ts';
import { LIMIT_MANAGER } from './limits.ts';
import { listManagers, formatTitle, type ForeignField, type Tracked } from './ownership.ts';

/**
 * The manifest with the agent's label and annotations. A live object that has every wanted field may still have one
 * that Git has dropped, so the manifest's digest is recorded too: when that changes, the object is applied again.
 */
export function marked(manifest: Manifest, created: boolean): Manifest {
  const { metadata, kind } = manifest;
  const annotations = {
    ...metadata.annotations,
    [ANNOTATIONS.applied]: digest(manifest),
    ...(created && { [ANNOTATIONS.created]: formatTitle(kind, metadata) }),
  };
  return {
    ...manifest,
    metadata: { ...metadata, annotations, labels: { ...metadata.labels, [LABELS.managedBy]: PRODUCT } },
  };
}

/** Whether the live object has every field of the wanted one. Lists count as one value. */
export function contains(live: unknown, wanted: unknown): boolean {
  if (!isObject(wanted)) return sameJson(live ?? [], wanted ?? []);
  return Object.entries(wanted).every(([key, value]) => contains(valueAt(live, [key]), value));
}

export const dropTypeFields = (manifest: Manifest): JsonObject =>
  omit(manifest, (key) => key === 'apiVersion' || key === 'kind');

/** The fields of a live object that others have set, and that the manifest does not have. */
export function addedFields(live: Tracked, manifest: Manifest): ForeignField[] {
  const isBootField = ([top, field = '']: readonly string[]): boolean =>
    manifest.kind === NODE_CLASSES.kind && top === 'spec' && isOwnedField(field);
  return live.foreignFields.filter(({ path }) => valueAt(manifest, path) === undefined && !isBootField(path));
}

/** The managers of the fields in which a live object differs from the manifest. */
export const findRivals = (live: Tracked, manifest: Manifest): string[] =>
  listManagers(
    live.foreignFields.filter(
      ({ path, manager }) => manager !== LIMIT_MANAGER && !sameJson(valueAt(live, path), valueAt(manifest, path)),
    ),
  );

/**
 * A digest of the live values of the fields that a manifest sets. An API server may normalize a value, so that it never
 * equals the manifest's. Comparing with the digest of the server's answer to the last write avoids writing for ever.
 */
export function liveDigest(live: KubeObject, wanted: Manifest): string {
  const project = (from: unknown, shape: unknown): unknown =>
    isObject(shape)
      ? Object.fromEntries(Object.entries(shape).map(([key, inner]) => [key, project(valueAt(from, [key]), inner)]))
      : from;
  return digest([live.metadata.uid, wanted.metadata.annotations, project(live, dropTypeFields(wanted))]);
}

/** A rendered class never has the boot fields. One that was edited by hand might, and would then overwrite the live ones. */
export const withoutOwnedFields = (manifest: Manifest): Manifest =>
  manifest.kind === 'EC2NodeClass' ? { ...manifest, spec: omit(manifest.spec ?? {}, isOwnedField) } : manifest;
