// The forms in which `validate` and `explain` give what the checks have found.
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { ROOT, scratch } from '../rig/process.ts';
import { cli, fleet, hostedCluster, nodePool, writeFiles, yaml } from '../support/fleet.ts';
import { suite } from '../support/suite.ts';

const test = suite('validate');
const FILE = 'fleet/my pools, 100%.yaml';
const ofTypes = (...values) =>
  nodePool('p', {
    spec: {
      template: { spec: { requirements: [{ key: 'node.kubernetes.io/instance-type', operator: 'In', values }] } },
    },
  });
const repository = (pool, defaults) =>
  writeFiles({ 'fleet/fleet.yaml': yaml(fleet(defaults), hostedCluster('a')), [FILE]: yaml(pool) });
const validate = (cwd, ...args) => cli(['validate', 'fleet', ...args], { cwd });

test('--format sarif puts a warning on its line, with its rule, and --strict fails on it', async () => {
  const dir = repository(ofTypes('m5.larg'));
  const { code, stdout } = await validate(dir, '--format', 'sarif');
  const [{ tool, results }] = JSON.parse(stdout).runs;
  const [{ ruleId, level, locations }] = results;
  assert.equal([code, ruleId, level, tool.driver.rules[0].id], [0, 'unknown-instance-type', 'warning', ruleId]);
  assert.equal(locations[0].physicalLocation, {
    artifactLocation: { uri: 'fleet/my%20pools%2C%20100%25.yaml' },
    region: { startLine: 13 },
  });
  const strict = await validate(dir, '--format', 'sarif', '--strict');
  assert.equal([strict.code, strict.stdout], [2, stdout]);
});

test("--format github gives errors too, and a user's text cannot start a command", async () => {
  const { code, stdout } = await validate(
    repository(nodePool('p', { spec: { 'a\n::add-mask::b': 1 } })),
    '--format',
    'github',
  );
  assert.is(code, 2);
  assert.match(stdout, /^::error file=fleet\/my pools%2C 100%25.yaml,line=\d+,title=invalid-field::.*\n$/);
});

test('a patch that fails only in the render is reported in the same way', async () => {
  const patches = [{ target: { kind: 'Service' }, merge: { spec: {} } }];
  const { stdout } = await validate(repository(nodePool('p'), { patches }), '--format', 'github');
  assert.match(stdout, /^::error file=fleet\/fleet.yaml,line=\d+,title=patch-unused::/);
});

test('the example, and what init writes once it has a cluster, pass --strict', async () => {
  const dir = scratch('init');
  await cli(['init', join(dir, 'fleet'), '--image', 'registry.example.com/agent:1'], { cwd: dir });
  writeFiles({ 'fleet/clusters/a.yaml': yaml(hostedCluster('a')) }, dir);
  for (const cwd of [dir, join(ROOT, 'examples')]) {
    const { code, stderr } = await validate(cwd, '--strict');
    assert.equal([code, stderr], [0, '']);
  }
});

test('explain says what each pool can launch', async () => {
  const { stdout } = await cli(['explain', 'fleet', 'a'], {
    cwd: repository(ofTypes('t3.nano', 'm5.large', 'g5.4xlarge', 'm7g.large', 'm12i.large')),
  });
  assert.match(stdout, /^p +2 types, 2 to 16 vCPUs, amd64, 1 with accelerators; also m12i.large/m);
});

test.run();
