// Where builds are stored. Each is a commit without parents, under a ref of its own that is neither a branch nor a tag.
// So no clone fetches it, no rule for branches applies to it, and a server gives it out over SSH like any other tip.
import { Failure } from '../../core/base/errors.ts';
import type { Build, Ledger } from '../../core/contract/ledger.ts';
import { PRODUCT, shortHash } from '../../core/contract/names.ts';
import { TREE_ROOTS } from '../../core/contract/tree.ts';
import { Rejected } from '../../clients/git/failures.ts';
import type { Repository } from '../../clients/git/repository.ts';
import type { Grafts } from '../../clients/git/snapshot.ts';
import { RenderedBranch } from '../plan/branch.ts';
import { renderedDepth } from '../plan/changes.ts';
import { readVersions, type Versions } from './versions.ts';

/** With no time in it, two runs that render the same files make the same commit. */
const AUTHOR = { name: PRODUCT, email: `${PRODUCT}@localhost`, timestamp: 0, timezoneOffset: 0 };

export interface OpenBuild {
  readonly id: string;
  readonly files: RenderedBranch;
  readonly versions: Versions;
}

export class Shelf {
  readonly #opened = new Map<string, OpenBuild>();
  readonly #prefix: string;
  /** This ref exists once the branch has had a ledger, and so tells a ledger that was lost from one that never was. */
  readonly #marker: string;

  constructor(
    readonly repository: Repository,
    { branch, path }: { readonly branch: string; readonly path: string },
  ) {
    this.#prefix = `refs/${PRODUCT}/${shortHash(JSON.stringify([branch, path]))}/`;
    this.#marker = `${this.#prefix}ledger`;
  }

  get hasHadLedger(): boolean {
    return this.repository.refs.has(this.#marker);
  }

  /** The builds that are neither on the server nor made here. */
  findMissing(builds: readonly Build[]): Build[] {
    const stored = new Set(this.repository.refs.values());
    return builds.filter(({ id }) => !stored.has(id) && !this.#opened.has(id));
  }

  async open(id: string): Promise<OpenBuild> {
    return (
      this.#opened.get(id) ?? this.#keep(id, new RenderedBranch(await this.repository.open(id, renderedDepth('')), ''))
    );
  }

  async openFiles(builds: readonly Build[], number: number): Promise<RenderedBranch> {
    return (await this.open(builds.find((each) => each.number === number)?.id ?? '')).files;
  }

  /** Makes a build of a rendered tree, with `more` put on top. It reaches the server with `store`. */
  async make(from: RenderedBranch, more: Grafts = []): Promise<OpenBuild> {
    const roots = await Promise.all(
      TREE_ROOTS.map(async (root) => [root, await from.tree.entry(from.at(root))] as const),
    );
    const tree = await (await from.tree.rebuilt(roots)).edited(more);
    const id = await this.repository.commit(tree.oid ?? '', [], { message: 'A build of the fleet\n', author: AUTHOR });
    return this.#keep(id, new RenderedBranch(tree, ''));
  }

  async #keep(id: string, files: RenderedBranch): Promise<OpenBuild> {
    const build = { id, files, versions: await readVersions(files) };
    this.#opened.set(id, build);
    return build;
  }

  #refOf({ number, id }: Build): string {
    return `${this.#prefix}${number}-${id}`;
  }

  /** Called before a commit with this ledger is pushed, so that the branch never names a build that the server lacks. */
  async store({ builds }: Ledger): Promise<void> {
    for (const build of builds) await this.#create(this.#refOf(build), build.id);
  }

  async #create(ref: string, id: string): Promise<void> {
    if (this.repository.refs.has(ref)) return;
    await this.repository.pushRef(ref, id).catch(async (error: unknown) => {
      if (!(error instanceof Rejected)) throw error;
      // Another run may have made the same ref.
      if (!(await this.repository.listRefs()).has(ref))
        throw new Failure(
          `${this.repository.remote.name} rejected the push to ${ref}: ${error.message} Builds are stored under refs/${PRODUCT}/, so let this account write there.`,
        );
    });
  }

  /** Called once the branch has this ledger. A ref with a higher number may be for a commit that is yet to land. */
  async tidy({ builds }: Ledger): Promise<void> {
    const last = builds.at(-1);
    if (!last) return;
    await this.#create(this.#marker, await this.#makeMarker());
    const kept = new Set(builds.map((build) => this.#refOf(build)));
    const unused = [...this.repository.refs.keys()].filter(
      (ref) =>
        ref.startsWith(this.#prefix) && !kept.has(ref) && parseInt(ref.slice(this.#prefix.length)) <= last.number,
    );
    if (unused.length) await this.repository.deleteRefs(unused);
  }

  async #makeMarker(): Promise<string> {
    if (this.hasHadLedger) return '';
    const message = 'The rendered branch has a ledger\n';
    return this.repository.commit(await this.repository.emptyTree.edit([]), [], { message, author: AUTHOR });
  }
}
