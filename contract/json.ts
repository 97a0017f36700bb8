import { createHash } from 'node:crypto';

export type JsonObject = Record<string, unknown>;
export type StringMap = Record<string, string>;
export type Path = readonly (string | number)[];

export interface Manifest extends JsonObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; labels?: StringMap; annotations?: StringMap };
  spec?: JsonObject;
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
}

export function isManifest(value: unknown): value is Manifest {
  const identity = [['apiVersion'], ['kind'], ['metadata', 'name']];
  return identity.every((path) => typeof valueAt(value, path) === 'string');
}

/** Follows own keys only, so that a user's key such as `constructor` is a key like any other. */
export function valueAt(root: unknown, path: Path): unknown {
  let value = root;
  for (const key of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) return undefined;
    value = (value as JsonObject)[key];
  }
  return value;
}

export function formatPath(path: Path): string {
  const part = (key: string | number): string =>
    typeof key === 'string' && /^[\w-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
  return path.map(part).join('').replace(/^\./, '');
}

/** Code-unit order: the same in every locale. */
export const byText = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

export function omit<T>(source: Record<string, T>, drop: (key: string) => boolean): Record<string, T> {
  return Object.fromEntries(Object.entries(source).filter(([key]) => !drop(key)));
}

/** A deep copy with sorted keys, and without the keys that hold null or undefined. `unwrap` converts class instances. */
export function canonical<T>(value: T, unwrap?: (instance: object) => unknown): T {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item: unknown) => canonical(item, unwrap)) as T;
  if (!isObject(value)) return unwrap ? (unwrap(value) as T) : value;
  const copy: JsonObject = {};
  for (const key of Object.keys(value).sort()) {
    const each = canonical(value[key], unwrap);
    if (each === undefined || each === null) continue;
    // Assigning to this one key would set the prototype.
    if (key === '__proto__')
      Object.defineProperty(copy, key, { value: each, enumerable: true, writable: true, configurable: true });
    else copy[key] = each;
  }
  return copy as T;
}

export const sameJson = (a: unknown, b: unknown): boolean =>
  JSON.stringify(canonical(a)) === JSON.stringify(canonical(b));

export function digest(value: unknown): string {
  return createHash('sha256')
    .update(JSON.stringify(canonical(value)))
    .digest('hex')
    .slice(0, 32);
}

/** The value, or undefined if the text is not JSON. */
export function parseJson(text: string | undefined): unknown {
  try {
    return JSON.parse(text ?? '');
  } catch {
    return undefined;
  }
}

export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, [T, ...T[]]> {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
