import * as assert from 'uvu/assert';
import { cli } from '../support/fleet.ts';
import { suite } from '../support/suite.ts';

const test = suite('--help');

test("groups the commands by job, and each one's example has only flags that it takes", async () => {
  const { stdout } = await cli(['--help']);
  assert.match(stdout, /\nSet up:\n {2}init [^]*\nChange:\n {2}validate [^]*\nOperate:\n {2}status /);
  assert.not.match(stdout, 'Commands:');
  const names = stdout.match(/^ {2}[a-z]+/gm).map((name) => name.trim());
  for (const name of [...names.filter((each) => each !== 'help'), 'aws iam', 'aws tag']) {
    const [usage, example] = (await cli([...name.split(' '), '--help'])).stdout.split('\nExample:\n');
    assert.match(example ?? '', `hcp-karpenter ${name} `, name);
    for (const flag of example.split('|')[0].match(/ --?[a-z-]+/g) ?? []) assert.match(usage, flag, name);
  }
});

test.run();
