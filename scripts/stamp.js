import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';

const FOLDERS =
  'aws charts cli contract imports inspect inventory karpenter kube net publish render scripts sync'.split(' ');

/** A digest of all that lib/ is built from. */
export function sourceStamp() {
  const sources = FOLDERS.flatMap((dir) => readdirSync(dir, { recursive: true }).map((name) => `${dir}/${name}`));
  const hash = createHash('sha256');
  for (const file of ['index.ts', 'package-lock.json', ...sources.filter((name) => /\.[jt]s$/.test(name)).sort()]) {
    hash.update(file).update(readFileSync(file));
  }
  return hash.digest('hex');
}
