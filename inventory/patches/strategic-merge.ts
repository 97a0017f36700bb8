// Kubernetes's strategic merge, for the lists that our objects have. Any other list is replaced.
import { Failure } from '../../core/base/errors.ts';
import { isObject, sameJson, valueAt, type JsonObject } from '../../core/base/json.ts';

/** By the name of a list: the field by which its items match. */
const MERGE_KEYS = new Map([
  ['containers', 'name'],
  ['initContainers', 'name'],
  ['env', 'name'],
  ['volumes', 'name'],
  ['imagePullSecrets', 'name'],
  ['volumeMounts', 'mountPath'],
  ['ports', 'containerPort'],
]);

const DIRECTIVE = '$patch';
const getDirective = (value: unknown): unknown => valueAt(value, [DIRECTIVE]);

function mergeList(list: readonly unknown[], patch: readonly unknown[], name: string, key: string): unknown[] {
  const items = patch.filter((item) => !sameJson(item, { [DIRECTIVE]: 'replace' }));
  let merged = items.length < patch.length ? [] : [...list];
  for (const item of items) {
    const id = valueAt(item, [key]);
    if (id === undefined) throw new Failure(`Each item of ${name} needs its ${key}, by which it is matched.`);
    if (!merged.some((each) => valueAt(each, [key]) === id)) merged.push({ [key]: id });
    merged = merged.flatMap((each) => (valueAt(each, [key]) === id ? (strategicMerge(each, item) ?? []) : [each]));
  }
  return merged;
}

function mergeMapping(value: unknown, patch: JsonObject): JsonObject {
  const merged = new Map(Object.entries(isObject(value) && getDirective(patch) !== 'replace' ? value : {}));
  for (const [key, inner] of Object.entries(patch)) {
    if (key === DIRECTIVE) continue;
    const result = strategicMerge(merged.get(key), inner, key);
    if (result === undefined) merged.delete(key);
    else merged.set(key, result);
  }
  return Object.fromEntries(merged);
}

/** The patched copy of a value that is held under `name`; undefined if the patch removes it. */
export function strategicMerge(value: unknown, patch: unknown, name = ''): unknown {
  const directive = getDirective(patch);
  if (patch === null || directive === 'delete') return undefined;
  if (directive !== undefined && directive !== 'replace') throw new Failure('$patch takes delete or replace.');
  if (isObject(patch)) return mergeMapping(value, patch);
  const key = MERGE_KEYS.get(name);
  return Array.isArray(patch) && key ? mergeList(Array.isArray(value) ? value : [], patch, name, key) : patch;
}
