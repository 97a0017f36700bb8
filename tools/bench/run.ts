// Measures each target beside its baseline. Arguments pick parts: render, growth, publish, memory, agent, rotation, gate, rollout.
import { cpus } from 'node:os';
import { enter } from '../../test/rig/enter.ts';
import { output } from '../../test/rig/process.ts';
import { cleanUp } from '../../test/support/cleanup.ts';
import { NODE } from './measure.ts';

await enter();
const PARTS = ['render', 'growth', 'publish', 'memory', 'agent', 'rotation', 'gate', 'rollout'];
const wanted = process.argv.slice(2);
console.log(
  `Commands on Node ${(await output(NODE, ['-p', 'process.versions.node'])).trim()}, with ${cpus().length} cores of ${cpus()[0].model}\n`,
);
console.log('| Work | hcp-karpenter | Baseline | Result | Target | Met |\n|---|---|---|---|---|---|');
for (const part of PARTS.filter((each) => !wanted.length || wanted.includes(each))) {
  await import(`./${part}.ts`);
  await cleanUp();
}
process.exit(0);
