// What users of kubectl and flux expect of a command.
import { loadAll } from 'js-yaml';
import * as assert from 'uvu/assert';
import { run } from '../rig/process.ts';
import {
  cli,
  cliJson,
  fleet,
  fleetDir,
  hostedCluster,
  nodePool,
  objectsIn,
  readTree,
  titles,
} from '../support/fleet.ts';
import { render } from '../support/render.ts';
import { suite } from '../support/suite.ts';

const test = suite('habits');
const documents = [fleet(), hostedCluster('shop'), nodePool('general')];

test('validate writes nothing, and refuses what synth refuses', async () => {
  const dir = fleetDir(...documents);
  const before = readTree(dir);
  const { code, stdout } = await cli(['validate', '.'], { cwd: dir });
  assert.equal([code, stdout, readTree(dir)], [0, '. is valid: 1 cluster, 0 warnings.\n', before]);
  const bad = await cli(['validate', fleetDir(...documents, nodePool('heavy', { spec: { weight: 1000 } }))]);
  assert.equal([bad.code, /spec.weight/.test(bad.stderr)], [2, true]);
});

test('synth --out - prints every object that a cluster gets, and nothing else', async () => {
  const dir = fleetDir(...documents);
  const { stdout } = await cli(['synth', '.', '--out', '-'], { cwd: dir });
  const expected = objectsIn(render(...documents), '').filter(
    ({ apiVersion }) => !apiVersion.startsWith('kustomize.config'),
  );
  assert.equal(titles(loadAll(stdout).filter(Boolean)), titles(expected));
  assert.equal(Object.keys(readTree(dir)), ['fleet.yaml']);
});

test('-o gives JSON or YAML, a short name serves where it is unambiguous, and explain shows the release', async () => {
  const args = ['explain', fleetDir(...documents), 'shop'];
  const [json, asYaml] = await Promise.all(['json', 'yaml'].map((format) => cli([...args, '-o', format])));
  assert.equal(loadAll(asYaml.stdout), [JSON.parse(json.stdout)]);
  assert.is((await cliJson(args)).releases.default, hostedCluster('shop').spec.release.image);
  const twin = hostedCluster('shop', {
    metadata: {
      namespace: 'team',
      annotations: { 'hcp-karpenter.dev/role-arn': 'arn:aws:iam::123456789012:role/twin' },
    },
    spec: { infraID: 'twin-1' },
  });
  const { code, stderr } = await cli(['explain', fleetDir(...documents, twin), 'shop']);
  assert.equal([code, /clusters\/shop.*team\/shop/.test(stderr)], [2, true]);
});

test('completion gives a script for each shell, and completes commands and flags', async () => {
  for (const shell of ['zsh', 'fish']) assert.match((await cli(['completion', shell])).stdout, 'hcp-karpenter');
  assert.is((await run('bash', ['-n', '-c', (await cli(['completion', 'bash'])).stdout])).code, 0);
  assert.match((await cli(['complete', '--', 'roll'])).stdout, /^rollout\t[^]*^rollback\t/m);
  assert.match((await cli(['complete', '--', 'status', '--fl'])).stdout, /^--fleet\t/m);
});

test.run();
