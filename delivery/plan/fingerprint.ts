import type { Fingerprint, Unit } from '../../core/contract/tree.ts';
import { blobId, treeId } from '../../clients/git/snapshot.ts';

const known = new WeakMap<object, Fingerprint>();

/** The ids that Git gives a unit's directory, and its files outside that directory. */
export function computeFingerprint(unit: Pick<Unit, 'dir' | 'files' | 'revision'>): Fingerprint {
  const earlier = known.get(unit);
  if (earlier) return earlier;
  const inside: [string, string][] = [];
  const outside: [string, string][] = [];
  for (const [path, text] of unit.files) {
    if (path.startsWith(`${unit.dir}/`)) inside.push([path.slice(unit.dir.length + 1), text]);
    else outside.push([path, blobId(text)]);
  }
  const fingerprint = { ids: Object.fromEntries([[unit.dir, treeId(inside)], ...outside]), revision: unit.revision };
  known.set(unit, fingerprint);
  return fingerprint;
}
