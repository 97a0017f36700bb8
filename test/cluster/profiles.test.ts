// Boot data for each class.
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { defer } from '../support/cleanup.ts';
import { classRef, nodeClass, nodePool, objectsIn } from '../support/fleet.ts';
import { ignition, synced } from '../support/hosted.ts';
import { Karpenter } from '../support/karpenter.ts';
import { reconciled, startReconcilers } from '../support/reconcilers.ts';
import { suite } from '../support/suite.ts';

const test = suite('boot profiles', [...SERVER_PROGRAMS, 'soak']);
const EDITION_2 = { nodes: { edition: 2 } };
const dense = (maxPods, name = 'dense') => ({ ...nodeClass(name), spec: { kubelet: { maxPods } } });

/** Does HyperShift's part for the profile of a class, and gives the userData. The same `config` makes it a rotation. */
async function issue(cluster, name, config, ami = AMIS.amd64) {
  const pool = objectsIn(cluster.tree, '/management/').find(
    ({ kind, metadata }) => kind === 'NodePool' && metadata.name.includes(`-${name}-`),
  ).metadata.name;
  const userData = ignition(config, undefined, `clusters/${pool}`);
  await cluster.writeSecret(`user-data-${pool}-${config}`, userData);
  await cluster.machines(ami, undefined, pool.replace(`${cluster.name}-karpenter`, ''), `user-data-${pool}-${config}`);
  return userData;
}

const gets = (cluster, name, userData) =>
  until(`${name} to have its userData`, async () => (await cluster.nodeClass(name))?.spec.userData === userData);

async function withProfile(...more) {
  const cluster = await synced({ settings: EDITION_2, documents: [dense(400), ...more] });
  const userData = await issue(cluster, 'dense', 'one', AMIS.next);
  await startReconcilers(cluster);
  await cluster.ready();
  return { cluster, userData };
}

/** Gives the spec of a class at each generation from now on. */
async function recordSpecs(cluster, name) {
  const specs = new Map();
  defer(
    await cluster.guest.watch(
      ref('EC2NodeClass'),
      (_, { metadata, spec }) => metadata.name === name && specs.set(metadata.generation, spec),
    ),
  );
  return () => [...specs.values()];
}

test("each class gets its profile's userData and AMI, and a tenant's the one that it names", async () => {
  const { cluster, userData } = await withProfile();
  const { guest } = cluster;
  const naming = (boot) => ({ annotations: { 'hcp-karpenter.dev/boot': boot } });
  await guest.create(nodeClass('theirs', { metadata: naming('dense'), spec: { kubelet: { maxPods: 400 } } }));
  await guest.create(nodeClass('wrong', { spec: { kubelet: { maxPods: 400, systemReserved: { cpu: '0.5' } } } }));
  await guest.create(nodeClass('lost', { metadata: naming('none') }));
  await Promise.all([
    gets(cluster, 'dense', userData),
    gets(cluster, 'theirs', userData),
    ...['default', 'wrong', 'lost'].map((name) => cluster.follows(name)),
  ]);
  assert.equal((await cluster.nodeClass('theirs')).spec.amiSelectorTerms, [{ id: AMIS.next }]);
  await cluster.agent.passes('class-events');
  const events = await guest.list(ref('Event', 'default/'), 'fieldSelector=involvedObject.kind=EC2NodeClass');
  assert.equal(
    events.map(({ involvedObject, reason }) => `${involvedObject.name} ${reason}`),
    ['lost UnknownBootProfile', 'wrong KubeletDisagrees'],
  );
  assert.match(events[1].message, /^kubelet.maxPods is not/);
});

test("one profile's bad boot data holds up no other's rotation", async () => {
  const { cluster, userData } = await withProfile();
  await issue(cluster, 'dense', 'two', 'ami-0dead000000000000');
  await cluster.condition('BootDataValid', 'AMINotFound');
  await cluster.rotate();
  await cluster.follows();
  assert.is((await cluster.nodeClass('dense')).spec.userData, userData);
});

test('neither a rotation nor a move to another boot pool with the same configuration drifts a node', async () => {
  const pool = nodePool('general', { spec: { template: { spec: { nodeClassRef: classRef('dense') } } } });
  const { cluster } = await withProfile(pool);
  const karpenter = await Karpenter.start(cluster);
  await karpenter.launchMany(3);
  await gets(cluster, 'dense', await issue(cluster, 'dense', 'one', AMIS.next));
  await karpenter.restamped('dense');
  // The profile is named after its first class.
  await cluster.sync({ documents: [dense(400, 'another'), dense(400), pool] });
  await gets(cluster, 'dense', await issue(cluster, 'another', 'one', AMIS.next));
  await karpenter.restamped('dense');
  assert.equal([...karpenter.everDrifted], []);

  await issue(cluster, 'another', 'two', AMIS.next);
  await until('a real change to drift them', async () => (await karpenter.drifted()).length === 3);
});

test('a commit that changes a class and its boot data reaches it in one write, if HyperShift is late', async () => {
  const cluster = await reconciled({ settings: EDITION_2 });
  const specs = await recordSpecs(cluster, 'default');
  await cluster.surroundings.change({ hyperShiftIdle: true });
  await cluster.sync({ settings: { nodes: { kubelet: { maxPods: 400 } } } });
  await cluster.condition('BundleApplied', 'Waiting');
  await cluster.release(AMIS.next);
  await cluster.agent.passes('node-classes');
  await cluster.surroundings.change();
  await until('the revision', async () => (await cluster.status()).revision === cluster.revision);

  // The next change is applied without the boot fields, and has to leave them.
  await cluster.sync({ documents: [{ ...nodeClass('default'), spec: { detailedMonitoring: true } }] });
  await until('the next change', () => specs().at(-1).detailedMonitoring);
  assert.equal(
    specs().map(({ kubelet, userData, amiSelectorTerms }) => [
      kubelet.maxPods,
      cluster.issued.indexOf(userData),
      amiSelectorTerms[0].id,
    ]),
    [
      [250, 0, AMIS.amd64],
      [400, 1, AMIS.next],
      [400, 1, AMIS.next],
    ],
  );
});

test('and if the bundle is late', async () => {
  const { cluster, userData } = await withProfile();
  const specs = await recordSpecs(cluster, 'dense');
  await cluster.sync({ documents: [dense(500)], except: 'hcp-karpenter-guest' });
  const next = await issue(cluster, 'dense', 'two');
  await cluster.condition('NodeClassesCurrent', 'Held');
  await cluster.agent.passes('node-classes');
  await cluster.sync();
  await until('the change', () => specs().at(-1).kubelet.maxPods === 500);
  assert.equal(
    specs().map((spec) => [spec.kubelet.maxPods, spec.userData]),
    [
      [400, userData],
      [500, next],
    ],
  );
});

test.run();
