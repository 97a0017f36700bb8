import * as assert from 'uvu/assert';
import { isWrite, ref } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { builtInDeployment } from '../support/cluster.ts';
import { synced } from '../support/hosted.ts';
import { claimInstance, joinNode } from '../support/kubelet.ts';
import { reconciled } from '../support/reconcilers.ts';
import { suite } from '../support/suite.ts';

const test = suite('standing back', [...SERVER_PROGRAMS, 'soak']);
const POOL = ref('NodePool', 'general');
const pause = (cluster, pausedUntil) => cluster.management.patch(cluster.controlPlane, { spec: { pausedUntil } });
const replicas = async (cluster) =>
  (await cluster.management.get(cluster.here('Deployment', 'hcp-karpenter'))).spec.replicas;

test('while paused, renews credentials and tokens, lets launched nodes join, and does nothing else', async () => {
  const cluster = await reconciled();
  const { guest, management } = cluster;
  await pause(cluster, 'true');
  await cluster.condition('Ready', 'Paused');
  await guest.remove(POOL);
  await management.remove(cluster.here('Secret', 'hcp-karpenter-access'));
  await until('new credentials', () => cluster.access());
  await cluster.rotate();
  const held = await cluster.follows();
  await cluster.release(AMIS.next);
  await joinNode(guest, await claimInstance(cluster));
  await cluster.agent.passes('node-classes');
  assert.equal([(await cluster.nodeClass()).spec, await guest.get(POOL)], [held.spec, undefined]);

  const end = new Date(Date.now() + 1500);
  await pause(cluster, end.toISOString());
  await Promise.all([cluster.follows(), guest.exists(POOL)]);
  assert.ok(Date.now() >= end);
});

for (const name of ['karpenter-operator', 'karpenter'])
  test(`stands down for HyperShift's ${name}, and returns when it has gone`, async () => {
    const cluster = await reconciled();
    const { guest, management } = cluster;
    const theirs = await management.create(builtInDeployment(cluster, name));
    assert.match((await cluster.condition('Ready', 'BuiltInKarpenter')).message, name);
    assert.equal([await cluster.access(), await cluster.finalizers(), await replicas(cluster)], [undefined, [], 0]);
    const log = guest.audit();
    await guest.remove(POOL);
    await cluster.rotate();
    await cluster.agent.passes('node-classes');
    assert.equal(log().filter(isWrite), []);

    await management.remove(theirs);
    await cluster.ready();
    await Promise.all([cluster.follows(), guest.exists(POOL)]);
    assert.equal(
      [!!(await cluster.access()), await cluster.finalizers(), await replicas(cluster)],
      [true, ['hcp-karpenter.dev/teardown'], 1],
    );
  });

for (const credentials of ['agent', 'tokenMinter'])
  test(`with several replicas and the credentials ${credentials}, Karpenter stays down, and returns with all of them`, async () => {
    const settings = {
      karpenter: { credentials, replicas: 2 },
      images: { controlPlaneOperator: 'registry.example.com/cpo:1' },
    };
    const cluster = await reconciled({ settings, kubectl: true });
    const scaledTo = (count) => until(`${count} replicas`, async () => (await replicas(cluster)) === count);
    await scaledTo(2);
    const theirs = await cluster.management.create(builtInDeployment(cluster, 'karpenter'));
    await scaledTo(0);
    await cluster.sync();
    await cluster.agent.passes('mode');
    assert.ok((await replicas(cluster)) === 0 || (credentials === 'agent' && !(await cluster.access())));
    await cluster.management.remove(theirs);
    await scaledTo(2);
    await cluster.sync({ settings: { karpenter: { replicas: undefined } } });
    await scaledTo(1);
  });

test('writes nothing to the guest when the built-in one was there first, and a sync does not restart a Karpenter with its own access', async () => {
  const cluster = await synced({
    settings: {
      karpenter: { credentials: 'tokenMinter' },
      images: { controlPlaneOperator: 'registry.example.com/cpo:1' },
    },
  });
  await cluster.management.create(builtInDeployment(cluster, 'karpenter-operator'));
  const log = cluster.guest.audit();
  await cluster.startAgent();
  await cluster.condition('Ready', 'BuiltInKarpenter');
  await cluster.agent.stop();
  await cluster.sync();
  assert.is(await replicas(cluster), 0);
  assert.equal(log().filter(isWrite), []);
});

test.run();
