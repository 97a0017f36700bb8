// Runs Stryker on the decisions of the guard or the rollout: npm run mutation -- guard|rollout. It is no part of CI.
// The tests are bundled once with all mutants in them, so that each mutant costs only one start of Node.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';

const SUBJECTS = {
  guard: {
    mutate: ['sync/replacement/{baseline,changes,decide,evidence,pace,renewal,snapshot,waves}.ts'],
    tests: ['test/unit/sync/guard.test.ts'],
  },
};

const subject = SUBJECTS[process.argv[2]];
if (!subject) throw new Error(`Name one of: ${Object.keys(SUBJECTS).join(', ')}.`);
const dir = mkdtempSync(join(tmpdir(), 'mutation-'));
const bundles = subject.tests.map((file) => `node test/rig/${basename(file, '.ts')}.js`);
const banner = "import { createRequire as load } from 'node:module'; const require = load(import.meta.url);";
const config = {
  mutate: subject.mutate,
  ignorePatterns: ['lib', 'dist', 'test/fixtures', '.compiled'],
  buildCommand: `esbuild ${subject.tests.join(' ')} --bundle --platform=node --format=esm --outdir=test/rig --entry-names=[name] --banner:js="${banner}"`,
  commandRunner: { command: `export TEST_RESULTS=/dev/null; ${bundles.join(' && ')}` },
  reporters: ['clear-text'],
  concurrency: 2,
  tempDirName: dir,
  thresholds: { break: 85 },
};
writeFileSync(join(dir, 'config.json'), JSON.stringify(config));
const args = ['--yes', '--package', '@stryker-mutator/core@9', 'stryker', 'run', join(dir, 'config.json')];
process.exit(spawnSync('npx', args, { stdio: 'inherit' }).status ?? 1);
