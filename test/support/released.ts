// What the release 0.1.0 stored. test/fixtures/README.md describes the files.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../rig/process.ts';

export const releasedPath = (name) => join(ROOT, 'test/fixtures/0.1.0', name);
export const releasedText = (name) => readFileSync(releasedPath(name), 'utf8');
export const released = (name) => JSON.parse(releasedText(`${name}.json`));
