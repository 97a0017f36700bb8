// What has to change on a branch for it to match a fleet.
import { groupBy, partition } from '../base/collections.ts';
import { valueAt } from '../base/json.ts';
import { byText } from '../base/text.ts';
import { readYaml } from '../base/yaml.ts';
import { ClusterNames } from '../contract/cluster-names.ts';
import type { Selector } from '../contract/selector.ts';
import {
  bootstrapDir,
  clusterDir,
  fluxFile,
  INDEX_FILE,
  parseIndex,
  type ClusterEntry,
  type RenderedFleet,
  type Unit,
  type UnitIndex,
} from '../contract/tree.ts';
import type { Repository, Tip } from '../git/repository.ts';
import { blobId, PathConflict, treeId, type Edits, type Snapshot } from '../git/snapshot.ts';
import type { ChangeAction } from './report.ts';

/** With the shortest name that means this cluster alone, in the fleet and on the branch. */
export type NamedEntry = ClusterEntry & { readonly name: string };

export interface UnitChange {
  /** A cluster's shortest name, or a bootstrap's directory. */
  readonly subject: string;
  readonly action: ChangeAction;
  readonly before?: ClusterEntry;
  readonly after?: ClusterEntry;
  /** By path from the root of the repository. */
  readonly edits: Edits;
  /** The clusters whose objects the GitOps engine deletes because of this change, as the branch has them now. */
  readonly pruned: readonly NamedEntry[];
}

export interface Target {
  /** `gitops.path` */
  readonly path: string;
  readonly scope: Selector;
  /** The names by which the user has picked clusters. Each has to mean one. */
  readonly namedClusters?: readonly string[];
}

export const isCluster = (change: UnitChange): boolean => !!(change.before ?? change.after);

/** Whether the one object of a file is deleted when the file changes so. Moving it to another namespace deletes it too. */
function dropsObject(before: string | undefined, after: string | undefined): boolean {
  const namespaceIn = (text: string): unknown => valueAt(readYaml(text)?.[0], ['metadata', 'namespace']);
  return before !== undefined && (after === undefined || namespaceIn(before) !== namespaceIn(after));
}

/** A change whose clusters have no names yet. */
type Planned = Omit<UnitChange, 'pruned'> & { readonly pruned: readonly ClusterEntry[] };

/** The rendered part of a branch. */
class RenderedBranch {
  constructor(
    private readonly tree: Snapshot,
    private readonly root: string,
  ) {}

