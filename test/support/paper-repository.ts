// A repository in memory, with what `Repository` offers. Its one branch is `history`: the files and message of each commit.
import { hash } from 'node:crypto';
import { Snapshot } from '../../clients/git/snapshot.ts';
import { Store } from '../../clients/git/store.ts';
import { readTrailer } from '../../clients/git/trailers.ts';

export class PaperRepository {
  remote = { name: 'paper' };
  refs = new Map();
  history = [];
  #store = new Store(this.remote);
  #commits = new Map();
  #texts = new Map();

  get emptyTree() {
    return new Snapshot(this.#store);
  }

  async #treeOf(commit) {
    return (commit.tree ??= await this.emptyTree.edited(Object.entries(commit.files)));
  }

  head = async () => (this.history.length ? String(this.history.length - 1) : undefined);
  listRefs = async () => this.refs;
  fetch = async () => ({ commit: await this.head(), tree: await this.#treeOf(this.history.at(-1) ?? { files: {} }) });
  ancestor = (commit) => this.#treeOf(this.history[commit]);
  open = async (id) => new Snapshot(this.#store, this.#commits.get(id).tree);
  pushRef = async (ref, id) => this.refs.set(ref, id);
  deleteRefs = async (names) => names.forEach((name) => this.refs.delete(name));

  trailers = (_, key) =>
    this.history
      .map(({ message }, commit) => ({ commit: String(commit), value: readTrailer(message, key) }))
      .filter(({ value }) => value)
      .reverse()
      .values();

  async commit(tree, _, { message }) {
    const id = hash('sha1', tree + message);
    this.#commits.set(id, { tree, message });
    return id;
  }

  async push(_, id) {
    const tree = await this.open(id);
    this.history.push({
      tree,
      files: Object.fromEntries(await this.#read(tree, '')),
      message: this.#commits.get(id).message,
    });
  }

  async #read(tree, dir) {
    const files = [];
    for (const { path, type, oid } of (await tree.list(dir.slice(0, -1))).values()) {
      if (type === 'blob' && !this.#texts.has(oid)) this.#texts.set(oid, await tree.text(dir + path));
      files.push(
        ...(type === 'blob' ? [[dir + path, this.#texts.get(oid)]] : await this.#read(tree, `${dir}${path}/`)),
      );
    }
    return files;
  }
}
