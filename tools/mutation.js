// Runs Stryker on the decisions of the guard or the rollout: npm run mutation -- guard|rollout. It is no part of CI.
// The tests are bundled once with all mutants in them, so that each mutant costs only one start of Node.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve } from 'node:path';
import { buildSync } from 'esbuild';

const SUBJECTS = {
  guard: {
    mutate: ['sync/replacement/{baseline,changes,decide,evidence,pace,renewal,snapshot,waves}.ts'],
    tests: ['test/unit/sync/guard.test.ts'],
  },
  rollout: {
    mutate: ['delivery/rollout/{model,steps,schedule}/*.ts'],
    tests: ['test/unit/delivery/rollout/decisions.test.ts', 'test/unit/delivery/rollout/simulation.test.ts'],
  },
};

const subject = SUBJECTS[process.argv[2]];
if (!subject) throw new Error(`Name one of: ${Object.keys(SUBJECTS).join(', ')}.`);
const banner = { js: "import { createRequire as load } from 'node:module'; const require = load(import.meta.url);" };
// Stryker calls this script again in its copy of the project, once the mutants are in that.
if (process.argv[3] === 'bundle') {
  const output = { bundle: true, platform: 'node', format: 'esm', outdir: 'test/rig', entryNames: '[name]', banner };
  buildSync({ entryPoints: subject.tests, ...output });
  process.exit(0);
}

const dir = mkdtempSync(join(tmpdir(), 'mutation-'));
// Stryker's copy of the project lies in this directory, and finds the packages through it.
symlinkSync(resolve('node_modules'), join(dir, 'node_modules'));
const bundles = subject.tests.map((file) => `node test/rig/${basename(file, '.ts')}.js --bail`);
const config = {
  mutate: subject.mutate,
  ignorePatterns: ['lib', 'dist', 'test/fixtures', '.compiled'],
  buildCommand: `node tools/mutation.js ${process.argv[2]} bundle`,
  commandRunner: { command: `export TEST_RESULTS=/dev/null HISTORIES=40; ${bundles.join(' && ')}` },
  // Stryker would need TypeScript only to rewrite this file's paths, and the bundler does without them.
  tsconfigFile: 'none',
  reporters: ['clear-text'],
  concurrency: 2,
  // A mutant that times out counts as killed, so a busy machine must not cause that.
  timeoutMS: 10_000,
  tempDirName: join(dir, 'work'),
  thresholds: { break: 85 },
};
writeFileSync(join(dir, 'config.json'), JSON.stringify(config));
const args = ['--yes', '--package', '@stryker-mutator/core@9', 'stryker', 'run', join(dir, 'config.json')];
process.exit(spawnSync('npx', args, { stdio: 'inherit' }).status ?? 1);