  #at(path: string): string {
    return this.root ? `${this.root}/${path}` : path;
  }

  async dirs(dir: string, depth: number): Promise<string[]> {
    if (!depth) return [dir];
    const children = [...(await this.tree.list(this.#at(dir))).values()].filter(({ type }) => type === 'tree');
    return (await Promise.all(children.map(({ path }) => this.dirs(`${dir}/${path}`, depth - 1)))).flat();
  }

  async index(dir: string): Promise<UnitIndex | undefined> {
    const text = await this.tree.text(this.#at(`${dir}/${INDEX_FILE}`));
    return text === undefined ? undefined : parseIndex(dir, text);
  }

  /** Whether the branch has exactly this unit. Comparing Git's ids spares fetching the unit's directory. */
  async #holds({ dir, files }: Unit): Promise<boolean> {
    const inside: [string, string][] = [];
    for (const [path, text] of files) {
      if (path.startsWith(`${dir}/`)) inside.push([path.slice(dir.length + 1), text]);
      else if ((await this.tree.entry(this.#at(path)))?.oid !== blobId(text)) return false;
    }
    return (await this.tree.entry(this.#at(dir)))?.oid === treeId(inside);
  }

  /** The edits that turn the files which the branch's index lists into the wanted ones. */
  async #edits(listed: readonly string[], wanted: Unit['files']): Promise<Edits> {
    const edits: [string, string | undefined][] = [];
    for (const path of [...new Set([...listed, ...wanted.keys()])].sort()) {
      const entry = await this.tree.entry(this.#at(path));
      const text = wanted.get(path);
      if (entry?.oid === (text === undefined ? undefined : blobId(text))) continue;
      if (entry && !listed.includes(path)) throw new PathConflict(this.#at(path));
      edits.push([this.#at(path), text]);
    }
    return edits;
  }

  /** The change that gives the branch this unit; none if it has it already. */
  async write(unit: Unit): Promise<Planned[]> {
    if (await this.#holds(unit)) return [];
    const index = await this.index(unit.dir);
    const edits = await this.#edits(index?.files ?? [], unit.files);
    if (!edits.length) return [];
    const subject = unit.cluster?.id ?? unit.dir;
    const before = index?.cluster;
    const pruned = await this.#pruned(unit.dir, edits, before);
    return [{ subject, action: index ? 'changed' : 'added', before, after: unit.cluster, edits, pruned }];
  }

  /** The change that takes the unit at `dir` off the branch; none if it is not there. */
  async remove(dir: string): Promise<Planned[]> {
    const index = await this.index(dir);
    if (!index) return [];
    const edits = await this.#edits(index.files, new Map());
    const pruned = index.cluster ? [index.cluster] : await this.#pruned(dir, edits);
    return [{ subject: index.cluster?.id ?? dir, action: 'removed', before: index.cluster, edits, pruned }];
  }

  /** A cluster's unit holds its own Flux Kustomization. A bootstrap holds the ApplicationSet of all its clusters. */
  async #pruned(dir: string, edits: Edits, cluster?: ClusterEntry): Promise<ClusterEntry[]> {
    const engineFile = this.#at(cluster ? fluxFile(cluster) : `${dir}/argocd/application-set.yaml`);
    const edit = edits.find(([path]) => path === engineFile);
    if (!edit || !dropsObject(await this.tree.text(engineFile), edit[1])) return [];
    if (cluster) return [cluster];
    return (await this.clustersOutside(new Set())).filter((entry) => bootstrapDir(entry.managementCluster) === dir);
  }

  /** The clusters that the branch has outside these directories. */
  async clustersOutside(dirs: ReadonlySet<string>): Promise<ClusterEntry[]> {
    const entries: ClusterEntry[] = [];
    for (const dir of await this.dirs('clusters', 3)) {
      const entry = dirs.has(dir) ? undefined : (await this.index(dir))?.cluster;
      if (entry) entries.push(entry);
    }
    return entries;
  }
}

/** The levels of the root, `clusters`, a management cluster and a namespace. The last lists the clusters' tree ids. */
const LEVELS_TO_CLUSTERS = 4;

/** Fetches as much of a branch as a plan reads when nothing has changed. */
export const fetchRendered = (repository: Repository, branch: string, path: string): Promise<Tip> =>
  repository.fetch(branch, path.split('/').filter(Boolean).length + LEVELS_TO_CLUSTERS);

async function planBootstrap(
  branch: RenderedBranch,
  fleet: RenderedFleet,
  name: string,
  all: readonly ClusterEntry[],
): Promise<Planned[]> {
  const entries = all.filter((entry) => entry.managementCluster === name);
  // Keep the bootstrap after its last cluster has gone: the engine needs its project and source to prune that cluster.
  if (!entries.length) return [];
  const unit = fleet.bootstrap(name, entries);
  return unit ? branch.write(unit) : branch.remove(bootstrapDir(name));
}

/** For each cluster that the branch has in a place where the fleet has none: the fleet's entry, if it has only moved. */
async function movesOf(
  branch: RenderedBranch,
  departed: readonly ClusterEntry[],
  wanted: readonly ClusterEntry[],
): Promise<Map<ClusterEntry, ClusterEntry>> {
  const byId = groupBy(wanted, ({ id }) => id);
  const moves = new Map<ClusterEntry, ClusterEntry>();
  for (const entry of departed) {
    for (const namesake of byId.get(entry.id) ?? [])
      if (!(await branch.index(clusterDir(namesake)))) moves.set(entry, namesake);
  }
  return moves;
}

function named(change: Planned, names: ClusterNames): UnitChange {
  const entry = change.after ?? change.before;
  return {
    ...change,
    subject: entry ? names.of(entry) : change.subject,
    pruned: change.pruned.map((each) => ({ ...each, name: names.of(each) })),
  };
}

export async function planChanges(
  tree: Snapshot,
  fleet: RenderedFleet,
  { path, scope, namedClusters = [] }: Target,
  onCluster?: () => void,
): Promise<UnitChange[]> {
  const branch = new RenderedBranch(tree, path);
  const wanted = fleet.clusters.map(({ entry }) => entry);
  const departed = await branch.clustersOutside(new Set(wanted.map(clusterDir)));
  const moves = await movesOf(branch, departed, wanted);
  const names = new ClusterNames([...wanted, ...departed.filter((entry) => !moves.has(entry))]);
  names.requireUnambiguous(namedClusters);
  const inScope = fleet.clusters.filter(({ entry }) => scope(entry));
  const changes: UnitChange[] = [];
  const add = (planned: readonly Planned[]): unknown => changes.push(...planned.map((change) => named(change, names)));
  for (const cluster of inScope) {
    add(await branch.write(cluster.render()));
    onCluster?.();
  }
  // A cluster that has moved is judged by its new entry, so that one run both removes it here and adds it there.
  const { passed: leaving, failed: outOfScope } = partition(departed, (entry) => scope(moves.get(entry) ?? entry));
  for (const entry of leaving) add(await branch.remove(clusterDir(entry)));
  changes.sort((a, b) => byText(a.subject, b.subject));
  const touched = [...inScope.map(({ entry }) => entry), ...leaving].map((entry) => entry.managementCluster);
  for (const name of [...new Set(touched)].sort())
    add(await planBootstrap(branch, fleet, name, [...wanted, ...outOfScope]));
  return changes;
}
