import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { defer } from '../support/cleanup.ts';
import { nodeClass, nodePool } from '../support/fleet.ts';
import { synced } from '../support/hosted.ts';
import { reconciled, startReconcilers } from '../support/reconcilers.ts';
import { suite } from '../support/suite.ts';

const test = suite('the guest bundle', SERVER_PROGRAMS);
const POOL = ref('NodePool', 'general');
const names = async (guest, kind) => (await guest.list(ref(kind))).map(({ metadata }) => metadata.name);

test('restores what is deleted or edited, and leaves what others add', async () => {
  const cluster = await reconciled({ documents: [nodePool('general', { spec: { weight: 5 } })] });
  const { guest } = cluster;
  const objects = [
    POOL,
    ref('EC2NodeClass', 'default'),
    ref('ClusterRoleBinding', 'hcp-karpenter'),
    ref('Role', 'kube-system/hcp-karpenter'),
    ref('ValidatingAdmissionPolicy', 'hcp-karpenter-boot-data'),
  ];
  for (const object of objects) {
    const { metadata } = await guest.get(object);
    await guest.remove(object);
    assert.is.not((await guest.exists(object)).metadata.uid, metadata.uid);
  }
  await cluster.follows();

  await guest.patch(POOL, { metadata: { labels: { team: 'theirs' } }, spec: { weight: 9, limits: { cpu: '8' } } });
  await until('the weight', async () => (await guest.get(POOL)).spec.weight === 5);
  const pool = await guest.get(POOL);
  assert.equal([pool.metadata.labels.team, pool.spec.limits], ['theirs', { cpu: '8' }]);

  const role = ref('ClusterRole', 'hcp-karpenter');
  const { rules } = await guest.get(role);
  await guest.patch(role, { metadata: { labels: null }, rules: [] });
  await until('the rules', async () => (await guest.get(role)).rules?.length === rules.length);

  const crd = ref('CustomResourceDefinition', 'nodeclaims.karpenter.sh');
  const { uid } = (await guest.get(crd)).metadata;
  await guest.remove(crd);
  await until('the CRD', async () => (await guest.get(crd)).metadata.uid !== uid);
});

test("prunes what left Git, but no CRD, and nothing of a tenant's", async () => {
  const documents = [nodePool('general', { spec: { weight: 5 } }), nodePool('old'), nodeClass('old')];
  const cluster = await reconciled({ documents, settings: { karpenter: { featureGates: { NodeOverlay: true } } } });
  const { guest } = cluster;
  const overlays = ref('CustomResourceDefinition', 'nodeoverlays.karpenter.sh');
  defer(() => guest.remove(overlays));
  const { labels, annotations } = (await guest.get(ref('NodePool', 'old'))).metadata;
  await guest.create(nodePool('copy', { metadata: { labels, annotations } }));
  await guest.create(nodeClass('tenant'));

  await cluster.sync({ documents: [nodePool('general')], settings: { karpenter: { featureGates: undefined } } });
  await Promise.all([guest.gone(ref('NodePool', 'old')), guest.gone(ref('EC2NodeClass', 'old'))]);
  await cluster.agent.passes('bundle');
  assert.equal(
    [await names(guest, 'NodePool'), await names(guest, 'EC2NodeClass')],
    [
      ['copy', 'general'],
      ['default', 'tenant'],
    ],
  );
  assert.is((await guest.get(POOL)).spec.weight, undefined);
  assert.is((await guest.get(overlays)).metadata.deletionTimestamp, undefined);
});

test('does nothing with a bundle that is missing, broken or cut short', async () => {
  const cluster = await reconciled();
  const bundle = cluster.here('ConfigMap', 'hcp-karpenter-guest');
  const { data } = await cluster.management.get(bundle);
  const log = cluster.guest.audit();
  const faults = [
    [{ 'node-pools.yaml': 'a: [' }, 'does not parse'],
    [{ 'node-pools.yaml': '' }, 'is empty'],
    [{ 'node-pools.yaml': '{apiVersion: v1, kind: Pod, metadata: {name: a}}' }, 'holds a Pod'],
    [{ 'node-pools.yaml': null, 'node-classes.yaml': null }, 'lacks the EC2NodeClass'],
  ];
  for (const [change, cause] of faults) {
    await cluster.management.patch(bundle, { data: { ...data, ...change } });
    await until(cause, async () => (await cluster.condition('BundleApplied', 'BundleInvalid')).message.includes(cause));
  }
  await cluster.management.remove(bundle);
  await cluster.condition('BundleApplied', 'BundleMissing');
  assert.equal(
    log().filter(({ verb }) => ['patch', 'delete'].includes(verb)),
    [],
  );
  await cluster.rotate();
  await cluster.follows();
});

