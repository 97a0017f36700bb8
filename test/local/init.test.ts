import { join } from 'node:path';
import { load } from 'js-yaml';
import * as assert from 'uvu/assert';
import * as z from 'zod';
import { run, scratch } from '../rig/process.ts';
import { cli, fleet, hostedCluster, readTree, writeFiles, yaml } from '../support/fleet.ts';
import { git } from '../support/git.ts';
import { VERSION } from '../../core/contract/names.ts';
import { problemsOf, renderDir } from '../support/render.ts';
import { suite } from '../support/suite.ts';

const test = suite('init');

test('writes a fleet that renders, and a schema that takes it and refuses a typo', async () => {
  const dir = join(scratch(), 'fleet');
  assert.is((await cli(['init', dir, '--ci', 'gitlab', '--image', 'registry.example.com/mine:2'])).code, 0);
  const tree = readTree(writeFiles({ 'a.yaml': yaml(hostedCluster('a')) }, dir));
  assert.equal(problemsOf(dir), []);
  assert.match(renderDir(dir)['clusters/local/clusters/a/management/operator.yaml'], 'registry.example.com/mine:2');
  const schema = z.fromJSONSchema(JSON.parse(tree[/\$schema=\.\/(.*)/.exec(tree['fleet.yaml'])[1]]));
  assert.equal(
    [load(tree['fleet.yaml']), fleet({ monitorin: true })].map((each) => schema.safeParse(each).success),
    [true, false],
  );
});

test(
  "puts a workflow that actionlint accepts at the repository's root, and overwrites nothing of the user's",
  ['git', 'actionlint', 'shellcheck'],
  async () => {
    const cwd = writeFiles({ 'my fleet/fleet.yaml': 'mine' });
    await git(cwd, 'init', '-q');
    await cli(['init', 'my fleet'], { cwd });
    const tree = readTree(cwd);
    assert.equal(
      [
        tree['my fleet/fleet.yaml'],
        tree['my fleet/node-pools.yaml'],
        load(tree['.github/workflows/hcp-karpenter.yml']).env.FLEET,
      ],
      ['mine', undefined, 'my fleet'],
    );
    const { code, stdout } = await run('actionlint', [], { cwd });
    assert.is(code, 0, stdout);
  },
);

test('an image without a tag follows the package, no image is an error, and node_modules stays out of Git', async () => {
  const start = async (...flags) => {
    const dir = writeFiles({ 'a.yaml': yaml(hostedCluster('a')) });
    await cli(['init', dir, '--ci', 'none', ...flags]);
    return dir;
  };
  const dir = await start('--image', 'registry.example.com:5000/mine');
  assert.match(
    renderDir(dir)['clusters/local/clusters/a/management/operator.yaml'],
    `registry.example.com:5000/mine:${VERSION}`,
  );
  assert.is(readTree(dir)['.gitignore'], 'node_modules/\n');
  assert.match(problemsOf(await start())[0].message, 'placeholder');
});

test('the JSON Schema has a description on every key', async () => {
  const dir = scratch();
  await cli(['init', dir, '--ci', 'none']);
  const keysIn = (schema) =>
    typeof schema === 'object' && schema
      ? [...Object.entries(schema.properties ?? {}), ...Object.values(schema).flatMap(keysIn)]
      : [];
  const keys = keysIn(JSON.parse(readTree(dir)['fleet.schema.json']));
  assert.ok(['patches', 'contexts', 'batchMaxDuration', 'edition'].every((name) => keys.some(([key]) => key === name)));
  assert.equal([...new Set(keys.filter(([, { description }]) => !description).map(([key]) => key))], []);
});

test.run();
