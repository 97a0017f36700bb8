import { Environment } from '@marcbachmann/cel-js';
import { isObject, valueAt, type JsonObject, type Path } from '../contract/json.ts';
import type { Schema } from '../karpenter/schema.ts';
import { unknownKey, wrongType } from './document.ts';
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

function limits(schema: Schema, value: unknown): (string | false)[] {
  const range = (n: number, low = -Infinity, high = Infinity, unit = ''): string | false =>
    (n < low && `This must be at least ${low}${unit}.`) || (n > high && `This must be at most ${high}${unit}.`);
  const found = [!!schema.enum && !schema.enum.includes(value) && `This must be one of ${schema.enum.join(', ')}.`];
  if (typeof value === 'number') return [...found, range(value, schema.minimum, schema.maximum)];
  if (Array.isArray(value)) return [range(value.length, schema.minItems, schema.maxItems, ' items')];
  if (isObject(value)) return [range(Object.keys(value).length, 0, schema.maxProperties, ' keys')];
  if (typeof value !== 'string') return found;
  const length = range(Array.from(value).length, schema.minLength, schema.maxLength, ' characters');
  const mismatch = !length && !!schema.pattern && !new RegExp(schema.pattern).test(value);
  return [...found, length, mismatch && `This must match the pattern ${schema.pattern}`];
}

/** Checks a value, and gives it back as CEL sees it: with defaults, and with integers as BigInt. */
function walk(schema: Schema, value: unknown, path: Path, found: Violation[]): unknown {
  const before = found.length;
  const report = (message: string): number => found.push({ path, value, message });
  if (!hasType(schema, value)) return report(wrongType(schema.type ?? 'string', value));
  for (const message of limits(schema, value)) if (message) report(message);
  let self = Number.isSafeInteger(value) && schema.type !== 'number' ? BigInt(value as number) : value;
  if (Array.isArray(value)) self = value.map((item, i) => walk(schema.items ?? {}, item, [...path, i], found));
  else if (isObject(value)) self = walkFields(schema, value, path, found);
  if (found.length > before) return self;
  for (const { rule, message = rule } of schema['x-kubernetes-validations'] ?? []) {
    if (!holds(rule, self)) report(`Karpenter refuses this: ${message}.`);
  }
  return self;
}

function walkFields(schema: Schema, value: JsonObject, path: Path, found: Violation[]): Map<string, unknown> {
  const { properties = {}, required = [] } = schema;
  const open = schema['x-kubernetes-preserve-unknown-fields'] ?? !schema.properties;
  const self = new Map<string, unknown>();
  for (const key of new Set([...Object.keys(value), ...Object.keys(properties)])) {
    const child =
      (valueAt(properties, [key]) as Schema | undefined) ?? schema.additionalProperties ?? (open ? {} : undefined);
    const each = valueAt(value, [key]) ?? child?.default;
    const at = [...path, key];
    if (!child) found.push({ path: at, value: each, message: unknownKey(key, Object.keys(properties)) });
    else if (each !== undefined) self.set(key, walk(child, each, at, found));
    else if (required.includes(key)) found.push({ path: at, value: each, message: wrongType('', undefined) });
  }
  return self;
}

/** What an API server with this schema would refuse, and the fields that it would silently drop. */
export function validate(schema: Schema, value: unknown, path: Path = []): Violation[] {
  const found: Violation[] = [];
  walk(schema, value, path, found);
  return found;
}
