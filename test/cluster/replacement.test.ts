// Guarded replacement in one cluster, beside a Karpenter that really replaces nodes.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { output, ROOT, until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { find } from '../rig/tools.ts';
import { firingAlerts } from '../support/alerts.ts';
import { configOf } from '../support/disruption.ts';
import { runStatus } from '../support/doctor.ts';
import { cli, fleet, nodeClass, nodePool, objectsIn } from '../support/fleet.ts';
import { KEEP, MARK, namesOf, pool, withNodes } from '../support/guarded-cluster.ts';
import { running } from '../support/hosted.ts';
import { render } from '../support/render.ts';
import { suite } from '../support/suite.ts';

const test = suite('guarded replacement', SERVER_PROGRAMS);

test('a good change replaces each node once, in waves that double, and a workload that was broken anyway stops nothing', async () => {
  const { cluster, disruption, first, finished, annotations } = await withNodes(7, {
    apps: { broken: { replicas: 1, breaksOn: () => true } },
  });
  const waves = new Set();
  const stop = await cluster.management.watch(cluster.here('ConfigMap'), (_, { data }) => {
    const { wave } = JSON.parse(data?.['status.json'] ?? '{}').replacement ?? {};
    if (wave?.length) waves.add(wave.map(({ node }) => node).join());
  });
  await cluster.release();
  await finished(7);
  stop();
  assert.equal([[...waves].map((wave) => wave.split(',').length), disruption.replaced.toSorted()], [[1, 2, 4], first]);
  assert.equal(
    [
      (await cluster.status()).replacement.proved,
      new Set([...(await annotations(KEEP)), ...(await annotations(MARK))]),
    ],
    [true, new Set([undefined])],
  );
});

test(
  'a bad change costs one node, and going back after rotations keeps the others, although crashing pods block their own eviction',
  ['promtool'],
  async () => {
    const { cluster, disruption, bad, first, releaseBad, goBack, finished, annotations } = await withNodes(4, {
      web: { maxUnavailable: 2 },
      start: running,
    });
    await releaseBad();
    const { message } = await cluster.condition('Ready', 'WorkloadRegressed');
    assert.match(
      message,
      /ReplicaSet shop\/web-5d8f7 .* has not been Ready on the new node .* \(CrashLoopBackOff\)\..* Pinned: 3 old nodes/,
    );
    assert.equal(await firingAlerts(await cluster.agent.metrics()), ['WorkloadRegressed']);
    for (let i = 0; i < 4; i++) await cluster.rotate().then(() => cluster.follows());
    await cluster.agent.stop();
    await cluster.startAgent();
    await cluster.agent.passes('replacement');
    assert.is(disruption.replaced.length, 1);

    // A tighter budget, which the crashing pods now use up.
    disruption.workloads.apps.get('web').maxUnavailable = 1;
    await goBack();
    await until('the bad node to go', async () => !(await disruption.nodes()).some((node) => bad.has(configOf(node))));
    await finished(2);
    await cluster.ready();
    const left = namesOf(await disruption.nodes());
    assert.equal([first.filter((name) => !left.includes(name)).length, await cluster.karpenter.drifted()], [1, []]);
    assert.equal(new Set(await annotations(KEEP)), new Set([undefined]));
  },
);

test('a further change does not hide a regression, and a second bad release costs no second node', async () => {
  const { cluster, disruption, first, releaseBad } = await withNodes(3);
  const lost = async () => {
    const left = namesOf(await disruption.nodes());
    return first.filter((name) => !left.includes(name)).length;
  };
  await releaseBad();
  await cluster.condition('ReplacementHealthy', 'WorkloadRegressed');
  const { changedAt } = (await cluster.status()).replacement;
  await cluster.surroundings.change({ pods: { 'hcp-karpenter': 'rolling' } });
  await cluster.sync({ settings: { karpenter: { logLevel: 'debug' } } });
  await until('the next change', async () => (await cluster.status()).replacement.changedAt !== changedAt);
  await cluster.surroundings.change();
  await cluster.agent.passes('replacement');
  await cluster.condition('ReplacementHealthy', 'WorkloadRegressed');

  await releaseBad();
  await until('the bad node to be replaced first', () => disruption.replaced.length === 2);
  await disruption.allRunning();
  await cluster.condition('ReplacementHealthy', 'WorkloadRegressed');
  assert.equal([await lost(), disruption.replaced.length], [1, 2]);
});

