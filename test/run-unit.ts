// Runs the tests that need no server and no build, in one process. Arguments pick files by path, as for `npm test`.
import { appendFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from 'uvu/run';
import { ROOT, scratch } from './rig/process.ts';
import { readResults, summarize, testFiles } from './support/runner.ts';

const dir = scratch('hcpk-unit');
process.env.TMPDIR = dir;
process.env.AWS_EC2_METADATA_DISABLED = 'true';
process.env.AWS_ENDPOINT_URL = 'http://127.0.0.1:1';
process.on('exit', () => rmSync(dir, { recursive: true, force: true }));

// Under `npm test` the results go to that runner, which sums them up with all others.
const standalone = !process.env.TEST_RESULTS;
const record = (process.env.TEST_RESULTS ??= join(dir, 'results'));
writeFileSync(record, '');
await run(testFiles('unit', process.argv.slice(2)).map((name) => ({ name, file: join(ROOT, name) })));
appendFileSync(record, '{"outcome":"ended"}\n');
if (standalone) process.exitCode = summarize(readResults(record));
