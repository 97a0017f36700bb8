// Which boot data each class has. Every distinct combination is a boot profile.
import { groupBy } from '../../core/base/collections.ts';
import { canonical, digest, isObject, mergeJson, sameJson, type JsonObject } from '../../core/base/json.ts';
import type { BootProfile, BootSettings } from '../cluster.ts';
import { inherits, type ClusterSoFar } from './class-specs.ts';
import type { GuestObject } from './documents.ts';

const sortedSet = (names: readonly string[]): string[] | undefined =>
  names.length ? [...new Set(names)].sort() : undefined;

/** What a class's nodes boot with. `base` is the default class's or, for that class itself, the cluster's settings. */
export function resolveBoot(object: GuestObject, base: BootSettings, cluster: ClusterSoFar): BootSettings {
  if (cluster.platform.type !== 'hosted') return {};
  const { nodes } = cluster.settings;
  const own = object.boot ?? {};
  const fromSpec = inherits(cluster, object) ? object.manifest.spec?.kubelet : undefined;
  const kubelet = canonical([fromSpec, own.kubelet].filter(isObject).reduce(mergeJson, base.kubelet ?? {}));
  // The settings' lists are for all classes. A class's own list takes the place of the default class's.
  const mergeNames = (key: 'config' | 'tuningConfig'): string[] | undefined =>
    sortedSet([...(nodes[key] ?? []), ...(own[key] ?? base[key] ?? [])]);
  return canonical({
    kubelet: Object.keys(kubelet).length ? (kubelet as BootSettings['kubelet']) : undefined,
    release: own.release ?? base.release,
    config: mergeNames('config'),
    tuningConfig: mergeNames('tuningConfig'),
  });
}

/** The profiles other than the default one, given the boot data of each class with the default class first. */
export function otherProfiles(
  classes: readonly { name: string; boot: BootSettings }[],
  { platform }: ClusterSoFar,
): BootProfile[] {
  if (platform.type !== 'hosted' || classes.length < 2) return [];
  const groups = groupBy(classes, ({ boot }) => digest({ ...boot, release: boot.release ?? platform.nodeRelease }));
  return [...groups.values()]
    .slice(1)
    .map((members) => ({ ...members[0].boot, classes: members.map(({ name }) => name) }));
}

/** Where a class's `kubelet` reaches its nodes, so does what patches have changed of it. */
export function withPatchedKubelet(boot: BootSettings, before: JsonObject, after: JsonObject): BootSettings {
  const [old = {}, now = {}] = [before.kubelet, after.kubelet].map((each) => (isObject(each) ? each : undefined));
  const changed = Object.keys({ ...old, ...now }).filter((key) => !sameJson(old[key], now[key]));
  if (!changed.length) return boot;
  const kubelet = canonical({ ...boot.kubelet, ...Object.fromEntries(changed.map((key) => [key, now[key]])) });
  return { ...boot, kubelet: Object.keys(kubelet).length ? (kubelet as BootSettings['kubelet']) : undefined };
}