test('if the workload recovers the replacement goes on, and a change of a pool is guarded too', async () => {
  const { cluster, disruption, first, finished } = await withNodes(3);
  disruption.workloads.apps.get('web').breaksOn = ({ metadata }) => !first.includes(metadata.name);
  await cluster.sync({ documents: [pool({ template: { metadata: { labels: { kernel: 'new' } } } })] });
  await cluster.condition('ReplacementHealthy', 'WorkloadRegressed');
  assert.is(disruption.replaced.length, 1);
  disruption.workloads.apps.get('web').breaksOn = undefined;
  await finished(3);
  assert.equal(disruption.replaced.toSorted(), first);
});

test("a tenant's blocked node is passed over and named, and a tenant's own hold is never lifted", async () => {
  const { cluster, disruption, first, annotations } = await withNodes(2);
  await cluster.guest.patch(ref('Node', first[0]), { metadata: { annotations: { [KEEP]: 'true' } } });
  await cluster.release();
  const { message } = await cluster.condition('ReplacementHealthy', 'ReplacementBlocked');
  assert.match(message, `${first[0]} of the fleet's pool general: it has the annotation ${KEEP}`);
  await cluster.ready();
  await cluster.sync({ settings: { state: 'detached' } });
  await cluster.condition('Ready', 'Detached');
  assert.equal(
    [disruption.replaced, (await annotations(KEEP)).filter(Boolean), (await annotations(MARK)).filter(Boolean)],
    [[first[1]], ['true'], []],
  );
});

test("drift from a tenant's own edit is theirs", async () => {
  const { cluster, disruption } = await withNodes(1);
  const theirs = await cluster.guest.create(nodePool('theirs'));
  await disruption.launch(theirs);
  await cluster.guest.patch(theirs, { spec: { template: { metadata: { labels: { edited: 'yes' } } } } });
  await until('their node to go', () => disruption.replaced.length);
  assert.is((await cluster.status()).replacement, undefined);
});

test('a hold needs only its role, stops nodes and changes, leaves an edit alone, and lets tokens through', async () => {
  const { cluster, disruption, finished, annotations } = await withNodes(2);
  const { management, guest } = cluster;
  const apiGroup = 'rbac.authorization.k8s.io';
  const role = objectsIn(render(fleet({}, { gitops: { repoURL: '/any' } }), cluster.source), '/rbac/').one(
    'ClusterRole',
    'hcp-karpenter-holder',
  );
  await management.apply(role);
  await management.apply(ref('ServiceAccount', 'default/on-call'));
  await management.apply({
    ...ref('ClusterRoleBinding', 'on-call-holds'),
    roleRef: { apiGroup, kind: 'ClusterRole', name: role.metadata.name },
    subjects: [{ kind: 'ServiceAccount', namespace: 'default', name: 'on-call' }],
  });
  const kubeconfig = management.kubeconfig({ token: await management.token('default/on-call') });
  const run = async (...args) => (await cli([...args, '--kubeconfig', kubeconfig])).code;
  await until('the hold', async () => (await run('hold', cluster.id, '--reason', 'Incident 7', '--for', '4h')) === 0);
  await run('hold', cluster.id, '--reason', 'Incident 7', '--for', '1s');
  await until('every node to be held', async () => (await annotations(KEEP)).every(Boolean));
  await cluster.condition('Ready', 'OnHold');
  assert.match(
    (await runStatus(cluster)).message,
    /On hold by system:serviceaccount:default:on-call until 20.*: Incident 7/,
  );

  await guest.patch(ref('NodePool', 'general'), { spec: { disruption: { consolidateAfter: '1h' } } });
  await cluster.sync({ documents: [pool({ template: { metadata: { labels: { kernel: 'new' } } } })] });
  await cluster.rotate();
  await cluster.follows();
  await cluster.agent.passes('bundle');
  const { spec } = await guest.get(ref('NodePool', 'general'));
  assert.equal(
    [spec.disruption.consolidateAfter, spec.template.metadata.labels.kernel, disruption.replaced],
    ['1h', undefined, []],
  );

  assert.equal([await run('resume', 'ring=none'), await run('resume', cluster.id)], [2, 0]);
  await finished(2);
  const events = await guest.list(ref('Event', 'default/'));
  assert.ok(events.some(({ reason, involvedObject }) => reason === 'EditUndone' && involvedObject.name === 'general'));

  const manual = readFileSync(join(ROOT, 'docs/replacement.md'), 'utf8').match(/^kubectl .*hcp-karpenter-hold.*/gm);
  const [byHand, endByHand] = manual.map((line) => ['-ec', line.replace('clusters-shop', cluster.namespace)]);
  const env = { KUBECONFIG: kubeconfig, PATH: `${dirname(find('kubectl'))}:${process.env.PATH}` };
  await output('sh', byHand, { env });
  await run('hold', cluster.id, '--reason', 'Second', '--for', '1s');
  await until('both reasons', async () =>
    /until it is resumed: Checkout errors; Second/.test((await runStatus(cluster)).message),
  );
  await output('sh', endByHand, { env });

  // A hold that is brief from the start may be over before a busy agent has read it.
  await run('hold', cluster.id, '--reason', 'Brief', '--for', '4h');
  await cluster.condition('Ready', 'OnHold');
  await management.patch(cluster.here('ConfigMap', 'hcp-karpenter-hold'), {
    data: { until: new Date(Date.now() + 2000).toISOString() },
  });
  await cluster.ready();
  await until('the holds to be lifted', async () => !(await annotations(KEEP)).some(Boolean));
});

