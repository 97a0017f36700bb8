// Reads both sides of each cluster's change.
import type { Manifest } from '../../../core/base/manifest.ts';
import type { Snapshot } from '../../../clients/git/snapshot.ts';
import type { UnitChange } from '../unit-change.ts';
import { consequencesOf, type Consequences, type Sides } from './impacts.ts';
import { manifestsIn, NodeSetup, SETUP_FILES } from './node-setup.ts';

const NONE: Consequences = { impacts: [], downgrades: [], rejections: [] };

export interface AssessedChange extends Consequences {
  readonly change: UnitChange;
  /** Absent for a bootstrap, and for a cluster that is new or is removed. */
  readonly sides?: Sides;
}

export async function assessChanges(
  tree: Pick<Snapshot, 'text'>,
  changes: readonly UnitChange[],
): Promise<AssessedChange[]> {
  // By text, since many clusters have the same pools, and most files are the same on both sides.
  const parsed = new Map<string | undefined, Manifest[]>();
  const parse = (text?: string): Manifest[] => {
    const manifests = parsed.get(text) ?? manifestsIn(text);
    if (parsed.size > 64) parsed.clear();
    parsed.set(text, manifests);
    return manifests;
  };

  async function readSides({ dir, before, after, formerly, edits }: UnitChange): Promise<Sides | undefined> {
    const oldDir = before ? dir : formerly?.dir;
    if (!after || !oldDir) return undefined;
    const edited = new Map(edits);
    const old: Manifest[] = [];
    const now: Manifest[] = [];
    for (const file of SETUP_FILES) {
      const path = `${dir}/${file}`;
      old.push(...parse(await tree.text(`${oldDir}/${file}`)));
      now.push(...parse(edited.has(path) ? edited.get(path) : await tree.text(path)));
    }
    return { old: new NodeSetup(old), now: new NodeSetup(now) };
  }

  const assessed: AssessedChange[] = [];
  for (const change of changes) {
    const sides = await readSides(change);
    assessed.push({ change, sides, ...(sides ? consequencesOf(sides.old, sides.now) : NONE) });
  }
  return assessed;
}
