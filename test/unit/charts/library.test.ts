import { ApiObject, App, JsonPatch, Lazy } from 'cdk8s';
import * as assert from 'uvu/assert';
import { GuestChart } from '../../../charts/guest.ts';
import { ManagementChart } from '../../../charts/management.ts';
import { loadFleet } from '../../../inventory/fleet.ts';
import { fleet, fleetDir, hostedCluster, merged, nodePool, titles } from '../../support/fleet.ts';
import { suite } from '../../support/suite.ts';

const test = suite('the charts as a library');
const clusterOf = (settings) =>
  loadFleet(fleetDir(fleet(settings), hostedCluster('a'), nodePool('general'))).clusters[0];
const objectOf = (chart, kind, name) =>
  chart.toJson().find((each) => each.kind === kind && each.metadata.name === name);

test('every object of the charts takes a JSON patch', () => {
  const [cluster] = loadFleet(fleetDir(fleet(), hostedCluster('a'), nodePool('general'))).clusters;
  for (const Chart of [ManagementChart, GuestChart]) {
    const chart = new Chart(new App(), 'chart', { cluster });
    for (const object of chart.node.findAll().filter(ApiObject.isApiObject))
      object.addJsonPatch(JsonPatch.add('/metadata/labels/patched', 'yes'));
    assert.equal([...new Set(chart.toJson().map(({ metadata }) => metadata.labels.patched))], ['yes']);
  }
});

test('the named members are the objects that get rendered', () => {
  const chart = new ManagementChart(new App(), 'chart', { cluster: clusterOf() });
  assert.equal(
    [chart.agent, chart.karpenter].map((component) => titles(Object.values(component).map((each) => each.toJson()))),
    [
      ['ConfigMap', 'Deployment', 'PodMonitor', 'Role', 'ServiceAccount'].map(
        (kind) => `${kind} hcp-karpenter-operator`,
      ),
      [
        'Deployment hcp-karpenter',
        'PodMonitor hcp-karpenter',
        'Secret hcp-karpenter-credentials',
        'ServiceAccount hcp-karpenter',
      ],
    ],
  );
  chart.karpenter.deployment.addJsonPatch(JsonPatch.replace('/spec/replicas', 2));
  assert.is(objectOf(chart, 'Deployment', 'hcp-karpenter').spec.replicas, 2);

  const guest = new GuestChart(new App(), 'guest', { cluster: clusterOf() });
  guest.nodePools.get('general').metadata.addLabel('team', 'a');
  assert.equal(
    [objectOf(guest, 'NodePool', 'general').metadata.labels.team, [...guest.nodeClasses.keys()]],
    ['a', ['default']],
  );
});

test("Lazy values, tokens and an app's own resolvers work in every kind of object", () => {
  const cluster = clusterOf();
  const [pool] = cluster.nodePools;
  const edited = {
    ...cluster,
    settings: merged(cluster.settings, { images: { agent: Lazy.any({ produce: () => 'lazy:1' }) } }),
    nodePools: [merged(pool, { spec: { weight: { resolve: () => 7 } } })],
  };
  const slower = {
    resolve: (context) => context.key.at(-1) === 'interval' && context.value === '30s' && context.replaceValue('1m'),
  };
  const app = new App({ resolvers: [slower] });
  const management = new ManagementChart(app, 'management', { cluster: edited });
  assert.equal(
    [
      objectOf(management, 'Deployment', 'hcp-karpenter-operator').spec.template.spec.containers[0].image,
      objectOf(management, 'PodMonitor', 'hcp-karpenter').spec.podMetricsEndpoints[0].interval,
      objectOf(new GuestChart(app, 'guest', { cluster: edited }), 'NodePool', 'general').spec.weight,
    ],
    ['lazy:1', '1m', 7],
  );
});

test.run();
