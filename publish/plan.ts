// What has to change on a branch for it to match a fleet.
import { Failure, listSome } from '../contract/failure.ts';
import { byText } from '../contract/json.ts';
import type { Selector } from '../contract/selector.ts';
import {
  bootstrapDir,
  clusterDir,
  INDEX_FILE,
  parseIndex,
  type ClusterEntry,
  type RenderedFleet,
  type Unit,
  type UnitIndex,
} from '../contract/tree.ts';
import { blobId, inTheWay, treeId, type Edits, type Snapshot } from './snapshot.ts';

export interface UnitChange {
  /** A cluster's id, or a bootstrap's directory. */
  readonly subject: string;
  readonly action: 'added' | 'changed' | 'removed';
  readonly before?: ClusterEntry;
  readonly after?: ClusterEntry;
  /** By path from the root of the repository. */
  readonly edits: Edits;
}

export interface Target {
  /** `gitops.path` */
  readonly path: string;
  readonly scope: Selector;
}

export const isCluster = (change: UnitChange): boolean => !!(change.before ?? change.after);

/** The rendered part of a branch. */
class Rendered {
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

  /** Decides from ids alone, without opening the unit's directory. */
  async #holds({ dir, files }: Unit): Promise<boolean> {
    const inside: [string, string][] = [];
    for (const [path, text] of files) {
      if (path.startsWith(`${dir}/`)) inside.push([path.slice(dir.length + 1), text]);
      else if ((await this.tree.entry(this.#at(path)))?.oid !== blobId(text)) return false;
    }
    return (await this.tree.entry(this.#at(dir)))?.oid === treeId(inside);
  }

  async change(dir: string, unit?: Unit): Promise<UnitChange[]> {
    if (unit && (await this.#holds(unit))) return [];
    const index = await this.index(dir);
    const owned = new Set(index?.files);
    const edits: [string, string | undefined][] = [];
    for (const path of [...new Set([...owned, ...(unit?.files.keys() ?? [])])].sort()) {
      const [entry, text] = [await this.tree.entry(this.#at(path)), unit?.files.get(path)];
      if (entry?.oid === (text === undefined ? undefined : blobId(text))) continue;
      if (entry && !owned.has(path)) throw inTheWay(this.#at(path));
      edits.push([this.#at(path), text]);
    }
    const [before, after] = [index?.cluster, unit?.cluster];
    const action = !unit ? 'removed' : index ? 'changed' : 'added';
    return edits.length ? [{ subject: (after ?? before)?.id ?? dir, action, before, after, edits }] : [];
  }
}

export async function planChanges(
  tree: Snapshot,
  fleet: RenderedFleet,
  { path, scope }: Target,
  onCluster?: () => void,
): Promise<UnitChange[]> {
  const branch = new Rendered(tree, path);
  const wanted = new Map(fleet.clusters.map(({ entry }) => [entry.id, entry]));
  const wantedDirs = new Set([...wanted.values()].map(clusterDir));
  const changes: UnitChange[] = [];
  const staying = [...wanted.values()];
  const touched = new Set<string>();
  for (const cluster of fleet.clusters.filter(({ entry }) => scope(entry))) {
    changes.push(...(await branch.change(clusterDir(cluster.entry), cluster.render())));
    touched.add(cluster.entry.managementCluster);
    onCluster?.();
  }
  for (const dir of (await branch.dirs('clusters', 3)).filter((each) => !wantedDirs.has(each))) {
    const departed = (await branch.index(dir))?.cluster;
    // A cluster that moves leaves its old place in the run that gives it the new one.
    if (departed && scope(wanted.get(departed.id) ?? departed)) {
      changes.push(...(await branch.change(dir)));
      touched.add(departed.managementCluster);
    } else if (departed) staying.push(departed);
  }
  changes.sort((a, b) => byText(a.subject, b.subject));
  for (const name of [...touched].sort()) {
    const entries = staying.filter((entry) => entry.managementCluster === name);
    // The bootstrap outlives its last cluster: the engine needs its project and its source in order to prune that cluster.
    if (entries.length) changes.push(...(await branch.change(bootstrapDir(name), fleet.bootstrap(name, entries))));
  }
  return changes;
}

/** The clusters that would leave their directory while they may still have nodes. */
export const unsafeRemovals = (changes: readonly UnitChange[], allowed: readonly string[] = []): string[] =>
  changes
    .filter(({ action, before }) => action === 'removed' && before?.state === 'active' && !allowed.includes(before.id))
    .map(({ subject }) => subject);

export function guardRemovals(changes: readonly UnitChange[], allowed: readonly string[]): void {
  const unsafe = unsafeRemovals(changes, allowed);
  if (!unsafe.length) return;
  throw new Failure(
    `Refusing to remove or move ${listSome(unsafe, 20)}: that deletes Karpenter there and strands its EC2 instances. Publish it with state: draining first, and wait for its nodes to go; or pass --allow-remove ${unsafe[0]}.`,
  );
}
