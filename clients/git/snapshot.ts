// A commit's tree, read on demand and edited without a working copy.
import type { TreeEntry } from 'isomorphic-git';
import { groupBy } from '../../core/base/collections.ts';
import { Failure } from '../../core/base/errors.ts';
import { objectId, textId, treeBytes } from './objects.ts';
import type { Store } from './store.ts';

/** New text by path; undefined removes the file. */
export type Edits = readonly (readonly [string, string | undefined])[];

/** As `Edits`, and a path may also be given an object that the repository has already. */
export type Grafts = readonly (readonly [string, string | TreeEntry | undefined])[];

/** An edit would replace something that the editor does not own, such as a directory with a file. */
export class PathConflict extends Failure {
  constructor(readonly path: string) {
    super(
      `${path} on the branch is in the way, and hcp-karpenter did not write it. Move it, or publish to another path.`,
    );
  }
}

/** The ids of large texts. One tree may hold the same large file a thousand times, and hashing it once is enough. */
const largeIds = new Map<string, string>();

export function blobId(text: string): string {
  if (text.length <= 16_384) return textId(text);
  const id = largeIds.get(text) ?? textId(text);
  if (largeIds.size < 64) largeIds.set(text, id);
  return id;
}

/** Groups edits by the first segment of their path, and takes that segment off. A file's own edit is left with ''. */
function byFirstSegment<T>(edits: readonly (readonly [string, T])[]): [string, [string, T][]][] {
  const groups = groupBy(edits, ([path]) => (path.includes('/') ? path.slice(0, path.indexOf('/')) : path));
  return [...groups].map(([name, its]) => [name, its.map(([path, text]) => [path.slice(name.length + 1), text])]);
}

/** The id that a directory with exactly these files has. */
export function treeId(files: Edits): string {
  const entries = byFirstSegment(files).map(([path, its]): TreeEntry =>
    its[0]?.[0] === ''
      ? { path, type: 'blob', mode: '100644', oid: blobId(its[0][1] ?? '') }
      : { path, type: 'tree', mode: '040000', oid: treeId(its) },
  );
  return objectId('tree', treeBytes(entries));
}

export class Snapshot {
  readonly #listings = new Map<string, Promise<Map<string, TreeEntry>>>();

  constructor(
    private readonly store: Store,
    readonly oid?: string,
    private readonly commit = '',
  ) {}

  async entry(path: string): Promise<TreeEntry | undefined> {
    const cut = path.lastIndexOf('/');
    return (await this.list(path.slice(0, Math.max(cut, 0)))).get(path.slice(cut + 1));
  }

  /** Empty if the path is no directory. */
  list(dir: string): Promise<Map<string, TreeEntry>> {
    const listing = this.#listings.get(dir) ?? this.#read(dir);
    this.#listings.set(dir, listing);
    return listing;
  }

  async #read(dir: string): Promise<Map<string, TreeEntry>> {
    const entry = dir ? await this.entry(dir) : { type: 'tree', oid: this.oid };
    if (entry?.type !== 'tree' || !entry.oid) return new Map();
    const tree = await this.store.readTree(entry.oid, this.commit);
    return new Map(tree.map((each) => [each.path, each]));
  }

  async text(path: string): Promise<string | undefined> {
    const entry = await this.entry(path);
    if (entry?.type !== 'blob') return undefined;
    return this.store.readText(entry.oid, this.commit);
  }

  /** Stores the edited tree, and gives its id. */
  async edit(edits: Grafts): Promise<string> {
    return (await this.#edit('', edits)) ?? this.store.writeTree([]);
  }

  async edited(edits: Grafts): Promise<Snapshot> {
    return new Snapshot(this.store, await this.edit(edits), this.commit);
  }

  /** A new tree that holds nothing but these, of which the objects are from this one. */
  rebuilt(grafts: Grafts): Promise<Snapshot> {
    return new Snapshot(this.store, undefined, this.commit).edited(grafts);
  }

  /** The id of the edited directory; undefined if nothing is left in it. */
  async #edit(dir: string, edits: Grafts): Promise<string | undefined> {
    const entries = new Map(await this.list(dir));
    for (const [name, its] of byFirstSegment(edits)) {
      const entry = await this.#editEntry(dir ? `${dir}/${name}` : name, its, entries.get(name));
      if (entry) entries.set(name, { ...entry, path: name });
      else entries.delete(name);
    }
    return entries.size ? this.store.writeTree([...entries.values()]) : undefined;
  }

  async #editEntry(path: string, edits: Grafts, existing?: TreeEntry): Promise<Omit<TreeEntry, 'path'> | undefined> {
    const file = edits.find(([rest]) => !rest);
    const content = file?.[1];
    if (typeof content === 'object') return content;
    const type = file ? 'blob' : 'tree';
    if (existing && existing.type !== type) throw new PathConflict(path);
    const oid = file ? this.#blob(content) : await this.#edit(path, edits);
    return oid ? { oid, type, mode: file ? '100644' : '040000' } : undefined;
  }

  #blob(text?: string): string | undefined {
    if (text === undefined) return undefined;
    const oid = blobId(text);
    this.store.writeText(text, oid);
    return oid;
  }
}
