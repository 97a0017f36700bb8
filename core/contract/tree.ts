import * as z from 'zod/mini';
import { Failure } from '../base/errors.ts';
import { parseJson, prettyJson, type StringMap } from '../base/json.ts';
import { rolloutPolicySchema, type RolloutPolicy } from './rollout-policy.ts';

export const INDEX_FILE = 'hcp-karpenter.json';
/** The directories of a rendered tree. */
export const TREE_ROOTS = ['clusters', 'bootstrap'];

export const STATES = ['active', 'draining', 'detached'] as const;

const entrySchema = z.object({
  id: z.string(),
  managementCluster: z.string(),
  /** The name of its Argo CD Application and Flux Kustomization. */
  application: z.string(),
  /** The namespace of its two pods. */
  namespace: z.string(),
  type: z.enum(['hosted', 'standalone']),
  state: z.enum(STATES),
  monitored: z.boolean(),
  /** Whether its alerts are in the bootstrap's rule, and not in its own directory. */
  fleetAlerts: z.optional(z.boolean()),
  labels: z.record(z.string(), z.string()),
  /** `nodes.edition` and `karpenter.version` as they were in use, and the version of hcp-karpenter that rendered it. */
  edition: z.optional(z.number()),
  karpenterVersion: z.optional(z.string()),
  packageVersion: z.optional(z.string()),
});

const destinationSchema = z.object({ namespace: z.string(), type: entrySchema.shape.type });

const indexSchema = z.object({
  format: z.literal(1),
  cluster: z.optional(entrySchema),
  /** The digest of a cluster's directory. Its agent reports the same once it has applied all of it. */
  revision: z.optional(z.string()),
  /** Set if a callback of the user's own has added to the cluster's objects, or changed them. */
  customized: z.optional(z.boolean()),
  /** Of a bootstrap: where it no longer has clusters, but Argo CD may still have to delete their objects. */
  formerDestinations: z.optional(z.array(destinationSchema)),
  /** Of a bootstrap: how changes are rolled out. */
  rollout: z.optional(rolloutPolicySchema),
  files: z.array(z.string()),
});

/** What a rendered tree remembers of a cluster, also after the cluster has left the fleet. */
export type ClusterEntry = z.infer<typeof entrySchema>;
/** A namespace that holds clusters of one type. */
export type Destination = z.infer<typeof destinationSchema>;
export type UnitIndex = z.infer<typeof indexSchema>;

/**
 * The files that are written and removed together: one cluster's, or a management cluster's bootstrap. Its index file
 * lists them, and a file that no index lists belongs to somebody else.
 */
export interface Unit {
  readonly dir: string;
  readonly cluster?: ClusterEntry;
  readonly revision?: string;
  readonly rollout?: RolloutPolicy;
  /** Whether the user's callback has changed anything. Absent if it was rendered without one. */
  readonly customized?: boolean;
  /** By path from the root of the tree, the index included. */
  readonly files: ReadonlyMap<string, string>;
}

/** Enough of a unit to tell whether a tree holds exactly that unit. */
export interface Fingerprint {
  /** By path: Git's id of the unit's directory, and of each of its files outside it. */
  readonly ids: StringMap;
  readonly revision?: string;
}

/** The settings whose defaults move with our releases. */
export type MovingDefault = 'nodes.edition' | 'karpenter.version';

export interface RenderedCluster {
  readonly entry: ClusterEntry;
  readonly infraID: string;
  /** Those that no layer of its settings gives. */
  readonly defaulted: readonly MovingDefault[];
  render(): Unit;
}

/** A fleet whose units are rendered on demand, so that few are in memory at a time. */
export interface RenderedFleet {
  readonly clusters: readonly RenderedCluster[];
  /** A digest of all that the clusters are rendered from, if that is known. */
  readonly inputs?: () => string;
  /** What rendering this cluster would give, if that is known without doing it. */
  recall?(cluster: RenderedCluster): Fingerprint | undefined;
  /** A quicker way to render many clusters. */
  renderAll?(clusters: readonly RenderedCluster[]): Iterable<Unit>;
  /**
   * The bootstrap of a management cluster that has these clusters, or undefined if it needs none. `earlier` is where the
   * tree that it goes into has had clusters.
   */
  bootstrap(
    managementCluster: string,
    entries: readonly ClusterEntry[],
    earlier?: readonly Destination[],
  ): Unit | undefined;
}

export function* renderEach(fleet: RenderedFleet, clusters: readonly RenderedCluster[]): Generator<Unit> {
  if (fleet.renderAll) yield* fleet.renderAll(clusters);
  else for (const cluster of clusters) yield cluster.render();
}

export const clusterDir = (entry: Pick<ClusterEntry, 'id' | 'managementCluster'>): string =>
  `clusters/${entry.managementCluster}/${entry.id}`;
export const toDestination = ({ id, type }: ClusterEntry): Destination => ({
  namespace: id.slice(0, id.indexOf('/')),
  type,
});
export const bootstrapDir = (managementCluster: string): string => `bootstrap/${managementCluster}`;
export const fluxFile = (entry: Pick<ClusterEntry, 'id' | 'managementCluster'>): string =>
  `${bootstrapDir(entry.managementCluster)}/flux/${entry.id.replace('/', '.')}.yaml`;

/** Makes a unit of these files, and adds the index that lists them. */
export function withIndex(
  dir: string,
  files: Map<string, string>,
  { cluster, revision, formerDestinations, rollout, customized }: Omit<UnitIndex, 'format' | 'files'>,
): Unit {
  const index: UnitIndex = {
    format: 1,
    cluster,
    revision,
    customized: customized || undefined,
    formerDestinations,
    rollout,
    files: [...files.keys()].sort(),
  };
  files.set(`${dir}/${INDEX_FILE}`, prettyJson(index));
  return { dir, cluster, revision, rollout, customized, files };
}

/** Reads the index of the unit at `dir`. Its `files` include the index, and never a path that the unit cannot own. */
export function parseIndex(dir: string, text: string): UnitIndex {
  const file = `${dir}/${INDEX_FILE}`;
  const index = indexSchema.safeParse(parseJson(text)).data;
  if (!index || (dir.startsWith('clusters/') && (!index.cluster || clusterDir(index.cluster) !== dir))) {
    throw new Failure(
      `${file} is damaged, was moved, or comes from a newer release. Restore it, or upgrade hcp-karpenter.`,
    );
  }
  const owned = (path: string): boolean =>
    path.startsWith(`${dir}/`) || (!!index.cluster && path === fluxFile(index.cluster));
  return { ...index, files: [...index.files.filter((path) => owned(path) && !path.split('/').includes('..')), file] };
}

/** Why this unit may not take the place of the stored one: it would drop what a user's own app has put there. */
export function refuseLostCustomization({ dir, customized }: Unit, stored?: UnitIndex): string | undefined {
  const own = stored?.files.filter((path) => path.endsWith('/custom.yaml')) ?? [];
  if (customized !== undefined || !(own.length || stored?.customized)) return undefined;
  const lost = own.length ? `delete ${own.join(' and ')}` : `undo the changes to the files in ${dir}`;
  return `This would ${lost}, which an app of your own has written through the library. Go on using that app. To give its changes up, run it once with a customize that does nothing.`;
}

/** Where a management cluster has had clusters, by its bootstrap's index and the entries of a tree. */
export const earlierDestinations = (
  managementCluster: string,
  index: UnitIndex | undefined,
  entries: readonly ClusterEntry[],
): Destination[] => [
  ...(index?.formerDestinations ?? []),
  ...entries.filter((entry) => entry.managementCluster === managementCluster).map(toDestination),
];