test('during a hold a rollback is delivered, and its nodes wait for resume', async () => {
  const { cluster, disruption, finished } = await withNodes(1);
  const { management, guest } = cluster;
  const hold = await management.create(cluster.here('ConfigMap', 'hcp-karpenter-hold'));
  await cluster.condition('Ready', 'OnHold');
  await cluster.sync({ documents: [pool({ template: { metadata: { labels: { kernel: 'old' } } } })] });
  await management.patch(cluster.here('ConfigMap', 'hcp-karpenter-rollout'), { data: { rollback: cluster.revision } });
  await until('the revision', async () => (await cluster.status()).revision === cluster.revision);
  await cluster.condition('ReplacementHealthy', 'Waiting');
  assert.equal(
    [(await guest.get(ref('NodePool', 'general'))).spec.template.metadata.labels.kernel, disruption.replaced],
    ['old', []],
  );
  await management.remove(hold);
  await finished(1);
});

test('outside its window no node goes, the tenant is told when, and an urgent change passes', async () => {
  const start = new Date(Date.now() + 6 * 3_600_000).toISOString().slice(11, 16);
  const { cluster, disruption, finished } = await withNodes(2, {
    replacement: { windows: [{ start, duration: '1h', timeZone: 'UTC' }] },
  });
  const { guest, management } = cluster;
  await cluster.release();
  assert.match((await cluster.condition('ReplacementHealthy', 'Waiting')).message, `T${start}:00`);
  await cluster.ready();
  const { data } = await until('the notice', async () => {
    const notice = await guest.get(ref('ConfigMap', 'kube-public/hcp-karpenter-nodes'));
    return notice.data.state === 'Waiting' && notice;
  });
  assert.equal(
    [data.release, data.nextWindow.slice(11, 16), data.howToDefer.includes(KEEP), disruption.replaced],
    ['4.18.3', start, true, []],
  );
  await until('the Event', async () =>
    (await guest.list(ref('Event', 'kube-public/'))).some(({ reason }) => reason === 'NodeReplacementPlanned'),
  );

  await management.patch(cluster.here('ConfigMap', 'hcp-karpenter-rollout'), { data: { urgent: cluster.revision } });
  await finished(2);
});

test('with guard: false no node is held, and a tenant hears that its boot fields were overwritten', async () => {
  const { cluster, disruption, releaseBad } = await withNodes(3, { replacement: { guard: false } });
  await releaseBad();
  await until('every node to go', () => disruption.replaced.length === 3);
  await cluster.guest.create(
    nodeClass('theirs', { spec: { userData: 'mine', amiFamily: 'AL2', amiSelectorTerms: [{ id: AMIS.next }] } }),
  );
  await until('the Event', async () =>
    (await cluster.guest.list(ref('Event', 'default/'))).some(({ reason }) => reason === 'BootFieldsOverwritten'),
  );
  assert.is((await cluster.status()).replacement, undefined);
});

test.run();
