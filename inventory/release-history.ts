// What a hosted cluster's status records of its releases.
import { releaseIdentity } from '../core/contract/release.ts';
import * as field from './fields.ts';
import { valueAt, type JsonObject } from '../core/base/json.ts';

function getHistory(object: JsonObject): unknown[] {
  const history =
    valueAt(object, ['status', 'version', 'history']) ?? valueAt(object, ['status', 'versionStatus', 'history']);
  return Array.isArray(history) ? history : [];
}

/**
 * The last release that the cluster finished rolling out, if an upgrade away from it is under way. Nodes must not run
 * ahead of their control plane. The history names each release by digest, so the spec's is recognised by its version.
 */
export function releaseBeforeUpgrade(object: JsonObject): string | undefined {
  const desired = String(valueAt(object, ['spec', 'release', 'image']) ?? valueAt(object, ['spec', 'releaseImage']));
  const entry = getHistory(object).find((each) => valueAt(each, ['state']) === 'Completed');
  const image = field.image.safeParse(valueAt(entry, ['image'])).data;
  return image === desired || valueAt(entry, ['version']) === releaseIdentity(desired) ? undefined : image;
}

/** The versions that the cluster's status records, by release image. */
export function recordedVersions(object: JsonObject): Map<unknown, string> {
  const versions = new Map<unknown, string>();
  for (const entry of getHistory(object)) {
    const version = valueAt(entry, ['version']);
    if (typeof version === 'string' && version) versions.set(valueAt(entry, ['image']), version);
  }
  return versions;
}
