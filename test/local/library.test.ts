import { join } from 'node:path';
import { App } from 'cdk8s';
import { load, loadAll } from 'js-yaml';
import * as assert from 'uvu/assert';
import * as library from '../../index.ts';
import { output } from '../rig/process.ts';
import { kustomized } from '../support/cluster.ts';
import { fleet, fleetDir, hostedCluster, merged, nodePool, titles, writeFiles } from '../support/fleet.ts';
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
    assert.equal(Object.keys(library), ['GuestChart', 'InvalidFleetError', 'ManagementChart', 'loadFleet']);
  },
);

test.run();
