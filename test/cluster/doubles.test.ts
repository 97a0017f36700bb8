// The double of Karpenter does what the real one was seen to do. Other tests rest on that.
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { configOf, Disruption } from '../support/disruption.ts';
import { running } from '../support/hosted.ts';
import { Karpenter } from '../support/karpenter.ts';
import { suite } from '../support/suite.ts';

const test = suite('the double of Karpenter', [...SERVER_PROGRAMS, 'soak']);

async function unguarded(app = {}) {
  const cluster = await running();
  cluster.karpenter = await Karpenter.start(cluster);
  const disruption = await Disruption.start(cluster, { web: { replicas: 6, ...app } });
  await cluster.agent.stop();
  const change = () =>
    cluster.guest.patch(ref('NodePool', 'general'), { spec: { template: { metadata: { labels: { new: 'yes' } } } } });
  return { cluster, disruption, change };
}

test('replaces each drifted node once, one at a time, but none that is marked do-not-disrupt', async () => {
  const { cluster, disruption, change } = await unguarded();
  const [kept, ...others] = await disruption.nodes();
  await cluster.guest.patch(kept, { metadata: { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } } });
  await change();
  await until(
    'two nodes to go',
    async () => disruption.replaced.length === 2 && (await cluster.karpenter.drifted()).length === 1,
  );
  await disruption.allRunning();
  assert.equal(disruption.replaced.toSorted(), others.map(({ metadata }) => metadata.name).sort());
  assert.equal([(await cluster.karpenter.drifted()).length, (await disruption.nodes()).map(configOf).length], [1, 3]);
});

test("stops at a pod's disruption budget once the pods on new nodes crash", async () => {
  const old = new Set();
  const { disruption, change } = await unguarded({
    maxUnavailable: 1,
    breaksOn: ({ metadata }) => old.size && !old.has(metadata.name),
  });
  for (const { metadata } of await disruption.nodes()) old.add(metadata.name);
  await change();
  await until('a pod to crash', async () =>
    (await disruption.workloads.pods()).some(({ status }) => status.containerStatuses?.[0].state.waiting),
  );
  const pods = await disruption.workloads.pods();
  const onOldNodes = pods.filter(({ spec }) => old.has(spec.nodeName));
  assert.equal(
    [disruption.replaced.length, onOldNodes.some((pod) => disruption.workloads.mayEvict(pod, pods))],
    [1, false],
  );
});

test.run();
