// Runs Stryker on the decisions of the guard or the rollout: npm run mutation -- guard|rollout. It is no part of CI.
// The tests are bundled once with all mutants in them, and run under Mocha, for which Stryker can switch mutants within a process
// and pick the tests that reach each.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';

const SUBJECTS = {
  guard: {
    mutate: ['sync/replacement/{baseline,changes,decide,evidence,pace,renewal,snapshot,waves}.ts'],
    tests: ['test/unit/sync/guard.test.ts'],
  },
  rollout: {
    mutate: ['delivery/rollout/{model,steps,schedule}/*.ts'],
    tests: ['decisions', 'ledger', 'waits', 'watching', 'simulation'].map(
      (name) => `test/unit/delivery/rollout/${name}.test.ts`,
    ),
  },
};

const subject = SUBJECTS[process.argv[2]];
if (!subject) throw new Error(`Name one of: ${Object.keys(SUBJECTS).join(', ')}.`);
const banner = { js: "import { createRequire as load } from 'node:module'; const require = load(import.meta.url);" };
// Stryker calls this script again in its copy of the project, once the mutants are in that.
if (process.argv[3] === 'bundle') {
  const output = { bundle: true, platform: 'node', format: 'esm', outdir: 'test/rig', entryNames: '[name]', banner };
  const contents = `export { seeded } from './suite.ts';
    export const suite = (title) => Object.assign((name, body) => it(title + ': ' + name, body).timeout(0), { run() {} });`;
  const onMocha = {
    name: 'on-mocha',
    setup(bundler) {
      bundler.onResolve({ filter: /support\/suite\.ts$/ }, () => ({ path: 'suite', namespace: 'mocha' }));
      bundler.onLoad({ filter: /^/, namespace: 'mocha' }, () => ({ contents, resolveDir: 'test/support' }));
    },
  };
  await build({ entryPoints: subject.tests, ...output, plugins: [onMocha] });
  process.exit(0);
}

const dir = mkdtempSync(join(tmpdir(), 'mutation-'));
// Stryker's copy of the project lies in this directory, and finds the packages through it.
symlinkSync(resolve('node_modules'), join(dir, 'node_modules'));
const config = {
  mutate: subject.mutate,
  ignorePatterns: ['lib', 'dist', 'test/fixtures', '.compiled'],
  buildCommand: `node tools/mutation.js ${process.argv[2]} bundle`,
  testRunner: 'mocha',
  mochaOptions: { spec: ['test/rig/*.test.js'] },
  // Stryker would need TypeScript only to rewrite this file's paths, and the bundler does without them.
  tsconfigFile: 'none',
  reporters: ['clear-text', 'progress-append-only'],
  clearTextReporter: { reportTests: false, logTests: false },
  concurrency: 2,
  // A mutant that times out counts as killed, so a busy machine must not cause that.
  timeoutMS: 5000,
  tempDirName: join(dir, 'work'),
  thresholds: { break: 85 },
};
writeFileSync(join(dir, 'config.json'), JSON.stringify(config));
const packages = ['@stryker-mutator/core@9', '@stryker-mutator/mocha-runner@9', 'mocha@11'];
const args = ['--yes', ...packages.flatMap((name) => ['--package', name]), 'stryker', 'run', join(dir, 'config.json')];
process.exit(spawnSync('npx', args, { stdio: 'inherit', env: { ...process.env, HISTORIES: '40' } }).status ?? 1);
