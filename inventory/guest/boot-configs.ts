// The fleet's ConfigMaps with machine configs or tuning configs. One is delivered to the clusters whose boot data names it.
import * as z from 'zod';
import { groupBy } from '../../core/base/collections.ts';
import { valueAt, type StringMap } from '../../core/base/json.ts';
import { oncePerObject } from '../../core/base/once.ts';
import { readYaml } from '../../core/base/yaml.ts';
import { toSelectable, type BootSettings } from '../cluster.ts';
import type { Document } from '../document.ts';
import * as field from '../fields.ts';
import { reportUnreadAnnotation } from '../near-misses.ts';
import { Targeted, targeting } from '../targeting.ts';
import type { ClusterSoFar } from './class-specs.ts';

/** By setting: the key of a ConfigMap's data that HyperShift reads. */
const DATA_KEYS = { config: 'config', tuningConfig: 'tuning' } as const;
type Setting = keyof typeof DATA_KEYS;

export const isConfigMap = ({ group, kind }: Document): boolean => group === 'v1' && kind === 'ConfigMap';

const dataSchema = z.record(z.string(), z.string());

/** Any ConfigMap of the fleet directory. It may be another tool's, so it is checked only once a cluster names it. */
export class BootConfigMap extends Targeted<Document> {
  #isDelivered = false;
  /** A cluster that names it, and whose namespace is not the ConfigMap's. */
  #namedFromElsewhere?: string;

  constructor(document: Document) {
    super(document, String(valueAt(document.value, ['metadata', 'name'])), document);
  }

  /** Whether it is in the cluster's namespace, or in none. */
  isVisibleTo({ id, namespace }: ClusterSoFar): boolean {
    const own = valueAt(this.content.value, ['metadata', 'namespace']) ?? namespace;
    if (own !== namespace) this.#namedFromElsewhere ??= id;
    return own === namespace;
  }

  /** Its data, for a cluster that names it in this setting. */
  deliver(setting: Setting): StringMap {
    const { origin, value } = this.content;
    const key = DATA_KEYS[setting];
    const data = origin.read(dataSchema, value.data ?? {}, ['data']) ?? {};
    const manifests = readYaml(data[key] ?? '');
    if (!manifests?.length)
      origin.error(
        'boot-config',
        ['data', key],
        undefined,
        `nodes.${setting} names this ConfigMap, so data.${key} has to hold YAML manifests. Correct it.`,
      );
    if (manifests?.some((each) => valueAt(each, ['kind']) === 'KubeletConfig'))
      origin.error(
        'boot-config',
        ['data', key],
        undefined,
        'HyperShift allows one KubeletConfig, and ours has the registration taint. Move these fields to nodes.kubelet.',
      );
    this.#isDelivered = true;
    return data;
  }

  reportIfUndelivered(): void {
    if (this.#isDelivered) return;
    if (this.#namedFromElsewhere)
      this.origin.warn(
        'ignored-document',
        ['metadata', 'namespace'],
        undefined,
        `${this.#namedFromElsewhere} names a ConfigMap of this name, but is in another namespace, so this one is not delivered. Remove the namespace.`,
      );
    else
      reportUnreadAnnotation(this.content, 'no cluster that it picks names it in nodes.config or nodes.tuningConfig');
  }
}

/** Those whose names have a variable are filed together, under that. */
const byName = oncePerObject((all: readonly BootConfigMap[]) =>
  groupBy(all, ({ name }) => (name.includes(field.CLUSTER_NAME) ? field.CLUSTER_NAME : name)),
);

/** By name: the data of the ConfigMaps that these boot settings name, as far as the fleet has them. */
export function pickBootConfigs(
  all: readonly BootConfigMap[],
  boots: readonly BootSettings[],
  cluster: ClusterSoFar,
): Record<string, StringMap> | undefined {
  const picked: [string, StringMap][] = [];
  for (const setting of ['config', 'tuningConfig'] as const) {
    for (const name of new Set(boots.flatMap((boot) => boot[setting] ?? []))) {
      const candidates = [name, field.CLUSTER_NAME].flatMap((key) => byName(all).get(key) ?? []);
      const namesakes = candidates.filter(
        (each) => field.withClusterName(each.name, cluster.infraID) === name && each.isVisibleTo(cluster),
      );
      const [found] = targeting(namesakes, toSelectable(cluster));
      if (found) picked.push([name, found.deliver(setting)]);
    }
  }
  return picked.length ? Object.fromEntries(picked) : undefined;
}
