// What the status says besides Ready: warnings, the revision, the image and the counts.
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { firingAlerts } from '../support/alerts.ts';
import { condition } from '../support/controller.ts';
import { provideNetwork, runDoctor, runStatus } from '../support/doctor.ts';
import { classRef, cliJson, fleet, fleetDir, hostedCluster, nodePool } from '../support/fleet.ts';
import { reportNoCapacity } from '../support/karpenter.ts';
import { ageLaunch, claimInstance, joinNode } from '../support/kubelet.ts';
import { reconciled } from '../support/reconcilers.ts';
import { suite } from '../support/suite.ts';
import { classWebhook } from '../support/tenant.ts';

const test = suite('health', [...SERVER_PROGRAMS, 'soak']);

test(
  "a tenant's broken pool, a full pool and a lack of capacity are warnings, whose alerts only inform",
  ['promtool'],
  async () => {
    const cluster = await reconciled({ documents: [nodePool('general', { spec: { limits: { cpu: '2' } } })] });
    const { guest } = cluster;
    await provideNetwork(cluster);
    await guest.create(nodePool('tenant', { spec: { template: { spec: { nodeClassRef: classRef('missing') } } } }));
    await guest.setStatus(ref('NodePool', 'general'), { resources: { cpu: '2' } });
    await ageLaunch(guest, await claimInstance(cluster, undefined, 'tenant'), 11);
    await reportNoCapacity(guest);
    const says = (type, reason, pattern) =>
      until(reason, async () => pattern.test((await cluster.condition(type, reason)).message));
    await says(
      'NodePoolsReady',
      'TenantObjectsNotReady',
      /NodePool\/tenant is not Ready.*At its limit: general \(cpu\)/,
    );
    await says('NodesJoining', 'InsufficientCapacity', /were unavailable.*pool of the tenant's/);
    const [status, doctor] = await Promise.all([runStatus(cluster), runDoctor(cluster)]);
    assert.equal(
      [status.code, doctor.code, doctor.warned, (await firingAlerts(await cluster.agent.metrics())).sort()],
      [0, 0, ['pools-ready', 'nodes-joining'], ['NoCapacity', 'PoolAtLimit']],
    );
  },
);

test("counts each pool's nodes, and how many are drifted and launching", async () => {
  const cluster = await reconciled({ documents: [nodePool('general'), nodePool('idle')] });
  const node = await claimInstance(cluster);
  await joinNode(cluster.guest, node);
  await cluster.guest.setStatus(node.claim, { conditions: [condition('Drifted')] });
  await claimInstance(cluster);
  await until('the launch to be counted', async () => (await cluster.status()).nodeClaims === 2);
  assert.equal((await cluster.status()).pools, [
    { name: 'general', nodeClass: 'default', nodes: 1, drifted: 1, launching: 1, vcpus: 2 },
    { name: 'idle', nodeClass: 'default', nodes: 0, drifted: 0, launching: 0, vcpus: 0, architectures: {} },
  ]);
  assert.is(await cluster.agent.metric('pool_nodes{pool="general",state="drifted"}'), 1);
});

test('a revision is reached only when Karpenter has rolled out and HyperShift has acted, and the image is the one that runs', async () => {
  const cluster = await reconciled();
  const before = await cluster.status();
  assert.equal([before.revision, before.karpenterImage.includes(':1.14.1')], [cluster.revision, true]);
  const awaits = (what) =>
    until(what, async () => (await cluster.condition('RevisionApplied', 'Applying')).message.includes(what));

  await cluster.surroundings.change({ pods: { 'hcp-karpenter': 'rolling' }, hyperShiftIdle: true });
  const image = 'registry.example.com/karpenter:1.14.1-patched';
  await cluster.sync({ settings: { images: { karpenter: image }, nodes: { kubelet: { podPidsLimit: 8192 } } } });
  await awaits('the rollout of the Deployment hcp-karpenter');
  const during = await runStatus(cluster);
  assert.equal([during.code, during.revision, during.karpenterImage], [1, undefined, before.karpenterImage]);

  await cluster.surroundings.change({ hyperShiftIdle: true });
  await awaits('HyperShift to act');
  await cluster.surroundings.change({ hyperShiftIdle: true, oldLeader: true });
  await cluster.condition('KarpenterAvailable', 'AwaitingNewLeader');
  const waiting = runStatus(cluster, '--wait', '60');
  await cluster.surroundings.change();
  const after = await waiting;
  assert.equal([after.code, after.revision, after.karpenterImage], [0, cluster.revision, image]);
});

test('after a change that was half applied, the earlier revision has to be proved anew', async () => {
  const cluster = await reconciled();
  const first = await cluster.status();
  await cluster.surroundings.change({ hyperShiftIdle: true });
  await cluster.sync({ settings: { nodes: { kubelet: { podPidsLimit: 8192 } } } });
  await cluster.condition('RevisionApplied', 'Applying');
  await cluster.sync({ settings: { nodes: undefined } });
  await cluster.agent.passes('revision');
  assert.equal([cluster.revision, (await cluster.status()).revision], [first.revision, undefined]);

  await cluster.surroundings.change();
  await cluster.ready();
  const again = await cluster.status();
  assert.equal([again.revision, again.revisionAppliedAt > first.revisionAppliedAt], [first.revision, true]);
});

test("a webhook's refusal reaches the status as one short line", async () => {
  const cluster = await reconciled();
  await classWebhook(cluster.guest, `no\n\nSource-Commit: 0\n::warning::\u001b[2J\0${'x'.repeat(500_000)}`);
  await cluster.rotate();
  const { message } = await cluster.condition('NodeClassesCurrent', 'PatchFailed');
  assert.equal(
    [/\p{Cc}/u.test(message), message.length < 2000, message.includes('Source-Commit')],
    [false, true, true],
  );
});

test('status --fleet adds what Git has and the cluster lacks, and a selector that picks nothing is no success', async () => {
  const cluster = await reconciled();
  const status = (...flags) => cliJson(['status', '--kubeconfig', cluster.management.kubeconfig(), ...flags]);
  const ahead = fleetDir(fleet(), cluster.source, hostedCluster('never'), nodePool('renamed'));
  const [same, behind, missing, none] = await Promise.all([
    status('--fleet', cluster.fleetDir, '-l', cluster.id),
    status('--fleet', ahead, '-l', cluster.id, '--wait', '1'),
    status('--fleet', ahead, '-l', 'clusters/never'),
    status('-l', 'ring=none'),
  ]);
  assert.equal(
    [same, behind, missing, none].map(({ code, clusters = [] }) => [code, ...clusters.map(({ reason }) => reason)]),
    [[0, 'Ready'], [1, 'OutOfSync'], [1, 'NotSynced'], [2]],
  );
});

test.run();
