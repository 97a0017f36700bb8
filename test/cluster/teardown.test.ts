import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { instanceState, karpenterTags, launchInstance } from '../support/aws.ts';
import { defer } from '../support/cleanup.ts';
import { nodePool, objectsIn } from '../support/fleet.ts';
import { running } from '../support/hosted.ts';
import { Karpenter, TERMINATION } from '../support/karpenter.ts';
import { liveOneLife } from '../support/life.ts';
import { faultyProxy, kubeProxy } from '../support/proxy.ts';
import { suite } from '../support/suite.ts';

const test = suite('teardown', SERVER_PROGRAMS);
const FINALIZER = 'hcp-karpenter.dev/teardown';

async function withNode(teardown, agent) {
  const cluster = await running({ settings: { teardown }, agent });
  const karpenter = await Karpenter.start(cluster);
  const instance = await launchInstance(karpenterTags(cluster.infraID));
  const claim = await karpenter.launch(instance);
  await until('the claim to be counted', async () => (await cluster.status()).nodeClaims);
  return { cluster, karpenter, instance, claim };
}

const event = (cluster, reason) =>
  until(`the Event ${reason}`, async () =>
    (await cluster.management.list(cluster.here('Event'))).find((each) => each.reason === reason),
  );

test("a node's whole life, from its claim to the deletion of its cluster", async () => {
  const steps = [];
  await liveOneLife((step) => steps.push(step));
  assert.match(steps.at(-1), 'finalizer');
});

test('starts with the Cluster API Cluster, is graceful first, and forces a stuck node after the deadline', async () => {
  const { cluster, karpenter, instance, claim } = await withNode();
  const { management, guest } = cluster;
  karpenter.stuck.add(claim.metadata.name);
  const tenantPool = await guest.create(nodePool('tenant'));
  await management.patch(cluster.capiCluster, { metadata: { finalizers: ['example.com/hold'] } });
  await management.remove(cluster.capiCluster);
  await until('the wait for the claim', async () =>
    (await cluster.condition('TeardownHealthy', 'InProgress')).message.includes('1 NodeClaim and 0 NodePools'),
  );
  await guest.gone(tenantPool);
  assert.is((await guest.get(claim)).metadata.annotations[TERMINATION], undefined);
  assert.is((await cluster.nodeClass()).metadata.deletionTimestamp, undefined);
  assert.equal(await cluster.finalizers(), [FINALIZER]);

  await management.remove(cluster.here('Secret', 'hcp-karpenter-access'));
  await until("Karpenter's credentials", () => cluster.access());
  const stamps = [];
  defer(await guest.watch(ref('NodeClaim'), (_, each) => stamps.push(each.metadata.annotations[TERMINATION])));
  await cluster.sync({ settings: { teardown: { gracefulSeconds: 0 } } });
  await cluster.condition('TeardownHealthy', 'TeardownComplete');
  assert.match(stamps.at(-1), /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/);
  assert.equal(
    [await instanceState(instance.id), await cluster.finalizers(), karpenter.deletions],
    ['terminated', [], ['NodeClaim', 'EC2NodeClass']],
  );
});

test('draining removes the nodes, with a kill at each step; active brings everything back', async () => {
  const { cluster, karpenter, instance } = await withNode();
  const { guest } = cluster;
  const worker = await launchInstance({ [`kubernetes.io/cluster/${cluster.infraID}`]: 'owned' });
  const proxy = await kubeProxy(guest);
  await cluster.agent.stop();
  await cluster.writeKubeconfig({ token: guest.server.operatorToken }, proxy.url);
  const killedAt = [];
  proxy.intercept = async (request) => {
    if (request.method !== 'DELETE') return false;
    killedAt.push(request.url.split('/').at(-2));
    await cluster.agent.stop();
    await request.forward();
    return true;
  };
  await cluster.sync({ settings: { state: 'draining' } });
  await until('the teardown', async () => {
    if (cluster.agent.code) await cluster.startAgent();
    return (await cluster.status()).teardown?.finished;
  });
  assert.equal([killedAt[0], killedAt.at(-1)], ['nodepools', 'ec2nodeclasses']);
  await cluster.condition('Ready', 'Drained');
  assert.equal(
    [await instanceState(instance.id), await instanceState(worker.id), await cluster.finalizers()],
    ['terminated', 'running', []],
  );
  assert.equal(
    [await guest.list(ref('NodePool')), await guest.list(ref('EC2NodeClass')), karpenter.errors],
    [[], [], []],
  );

  proxy.intercept = undefined;
  await cluster.sync({ settings: { state: 'active' } });
  await cluster.ready();
  await Promise.all([cluster.follows(), guest.exists(ref('NodePool', 'general'))]);
  assert.equal([await cluster.finalizers(), (await cluster.status()).teardown], [[FINALIZER], undefined]);
});

test('lets the cluster go when the guest is gone, and names the instance that is left', async () => {
  const { cluster, instance } = await withNode({ unreachableSeconds: 1 });
  await cluster.writeKubeconfig(undefined, 'https://127.0.0.1:1');
  await cluster.condition('GuestReachable', 'GuestUnreachable');
  await cluster.management.remove(cluster.controlPlane);
  await cluster.management.gone(cluster.controlPlane);
  assert.match((await event(cluster, 'InstancesLeaked')).message, instance.id);
  assert.equal(cluster.agent.logs().find(({ level }) => level === 'error').leakedInstances, [instance.id]);
  await until('the metric', () => cluster.agent.metric('leaked_instances'));
  assert.is(await instanceState(instance.id), 'running');
});

test('lets it go at the last deadline when Karpenter and EC2 are both down, although it is paused', async () => {
  const aws = await faultyProxy(process.env.AWS_ENDPOINT_URL);
  const { cluster, karpenter, instance } = await withNode(
    { deadlineSeconds: 1 },
    { env: { AWS_ENDPOINT_URL: aws.url } },
  );
  await karpenter.stop();
  aws.down();
  await cluster.management.patch(cluster.controlPlane, { spec: { pausedUntil: 'true' } });
  await cluster.management.remove(cluster.controlPlane);
  await cluster.management.gone(cluster.controlPlane);
  assert.match((await event(cluster, 'InstancesLeaked')).message, instance.id);
});

test("removing a cluster's objects releases the finalizer, and the documented commands remove what is left", async () => {
  const cluster = await running();
  const { management } = cluster;
  const rendered = objectsIn(cluster.tree, '/management/');
  await management.remove(cluster.here('ConfigMap', 'hcp-karpenter-operator'));
  await until('the finalizer to go', async () => !(await cluster.finalizers()).length);
  await Promise.all([
    management.gone(cluster.here('Secret', 'hcp-karpenter-access')),
    management.gone(cluster.here('ConfigMap', 'hcp-karpenter-status')),
  ]);
  await management.kubectl([
    'delete',
    'nodepools.hypershift.openshift.io',
    '-A',
    '-l',
    `hcp-karpenter.dev/infra-id=${cluster.infraID}`,
  ]);
  assert.is(await management.get(rendered.one('NodePool')), undefined);

  const kinds =
    'crd,clusterrole,clusterrolebinding,role,rolebinding,sa,validatingadmissionpolicy,validatingadmissionpolicybinding';
  await cluster.guest.kubectl(['delete', kinds, '-A', '-l', 'app.kubernetes.io/managed-by=hcp-karpenter']);
  for (const object of objectsIn(cluster.tree, '/guest/')) await cluster.guest.gone(object);
});

test.run();