test('gives only boot data to a class that a tenant made first, until it is handed over', async () => {
  const cluster = await reconciled();
  const theirs = await cluster.guest.create(nodeClass('gpu', { spec: { tags: { owner: 'tenant' } } }));
  await cluster.sync({ documents: [nodeClass('gpu', { spec: { tags: { owner: 'platform' } } })] });
  assert.match((await cluster.condition('BundleApplied', 'NameTaken')).message, 'EC2NodeClass/gpu');
  assert.is((await cluster.follows('gpu')).spec.tags.owner, 'tenant');
  await cluster.guest.patch(theirs, { metadata: { annotations: { 'hcp-karpenter.dev/created': 'EC2NodeClass/gpu' } } });
  await until('the handover', async () => (await cluster.nodeClass('gpu')).spec.tags.owner === 'platform');
});

test('reports an object that the guest refuses, and goes on with the rest', async () => {
  const cluster = await reconciled();
  const settings = { karpenter: { featureGates: { StaticCapacity: true } } };
  await cluster.sync({ settings, documents: [nodePool('general', { spec: { replicas: 2 } }), nodePool('more')] });
  assert.match(
    (await cluster.condition('BundleApplied', 'ApplyFailed')).message,
    /NodePool\/general.*replicas cannot be added/,
  );
  await cluster.guest.exists(ref('NodePool', 'more'));
  await cluster.rotate();
  await cluster.follows();
});

test('delivers and prunes overlays and buffers like pools', async () => {
  const overlay = {
    ...ref('NodeOverlay', 'discount', 'karpenter.sh/v1alpha1'),
    spec: { requirements: [], priceAdjustment: '-20%' },
  };
  const buffers = ['default', 'kube-system'].map((namespace) => ({
    ...ref('CapacityBuffer', `${namespace}/spare`, 'autoscaling.x-k8s.io/v1beta1'),
    spec: { replicas: 1, podTemplateRef: { name: 'web' } },
  }));
  const settings = { karpenter: { featureGates: { NodeOverlay: true, CapacityBuffer: true } } };
  const cluster = await reconciled({ settings, documents: [nodePool('general'), overlay, ...buffers] });
  const { guest } = cluster;
  for (const name of ['nodeoverlays.karpenter.sh', 'capacitybuffers.autoscaling.x-k8s.io']) {
    const crd = ref('CustomResourceDefinition', name);
    defer(() =>
      cluster.agent
        .stop()
        .then(() => guest.remove(crd))
        .then(() => guest.gone(crd)),
    );
  }
  assert.is((await guest.get(overlay)).spec.priceAdjustment, '-20%');
  await cluster.sync({ documents: [nodePool('general'), buffers[0]] });
  await Promise.all([guest.gone(overlay), guest.gone(buffers[1])]);
  assert.ok(await guest.get(buffers[0]));
});

test('upgrades the CRDs with Karpenter, and keeps the classes as they are', async () => {
  const cluster = await synced({ settings: { karpenter: { version: '1.0.7' } } });
  await startReconcilers(cluster);
  await cluster.ready();
  const before = await cluster.follows();
  for (const [version, field] of [
    ['1.9.2', 'ipPrefixCount'],
    ['1.14.1', 'cpuOptions'],
  ]) {
    const crd = async () =>
      JSON.stringify(
        (await cluster.guest.get(ref('CustomResourceDefinition', 'ec2nodeclasses.karpenter.k8s.aws'))).spec,
      );
    assert.not.match(await crd(), field);
    await cluster.sync({ settings: { karpenter: { version } } });
    await until(field, async () => (await crd()).includes(field));
  }
  await cluster.guest.gone(ref('Role', 'kube-node-lease/hcp-karpenter'));
  const { metadata, spec } = await cluster.nodeClass();
  assert.equal([metadata.generation, spec], [before.metadata.generation, before.spec]);
});

test.run();
