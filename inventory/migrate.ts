// Brings a Fleet that an earlier release read to this one, such that its clusters keep their nodes.
import { isObject, mergeJson, valueAt, type JsonObject } from '../core/base/json.ts';
import { karpenterVersionInTag, parseImage } from '../core/contract/image.ts';
import { VERSION } from '../core/contract/names.ts';
import { isSameMinor } from '../core/karpenter/releases.ts';
import { VERSION_VARIABLE } from './fields.ts';

/** What the earlier releases used where these two were not set. */
const EARLIER_DEFAULTS = { edition: 1, karpenterVersion: '1.14.1' };

function textAt(layer: unknown, ...path: string[]): string | undefined {
  const value = valueAt(layer, path);
  return typeof value === 'string' ? value : undefined;
}

/** Only a fleet of this release can have such a tag. There an unset edition means the newest, and must stay unset. */
function isCurrent(layer: unknown): boolean {
  const image = textAt(layer, 'images', 'agent') ?? '';
  return image.includes(VERSION_VARIABLE) || parseImage(image).tag === VERSION;
}

function withAgentTag(layer: JsonObject): JsonObject {
  const image = textAt(layer, 'images', 'agent');
  if (!image || image.includes(VERSION_VARIABLE)) return layer;
  return mergeJson(layer, { images: { agent: `${parseImage(image).repository}:${VERSION_VARIABLE}` } });
}

/** The patch release in the tag of a layer's own Karpenter image is the one that runs, so that is the one to pin. */
function withRunningKarpenter(layer: JsonObject, inherited: string): JsonObject {
  const tagged = karpenterVersionInTag(textAt(layer, 'images', 'karpenter') ?? '');
  const isDue =
    tagged && tagged !== inherited && isSameMinor(tagged, inherited) && !textAt(layer, 'karpenter', 'version');
  return isDue ? mergeJson(layer, { karpenter: { version: tagged } }) : layer;
}

function withPins(defaults: JsonObject): JsonObject {
  const layer = withRunningKarpenter(defaults, EARLIER_DEFAULTS.karpenterVersion);
  return mergeJson(layer, {
    karpenter: { version: valueAt(layer, ['karpenter', 'version']) ?? EARLIER_DEFAULTS.karpenterVersion },
    nodes: { edition: valueAt(layer, ['nodes', 'edition']) ?? EARLIER_DEFAULTS.edition },
  });
}

export function migrateFleet(fleet: JsonObject): JsonObject {
  const spec = isObject(fleet.spec) ? fleet.spec : {};
  const written = isObject(spec.defaults) ? spec.defaults : {};
  const overrides: unknown[] | undefined = Array.isArray(spec.overrides) ? spec.overrides : undefined;
  const layers = [written, ...(overrides ?? []).map((each) => valueAt(each, ['settings']))];
  const defaults = layers.some(isCurrent) ? written : withPins(written);
  const version = textAt(defaults, 'karpenter', 'version') ?? EARLIER_DEFAULTS.karpenterVersion;
  const migrateOverride = (override: unknown): unknown =>
    isObject(override) && isObject(override.settings)
      ? { ...override, settings: withAgentTag(withRunningKarpenter(override.settings, version)) }
      : override;
  return mergeJson(fleet, { spec: { defaults: withAgentTag(defaults), overrides: overrides?.map(migrateOverride) } });
}
