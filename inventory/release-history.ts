// What a hosted cluster's status records of its releases.
import * as field from './fields.ts';
import { valueAt, type JsonObject } from '../core/base/json.ts';

function historyOf(object: JsonObject): unknown[] {
  const history =
    valueAt(object, ['status', 'version', 'history']) ?? valueAt(object, ['status', 'versionStatus', 'history']);
  return Array.isArray(history) ? history : [];
}

/** The newest release that the cluster finished rolling out. Nodes must not run ahead of their control plane. */
export function completedRelease(object: JsonObject): string | undefined {
  const entry = historyOf(object).find((each) => valueAt(each, ['state']) === 'Completed');
  return field.image.safeParse(valueAt(entry, ['image'])).data;
}

/** The versions that the cluster's status records, by release image. */
export function recordedVersions(object: JsonObject): Map<unknown, string> {
  const versions = new Map<unknown, string>();
  for (const entry of historyOf(object)) {
    const version = valueAt(entry, ['version']);
    if (typeof version === 'string' && version) versions.set(valueAt(entry, ['image']), version);
  }
  return versions;
}
