import { join } from 'node:path';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { App, JsonPatch } from 'cdk8s';
import { load, loadAll } from 'js-yaml';
import * as assert from 'uvu/assert';
import * as library from '../../index.ts';
import { output, ROOT, run, scratch } from '../rig/process.ts';
import { kustomized } from '../support/cluster.ts';
import {
  fleet,
  fleetDir,
  hostedCluster,
  merged,
  nodePool,
  objectsIn,
  titles,
  writeFiles,
  yaml,
} from '../support/fleet.ts';
import { Repo } from '../support/git.ts';
import { render, renderDir } from '../support/render.ts';
import { suite } from '../support/suite.ts';

const test = suite('the library');
const DIR = 'clusters/local/clusters/a';
const build = async (tree) => loadAll(await output('kustomize', ['build', join(writeFiles(tree), DIR)]));

/** A revision is a digest of a rendered directory, which an app of your own does not have. */
function withoutRevision(key, value) {
  if (key !== 'annotations') return value;
  const rest = merged(value, { 'hcp-karpenter.dev/revision': undefined });
  return Object.keys(rest).length ? rest : undefined;
}

test("the tests' short cut for Kustomize gives what Kustomize does", ['kustomize'], async () => {
  const tree = render(fleet(), hostedCluster('a'), nodePool('general'));
  const keyed = (objects) => Object.fromEntries(objects.map((each) => [titles([each]), each]));
  assert.equal(keyed(kustomized(tree, DIR)), keyed(await build(tree)));
});

test(
  'the charts in an app of your own give the objects that Kustomize builds from the directory',
  ['kustomize'],
  async () => {
    const dir = fleetDir(fleet(), hostedCluster('a'), nodePool('general'));
    const [cluster] = library.loadFleet(dir).clusters;
    const chart = new library.ManagementChart(new App(), 'management', {
      cluster,
      guest: new library.GuestChart(new App(), 'guest', { cluster }),
    });
    const built = await build(renderDir(dir));
    const unpack = (each) =>
      each.metadata.name === 'hcp-karpenter-guest' ? Object.values(each.data).flatMap((text) => loadAll(text)) : each;
    const keyed = (objects) =>
      Object.fromEntries(
        objects.flatMap(unpack).map((each) => [titles([each]), load(JSON.stringify(each, withoutRevision))]),
      );
    assert.equal(keyed(chart.toJson()), keyed(built));
    assert.equal(Object.keys(library), [
      'GuestChart',
      'InvalidFleetError',
      'ManagementChart',
      'diffFleet',
      'loadFleet',
      'publishFleet',
      'synthFleet',
    ]);
  },
);

test("the manual's example publishes its change, and is held by the removal guard", ['git'], async () => {
  const repo = await Repo.local();
  const example = /```js\n(\/\/ publish\.mjs[^]*?)```/.exec(readFileSync(join(ROOT, 'docs/library.md'), 'utf8'))[1];
  const cwd = writeFiles({ 'publish.mjs': example });
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/hcp-karpenter'));
  symlinkSync(join(ROOT, 'node_modules/cdk8s'), join(cwd, 'node_modules/cdk8s'));
  const publish = (...clusters) => {
    writeFiles(
      { 'fleet/fleet.yaml': yaml(fleet({}, { gitops: { repoURL: repo.url } }), nodePool('general'), ...clusters) },
      cwd,
    );
    return run(process.execPath, ['publish.mjs'], { cwd });
  };
  const gold = hostedCluster('a', { metadata: { labels: { tier: 'gold' } } });
  const first = await publish(gold, hostedCluster('b'));
  assert.equal([first.code, first.stderr], [0, '']);
  assert.match(first.stdout, 'Clusters: 2 added');
  const tree = await repo.tree();
  assert.equal(
    ['a', 'b'].map((name) => objectsIn(tree, `/${name}/guest/`).one('NodePool').spec.weight),
    [50, undefined],
  );
  assert.is(objectsIn(tree, '/b/management/custom').one('NetworkPolicy').metadata.namespace, 'clusters-b');
  assert.match((await publish(gold)).stderr, 'Refusing to remove or move clusters/b');
});

test('a callback may not change what a patch may not, nor leave a pool invalid', () => {
  const dir = fleetDir(fleet(), hostedCluster('a'), nodePool('general'));
  const synth = (customize) => () => library.synthFleet(dir, { out: scratch(), customize });
  assert.throws(
    synth(({ management }) => management.agent.config.addJsonPatch(JsonPatch.add('/data/more', 'a'))),
    /customize changes data of ConfigMap/,
  );
  assert.throws(
    synth(({ guest }) => guest.nodePools.get('general').addJsonPatch(JsonPatch.add('/spec/wieght', 1))),
    /Did you mean weight/,
  );
  assert.throws(
    synth(async () => {}),
    /synchronous/,
  );
  assert.ok(synth()().changes.length);
});

test.run();
