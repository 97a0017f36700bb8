// Runs every test file, or those whose paths hold one of the arguments. TEST=pattern picks tests by name.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { enter } from './rig/enter.ts';
import { ROOT, run, scratch } from './rig/process.ts';
import { SERVER_PROGRAMS, startServers } from './rig/servers.ts';
import { find } from './rig/tools.ts';

await enter();

const wanted = process.argv.slice(2);
const filesIn = (dir) =>
  readdirSync(join(ROOT, 'test', dir))
    .map((name) => `test/${dir}/${name}`)
    .filter((path) => path.endsWith('.test.ts') && (!wanted.length || wanted.some((part) => path.includes(part))));

const NO_AWS = process.env.AWS_ENDPOINT_URL;
const results = [];

async function runFile(file, env) {
  const [record, began] = [join(scratch(), 'results'), Date.now()];
  writeFileSync(record, '');
  const job = await run(process.execPath, ['--import', 'tsx', file], {
    cwd: ROOT,
    env: { AWS_ENDPOINT_URL: NO_AWS, ...env, TEST_RESULTS: record },
  });
  const own = readFileSync(record, 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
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

// The cluster tests of one lane share its guest, so they take turns. The longest go first.
const SLOW = /faults|rotation|package|publish-remote/;
const [cluster, local] = ['cluster', 'local'].map((dir) => filesIn(dir).sort((a, b) => SLOW.test(b) - SLOW.test(a)));

async function clusterLane() {
  const env = SERVER_PROGRAMS.every(find) ? await startServers() : {};
  while (cluster.length) await runFile(cluster.shift(), env);
}
async function localLane() {
  while (local.length) await runFile(local.shift());
}
await Promise.all([...cluster.slice(0, 2).map(clusterLane), localLane()]);

const having = (outcome) => results.filter((each) => each.outcome === outcome);
const skipped = having('skipped');
for (const reason of new Set(skipped.map((each) => each.reason)))
  console.log(`Skipped ${skipped.filter((each) => each.reason === reason).length} for want of ${reason}`);
const strict = process.env.CI === 'true';
const failures = [...having('failed'), ...skipped.filter(({ optional }) => strict && !optional)];
for (const { name, outcome } of failures)
  console.log(`${outcome === 'failed' ? 'Failed' : 'Skipped, which fails under CI'}: ${name}`);
console.log(`${having('passed').length} passed, ${failures.length} failed`);
process.exit(failures.length || !having('passed').length ? 1 : 0);
