import * as assert from 'uvu/assert';
import { isWrite, ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { anotherServer, SERVER_PROGRAMS } from '../rig/servers.ts';
import { startAgentUnderKills, startKarpenterOnAccess } from '../support/auto-node.ts';
import { issueBootDataForPools } from '../support/cloud.ts';
import { runStatus } from '../support/doctor.ts';
import { Hosted, synced } from '../support/hosted.ts';
import { HASH, Karpenter, VERSION } from '../support/karpenter.ts';
import { seeded, suite } from '../support/suite.ts';

const test = suite('moving a cluster', [...SERVER_PROGRAMS, 'soak']);
const LEASE = ref('Lease', 'kube-system/karpenter-leader-election', 'coordination.k8s.io/v1');

/** A running cluster with twenty claims, of which `general-1` is drifted. */
async function withNodes() {
  const cluster = await synced({ boot: false });
  issueBootDataForPools(cluster);
  await cluster.startAgent();
  await cluster.ready();
  const karpenter = await Karpenter.start(cluster);
  await karpenter.launchMany(20);
  await cluster.guest.patch(ref('NodeClaim', 'general-1'), { metadata: { annotations: { [HASH]: 'earlier' } } });
  await until('one claim to drift', () => karpenter.everDrifted.size);
  return { cluster, karpenter };
}

/** The same hosted cluster on another management server, whose ignition server has another address. */
async function restored({ name, guest }, management, more) {
  const cluster = Object.assign(
    new Hosted({ name, servers: { management, guest } }),
    { karpenterStopped: true, ignitionHost: 'elsewhere.example.com' },
    more,
  );
  await cluster.createControlPlane();
  await cluster.writeKubeconfig();
  issueBootDataForPools(cluster);
  return cluster;
}

async function detach(cluster, karpenter) {
  await cluster.sync({ settings: { state: 'detached' } });
  await cluster.condition('Ready', 'Detached');
  await Promise.all([karpenter.stop(), cluster.surroundings.stop()]);
}

test('detached, its old control plane can go; adopted under random kills, only the drifted claim is ever drifted', async () => {
  const [{ cluster: old, karpenter: first }, management] = await Promise.all([
    withNodes(),
    anotherServer('management'),
  ]);
  const { guest } = old;
  await detach(old, first);
  const log = guest.audit();
  assert.equal(
    [await old.access(), await old.finalizers(), (await runStatus(old)).reason],
    [undefined, [], 'Detached'],
  );
  await Promise.all([old.capiCluster, old.controlPlane].map((each) => old.management.remove(each)));
  await old.agent.passes('teardown');
  await old.management.remove(old.here('ConfigMap', 'hcp-karpenter-operator'));
  await until('the agent to let go', async () => (await old.agent.probe('/readyz')) === 503);
  await old.agent.stop('SIGTERM');
  assert.equal(
    log().filter((each) => isWrite(each) && each.user.username === 'system:admin'),
    [],
  );

  // There HyperShift's hash of the configuration is another too.
  const moved = await restored(old, management, { globalConfig: 'moved' });
  await moved.sync({ settings: { adopt: true, managementCluster: 'other' } });
  await old.surroundings.renewLease();
  const endKills = await startAgentUnderKills(moved, seeded());
  await until('the wait for the Lease', async () =>
    (await moved.condition('Active', 'Adopting')).message.includes('Lease'),
  );
  await guest.patch(LEASE, { spec: { renewTime: new Date(Date.now() - 600_000).toISOString().replace('Z', '000Z') } });
  const karpenter = await startKarpenterOnAccess(moved);
  const result = await until('the report', async () => (await moved.status()).adoption.result);
  assert.ok(await endKills());
  await karpenter.settled();
  assert.equal(
    [[...karpenter.everDrifted], await karpenter.drifted(), karpenter.deletions, result.nodesKept],
    [['general-1'], ['general-1'], [], 19],
  );
  assert.ok(result.secondsWithoutKarpenter >= 600);
});

test('the control: without adopt, that move drifts all twenty', ['stress'], async () => {
  const [{ cluster: old, karpenter: first }, management] = await Promise.all([
    withNodes(),
    anotherServer('management'),
  ]);
  await detach(old, first);
  const moved = await restored(old, management, { globalConfig: 'moved' });
  await moved.sync();
  await moved.startAgent();
  const karpenter = await startKarpenterOnAccess(moved);
  await until('every claim to drift', () => karpenter.everDrifted.size === 20);
});

test(
  'a management cluster that is rebuilt from Git, with no status and no Secret, replaces no node',
  ['stress'],
  async () => {
    const [{ cluster: old, karpenter: first }, management] = await Promise.all([
      withNodes(),
      anotherServer('management'),
    ]);
    await Promise.all([old.agent.stop(), first.stop(), old.surroundings.stop()]);
    const rebuilt = await restored(old, management);
    await rebuilt.sync();
    await rebuilt.startAgent();
    const karpenter = await startKarpenterOnAccess(rebuilt);
    await until('the new userData', async () => (await rebuilt.nodeClass()).spec.userData.includes('elsewhere'));
    await rebuilt.ready();
    await until('the claims to be restamped', async () =>
      (await rebuilt.guest.list(ref('NodeClaim'))).every(({ metadata }) => metadata.annotations[VERSION]),
    );
    await karpenter.settled();
    assert.equal([...karpenter.everDrifted], ['general-1']);
  },
);

test.run();
