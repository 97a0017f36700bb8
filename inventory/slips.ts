// Slips that would make a document reach more clusters than was meant, or none. They are looked for in the document as it
// is written, before empty keys are dropped.
import { distance } from 'fastest-levenshtein';
import { formatPath, isObject, valueAt, type JsonObject, type Path } from '../core/base/json.ts';
import { ANNOTATIONS, LABELS } from '../core/contract/names.ts';
import type { Origin } from './document.ts';
import { BOOT_ANNOTATIONS } from './guest/boot-annotations.ts';

/** The annotations that users write. */
export const USER_ANNOTATIONS: readonly string[] = [
  ANNOTATIONS.clusters,
  ANNOTATIONS.roleARN,
  ANNOTATIONS.managementCluster,
  ANNOTATIONS.instanceProfile,
  ANNOTATIONS.adopt,
  ANNOTATIONS.allow,
  ...Object.values(BOOT_ANNOTATIONS),
];

/** An empty list of ConfigMaps or of kubelet fields has a meaning: it takes away what a class would inherit. */
const MAY_BE_BLANK: readonly string[] = [
  BOOT_ANNOTATIONS.config,
  BOOT_ANNOTATIONS.tuningConfig,
  BOOT_ANNOTATIONS.kubelet,
];

/** What an object that was exported from a cluster may carry. */
const OTHER_KEYS: readonly string[] = [...Object.values(ANNOTATIONS), ...Object.values(LABELS)];

/** The annotation that a key is, or is nearly. */
function meantAnnotation(key: string): string | undefined {
  if (USER_ANNOTATIONS.includes(key)) return key;
  const [, prefix = '', name = ''] = /^(.{8,30})[/.:]([\w-]+)$/.exec(key.trim().toLowerCase()) ?? [];
  const isOurPrefix = /^hcp.?karpenter/.test(prefix) || distance(prefix, 'hcp-karpenter.dev') <= 3;
  if (!isOurPrefix || OTHER_KEYS.includes(key)) return undefined;
  return USER_ANNOTATIONS.find((each) => distance(each.slice(each.indexOf('/') + 1), name) <= 2);
}

/** Every key of the mappings in a value, by its path. Kubernetes's own records of an exported object are left out. */
function* keysIn(value: unknown, at: Path): Generator<Path> {
  if (!isObject(value)) return;
  for (const [key, inner] of Object.entries(value)) {
    yield [...at, key];
    if (key !== 'status') yield* keysIn(inner, [...at, key]);
  }
}

function annotationSlip(path: Path, value: unknown): string | undefined {
  const key = String(path.at(-1));
  const meant = meantAnnotation(key);
  if (!meant) return undefined;
  if (meant !== key) return `This key has no effect. Write the annotation ${meant}.`;
  if (formatPath(path.slice(0, -1)) !== 'metadata.annotations')
    return 'This key has no effect here. Move it to metadata.annotations.';
  const isBlank = typeof value === 'string' && !value.trim() && !MAY_BE_BLANK.includes(key);
  return value === null || isBlank ? 'This annotation is empty. Give it a value, or remove it.' : undefined;
}

function reportAnnotationSlips(document: JsonObject, origin: Origin): void {
  for (const path of keysIn(document, [])) {
    const slip = annotationSlip(path, valueAt(document, path));
    if (slip) origin.error('annotation-slip', path, undefined, slip);
  }
}

const itemPaths = (document: JsonObject, list: Path): Path[] => {
  const items = valueAt(document, list);
  return Array.isArray(items) ? items.map((_, i) => [...list, i]) : [];
};

function reportFleetSlips(fleet: JsonObject, origin: Origin): void {
  const overrides = itemPaths(fleet, ['spec', 'overrides']);
  const layers = [['spec', 'defaults'], ...overrides.map((path) => [...path, 'settings'])];
  const patches = [...layers, ['spec', 'gitops']].flatMap((path) => itemPaths(fleet, [...path, 'patches']));
  const selections = [
    ...[...overrides, ...itemPaths(fleet, ['spec', 'rollout', 'rings'])].map((path) => [...path, 'match']),
    ...patches.map((path) => [...path, 'target']),
  ];
  for (const path of selections.flatMap((at) => [...keysIn(valueAt(fleet, at), at)])) {
    if (valueAt(fleet, path) === null)
      origin.error(
        'empty-selection',
        path,
        undefined,
        'This key has no value, and without it more would be picked. Give it one, or remove it.',
      );
  }
  const times = layers.flatMap((layer) =>
    ['windows', 'freezes'].flatMap((list) => itemPaths(fleet, [...layer, 'replacement', list])),
  );
  for (const path of times.flatMap((at) => [...keysIn(valueAt(fleet, at), at)])) {
    if (valueAt(fleet, path) === null)
      origin.error(
        'invalid-field',
        path,
        undefined,
        'This key has no value, and without it other times would be meant. Give it one, or remove it.',
      );
  }
  // A null role looks like a way to opt out, and is none.
  for (const path of layers.map((layer) => [...layer, 'karpenter', 'roleARN'])) {
    if (valueAt(fleet, path) === null)
      origin.warn(
        'no-effect',
        path,
        undefined,
        'An empty roleARN changes nothing. To take a cluster out, set enabled: false.',
      );
  }
}

export function reportSlips(document: JsonObject, origin: Origin): void {
  if (document.kind === 'Fleet') reportFleetSlips(document, origin);
  // Another tool's file may mention our annotations, as a Kustomization does in its commonAnnotations.
  else if (document.metadata) reportAnnotationSlips(document, origin);
}
