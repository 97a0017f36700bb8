import { createHash } from 'node:crypto';

export type JsonValue = string | number | boolean | null | JsonValue[] | { [key: string]: JsonValue };
export type JsonObject = Record<string, unknown>;
export type StringMap = Record<string, string>;
export type Path = readonly (string | number)[];

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;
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

export function omit<T>(source: Record<string, T>, drop: (key: string) => boolean): Record<string, T> {
  return Object.fromEntries(Object.entries(source).filter(([key]) => !drop(key)));
}

/** A deep copy with sorted keys, and without the keys that hold null or undefined. */
export function canonical<T>(value: T): T {
  if (Array.isArray(value)) return value.map((item: unknown) => canonical(item)) as T;
  return isObject(value) ? (mapSorted(value, canonical) as T) : value;
}

/** A copy with sorted keys and converted values. A key whose new value is null or undefined is left out. */
export function mapSorted(source: JsonObject, convert: (value: unknown, key: string) => unknown): JsonObject {
  const copy: JsonObject = {};
  for (const key of Object.keys(source).sort()) {
    const value = convert(source[key], key);
    if (value === undefined || value === null) continue;
    // A plain assignment to `__proto__` would set the copy's prototype instead of adding a key.
    if (key === '__proto__')
      Object.defineProperty(copy, key, { value, enumerable: true, writable: true, configurable: true });
    else copy[key] = value;
  }
  return copy;
}

const constants = new WeakSet<object>();

function freeze<T>(value: T): T {
  if (typeof value === 'object' && value) Object.values(Object.freeze(value)).forEach(freeze);
  return value;
}

/** A canonical copy that can never change, so that whatever is made from it need be made only once. */
export function constant<T extends object>(value: T): T {
  const copy = freeze(canonical(value));
  constants.add(copy);
  return copy;
}

export const isConstant = (value: unknown): boolean => constants.has(value as object);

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

/** One UTF-16 code unit as a JSON string may spell it. */
export const unicodeEscape = (character: string): string =>
  `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** JSON as it is stored for people to read: indented, and with a final line end. */
export const prettyJson = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

/** Mappings merge; anything else, lists too, replaces. */
export function mergeJson(under: JsonObject, over: JsonObject): JsonObject {
  const merged = new Map(Object.entries(under));
  for (const [key, value] of Object.entries(over)) {
    const before = merged.get(key);
    if (value !== undefined) merged.set(key, isObject(before) && isObject(value) ? mergeJson(before, value) : value);
  }
  return Object.fromEntries(merged);
}
