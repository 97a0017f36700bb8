// Runs the test files that its arguments name, in this one process.
import { appendFileSync } from 'node:fs';
import { run } from 'uvu/run';

await run(process.argv.slice(2).map((file) => ({ name: file, file })));
appendFileSync(process.env.TEST_RESULTS, '{"outcome":"ended"}\n');
