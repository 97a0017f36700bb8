// What the fleet did not create is the tenant's, and nothing is pruned or narrowed unless that is known to be safe.
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { defer } from '../support/cleanup.ts';
import { fleet, lifecycle, nodeClass, nodePool, objectsIn } from '../support/fleet.ts';
import { synced } from '../support/hosted.ts';
import { kubeProxy } from '../support/proxy.ts';
import { reconciled, startReconcilers } from '../support/reconcilers.ts';
import { render } from '../support/render.ts';
import { Standalone } from '../support/standalone.ts';
import { suite } from '../support/suite.ts';

const test = suite("a tenant's objects", [...SERVER_PROGRAMS, 'soak']);
const POOL = ref('NodePool', 'general');
const CLASS_CRD = ref('CustomResourceDefinition', 'ec2nodeclasses.karpenter.k8s.aws');
const weighing = (name, weight) => nodePool(name, { spec: { weight } });
const placed = nodeClass('tenant', { spec: { placementGroupSelector: { name: 'close' } } });

test("a pool keeps its spec when the fleet has one of its name, until the remedy's command hands it over", async () => {
  const cluster = await reconciled();
  const { guest } = cluster;
  const theirs = await guest.create(weighing('batch', 7));
  await cluster.sync({ documents: [weighing('batch', 1)] });
  const { remedy, status } = await cluster.condition('BundleApplied', 'NameTaken');
  assert.equal([status, (await guest.get(theirs)).spec], ['False', theirs.spec]);
  assert.ok(await guest.get(POOL), 'the pool that it was to replace is not pruned');

  await guest.kubectl(/kubectl (.*)$/.exec(remedy)[1].split(' '));
  await until('the handover', async () => (await guest.get(theirs)).spec.weight === 1);
  await guest.gone(POOL);
});

test("so does RBAC that has one of the fleet's names", async () => {
  const cluster = await synced();
  const role = ref('Role', 'kube-system/hcp-karpenter');
  await cluster.guest.remove(role);
  const theirs = await cluster.guest.create({
    ...role,
    rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }],
  });
  defer(() => cluster.guest.remove(role));
  await startReconcilers(cluster);
  assert.match((await cluster.condition('BundleApplied', 'NameTaken')).remedy, '-n kube-system role hcp-karpenter');
  assert.equal(await cluster.guest.get(role), theirs);
});

test("a tenant's pool that the bundle once overwrote stays managed, and is never deleted", async () => {
  const cluster = await reconciled();
  const { guest } = cluster;
  const theirs = await guest.create(weighing('batch', 7));
  await guest.apply(weighing('batch', 1), 'fieldManager=hcp-karpenter&force=true');
  await cluster.sync({ documents: [weighing('batch', 2)] });
  await until('the change', async () => (await guest.get(theirs)).spec.weight === 2);
  await cluster.sync({ documents: [nodePool('general')] });
  await until('the revision', async () => (await cluster.status()).revision === cluster.revision);
  assert.is((await guest.get(theirs)).metadata.deletionTimestamp, undefined);
});

test('nothing is pruned from a bundle that has lost a key, nor while a replacement is not in place', async () => {
  const cluster = await reconciled();
  const { guest, management } = cluster;
  const { uid } = (await guest.get(POOL)).metadata;
  await management.patch(cluster.here('ConfigMap', 'hcp-karpenter-guest'), { data: { 'node-pools.yaml': null } });
  await cluster.condition('Ready', 'BundleInvalid');

  await cluster.sync({ documents: [nodePool('general'), nodePool('next')] });
  const next = await guest.exists(ref('NodePool', 'next'));
  await guest.patch(next, { metadata: { finalizers: ['example.com/hold'] } });
  await guest.remove(next);
  await cluster.condition('BundleApplied', 'Waiting');
  await cluster.sync({ documents: [nodePool('next')] });
  await cluster.agent.passes('bundle');
  assert.is((await guest.get(POOL)).metadata.uid, uid);
  await guest.patch(next, { metadata: { finalizers: null } });
  await guest.gone(POOL);
});

test('a pause that comes between two deletes stops the second', async () => {
  const cluster = await synced({ documents: ['a', 'b', 'general'].map((name) => nodePool(name)) });
  const proxy = await kubeProxy(cluster.guest);
  await cluster.writeKubeconfig({ token: cluster.guest.server.operatorToken }, proxy.url);
  await startReconcilers(cluster);
  await cluster.ready();
  proxy.intercept = async ({ method, url }) => {
    if (method !== 'DELETE' || !url.includes('/nodepools/')) return;
    await cluster.management.patch(cluster.controlPlane, { spec: { pausedUntil: 'true' } });
    await cluster.condition('Active', 'Paused');
  };
  await cluster.sync({ documents: [nodePool('general')] });
  await cluster.condition('BundleApplied', 'Paused');
  assert.is((await cluster.guest.list(ref('NodePool'))).length, 2);
});

test('a downgrade waits while a class uses a field that the older CRD lacks, and a rotation loses nothing', async () => {
  const cluster = await reconciled();
  await cluster.guest.create(placed);
  await cluster.sync({ settings: { karpenter: { version: '1.9.2' } } });
  const { message } = await cluster.condition('BundleApplied', 'FieldInUse');
  assert.match(message, 'spec.placementGroupSelector of EC2NodeClass/tenant');
  await cluster.rotate();
  assert.equal((await cluster.follows('tenant')).spec.placementGroupSelector, { name: 'close' });

  await cluster.guest.patch(placed, { spec: { placementGroupSelector: null } });
  await cluster.ready();
  assert.not.match(JSON.stringify((await cluster.guest.get(CLASS_CRD)).spec), 'placementGroupSelector');
});

test('on a standalone cluster, where the engine applies CRDs, admission refuses that downgrade', async () => {
  const cluster = await new Standalone().install();
  await cluster.guest.create(placed);
  const older = objectsIn(
    render(fleet({ karpenter: { version: '1.9.2' } }), cluster.source, lifecycle()),
    '/management/',
  );
  const downgrade = () =>
    cluster.guest.apply(
      older.one(CLASS_CRD.kind, CLASS_CRD.metadata.name),
      'fieldManager=kubectl&force=true&dryRun=All',
    );
  const refusal = await until('the refusal', () =>
    downgrade().then(
      () => false,
      (error) => error.message,
    ),
  );
  assert.match(refusal, 'would erase spec.placementGroupSelector of EC2NodeClass/tenant');
  await cluster.guest.patch(placed, { spec: { placementGroupSelector: null } });
  await until('the downgrade', downgrade);
});

test.run();
