// Brings a Fleet that an earlier release read to this one, such that its clusters keep their nodes.
import { groupBy } from '../core/base/collections.ts';
import { isObject, mergeJson, valueAt, type JsonObject } from '../core/base/json.ts';
import { ClusterNames, type Placed } from '../core/contract/cluster-names.ts';
import { karpenterVersionInTag, parseImage } from '../core/contract/image.ts';
import { isSameMinor } from '../core/karpenter/releases.ts';
import { classifyDocuments } from './classify.ts';
import type { GitOps } from './cluster.ts';
import { VERSION_VARIABLE } from './fields.ts';
import { Layers } from './layers.ts';
import { placeSource } from './placement.ts';
import { Problems } from './problems.ts';

/** The settings whose defaults move with our releases, as a cluster runs them. */
export interface InForce {
  readonly edition?: number;
  readonly karpenterVersion?: string;
}

/** A cluster of a fleet directory. `resolved` is what it would get now, and `open` names what no line of the fleet settles. */
export interface MigratingCluster extends Placed {
  readonly managementCluster: string;
  readonly resolved: InForce;
  readonly open: readonly (keyof InForce)[];
}

const PATHS = { edition: ['nodes', 'edition'], karpenterVersion: ['karpenter', 'version'] } as const;

/** Reads no more than the settings, since the rest of the fleet may not be valid until it has been migrated. */
export function readForMigration(root: string): { gitops?: GitOps; clusters: MigratingCluster[] } {
  const documents = classifyDocuments(root, new Problems());
  const { origin, spec } = documents.fleet ?? {};
  if (!origin || !spec) return { clusters: [] };
  const clusters = documents.sources.map((source): MigratingCluster => {
    const { id, managementCluster, layers: placed } = placeSource(source, { documents, origin, spec });
    const layers = new Layers(placed, origin);
    const { nodes, karpenter: { version = '' } = {}, images } = layers.merged;
    // An image whose tag is another patch release than the setting's is the one that runs.
    const tagged = karpenterVersionInTag(images?.karpenter ?? '') ?? version;
    const isOpen = (key: keyof InForce): boolean =>
      layers.isDefaulted(PATHS[key]) ||
      (key === 'karpenterVersion' && tagged !== version && isSameMinor(tagged, version));
    const resolved = { edition: nodes?.edition, karpenterVersion: version };
    return { id, managementCluster, resolved, open: (['edition', 'karpenterVersion'] as const).filter(isOpen) };
  });
  return { gitops: spec.gitops && { ...spec.gitops, patches: undefined }, clusters };
}

function withAgentTag(layer: unknown): unknown {
  const image = valueAt(layer, ['images', 'agent']);
  if (!isObject(layer) || typeof image !== 'string' || image.includes(VERSION_VARIABLE)) return layer;
  return mergeJson(layer, { images: { agent: `${parseImage(image).repository}:${VERSION_VARIABLE}` } });
}

interface Layering {
  readonly defaults: JsonObject;
  readonly overrides: readonly unknown[];
}

/** The value that most clusters run goes into the defaults, unless those have one. The other clusters are named. */
function withPins(
  layering: Layering,
  key: keyof InForce,
  clusters: readonly MigratingCluster[],
  read: ReadInForce,
): Layering {
  const [section, field] = PATHS[key];
  const running = clusters.filter((each) => each.open.includes(key) && read(each)?.[key] !== undefined);
  const isMoving = (each: MigratingCluster): boolean => read(each)?.[key] !== each.resolved[key];
  if (!running.some(isMoving)) return layering;
  const groups = [...groupBy(running, (each) => String(read(each)?.[key]))]
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([, its]) => its);
  const [usual] = valueAt(layering.defaults, PATHS[key]) === undefined ? groups.splice(0, 1) : [];
  const names = new ClusterNames(clusters);
  const pin = ([first]: readonly [MigratingCluster, ...MigratingCluster[]]): JsonObject => ({
    [section]: { [field]: read(first)?.[key] },
  });
  return {
    defaults: usual ? mergeJson(layering.defaults, pin(usual)) : layering.defaults,
    overrides: [
      ...layering.overrides,
      ...groups.map((its) => ({ match: { names: its.map((each) => names.of(each)) }, settings: pin(its) })),
    ],
  };
}

/** Gives nothing for a cluster that has not been rendered yet. */
export type ReadInForce = (cluster: MigratingCluster) => InForce | undefined;

export function migrateFleet(fleet: JsonObject, clusters: readonly MigratingCluster[], read: ReadInForce): JsonObject {
  const spec = isObject(fleet.spec) ? fleet.spec : {};
  const written: unknown[] = Array.isArray(spec.overrides) ? spec.overrides : [];
  const tagged: Layering = {
    defaults: withAgentTag(spec.defaults ?? {}) as JsonObject,
    overrides: written.map((each) =>
      isObject(each) && each.settings ? { ...each, settings: withAgentTag(each.settings) } : each,
    ),
  };
  const { defaults, overrides } = withPins(
    withPins(tagged, 'karpenterVersion', clusters, read),
    'edition',
    clusters,
    read,
  );
  return mergeJson(fleet, { spec: { defaults, overrides: overrides.length ? overrides : undefined } });
}
