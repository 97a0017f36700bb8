import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { firingAlerts } from '../support/alerts.ts';
import { instanceState, karpenterTags, launchInstance } from '../support/aws.ts';
import { defer } from '../support/cleanup.ts';
import { runDoctor, runStatus } from '../support/doctor.ts';
import { nodePool, objectsIn } from '../support/fleet.ts';
import { running } from '../support/hosted.ts';
import { Karpenter, TERMINATION } from '../support/karpenter.ts';
import { joinNode } from '../support/kubelet.ts';
import { liveOneLife } from '../support/life.ts';
import { faultyProxy, kubeProxy } from '../support/proxy.ts';
import { suite } from '../support/suite.ts';
import { protectedPod } from '../support/tenant.ts';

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
  // What Karpenter sets for a pool with a terminationGracePeriod of 48 hours.
  const later = new Date(Date.now() + 48 * 3_600_000).toISOString();
  await guest.patch(claim, { metadata: { annotations: { [TERMINATION]: later } } });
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

test('a drain names the budget that holds a pod, and does not override it', async () => {
  const { cluster, karpenter, instance, claim } = await withNode({ deadlineSeconds: 1 });
  await joinNode(cluster.guest, { ...instance, claim });
  await protectedPod(cluster.guest, instance.name);
  karpenter.stuck.add(claim.metadata.name);
  await cluster.sync({ settings: { state: 'draining' } });
  const { message } = await cluster.condition('TeardownHealthy', 'DrainStalled');
  assert.match(message, 'the PodDisruptionBudget default/ledger allows no eviction of the pod default/ledger-0');
  assert.equal(
    [(await cluster.guest.get(claim)).metadata.annotations[TERMINATION], await instanceState(instance.id)],
    [undefined, 'running'],
  );
});

test("without the guest, a deletion waits for its deadline, and then terminates Karpenter's instances and no others", async () => {
  const { cluster, instance } = await withNode({ unreachableSeconds: 0 });
  const worker = await launchInstance({ [`kubernetes.io/cluster/${cluster.infraID}`]: 'owned' });
  const neighbour = await launchInstance(karpenterTags('other-x1'));
  await cluster.writeKubeconfig(undefined, 'https://127.0.0.1:1');
  await cluster.condition('GuestReachable', 'GuestUnreachable');
  await cluster.management.remove(cluster.controlPlane);
  await until('the teardown', async () => (await cluster.status()).teardown);
  await cluster.agent.passes('teardown');
  assert.equal([await cluster.finalizers(), await instanceState(instance.id)], [[FINALIZER], 'running']);

  await cluster.sync({ settings: { teardown: { deadlineSeconds: 1 } } });
  await cluster.management.gone(cluster.controlPlane);
  assert.equal(await Promise.all([instance, worker, neighbour].map(({ id }) => instanceState(id))), [
    'terminated',
    'running',
    'running',
  ]);
});

test(
  'with Karpenter and EC2 both down, a paused cluster goes at the deadline, and the leak outlasts its namespace',
  ['promtool'],
  async () => {
    const aws = await faultyProxy(process.env.AWS_ENDPOINT_URL);
    const { cluster, karpenter, instance } = await withNode(
      { deadlineSeconds: 1 },
      { env: { AWS_ENDPOINT_URL: aws.url } },
    );
    const { management } = cluster;
    await karpenter.stop();
    aws.down();
    await management.patch(cluster.controlPlane, { spec: { pausedUntil: 'true' } });
    await management.remove(cluster.controlPlane);
    await management.gone(cluster.controlPlane);
    assert.match((await event(cluster, 'InstancesLeaked')).message, instance.id);

    await cluster.agent.stop();
    for (const kind of ['ConfigMap', 'Deployment', 'PrometheusRule']) await management.remove(cluster.here(kind));
    const rule = await management.get(ref('PrometheusRule', `clusters/hcp-karpenter-leaks-${cluster.infraID}`));
    defer(() => management.remove(ref('ConfigMap', 'clusters/hcp-karpenter-leaks')));
    const [status, doctor] = await Promise.all([runStatus(cluster), runDoctor(cluster)]);
    assert.equal(
      [status.code, status.reason, await firingAlerts(undefined, rule.spec)],
      [1, 'InstancesLeaked', ['InstancesLeaked']],
    );
    for (const text of [status.message, doctor.failed.find(({ link }) => link === 'leaks').detail])
      assert.match(text, instance.id);
  },
);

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
