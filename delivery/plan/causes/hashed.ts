// A spec as Karpenter hashes it: with the API server's defaults, lists as sets, and durations and sizes by value.
import { durationSeconds } from '../../../core/base/duration.ts';
import { isObject, mapSorted, type JsonObject, type Path } from '../../../core/base/json.ts';
import type { Manifest } from '../../../core/base/manifest.ts';
import { parseQuantity } from '../../../core/base/quantity.ts';
import { byText } from '../../../core/base/text.ts';
import { crdsFor, findSchema } from '../../../core/karpenter/crds.ts';
import { DEFAULT_VERSION } from '../../../core/karpenter/releases.ts';
import { fieldSchema, type Schema } from '../../../core/karpenter/schema.ts';

const DURATION_FIELDS = ['expireAfter', 'terminationGracePeriod'];

function byValue(value: unknown, path: Path): unknown {
  const [parent, field] = path.slice(-2);
  const isDuration =
    parent === 'evictionSoftGracePeriod' || (parent === 'spec' && DURATION_FIELDS.includes(String(field)));
  if (isDuration) return durationSeconds(value) >= 0 ? durationSeconds(value) : value;
  if (parent === 'ebs' && field === 'volumeSize') return parseQuantity(value);
  // The one flag that is no pointer in Karpenter's types, so that false and absent are the same to it.
  return field === 'rootVolume' && value === false ? undefined : value;
}

function normalized(value: unknown, schema: Schema, path: Path): unknown {
  if (Array.isArray(value)) {
    const items = value.map((item) => normalized(item, schema.items ?? {}, [...path, 0]));
    return items.sort((a, b) => byText(JSON.stringify(a), JSON.stringify(b)));
  }
  if (!isObject(value)) return byValue(value, path);
  const defaults = mapSorted(schema.properties ?? {}, (field) => (field as Schema).default);
  return mapSorted({ ...defaults, ...value }, (inner, key) =>
    normalized(inner, fieldSchema(schema, key) ?? {}, [...path, key]),
  );
}

/** The defaults that bear on hashes are the same in every release, so the newest CRDs serve for all. */
export function asHashed({ kind, spec = {} }: Manifest): JsonObject {
  const schema = findSchema(crdsFor(DEFAULT_VERSION), kind)?.properties?.spec ?? {};
  return { spec: normalized(spec, schema, ['spec']) };
}
