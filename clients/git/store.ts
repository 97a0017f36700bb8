// An object database in memory, which fetches what it lacks, and remembers what it has to push.
import git, { type CommitObject, type TreeEntry } from 'isomorphic-git';
import { getErrorCode } from '../../core/base/errors.ts';
import { Declined } from './failures.ts';
import { memoryFs } from './memory-fs.ts';
import { objectId, packEntry, buildPack, treeBytes, unpackEntry, type ObjectType } from './objects.ts';
import type { Remote } from './connection.ts';
import { fetchPack, isOptional, type Extent } from './wire.ts';

/** After this many single objects, one fetch of everything is cheaper. */
const MAX_SINGLE_FETCHES = 12;

const GITDIR = '/repository';

export class Store {
  readonly #files = new Map<string, Uint8Array>();
  readonly #at = { fs: memoryFs(GITDIR, this.#files), gitdir: GITDIR, cache: {} };
  /** By id: the objects that were written here, as a pack holds them, and those of them that are for the next pack. */
  readonly #written = new Map<string, Buffer>();
  readonly #outgoing = new Set<string>();
  readonly #writtenTrees = new Map<string, readonly TreeEntry[]>();
  /** By commit: with how much history it has been fetched. */
  readonly #depths = new Map<string, number>();
  #packs = 0;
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
  readCommit(oid: string): Promise<CommitObject | undefined> {
    return git.readCommit({ ...this.#at, oid }).then(
      ({ commit }) => commit,
      (error: unknown) => {
        if (getErrorCode(error) !== 'NotFoundError') throw error;
        return undefined;
      },
    );
  }

  /** `commit` is one that holds the object. */
  async readTree(oid: string, commit: string): Promise<readonly TreeEntry[]> {
    return (
      this.#writtenTrees.get(oid) ?? (await this.#read(oid, commit, () => git.readTree({ ...this.#at, oid }))).tree
    );
  }

  async readText(oid: string, commit: string): Promise<string> {
    const written = this.#written.get(oid);
    if (written) return unpackEntry(written).toString();
    return Buffer.from((await this.#read(oid, commit, () => git.readBlob({ ...this.#at, oid }))).blob).toString();
  }

  writeText(text: string, oid: string): void {
    if (this.#written.has(oid)) this.#outgoing.add(oid);
    else this.#keep('blob', Buffer.from(text), oid);
  }

  writeTree(tree: readonly TreeEntry[]): string {
    const oid = this.#keep('tree', treeBytes(tree));
    this.#writtenTrees.set(oid, tree);
    return oid;
  }

  async writeCommit(commit: Omit<Parameters<typeof git.commit>[0], 'fs'>): Promise<string> {
    const oid = await git.commit({ ...this.#at, ...commit, ref: 'refs/heads/outgoing', noUpdateBranch: true });
    const { object } = await git.readObject({ ...this.#at, oid, format: 'content' });
    return this.#keep('commit', Buffer.from(object as Uint8Array), oid);
  }

  /** A pack of all that has been written since the last one. */
  takePack(): Buffer {
    const pack = buildPack([...this.#outgoing].map((oid) => this.#written.get(oid) as Buffer));
    this.#outgoing.clear();
    return pack;
  }

  #keep(type: ObjectType, bytes: Buffer, oid = objectId(type, bytes)): string {
    this.#written.set(oid, packEntry(type, bytes));
    this.#outgoing.add(oid);
    return oid;
  }

  async #read<T>(oid: string, commit: string, read: () => Promise<T>): Promise<T> {
    try {
      return await read();
    } catch (error) {
      if (getErrorCode(error) !== 'NotFoundError') throw error;
    }
    if (++this.#singles > MAX_SINGLE_FETCHES || !(await this.#fetch(oid, {}))) await this.#fetch(commit, { depth: 1 });
    return read();
  }

  /**
   * Returns false if the server declines a filter or a single object, since servers differ in what they allow. A server
   * that declines a whole commit is an error.
   */
  async #fetch(oid: string, extent: Extent): Promise<boolean> {
    const filepath = `objects/pack/pack-${this.#packs++}.pack`;
    try {
      this.#files.set(`${GITDIR}/${filepath}`, await fetchPack(this.remote, this.capabilities, oid, extent));
    } catch (error) {
      if (error instanceof Declined && isOptional(extent)) return false;
      throw error;
    }
    await git.indexPack({ ...this.#at, dir: this.#at.gitdir, filepath });
    return true;
  }
}
