import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The source is whatever tsc checks: all that tsconfig.json does not exclude. */
const { exclude } = JSON.parse(readFileSync('tsconfig.json', 'utf8'));

function sourcesIn(dir) {
  return readdirSync(dir, { withFileTypes: true }).flatMap((entry) => {
    const path = join(dir, entry.name);
    if (entry.name.startsWith('.') || exclude.includes(path)) return [];
    if (entry.isDirectory()) return sourcesIn(path);
    return /\.[jt]s$/.test(path) ? [path] : [];
  });
}

/** A digest of all that lib/ is built from. */
export function sourceStamp() {
  const hash = createHash('sha256');
  for (const file of ['package-lock.json', ...sourcesIn('.').sort()]) hash.update(file).update(readFileSync(file));
  return hash.digest('hex');
}
