// Reads both sides of a cluster's change.
import { isManifest, type Manifest } from '../../../core/base/manifest.ts';
import { readYaml } from '../../../core/base/yaml.ts';
import type { Snapshot } from '../../../clients/git/snapshot.ts';
import type { UnitChange } from '../changes.ts';
import { consequencesOf, type Consequences, type Sides } from './impacts.ts';
import { NodeSetup, SETUP_FILES } from './node-setup.ts';

const NONE: Consequences = { impacts: [], downgrades: [], rejections: [] };

export class ConsequenceReader {
  /** By text, since many clusters have the same pools. */
  readonly #parsed = new Map<string, Manifest[]>();

  constructor(private readonly tree: Pick<Snapshot, 'text'>) {}

  async read(change: UnitChange): Promise<Consequences> {
    const sides = await this.sidesOf(change);
    return sides ? consequencesOf(sides.old, sides.now) : NONE;
  }

  /** Undefined if the change does not bear on nodes that exist. */
  async sidesOf({ action, before, edits }: UnitChange): Promise<Sides | undefined> {
    const edit = edits.find(([path]) => SETUP_FILES.some((file) => path.endsWith(`/${file}`)));
    if (action !== 'changed' || !before || !edit) return undefined;
    const dir = edit[0].split('/').slice(0, -2).join('/');
    const edited = new Map(edits);
    const old: Manifest[] = [];
    const now: Manifest[] = [];
    for (const path of SETUP_FILES.map((file) => `${dir}/${file}`)) {
      const text = await this.tree.text(path);
      old.push(...this.#manifestsIn(text));
      now.push(...this.#manifestsIn(edited.has(path) ? edited.get(path) : text));
    }
    return { old: new NodeSetup(old), now: new NodeSetup(now) };
  }

  /** A file that was broken by hand on the branch holds nothing to compare. */
  #manifestsIn(text = ''): Manifest[] {
    const manifests = this.#parsed.get(text) ?? (readYaml(text) ?? []).filter(isManifest);
    if (this.#parsed.size > 64) this.#parsed.clear();
    this.#parsed.set(text, manifests);
    return manifests;
  }
}
