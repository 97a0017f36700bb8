import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { issueBootDataForPools } from '../support/cloud.ts';
import { classRef, nodeClass, nodePool } from '../support/fleet.ts';
import { synced } from '../support/hosted.ts';
import { newClaim } from '../support/karpenter.ts';
import { claimInstance } from '../support/kubelet.ts';
import { reconciled, startReconcilers } from '../support/reconcilers.ts';
import { suite } from '../support/suite.ts';

const test = suite('a pool that leaves Git', SERVER_PROGRAMS);
const OLD = ref('NodePool', 'old');
const retiring = (cluster) => cluster.condition('BundleApplied', 'Retiring');

test('launches no more, drifts its nodes and keeps its class; is restored if it comes back, and goes once it is empty', async () => {
  const dense = { ...nodeClass('dense'), spec: { kubelet: { maxPods: 400 } } };
  const pool = nodePool('old', {
    spec: { limits: { cpu: '100' }, template: { spec: { nodeClassRef: classRef('dense') } } },
  });
  const cluster = await synced({ settings: { nodes: { edition: 2 } }, documents: [dense, pool], boot: false });
  const { guest } = cluster;
  issueBootDataForPools(cluster);
  await startReconcilers(cluster);
  await cluster.ready();
  const { claim } = await claimInstance(cluster, undefined, 'old');
  await until('the claim', async () => (await cluster.status()).nodeClaims);
  const before = { pool: await guest.get(OLD), nodeClass: await cluster.nodeClass('dense') };

  await cluster.sync({ documents: [nodePool('new')] });
  await retiring(cluster);
  await until('the revision', async () => (await cluster.status()).revision === cluster.revision);
  await cluster.ready();
  const { spec } = await guest.get(OLD);
  assert.equal(
    [spec.limits.cpu, spec.template.spec.taints],
    ['0', [{ key: 'hcp-karpenter.dev/retiring', effect: 'NoSchedule' }]],
  );
  assert.equal((await cluster.nodeClass('dense')).spec, before.nodeClass.spec);
  const { pools, nodesCurrentSince } = await cluster.status();
  assert.equal(
    [pools.map(({ retiringSince, retiringUntil }) => [!!retiringSince, !!retiringUntil]), nodesCurrentSince],
    [
      [
        [false, false],
        [true, false],
      ],
      undefined,
    ],
  );

  await cluster.sync({ documents: [dense, pool] });
  await cluster.condition('BundleApplied', 'Applied');
  const restored = await guest.get(OLD);
  assert.equal(
    [restored.spec, restored.metadata.annotations, restored.metadata.uid],
    [before.pool.spec, before.pool.metadata.annotations, before.pool.metadata.uid],
  );

  await cluster.sync({ documents: [] });
  await retiring(cluster);
  await guest.remove(claim);
  await Promise.all([guest.gone(OLD), guest.gone(ref('EC2NodeClass', 'dense'))]);
});

test('shrinks within its budget if it is static, and goes at its deadline', async () => {
  const settings = { karpenter: { featureGates: { StaticCapacity: true } } };
  const cluster = await reconciled({
    settings,
    documents: [
      nodePool('old', { spec: { replicas: 3, disruption: { consolidateAfter: '0s', budgets: [{ nodes: '1' }] } } }),
    ],
  });
  for (const name of ['a', 'b', 'c'])
    await cluster.guest.create(newClaim(name, { labels: { 'karpenter.sh/nodepool': 'old' } }));
  await until('the claims', async () => (await cluster.status()).nodeClaims === 3);
  await cluster.sync({ documents: [] });
  await retiring(cluster);
  const { spec } = await cluster.guest.get(OLD);
  assert.equal([spec.replicas, spec.limits], [2, { nodes: '0' }]);
  await cluster.sync({ settings: { teardown: { retireSeconds: 1 } } });
  await cluster.guest.gone(OLD);
});

test.run();
