// What keeps a command from changing more than was meant.
import { ApiObject, JsonPatch } from 'cdk8s';
import * as assert from 'uvu/assert';
import { publishFleet, synthFleet } from '../../index.ts';
import { scratch } from '../rig/process.ts';
import { cli, fleet, fleetDir, manyClusters, nodePool, readTree, release } from '../support/fleet.ts';
import { Repo } from '../support/git.ts';
import { rejects, suite } from '../support/suite.ts';

const test = suite('the reach of a change', ['git']);
const fleetAt = (version) => [fleet({ nodes: { release: release(version) } }), nodePool('general'), ...manyClusters(2)];

test('publish replaces nodes in several clusters only if they are picked, or with --all-at-once', async () => {
  const repo = await Repo.local();
  await repo.publish(fleetAt('4.18.1'));
  await rejects(repo.publish(fleetAt('4.18.2')), /2 running clusters.*hcp-karpenter rollout/);
  await rejects(publishFleet(fleetDir(...fleetAt('4.18.2')), { repo: repo.url }), /--all-at-once/);
  for (let i = 1; i <= 5; i++) await repo.run('publish', fleetAt('4.18.2'), '--shard', `${i}/5`);
  assert.is(await repo.commits(), 1);
  assert.is((await repo.publish(fleetAt('4.18.2'), '--only', 'c0', '--only', 'c1')).changes.length, 2);
  assert.is((await repo.publish(fleetAt('4.18.3'), '--all-at-once')).changes.length, 2);
});

test('a mistyped selection, or a hold without a unit, changes nothing', async () => {
  const repo = await Repo.local();
  await repo.publish(fleetAt('4.18.1'));
  for (const [command, flag] of [
    ['rollout', '--skip'],
    ['publish', '--only'],
    ['publish', '--allow-node-removal'],
    ['diff', '--allow-remove'],
    ['history', '--cluster'],
  ]) {
    const { code, stderr } = await repo.run(command, fleetAt('4.18.2'), flag, 'c0,cc1', flag, 'c0');
    assert.equal([code, /Did you mean clusters\/c1\?/.test(stderr)], [2, true], `${command} ${flag}: ${stderr}`);
  }
  assert.match((await cli(['hold', '*', '--reason', 'Why', '--for', '4'])).stderr, 'with its unit');
  assert.is(await repo.commits(), 1);
});

const CALLBACKS = {
  'c0/management/custom.yaml': ({ management }) =>
    void new ApiObject(management, 'own', { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'own' } }),
  'files in clusters/local/clusters/c0': ({ guest }) =>
    guest.nodePools.get('general').addJsonPatch(JsonPatch.add('/spec/weight', 50)),
};

for (const [named, customize] of Object.entries(CALLBACKS))
  test(`no command drops what an app has written: ${named}`, async () => {
    const [repo, out, dir] = [await Repo.local(), scratch(), fleetDir(...fleetAt('4.18.1'))];
    synthFleet(dir, { out, customize });
    await publishFleet(dir, { repo: repo.url, customize });
    const before = readTree(out);
    for (const args of [
      ['synth', dir, '--out', out],
      ['publish', dir, '--repo', repo.url],
    ]) {
      const { code, stderr } = await cli(args);
      assert.equal([code, stderr.includes(named)], [2, true], stderr);
    }
    assert.equal([readTree(out), await repo.commits()], [before, 1]);
    synthFleet(dir, { out, customize: () => undefined });
    assert.is((await cli(['synth', dir, '--out', out, '--check'])).code, 0);
  });

test.run();
