// `state: draining` removes nodes and nothing of the tenant's, and says Drained only when that is proved.
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { instanceState, karpenterTags, launchInstance } from '../support/aws.ts';
import { fleet, hostedCluster, nodeClass, nodePool } from '../support/fleet.ts';
import { Repo } from '../support/git.ts';
import { running, synced } from '../support/hosted.ts';
import { Karpenter, newClaim, TERMINATION } from '../support/karpenter.ts';
import { answerJson, failure, faultyProxy, kubeProxy } from '../support/proxy.ts';
import { Standalone } from '../support/standalone.ts';
import { rejects, suite } from '../support/suite.ts';

const test = suite('a drain', [...SERVER_PROGRAMS, 'soak']);
const DRAINING = { settings: { state: 'draining' } };
const names = async (guest, kind) => (await guest.list(ref(kind))).map(({ metadata }) => metadata.name);
const tryClaim = (guest) => guest.create(newClaim('trial'), 'dryRun=All');

async function withTenantNode(options) {
  const cluster = await running(options);
  const theirs = [await cluster.guest.create(nodePool('tenant')), await cluster.guest.create(nodeClass('tenant'))];
  await cluster.follows('tenant');
  const karpenter = await Karpenter.start(cluster);
  const instance = await launchInstance(karpenterTags(cluster.infraID));
  const claim = await karpenter.launch(instance, 'tenant');
  await until('the claim to be counted', async () => (await cluster.status()).nodeClaims);
  return { cluster, karpenter, instance, claim, theirs };
}

test("keeps the tenant's pools and classes, refuses new claims, and is undone by state: active", async () => {
  const { cluster, karpenter, instance, theirs } = await withTenantNode();
  const { guest } = cluster;
  await cluster.sync(DRAINING);
  await cluster.condition('Ready', 'Drained');
  await karpenter.settled();
  assert.equal(
    [await instanceState(instance.id), await names(guest, 'NodePool'), await names(guest, 'EC2NodeClass')],
    ['terminated', ['tenant'], ['tenant']],
  );
  await rejects(karpenter.api.create(newClaim('relaunched')), 'state: draining');
  assert.is((await cluster.nodeClass('tenant')).metadata.finalizers, undefined);

  await cluster.sync({ settings: { state: 'active' } });
  await cluster.ready();
  await until('claims to be allowed', () => tryClaim(guest));
  for (const object of theirs) assert.is((await guest.get(object)).metadata.uid, object.metadata.uid);
});

test('in a guest without admission policies, a webhook refuses the claims', async () => {
  const cluster = await synced();
  const { guest } = cluster;
  const proxy = await kubeProxy(guest);
  proxy.intercept = ({ url }, response) =>
    url.includes('validatingadmissionpolic') && answerJson(response, 404, failure(404));
  await cluster.writeKubeconfig({ token: guest.server.operatorToken }, proxy.url);
  await cluster.startAgent();
  await cluster.ready();
  await cluster.sync(DRAINING);
  await cluster.condition('Ready', 'Drained');
  await rejects(tryClaim(guest), 'failed calling webhook');
  await cluster.sync({ settings: { state: 'active' } });
  await until('claims to be allowed', () => tryClaim(guest));
});

test("on a standalone cluster the rendered policy refuses them, and the tenant's pool stays", async () => {
  const cluster = await new Standalone().install();
  const { guest } = cluster;
  await cluster.startAgent();
  await cluster.ready();
  await guest.create(nodePool('tenant'));
  assert.ok(await tryClaim(guest));
  await cluster.sync(DRAINING);
  await cluster.condition('Ready', 'Drained');
  await rejects(tryClaim(guest), 'state: draining');
  assert.equal(await names(guest, 'NodePool'), ['tenant']);
});

test("a removal without a drain leaves no tenant's class behind Karpenter's finalizer", async () => {
  const { cluster, karpenter } = await withTenantNode();
  await karpenter.stop();
  assert.ok((await cluster.nodeClass('tenant')).metadata.finalizers);
  await cluster.management.remove(cluster.here('ConfigMap', 'hcp-karpenter-operator'));
  await until('the finalizer to go', async () => !(await cluster.nodeClass('tenant')).metadata.finalizers);
});

test('never gives up, and is not Drained while the guest or EC2 cannot show it; publish asks', ['git'], async () => {
  const aws = await faultyProxy(process.env.AWS_ENDPOINT_URL);
  const settings = { teardown: { unreachableSeconds: 1, deadlineSeconds: 1 } };
  const { cluster, instance } = await withTenantNode({ settings, agent: { env: { AWS_ENDPOINT_URL: aws.url } } });
  const repo = await Repo.local();
  await repo.publish([fleet({ state: 'draining' }), cluster.source, hostedCluster('other')]);
  const remove = () => repo.publish([fleet(), hostedCluster('other')], '--kubeconfig', cluster.management.kubeconfig());
  const stalledOn = (what) =>
    until(what, async () => (await cluster.condition('TeardownHealthy', 'DrainStalled')).message.includes(what));

  aws.down();
  await cluster.writeKubeconfig(undefined, 'https://127.0.0.1:1');
  await cluster.sync(DRAINING);
  await stalledOn('the guest');
  await rejects(remove(), `not proved to be drained: ${cluster.id} (Draining`);
  assert.equal(
    [await instanceState(instance.id), await cluster.finalizers()],
    ['running', ['hcp-karpenter.dev/teardown']],
  );

  await cluster.writeKubeconfig();
  await stalledOn('EC2');
  await cluster.condition('Active', 'Draining');
  await aws.up();
  await cluster.condition('Ready', 'Drained');
  assert.ok((await remove()).changed);
});

test('does not count the time for which it is paused', async () => {
  const { cluster, karpenter, claim } = await withTenantNode({ settings: { teardown: { gracefulSeconds: 3600 } } });
  const pause = (pausedUntil) => cluster.management.patch(cluster.controlPlane, { spec: { pausedUntil } });
  karpenter.stuck.add(claim.metadata.name);
  await cluster.sync(DRAINING);
  await until('the claim to be deleted', async () => (await cluster.guest.get(claim)).metadata.deletionTimestamp);
  await pause('true');
  await until('the pause to be recorded', async () => (await cluster.status()).teardown.pausedAt);

  // The agent comes back after a pause of a day.
  await cluster.agent.stop();
  const status = await cluster.status();
  const yesterday = new Date(Date.now() - 86_400_000).toISOString();
  Object.assign(status.teardown, { startedAt: yesterday, pausedAt: yesterday });
  await cluster.management.patch(cluster.here('ConfigMap', 'hcp-karpenter-status'), {
    data: { 'status.json': JSON.stringify(status) },
  });
  await pause(null);
  await (await cluster.startAgent()).passes('teardown');
  await cluster.condition('TeardownHealthy', 'InProgress');
  assert.is((await cluster.guest.get(claim)).metadata.annotations[TERMINATION], undefined);
});

test.run();
