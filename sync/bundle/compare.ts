import { digest, isObject, omit, sameJson, valueAt, type JsonObject, type Manifest } from '../../contract/json.ts';
import { ANNOTATIONS, LABELS, PRODUCT } from '../../contract/names.ts';
import { OWNED_FIELDS } from '../../contract/node-class.ts';
import type { KubeObject } from '../../kube/resources.ts';

export const titleOf = (kind: string, { name, namespace }: { name: string; namespace?: string }): string =>
  [kind, namespace, name].filter(Boolean).join('/');

export const createdByAgent = (kind: string, { metadata }: KubeObject): boolean =>
  metadata.annotations?.[ANNOTATIONS.created] === titleOf(kind, metadata);

const digests = new WeakMap<Manifest, string>();

/** The manifest as it is sent. Its digest shows a later pass that a field has left it. */
export function marked(manifest: Manifest, created: boolean): Manifest {
  const { metadata, kind } = manifest;
  const applied = digests.get(manifest) ?? digest(manifest);
  digests.set(manifest, applied);
  const annotations = {
    ...metadata.annotations,
    [ANNOTATIONS.applied]: applied,
    ...(created && { [ANNOTATIONS.created]: titleOf(kind, metadata) }),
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

export const bodyOf = (manifest: Manifest): JsonObject =>
  omit(manifest, (key) => key === 'apiVersion' || key === 'kind');

/** The live values of what a manifest sets. A server may respell them, so they are compared with its answer to the last apply. */
export function liveDigest(live: KubeObject, wanted: Manifest): string {
  const project = (from: unknown, shape: unknown): unknown =>
    isObject(shape)
      ? Object.fromEntries(Object.entries(shape).map(([key, inner]) => [key, project(valueAt(from, [key]), inner)]))
      : from;
  return digest([live.metadata.uid, wanted.metadata.annotations, project(live, bodyOf(wanted))]);
}

/** A hand-made bundle must not take the agent's fields from it. */
export const withoutOwnedFields = (manifest: Manifest): Manifest =>
  manifest.kind === 'EC2NodeClass'
    ? { ...manifest, spec: omit(manifest.spec ?? {}, (field) => (OWNED_FIELDS as readonly string[]).includes(field)) }
    : manifest;
