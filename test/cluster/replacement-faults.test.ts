// The guard when Karpenter is slow or passes a node over, when its own state is lost, and on its ways out.
import { dirname } from 'node:path';
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { output, until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { find } from '../rig/tools.ts';
import { configOf } from '../support/disruption.ts';
import { cliJson } from '../support/fleet.ts';
import { KEEP, MARK, namesOf, withNodes } from '../support/guarded-cluster.ts';
import { startReconcilers } from '../support/reconcilers.ts';
import { suite } from '../support/suite.ts';

const test = suite('the guard in trouble', [...SERVER_PROGRAMS, 'soak']);
const today = () => new Date().toISOString().slice(0, 10);
const FREEZE = { freezes: [{ from: today(), until: '2099-01-01' }] };

test('a node that Karpenter does not take is taken back, another is tried, and a slow node is waited for', async () => {
  const { cluster, disruption, first, finished } = await withNodes(2);
  disruption.skips.add(first[0]);
  disruption.joinMs = 3000;
  await cluster.release();
  assert.match((await cluster.condition('Ready', 'NodeNotTaken')).message, first[0]);
  await until('the other node to go', () => disruption.replaced.length);
  disruption.skips.clear();
  await finished(2);
  assert.equal(disruption.replaced, first.toReversed());
});

test('a node that never initializes is a regression, and going back removes it', async () => {
  const { cluster, disruption, bad, first, releaseBad, goBack, finished } = await withNodes(2);
  disruption.staysUninitialized = (node) => bad.has(configOf(node));
  await releaseBad();
  assert.match((await cluster.condition('Ready', 'NodesNotInitializing')).message, 'StartupTaintsExist');
  await goBack();
  await finished(1);
  await disruption.giveUp();
  assert.equal(namesOf(await disruption.nodes()), first);
});

test('a regression of the last node outlasts the loss of the status, as a doubt', async () => {
  const { cluster, releaseBad } = await withNodes(1);
  await releaseBad();
  await cluster.condition('Ready', 'WorkloadRegressed');
  await cluster.agent.stop();
  await cluster.management.patch(cluster.here('ConfigMap', 'hcp-karpenter-status'), { data: null });
  await startReconcilers(cluster);
  assert.match((await cluster.condition('Ready', 'WorkloadInDoubt')).message, 'no record');
});

test('a new Karpenter and a new release together cost one node', async () => {
  const { cluster, disruption, releaseBad } = await withNodes(3);
  await cluster.surroundings.change({ pods: { 'hcp-karpenter': 'rolling' } });
  await cluster.sync({ settings: { karpenter: { logLevel: 'debug' } } });
  await releaseBad();
  await cluster.surroundings.change();
  await cluster.condition('ReplacementHealthy', 'WorkloadRegressed');
  await cluster.agent.passes('replacement');
  assert.is(disruption.replaced.length, 1);
});

test("a freeze keeps busy nodes, and a rollback's order does not take the next change through it", async () => {
  const { cluster, disruption, annotations } = await withNodes(1, { replacement: FREEZE });
  await disruption.launch(await cluster.guest.get(ref('NodePool', 'general')));
  await until('only the busy node to be kept', async () => (await annotations(KEEP)).sort().join() === 'true,');
  const order = cluster.here('ConfigMap', 'hcp-karpenter-rollout');
  await cluster.release();
  await cluster.management.patch(order, { data: { rollback: cluster.revision } });
  await until(
    'the rollback',
    async () => disruption.replaced.length === 2 && (await cluster.status()).replacement.state === 'Finished',
  );
  await cluster.release();
  await cluster.condition('ReplacementHealthy', 'Waiting');
  assert.is(disruption.replaced.length, 2);
});

test('notBefore replaces each older node once, but for one that its tenant defers', async () => {
  const { cluster, disruption, first, finished } = await withNodes(2);
  const launched = Date.now();
  await until('a later second', () => Date.now() > launched + 1000);
  await cluster.guest.kubectl(['annotate', 'node', first[0], 'hcp-karpenter.dev/defer=true']);
  await cluster.sync({ settings: { replacement: { notBefore: new Date(launched + 1).toISOString() } } });
  assert.match(
    (await cluster.condition('ReplacementHealthy', 'ReplacementBlocked')).message,
    'hcp-karpenter.dev/defer',
  );
  await cluster.guest.kubectl(['annotate', 'node', first[0], 'hcp-karpenter.dev/defer-']);
  await finished(2);
  assert.equal(disruption.replaced, first.toReversed());
});

test('marks stay through a restart and go with the Deployment, and doctor has the command for stray ones', async () => {
  const { cluster, first, annotations } = await withNodes(2, { replacement: FREEZE });
  const { management, guest } = cluster;
  const allMarked = () => until('the marks', async () => (await annotations(MARK)).every(Boolean));
  await allMarked();
  await cluster.agent.stop();
  await cluster.surroundings.change({ pods: { 'hcp-karpenter-operator': 'down' } });
  await guest.apply({ ...ref('Node', first[0]), metadata: { name: first[0], annotations: { [KEEP]: 'true' } } });
  const { clusters } = await cliJson(['doctor', '--cluster', cluster.id, '--kubeconfig', management.kubeconfig()]);
  const { result, remedy } = clusters[0].links.find(({ link }) => link === 'marks');
  assert.is(result, 'fail');
  const env = { KUBECONFIG: guest.kubeconfig(), PATH: `${dirname(find('kubectl'))}:${process.env.PATH}` };
  await output('sh', ['-ec', remedy.slice(remedy.indexOf('kubectl'))], { env });
  assert.equal(
    [await annotations(MARK), (await annotations(KEEP)).filter(Boolean)],
    [[undefined, undefined], ['true']],
  );

  await cluster.surroundings.change();
  await startReconcilers(cluster);
  await allMarked();
  await management.remove(cluster.here('Deployment', 'hcp-karpenter-operator'));
  await cluster.agent.stop();
  assert.equal(await annotations(MARK), [undefined, undefined]);
});

test.run();
