// A cluster is known as NAMESPACE/NAME. If two management clusters each have that, it is MANAGEMENT/NAMESPACE/NAME.
import { groupBy } from '../base/collections.ts';
import { Failure } from '../base/errors.ts';

export interface Placed {
  readonly id: string;
  readonly managementCluster?: string;
}

export const qualifiedName = ({ id, managementCluster }: Placed): string =>
  managementCluster ? `${managementCluster}/${id}` : id;

export const isNamed = (cluster: Placed, name: string): boolean =>
  name === cluster.id || name === qualifiedName(cluster);

export class ClusterNames {
  /** By id, for the ids that several clusters have: their qualified names. */
  readonly #shared: Map<string, string[]>;

  constructor(clusters: readonly Placed[]) {
    const byId = [...groupBy(clusters, ({ id }) => id)].map(([id, same]): [string, string[]] => [
      id,
      [...new Set(same.map(qualifiedName))],
    ]);
    this.#shared = new Map(byId.filter(([, names]) => names.length > 1));
  }

  /** The shortest name that means this cluster alone. */
  of(cluster: Placed): string {
    return this.#shared.has(cluster.id) ? qualifiedName(cluster) : cluster.id;
  }

  /** What to tell a user who has written one of these names, if it could mean several clusters. */
  ambiguityOf(names: readonly string[]): string | undefined {
    const name = names.find((each) => this.#shared.has(each));
    return name && `Several management clusters have a ${name}. Write ${this.#shared.get(name)?.join(' or ')}.`;
  }

  requireUnambiguous(names: readonly string[]): void {
    const ambiguity = this.ambiguityOf(names);
    if (ambiguity) throw new Failure(ambiguity);
  }
}
