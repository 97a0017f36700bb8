import { join } from 'node:path';
import { App } from 'cdk8s';
import { load, loadAll } from 'js-yaml';
import * as assert from 'uvu/assert';
import * as library from '../../index.ts';
import { output } from '../rig/process.ts';
import { fleet, fleetDir, hostedCluster, nodePool, titles, writeFiles } from '../support/fleet.ts';
import { renderDir } from '../support/render.ts';
import { suite } from '../support/suite.ts';

const test = suite('the library');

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
    const built = loadAll(
      await output('kustomize', ['build', join(writeFiles(renderDir(dir)), 'clusters/local/clusters/a')]),
    );
    const unpack = (each) =>
      each.metadata.name === 'hcp-karpenter-guest' ? Object.values(each.data).flatMap((text) => loadAll(text)) : each;
    const keyed = (objects) =>
      Object.fromEntries(objects.flatMap(unpack).map((each) => [titles([each]), load(JSON.stringify(each))]));
    assert.equal(keyed(chart.toJson()), keyed(built));
    assert.equal(Object.keys(library), ['GuestChart', 'InvalidFleetError', 'ManagementChart', 'loadFleet']);
  },
);

test.run();
