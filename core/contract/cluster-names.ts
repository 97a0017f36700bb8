// A cluster is known as NAMESPACE/NAME. If two management clusters each have that, it is MANAGEMENT/NAMESPACE/NAME.
import { groupBy } from '../base/collections.ts';

export interface Placed {
  readonly id: string;
  readonly managementCluster?: string;
}

export const qualifiedName = ({ id, managementCluster }: Placed): string =>
  managementCluster ? `${managementCluster}/${id}` : id;

/** The reverse of `qualifiedName`, for a name that has a management cluster. */
export const placeOf = (key: string): Required<Placed> => ({
  managementCluster: key.slice(0, key.indexOf('/')),
  id: key.slice(key.indexOf('/') + 1),
});

/** Every name that a cluster answers to: with its management cluster, with its namespace, and alone. */
export const namesOf = (cluster: Placed): string[] => [
  qualifiedName(cluster),
  cluster.id,
  cluster.id.slice(cluster.id.indexOf('/') + 1),
];

export const isNamed = (cluster: Placed, name: string): boolean => namesOf(cluster).includes(name);

export class ClusterNames {
  /** The ids that clusters on several management clusters have. */
  readonly #shared: ReadonlySet<string>;

  constructor(clusters: readonly Placed[]) {
    const byId = [...groupBy(clusters, ({ id }) => id)];
    this.#shared = new Set(byId.flatMap(([id, same]) => (new Set(same.map(qualifiedName)).size > 1 ? id : [])));
  }

  /** The shortest name that means this cluster alone. */
  of(cluster: Placed): string {
    return this.#shared.has(cluster.id) ? qualifiedName(cluster) : cluster.id;
  }
}
