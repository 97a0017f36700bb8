// An object database in memory, which fetches what it lacks, and remembers what it has to push.
import git, { type CommitObject, type TreeEntry } from 'isomorphic-git';
import { Declined } from './failures.ts';
import { memoryFs } from './memory-fs.ts';
import { buildPack, objectId, packEntry, parseTree, treeBytes, unpackEntry, type ObjectType } from './objects.ts';
import { Pack } from './packs.ts';
import type { Remote } from './connection.ts';
import { fetchPack, isOptional, type Extent } from './wire.ts';

/** After this many single objects, one fetch of everything is cheaper. */
const MAX_SINGLE_FETCHES = 12;

const GITDIR = '/repository';

export class Store {
  /** For isomorphic-git, which reads and writes the commits. */
  readonly #at = { fs: memoryFs(GITDIR, new Map()), gitdir: GITDIR };
  /** By id: the pack that has each fetched object, and the objects that have been pushed, as a pack holds them. */
  readonly #fetched = new Map<string, Pack>();
  readonly #pushed = new Map<string, Buffer>();
  /** The objects for the next pack. They are not compressed until then, since a plan pushes none. */
  readonly #outgoing = new Map<string, { readonly type: ObjectType; readonly content: Buffer | string }>();
  /** By commit: with how much history it has been fetched. */
  readonly #depths = new Map<string, number>();
  #singles = 0;
  /** What the server has last said that it can do. */
  capabilities: readonly string[] = [];

  constructor(private readonly remote: Remote) {}

  /** Fetches a commit with the first of the filters that the server takes, else whole. */
  async fetchCommit(oid: string, filters: readonly string[], depth = 1): Promise<void> {
    if ((this.#depths.get(oid) ?? 0) >= depth) return;
    for (const filter of [...filters, undefined]) if (await this.#fetch(oid, { depth, filter })) break;
    this.#depths.set(oid, depth);
  }

  /** Undefined if it has not been fetched. */
  async readCommit(oid: string): Promise<CommitObject | undefined> {
    const content = this.#find(oid);
    if (!content) return undefined;
    await git.writeObject({ ...this.#at, type: 'commit', object: Buffer.from(content), format: 'content' });
    return (await git.readCommit({ ...this.#at, oid })).commit;
  }

  /** `commit` is one that holds the object. */
  async readTree(oid: string, commit: string): Promise<readonly TreeEntry[]> {
    return parseTree((await this.#read(oid, commit)) as Buffer);
  }

  async readText(oid: string, commit: string): Promise<string> {
    return (await this.#read(oid, commit)).toString();
  }

  writeText(text: string, oid: string): void {
    this.#outgoing.set(oid, { type: 'blob', content: text });
  }

  writeTree(tree: readonly TreeEntry[]): string {
    const content = treeBytes(tree);
    const oid = objectId('tree', content);
    this.#outgoing.set(oid, { type: 'tree', content });
    return oid;
  }

  async writeCommit(commit: Omit<Parameters<typeof git.commit>[0], 'fs'>): Promise<string> {
    const oid = await git.commit({ ...this.#at, ...commit, ref: 'refs/heads/outgoing', noUpdateBranch: true });
    const { object } = await git.readObject({ ...this.#at, oid, format: 'content' });
    this.#outgoing.set(oid, { type: 'commit', content: Buffer.from(object as Uint8Array) });
    return oid;
  }

  /** A pack of all that has been written since the last one. */
  takePack(): Buffer {
    const entries = [...this.#outgoing].map(([oid, { type, content }]) => {
      const entry = this.#pushed.get(oid) ?? packEntry(type, Buffer.from(content));
      this.#pushed.set(oid, entry);
      return entry;
    });
    this.#outgoing.clear();
    return buildPack(entries);
  }

  #find(oid: string): Buffer | string | undefined {
    const pushed = this.#pushed.get(oid);
    return (
      this.#outgoing.get(oid)?.content ?? (pushed ? unpackEntry(pushed) : this.#fetched.get(oid)?.read(oid)?.bytes)
    );
  }

  async #read(oid: string, commit: string): Promise<Buffer | string> {
    const known = this.#find(oid);
    if (known !== undefined) return known;
    if (++this.#singles > MAX_SINGLE_FETCHES || !(await this.#fetch(oid, {}))) await this.#fetch(commit, { depth: 1 });
    const fetched = this.#find(oid);
    if (fetched === undefined) throw new Declined(`it did not send the object ${oid}`);
    return fetched;
  }

  /**
   * Returns false if the server declines a filter or a single object, since servers differ in what they allow. A server
   * that declines a whole commit is an error.
   */
  async #fetch(oid: string, extent: Extent): Promise<boolean> {
    try {
      const pack = new Pack(await fetchPack(this.remote, this.capabilities, oid, extent));
      for (const id of pack.ids) this.#fetched.set(id, pack);
      return true;
    } catch (error) {
      if (error instanceof Declined && isOptional(extent)) return false;
      throw error;
    }
  }
}
