// Runs the tests that need no server and no build. Arguments pick files by path, as for `npm test`. With --source the
// files are not bundled first, which is slower, and is what the coverage needs.
import { appendFileSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { ROOT, run, scratch } from './rig/process.ts';
import { compileTests } from './support/compile.ts';
import { readResults, summarize, testFiles } from './support/runner.ts';

const RUNNER = 'test/support/run-files.ts';
/** These go first, so that they are dealt to different processes. */
const SLOW = /simulation|rollout\/builds|sync\/guard/;

const dir = scratch('hcpk-unit');
process.on('exit', () => rmSync(dir, { recursive: true, force: true }));
// Under `npm test` other tests use the other cores, and the results go to that runner.
const outer = process.env.TEST_RESULTS;
const isSource = process.argv.includes('--source');
const wanted = process.argv.slice(2).filter((each) => each !== '--source');
const files = testFiles('unit', wanted).sort((a, b) => SLOW.test(b) - SLOW.test(a));
const scriptOf = isSource ? (file) => join(ROOT, file) : await compileTests([RUNNER, ...files]);
const processes = outer ? 1 : Math.min(availableParallelism(), 4, files.length);

async function runShare(_, share) {
  const record = join(dir, `results-${share}`);
  writeFileSync(record, '');
  const scripts = [RUNNER, ...files.filter((_, i) => i % processes === share)].map(scriptOf);
  const env = {
    TMPDIR: dir,
    TEST_RESULTS: record,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_ENDPOINT_URL: 'http://127.0.0.1:1',
  };
  const flags = isSource ? ['--import', 'tsx'] : ['--enable-source-maps'];
  const { stdout, stderr } = await run(process.execPath, [...flags, ...scripts], { cwd: ROOT, env });
  const own = readResults(record);
  if (own.at(-1)?.outcome !== 'ended') own.push({ name: 'the unit tests ended early', outcome: 'failed' });
  if (process.env.TEST || own.some(({ outcome }) => outcome === 'failed')) console.log(stdout + stderr);
  return own;
}

const results = (await Promise.all(Array.from({ length: processes }, runShare))).flat();
if (outer) appendFileSync(outer, results.map((each) => `${JSON.stringify(each)}\n`).join(''));
else process.exitCode = summarize(results);
