import { Environment } from '@marcbachmann/cel-js';
import { isObject, valueAt, type JsonObject, type Path } from '../core/base/json.ts';
import { fieldSchema, type Schema } from '../core/karpenter/schema.ts';
import { scalarText, unknownKey, wrongType } from './document.ts';
import { AmbiguousNumber } from './parse.ts';

export interface Violation {
  readonly path: Path;
  readonly value: unknown;
  readonly message: string;
}

const cel = new Environment({ unlistedVariablesAreDyn: true });
const programs = new Map<string, ((context: JsonObject) => unknown) | undefined>();

/** A rule that needs an older object, or a function that only Kubernetes has, is left to the API server. */
function holds(rule: string, self: unknown): boolean {
  if (!programs.has(rule))
    programs.set(rule, !rule.includes('oldSelf') && cel.check(rule).valid ? cel.parse(rule) : undefined);
  try {
    return programs.get(rule)?.({ self }) !== false;
  } catch (error) {
    return /overload/i.test(String(error));
  }
}

function hasType(schema: Schema, value: unknown): boolean {
  if (schema['x-kubernetes-int-or-string']) return typeof value === 'string' || Number.isSafeInteger(value);
  if (schema.type === 'object') return isObject(value);
  if (schema.type === 'array') return Array.isArray(value);
  if (schema.type === 'integer') return Number.isSafeInteger(value);
  return schema.type ? typeof value === schema.type : !(value instanceof AmbiguousNumber);
}

function outOfRange(amount: number, low = -Infinity, high = Infinity, unit = ''): string[] {
  if (amount < low) return [`This must be at least ${low}${unit}.`];
  return amount > high ? [`This must be at most ${high}${unit}.`] : [];
}

function textFaults({ minLength, maxLength, pattern }: Schema, text: string): string[] {
  const wrongLength = outOfRange(Array.from(text).length, minLength, maxLength, ' characters');
  if (wrongLength.length) return wrongLength;
  return pattern && !new RegExp(pattern).test(text) ? [`This must match the pattern ${pattern}`] : [];
}

/** The enum, range, size and pattern that a value of the right type breaks. */
function brokenLimits(schema: Schema, value: unknown): string[] {
  if (Array.isArray(value)) return outOfRange(value.length, schema.minItems, schema.maxItems, ' items');
  if (isObject(value)) return outOfRange(Object.keys(value).length, 0, schema.maxProperties, ' keys');
  const faults = schema.enum && !schema.enum.includes(value) ? [`This must be one of ${schema.enum.join(', ')}.`] : [];
  if (typeof value === 'number') faults.push(...outOfRange(value, schema.minimum, schema.maximum));
  if (typeof value === 'string') faults.push(...textFaults(schema, value));
  return faults;
}

/** Checks what is inside a value, and gives the value back as CEL sees it: with defaults, and with integers as BigInt. */
function walkChildren(schema: Schema, value: unknown, path: Path, found: Violation[]): unknown {
  if (Array.isArray(value)) return value.map((item, i) => walk(schema.items ?? {}, item, [...path, i], found));
  if (isObject(value)) return walkFields(schema, value, path, found);
  return Number.isSafeInteger(value) && schema.type !== 'number' ? BigInt(value as number) : value;
}

/** The advice to add quotes is left out where it would only lead to a second error. */
function typeFault(schema: Schema, value: unknown): string {
  const text = schema.type === 'string' ? scalarText(value) : undefined;
  const [ifQuoted] = text === undefined ? [] : brokenLimits(schema, text);
  return ifQuoted ?? wrongType(schema.type ?? 'string', value);
}

function walk(schema: Schema, value: unknown, path: Path, found: Violation[]): unknown {
  const before = found.length;
  if (!hasType(schema, value)) {
    found.push({ path, value, message: typeFault(schema, value) });
    return undefined;
  }
  for (const message of brokenLimits(schema, value)) found.push({ path, value, message });
  const self = walkChildren(schema, value, path, found);
  // As on an API server, the CEL rules run only on a value whose structure is right.
  if (found.length > before) return self;
  for (const { rule, message = rule } of schema['x-kubernetes-validations'] ?? []) {
    if (!holds(rule, self)) found.push({ path, value, message: `Karpenter refuses this: ${message}.` });
  }
  return self;
}

function walkFields(schema: Schema, value: JsonObject, path: Path, found: Violation[]): Map<string, unknown> {
  const known = Object.keys(schema.properties ?? {});
  const self = new Map<string, unknown>();
  for (const key of new Set([...Object.keys(value), ...known])) {
    const child = fieldSchema(schema, key);
    const each = valueAt(value, [key]) ?? child?.default;
    const at = [...path, key];
    if (!child) found.push({ path: at, value: each, message: unknownKey(key, known) });
    else if (each !== undefined) self.set(key, walk(child, each, at, found));
    else if (schema.required?.includes(key)) found.push({ path: at, value: each, message: wrongType('', undefined) });
  }
  return self;
}

/** What an API server with this schema would refuse, and the fields that it would silently drop. */
export function validate(schema: Schema, value: unknown, path: Path = []): Violation[] {
  const found: Violation[] = [];
  walk(schema, value, path, found);
  return found;
}
