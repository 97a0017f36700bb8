// The rendered part of a branch: its units, and the edits that change one.
import { valueAt } from '../../core/base/json.ts';
import { readYaml } from '../../core/base/yaml.ts';
import {
  bootstrapDir,
  fluxFile,
  INDEX_FILE,
  parseIndex,
  refuseLostCustomization,
  type ClusterEntry,
  type Fingerprint,
  type Unit,
  type UnitIndex,
} from '../../core/contract/tree.ts';
import { blobId, PathConflict, type Edits, type Snapshot } from '../../clients/git/snapshot.ts';
import { computeFingerprint } from './fingerprint.ts';
import type { UnitChange } from './unit-change.ts';

/** Whether the one object of a file is deleted when the file changes so. Moving it to another namespace deletes it too. */
function dropsObject(before: string | undefined, after: string | undefined): boolean {
  const namespaceIn = (text: string): unknown => valueAt(readYaml(text)?.[0], ['metadata', 'namespace']);
  return before !== undefined && (after === undefined || namespaceIn(before) !== namespaceIn(after));
}

/** A change whose clusters have no names yet. */
export type Planned = Omit<UnitChange, 'pruned'> & { readonly pruned: readonly ClusterEntry[] };

/** The rendered part of a branch. */
export class RenderedBranch {
  constructor(
    readonly tree: Snapshot,
    readonly root: string,
  ) {}

  /** A path from the root of the rendered tree, as one from the root of the repository. */
  at(path: string): string {
    return this.root ? `${this.root}/${path}` : path;
  }

  async dirs(dir: string, depth: number): Promise<string[]> {
    if (!depth) return [dir];
    const children = [...(await this.tree.list(this.at(dir))).values()].filter(({ type }) => type === 'tree');
    return (await Promise.all(children.map(({ path }) => this.dirs(`${dir}/${path}`, depth - 1)))).flat();
  }

  async index(dir: string): Promise<UnitIndex | undefined> {
    const text = await this.tree.text(this.at(`${dir}/${INDEX_FILE}`));
    return text === undefined ? undefined : parseIndex(dir, text);
  }

  /** The unit at `dir` as the branch has it. */
  async read(dir: string): Promise<Unit | undefined> {
    const index = await this.index(dir);
    if (!index) return undefined;
    const files = new Map<string, string>();
    for (const path of index.files) {
      const text = await this.tree.text(this.at(path));
      if (text !== undefined) files.set(path, text);
    }
    return { dir, cluster: index.cluster, revision: index.revision, files };
  }

  /** Whether the branch has exactly this unit. Comparing Git's ids spares fetching the unit's directory. */
  async holds(dir: string, { ids }: Fingerprint): Promise<boolean> {
    for (const [path, id] of Object.entries(ids)) if ((await this.tree.entry(this.at(path)))?.oid !== id) return false;
    return dir in ids;
  }

  /** The edits that turn the files which the branch's index lists into the wanted ones. */
  async #edits(listed: readonly string[], wanted: Unit['files']): Promise<Edits> {
    const edits: [string, string | undefined][] = [];
    for (const path of [...new Set([...listed, ...wanted.keys()])].sort()) {
      const entry = await this.tree.entry(this.at(path));
      const text = wanted.get(path);
      if (entry?.oid === (text === undefined ? undefined : blobId(text))) continue;
      if (entry && !listed.includes(path)) throw new PathConflict(this.at(path));
      edits.push([this.at(path), text]);
    }
    return edits;
  }

  /** The change that gives the branch this unit; none if it has it already. */
  async write(unit: Unit): Promise<Planned[]> {
    if (await this.holds(unit.dir, computeFingerprint(unit))) return [];
    const index = await this.index(unit.dir);
    const { files = [], cluster: before, rollout, revision } = index ?? {};
    const edits = await this.#edits(files, unit.files);
    if (!edits.length) return [];
    const subject = unit.cluster?.id ?? unit.dir;
    const pruned = await this.#pruned(unit.dir, edits, before);
    return [
      {
        subject,
        dir: this.at(unit.dir),
        action: index ? 'changed' : 'added',
        before,
        after: unit.cluster,
        policy: unit.rollout && { before: rollout, after: unit.rollout },
        revisions: { before: revision, after: unit.revision },
        lostCustomization: refuseLostCustomization(unit, index),
        edits,
        pruned,
      },
    ];
  }

  /** The change that takes the unit at `dir` off the branch; none if it is not there. */
  async remove(dir: string): Promise<Planned[]> {
    const index = await this.index(dir);
    if (!index) return [];
    const edits = await this.#edits(index.files, new Map());
    const pruned = index.cluster ? [index.cluster] : await this.#pruned(dir, edits);
    const subject = index.cluster?.id ?? dir;
    return [
      {
        subject,
        dir: this.at(dir),
        action: 'removed',
        before: index.cluster,
        revisions: { before: index.revision },
        edits,
        pruned,
      },
    ];
  }

  /** A cluster's unit holds its own Flux Kustomization. A bootstrap holds the ApplicationSet of all its clusters. */
  async #pruned(dir: string, edits: Edits, cluster?: ClusterEntry): Promise<ClusterEntry[]> {
    const engineFile = this.at(cluster ? fluxFile(cluster) : `${dir}/argocd/application-set.yaml`);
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
