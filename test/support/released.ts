// What earlier releases stored. test/fixtures/README.md describes the files.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readInForce } from '../../delivery/plan/moving-defaults.ts';
import { migrateFleet, readForMigration } from '../../inventory/migrate.ts';
import { rewriteFleet } from '../../inventory/rewrite.ts';
import { ROOT } from '../rig/process.ts';
import { branchOf } from './branch.ts';
import { readTree, writeFiles } from './fleet.ts';

export const RELEASES = ['0031b71', '89df9d4', 'c01123e'];

export const releasedPath = (name, release = RELEASES[0]) => join(ROOT, 'test/fixtures', release, name);
export const releasedText = (name) => readFileSync(releasedPath(name), 'utf8');
export const released = (name) => JSON.parse(releasedText(`${name}.json`));

/** A copy of a release's fleet directory, with its Fleet migrated. */
export async function migrated(release) {
  const dir = writeFiles(readTree(releasedPath('fleet', release)));
  const read = await readInForce(branchOf(readTree(releasedPath('rendered', release))), '');
  const { file, text } = rewriteFleet(dir, 'it', (fleet) => migrateFleet(fleet, readForMigration(dir).clusters, read));
  return writeFiles({ [file]: text }, dir);
}
