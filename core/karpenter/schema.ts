import { valueAt } from '../base/json.ts';
import type { Capabilities } from './releases.ts';

/** The part of OpenAPI that Kubernetes CRDs use, and short ways to write it. */
export interface Schema {
  type?: string;
  description?: string;
  format?: string;
  default?: unknown;
  enum?: unknown[];
  pattern?: string;
  minimum?: number;
  maximum?: number;
  minLength?: number;
  maxLength?: number;
  minItems?: number;
  maxItems?: number;
  maxProperties?: number;
  required?: string[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema;
  items?: Schema;
  anyOf?: Schema[];
  'x-kubernetes-validations'?: Rule[];
  'x-kubernetes-int-or-string'?: boolean;
  'x-kubernetes-preserve-unknown-fields'?: boolean;
  'x-kubernetes-list-type'?: string;
  'x-kubernetes-list-map-keys'?: string[];
  'x-kubernetes-map-type'?: string;
}

/** The schema of one field of an object; undefined if an API server would drop the field. */
export function fieldSchema(schema: Schema, key: string): Schema | undefined {
  const declared = (valueAt(schema.properties, [key]) as Schema | undefined) ?? schema.additionalProperties;
  const takesAnything = schema['x-kubernetes-preserve-unknown-fields'] ?? !schema.properties;
  return declared ?? (takesAnything ? {} : undefined);
}

export interface Rule {
  rule: string;
  message?: string;
}

/** `false` and `undefined` stand for a field or rule that this release lacks. */
export type Maybe<T> = T | false | undefined;

export const bool: Schema = { type: 'boolean' };
export const text = (extra: Schema = {}): Schema => ({ type: 'string', ...extra });
export const matching = (pattern: string, extra: Schema = {}): Schema => text({ pattern, ...extra });
export const oneOf = (values: string[], fallback?: string): Schema => text({ enum: values, default: fallback });
export const int32 = (minimum?: number, maximum?: number): Schema => ({
  type: 'integer',
  format: 'int32',
  minimum,
  maximum,
});
export const int64 = (minimum?: number, maximum?: number): Schema => ({ ...int32(minimum, maximum), format: 'int64' });
export const time = text({ format: 'date-time' });
export const list = (items: Schema, extra: Schema = {}): Schema => ({ type: 'array', items, ...extra });
export const map = (values: Schema, extra: Schema = {}): Schema => ({
  type: 'object',
  additionalProperties: values,
  ...extra,
});
export const about = (description: string, schema: Schema): Schema => ({ description, ...schema });
export const rule = (expression: string, message: string): Rule => ({ rule: expression, message });
export const celList = (values: readonly string[]): string => `[${values.map((value) => `'${value}'`).join(', ')}]`;

/** A key that ends in `!` is required. */
export function object(fields: Record<string, Maybe<Schema>>, extra: Schema = {}): Schema {
  const present = Object.entries(fields).filter((entry): entry is [string, Schema] => !!entry[1]);
  const required = present.filter(([key]) => key.endsWith('!')).map(([key]) => key.slice(0, -1));
  const properties = Object.fromEntries(present.map(([key, schema]) => [key.replace('!', ''), schema]));
  return { type: 'object', properties, required: required.length ? required.sort() : undefined, ...extra };
}

export function checked(schema: Schema, ...rules: Maybe<Rule>[]): Schema {
  const present = rules.filter((item): item is Rule => !!item);
  return present.length ? { ...schema, 'x-kubernetes-validations': present } : schema;
}

/** How server-side apply merges a list, in the releases whose CRDs say so. */
export const listType = (release: Capabilities, type = 'atomic'): Schema =>
  release.schema.serverSideApplyMarkers ? { 'x-kubernetes-list-type': type } : {};

const DECIMAL = String.raw`(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))`;
export const QUANTITY = `${DECIMAL}(([KMGTPE]i)|[numkMGTPE]|([eE]${DECIMAL}))?`;
const DNS_LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
export const DNS_NAME = String.raw`${DNS_LABEL}(\.${DNS_LABEL})*`;
export const LABEL_TEXT = '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]';

export const quantities = map({
  anyOf: [{ type: 'integer' }, { type: 'string' }],
  pattern: `^${QUANTITY}$`,
  'x-kubernetes-int-or-string': true,
});

/** `keyed` merges the list by type; `terse` lets a condition go without reason and message. */
export function conditions({ keyed = false, terse = false } = {}): Schema {
  const reason = '[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?';
  const mark = terse ? '' : '!';
  const item = object({
    'lastTransitionTime!': time,
    [`message${mark}`]: text({ maxLength: 32768 }),
    observedGeneration: int64(0),
    [`reason${mark}`]: matching(terse ? `^(${reason}|)$` : `^${reason}$`, {
      maxLength: 1024,
      minLength: terse ? undefined : 1,
    }),
    'status!': oneOf(['True', 'False', 'Unknown']),
    'type!': matching(`^(${DNS_NAME}/)?(${LABEL_TEXT})$`, { maxLength: 316 }),
  });
  return list(item, keyed ? { 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] } : {});
}

export interface Column {
  name: string;
  type: string;
  jsonPath: string;
  priority?: number;
}

export const column = (name: string, jsonPath: string, type = 'string'): Column => ({ name, type, jsonPath });
export const wide = (shown: Column): Column => ({ ...shown, priority: 1 });
export const conditionColumn = (type: string): Column =>
  column(type, `.status.conditions[?(@.type=="${type}")].status`);
export const AGE = column('Age', '.metadata.creationTimestamp', 'date');

/** One kind of one release. */
export interface Api {
  group: string;
  kind: string;
  plural: string;
  description: string;
  spec: Schema;
  status: Schema;
  columns: Column[];
  /** @default 'v1' */
  version?: string;
  shortNames?: string[];
  /** @default 'karpenter' */
  category?: string;
  namespaced?: boolean;
  specOptional?: boolean;
  scale?: { specReplicasPath: string; statusReplicasPath: string };
}
