// Runs every test file, or those whose paths hold one of the arguments. TEST=pattern picks tests by name, and --soak
// or --stress runs that tier of the long tests instead of the others.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { enter } from './rig/enter.ts';
import { ROOT, run, scratch } from './rig/process.ts';
import { SERVER_PROGRAMS, startServers } from './rig/servers.ts';
import { find } from './rig/tools.ts';
import { compileTests } from './support/compile.ts';
import { readResults, summarize, testFiles } from './support/runner.ts';
import { listTiers, TIERS } from './support/tiers.ts';

await enter();

const tier = TIERS.find((each) => process.argv.includes(`--${each}`));
const wanted = process.argv.slice(2).filter((each) => each !== `--${tier}`);
const hasTests = (file) => listTiers(readFileSync(join(ROOT, file), 'utf8')).includes(tier);
const filesIn = (dir) => testFiles(dir, wanted).filter(hasTests);

// The cluster tests of one lane share its guest, so they take turns. The longest go first.
const SLOW = /rollout|getting-started|replacement|rotation|links|package|publish/;
const [cluster, local] = ['cluster', 'local'].map((dir) => filesIn(dir).sort((a, b) => SLOW.test(b) - SLOW.test(a)));

const NO_AWS = process.env.AWS_ENDPOINT_URL;
const UNIT_RUNNER = 'test/run-unit.ts';
const scriptOf = await compileTests([...cluster, ...local]);
const results = [];

async function runFile(file, env, args = []) {
  const [record, began] = [join(scratch(), 'results'), Date.now()];
  writeFileSync(record, '');
  const script = file === UNIT_RUNNER ? ['--import', 'tsx', file] : ['--enable-source-maps', scriptOf(file)];
  const job = await run(process.execPath, [...script, ...args], {
    cwd: ROOT,
    env: { AWS_ENDPOINT_URL: NO_AWS, ...env, TEST_RESULTS: record, TEST_TIER: tier },
  });
  const own = readResults(record);
  const failed = own.some(({ outcome }) => outcome === 'failed');
  const ended = own.at(-1)?.outcome === 'ended';
  if (!ended) own.push({ name: `${file} ended early`, outcome: 'failed' });
  results.push(...own);
  const passed = own.filter(({ outcome }) => outcome === 'passed').length;
  console.log(
    `${failed || !ended ? 'FAIL' : 'ok  '} ${file}: ${passed} passed in ${Math.round((Date.now() - began) / 1000)} s`,
  );
  if (failed || !ended || process.env.TEST) console.log(job.stdout + job.stderr);
}

async function clusterLane() {
  const env = SERVER_PROGRAMS.every(find) ? await startServers() : {};
  while (cluster.length) await runFile(cluster.shift(), env);
}
async function localLane() {
  if (filesIn('unit').length) await runFile(UNIT_RUNNER, {}, wanted);
  while (local.length) await runFile(local.shift());
}
await Promise.all([...cluster.slice(0, 2).map(clusterLane), localLane()]);

if (!tier && !wanted.length)
  console.log(
    'Only .ci/run also runs test:soak: faults, diagnosis, Git servers, Argo CD and the images. test:stress is a CI job of its own.',
  );
process.exit(summarize(results));
