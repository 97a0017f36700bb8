// A file in each of a rollout's builds, which spares later runs the comparing. It is a cache, and no stored format: a
// release that has not written it may judge a change otherwise, and so compares the builds anew.
import { parseJson, valueAt } from '../../core/base/json.ts';
import { VERSION } from '../../core/contract/names.ts';
import type { Change } from './change.ts';
import type { OpenBuild } from './shelf.ts';

const FILE = 'changes.json';

/** By cluster: the id of the build that it had when this one was made, or '' for a new one, and what this one does to it. */
export type KnownChanges = Record<string, readonly [string, Change]>;

export const toKnownChangesFile = (changes: KnownChanges): [path: string, text: string] => [
  FILE,
  JSON.stringify({ packageVersion: VERSION, changes }),
];

export async function readKnownChanges({ files }: OpenBuild): Promise<KnownChanges> {
  const stored = parseJson(await files.tree.text(FILE));
  return valueAt(stored, ['packageVersion']) === VERSION ? (valueAt(stored, ['changes']) as KnownChanges) : {};
}
