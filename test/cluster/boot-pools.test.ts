// What the agent does for boot pools and nodes because neither HyperShift nor the GitOps engine does it.
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { issueBootDataForPools } from '../support/cloud.ts';
import { release } from '../support/fleet.ts';
import { synced } from '../support/hosted.ts';
import { claimInstance, joinNode } from '../support/kubelet.ts';
import { suite } from '../support/suite.ts';

const test = suite('boot pools', [...SERVER_PROGRAMS, 'soak']);
const bootPool = ({ name, controlPlane }, suffix = '') =>
  ref('NodePool', `clusters/${name}-karpenter${suffix}`, controlPlane.apiVersion);
const applied = (cluster) => until('the revision', async () => (await cluster.status()).revision === cluster.revision);

async function started(settings) {
  const cluster = await synced({ settings, boot: false });
  issueBootDataForPools(cluster);
  await cluster.startAgent();
  await cluster.ready();
  return cluster;
}

test('nodes can go back a minor: the refused pool is deleted, and the class keeps its boot data until there is a new one', async () => {
  const cluster = await started();
  const before = (await cluster.nodeClass()).spec.userData;
  await cluster.sync({ settings: { nodes: { release: release('4.17.9') } } });
  await cluster.management.gone(bootPool(cluster));
  assert.is((await cluster.nodeClass()).spec.userData, before);

  // The engine heals what is missing.
  await cluster.sync();
  await applied(cluster);
  await cluster.ready();
  assert.is.not((await cluster.nodeClass()).spec.userData, before);
});

test('one that has left Git is deleted, also if that happened while the agent was down', async () => {
  const cluster = await started({ nodes: { architectures: ['amd64', 'arm64'] } });
  const { management } = cluster;
  await cluster.agent.passes('boot-pools');
  await cluster.agent.stop();
  await cluster.sync({ settings: { nodes: { architectures: ['amd64'] } } });
  assert.ok(await management.get(bootPool(cluster, '-arm64')));
  await cluster.startAgent();
  await management.gone(bootPool(cluster, '-arm64'));
  assert.ok(await management.get(bootPool(cluster)));
});

test('a node gets the labels that HyperShift gives to nodes with a Machine', async () => {
  const cluster = await started();
  const node = await claimInstance(cluster);
  await joinNode(cluster.guest, node);
  const labelsOfNode = async () => (await cluster.guest.get(ref('Node', node.name))).metadata.labels;
  await until('the labels', async () => (await labelsOfNode())['hypershift.openshift.io/nodePool']);
  assert.is((await labelsOfNode())['hypershift.openshift.io/nodePool'], `${cluster.name}-karpenter`);
});

test.run();
