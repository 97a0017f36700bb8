// A cluster is known as NAMESPACE/NAME. If two management clusters each have that, it is MANAGEMENT/NAMESPACE/NAME.
import { groupBy } from '../base/collections.ts';
import { Failure } from '../base/errors.ts';
import { listSome } from '../base/text.ts';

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
  describeAmbiguity(names: readonly string[]): string | undefined {
    const name = names.find((each) => this.#shared.has(each));
    return name && `Several management clusters have a ${name}. Write ${this.#shared.get(name)?.join(' or ')}.`;
  }

  requireUnambiguous(names: readonly string[]): void {
    const ambiguity = this.describeAmbiguity(names);
    if (ambiguity) throw new Failure(ambiguity);
  }
}

const toShortName = ({ id }: Placed): string => id.slice(id.indexOf('/') + 1);

/** The one cluster that a name means, with or without its namespace. `owner` begins the message if there is none. */
export function resolveName<T extends Placed>(name: string, clusters: readonly T[], owner: string): T {
  const names = new ClusterNames(clusters);
  const list = (some: readonly T[]): string[] => some.map((each) => names.of(each));
  const [found, ...others] = clusters.filter((each) => isNamed(each, name) || toShortName(each) === name);
  if (!found) throw new Failure(`${owner} has no cluster ${name}. It has: ${listSome(list(clusters)) || 'none'}.`);
  if (others.length)
    throw new Failure(`Several clusters are called ${name}. Write ${list([found, ...others]).join(' or ')}.`);
  return found;
}

/** A selector that is only a cluster's name without its namespace, written out. A label of that name comes first. */
export function expandName(selector: string, clusters: readonly (Placed & { readonly labels: object })[]): string {
  const isName =
    clusters.some((each) => toShortName(each) === selector) &&
    !clusters.some(({ labels }) => Object.hasOwn(labels, selector));
  return isName ? new ClusterNames(clusters).of(resolveName(selector, clusters, 'The fleet')) : selector;
}
