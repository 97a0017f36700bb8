import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { AMIS } from '../rig/moto.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { merged, nodePool, objectsIn, readTree, writeFiles } from '../support/fleet.ts';
import { Hosted } from '../support/hosted.ts';
import { claimInstance, joinNode } from '../support/kubelet.ts';
import { migrated, released, releasedPath } from '../support/released.ts';
import { renderDir } from '../support/render.ts';
import { suite } from '../support/suite.ts';

const test = suite("today's agent, on what the first release left in a cluster", SERVER_PROGRAMS);

/** The cluster `clusters/shop` with the guest and the status that the first release left, synced from its migrated fleet. */
async function upgraded(status, changes) {
  const cluster = new Hosted({ name: 'shop' });
  const { management, guest } = cluster;
  await Promise.all([cluster.emptyGuest(), cluster.createControlPlane()]);
  const dir = 'clusters/hub/clusters/shop';
  await management.kubectl(['apply', '--server-side', '--force-conflicts', '-k', releasedPath(`rendered/${dir}`)]);
  await management.kubectl([
    'apply',
    '--server-side',
    '--force-conflicts',
    '-k',
    join(writeFiles(renderDir(await migrated())), dir),
  ]);
  await guest.establish(objectsIn(readTree(releasedPath(`rendered/${dir}`)), 'guest/crds'));
  await management.apply({
    ...cluster.here('ConfigMap', 'hcp-karpenter-status'),
    data: { 'status.json': JSON.stringify(merged(released(status), changes)) },
  });
  await Promise.all([cluster.writeKubeconfig(), cluster.release()]);
  await cluster.machines(AMIS.arm64, undefined, '-arm64');
  return cluster;
}

test('takes over its objects without changing a spec, rotates a token, approves a node, and prunes its pool', async () => {
  const cluster = await upgraded('status-ready');
  const { guest } = cluster;
  const { nodeClasses, nodePools } = released('guest-objects');
  const objects = await Promise.all([...nodeClasses, ...nodePools].map((each) => guest.create(each)));
  cluster.issued.push(nodeClasses[0].spec.userData);
  cluster.config = /Hash","value":"(\w+)/.exec(cluster.userData)[1];
  await cluster.writeSecret(cluster.secret, cluster.userData);
  const agent = await cluster.startAgent();
  await until('the agent to be ready', () => agent.metric('ready'));
  for (const object of objects) assert.equal((await guest.get(object)).spec, object.spec);

  await cluster.rotate();
  await Promise.all([cluster.follows(), cluster.follows('gpu')]);
  assert.is(await agent.metric('class_patches_total{cause="boot-data"}'), 0);
  const node = await claimInstance(cluster);
  await joinNode(guest, node);

  await cluster.sync({ documents: [nodePool('renamed')], settings: { teardown: { retireSeconds: 0 } } });
  await guest.gone(objects.at(-1));
});

test('goes on from the teardown that it recorded', async () => {
  const cluster = await upgraded('status-drained', { teardown: { finished: false } });
  const configMap = await cluster.management.get(cluster.here('ConfigMap', 'hcp-karpenter-operator'));
  await cluster.management.patch(configMap, {
    data: { 'config.json': configMap.data['config.json'].replace('"active"', '"draining"') },
  });
  await (await cluster.startAgent()).passes('teardown');
  await until('the teardown', async () => (await cluster.status()).teardown.finished);
  assert.is((await cluster.status()).teardown.startedAt, released('status-drained').teardown.startedAt);
});

test.run();
