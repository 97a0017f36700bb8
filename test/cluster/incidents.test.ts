// The questions of whoever is on call. Each incident is staged, and one command has to name its cause.
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { firingAlerts } from '../support/alerts.ts';
import { condition } from '../support/controller.ts';
import { runStatus } from '../support/doctor.ts';
import {
  cli,
  cliJson,
  classRef,
  fleet as fleetDocument,
  fleetDir,
  hostedCluster,
  merged,
  nodePool,
  objectsIn,
} from '../support/fleet.ts';
import { defer } from '../support/cleanup.ts';
import { REQUIRED_SPEC } from '../support/hosted.ts';
import { Karpenter } from '../support/karpenter.ts';
import { claimInstance, joinNode } from '../support/kubelet.ts';
import { reconciled } from '../support/reconcilers.ts';
import { render } from '../support/render.ts';
import { GOOD_RELEASE, RingedFleet } from '../support/ringed-fleet.ts';
import { BAD_RELEASE } from '../support/cloud.ts';
import { Disruption } from '../support/disruption.ts';
import { suite } from '../support/suite.ts';

const test = suite('incidents', [...SERVER_PROGRAMS, 'git', 'soak']);

const describe = ({ name, management }) => cli(['status', name, '--kubeconfig', management.kubeconfig()]);

const addPod = (guest, name, spec) =>
  guest.create({ ...ref('Pod', `default/${name}`), spec: { containers: [{ name: 'app', image: 'app' }], ...spec } });

/** An Event as Karpenter's recorder writes it. */
const report = (guest, involvedObject, reason, message, component = 'karpenter') =>
  guest.create({
    ...ref('Event', `default/${involvedObject.name}.${component}`),
    type: 'Warning',
    reason,
    message,
    involvedObject,
    source: { component },
    lastTimestamp: new Date().toISOString().replace(/\.\d+/, ''),
  });

test("pods are pending: status NAME gives Karpenter's reason and the pool's limit, and the cluster stays Ready", async () => {
  const cluster = await reconciled({ documents: [nodePool('general', { spec: { limits: { cpu: '3' } } })] });
  const { guest } = cluster;
  await guest.apply(ref('ServiceAccount', 'default/default'));
  await joinNode(guest, await claimInstance(cluster));
  const reason = 'Failed to schedule pod, all available instance types exceed limits for nodepool "general"';
  const waiting = Array.from({ length: 7 }, (_, i) => `web-${i}`);
  for (const name of [...waiting, 'placed']) {
    await addPod(guest, name, name === 'placed' ? { nodeName: 'elsewhere' } : {});
    const pod = { kind: 'Pod', namespace: 'default', name };
    await report(guest, pod, 'FailedScheduling', `${reason}\u001b[2J`);
    await report(guest, pod, 'FailedScheduling', '0/1 nodes are available', 'default-scheduler');
  }
  await until('the pods', async () => (await cluster.status()).backlog?.pendingPods?.count === waiting.length);
  const { code, stdout } = await describe(cluster);
  assert.match(stdout, `default/web-0: ${reason}`);
  assert.match(stdout, /and 2 more\n[^]*general: 1 nodes?, 2 of 3 vCPUs/);
  assert.equal([code, stdout.includes('\u001b'), stdout.split('\n').length <= 25], [0, false, true]);
  assert.is(await cluster.agent.metric('condition_warning{type="NothingStuck",reason="PodsUnplaced"}'), 1);

  for (const name of waiting) await guest.remove(ref('Pod', `default/${name}`));
  await cluster.condition('NothingStuck', 'NothingStuck');
});

test('a drifted node will not go: status NAME names the budget, and who drifted it', async () => {
  const cluster = await reconciled({ settings: { replacement: { guard: false } } });
  await cluster.guest.create(nodePool('tenants', { spec: { template: { spec: { nodeClassRef: classRef() } } } }));
  const node = await claimInstance(cluster, undefined, 'tenants');
  await joinNode(cluster.guest, node);
  await cluster.guest.setStatus(node.claim, { conditions: [condition('Drifted')] });
  const why = 'Pdb prevents pod evictions (PodDisruptionBudget=[shop/db])';
  await report(cluster.guest, { kind: 'Node', name: node.name }, 'DisruptionBlocked', why);
  await cluster.condition('NothingStuck', 'NodesBlocked');
  const { code, stdout } = await describe(cluster);
  assert.match(stdout, `${node.name}, drifted: ${why}`);
  assert.match(stdout, /Replacement: +1 node drifted for 0m, by the tenant's own edit/);
  assert.equal([code, await firingAlerts(await cluster.agent.metrics())], [0, []]);
});

test('a node has been draining for too long: status NAME names the budget and the pod, and an alert informs', async () => {
  const cluster = await reconciled();
  const { guest } = cluster;
  const node = await claimInstance(cluster);
  await joinNode(guest, node);
  await guest.apply(ref('ServiceAccount', 'default/default'));
  await addPod(guest, 'db-0', { nodeName: node.name });
  const budget = ref('PodDisruptionBudget', 'default/db');
  await guest.create({ ...budget, spec: { maxUnavailable: 0, selector: {} } });
  await guest.patch(node.claim, { metadata: { finalizers: ['karpenter.sh/termination'] } });
  await guest.remove(node.claim);
  await cluster.condition('NothingStuck', 'NodesStuck');
  const { code, stdout } = await describe(cluster);
  assert.match(
    stdout,
    `${node.name}, draining: the PodDisruptionBudget default/db allows no eviction of the pod default/db-0`,
  );
  assert.equal([code, await firingAlerts(await cluster.agent.metrics())], [0, ['NodeStuck']]);
});

test('nodes are being replaced: status says by whom, and which release each runs, which drifts none', async () => {
  const cluster = await reconciled({ settings: { replacement: { readySeconds: 60, settleSeconds: 600 } } });
  cluster.karpenter = await Karpenter.start(cluster);
  const disruption = await Disruption.start(cluster, { web: { replicas: 6 } });
  const releases = async () => (await cluster.status()).census?.releases.map(({ name, nodes }) => `${name} ${nodes}`);
  const first = await until('the release', async () => (await releases())?.find((each) => /^4.* 3$/.test(each)));
  const [old] = first.split(' ');
  const labels = (await disruption.nodes()).map(({ metadata }) => metadata.labels['hcp-karpenter.dev/release']);
  assert.equal([labels, cluster.karpenter.everDrifted.size], [[old, old, old], 0]);

  await cluster.release(undefined, '4.18.9');
  await until('the first new node', async () => (await releases()).join() === `${old} 2,4.18.9 1`);
  const { stdout } = await describe(cluster);
  assert.match(stdout, /Replacement: +2 nodes drifted for 0m, by a change from HyperShift or AWS/);
  assert.match(stdout, new RegExp(`Releases: +${old}: 2 nodes, \\d+ vCPUs; 4.18.9: 1 node`));
  assert.match(stdout, /Oldest node: +\S+, 0m old/);
  assert.is((await runStatus(cluster)).drift.cause, 'outside');
});

test("doctor needs no checkout, and the bootstrap's role lets it check all that an admin can", async () => {
  const cluster = await reconciled();
  const { management } = cluster;
  const gitops = { repoURL: 'https://git.example/fleet.git', argocd: {} };
  const role = objectsIn(render(fleetDocument({}, { gitops }), hostedCluster('a')), '/rbac/').one(
    'ClusterRole',
    'hcp-karpenter-doctor',
  );
  await management.apply(role);
  await management.apply(ref('ServiceAccount', 'default/on-call'));
  await management.apply({
    ...ref('ClusterRoleBinding', 'on-call'),
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: role.metadata.name },
    subjects: [{ kind: 'ServiceAccount', namespace: 'default', name: 'on-call' }],
  });
  const onCall = management.kubeconfig({ token: await management.token('default/on-call') });
  const results = async (kubeconfig, ...directory) => {
    const { clusters, stderr } = await cliJson([
      'doctor',
      ...directory,
      '--cluster',
      cluster.name,
      '--kubeconfig',
      kubeconfig,
    ]);
    assert.ok(clusters, stderr);
    return Object.fromEntries(clusters[0].links.map(({ link, result }) => [link, result]));
  };
  const asAdmin = await results(management.kubeconfig(), cluster.fleetDir);
  assert.equal(await results(onCall, cluster.fleetDir), asAdmin);
  const alone = await results(onCall);
  assert.equal(merged(alone, { synced: asAdmin.synced }), asAdmin);
  assert.equal(await results(onCall, fleetDir({ ...hostedCluster('broken'), spec: {} })), alone);
});

test('a rollout: status --fleet shows its position and its halt, and history and report tell how each change ended', async () => {
  const fleet = await RingedFleet.start(['canary', 'rest']);
  const [canary, rest] = fleet.clusters;
  const ask = (command, ...flags) =>
    cli([...command, fleetDir(...fleet.fleet()), ...flags], {
      env: { ...fleet.repo.env, KUBECONFIG: fleet.kubeconfig },
    });
  const status = () => ask(['status', '-l', `${canary.id}`, '--fleet']);
  await fleet.run();
  fleet.settings = { nodes: { release: GOOD_RELEASE } };
  const waiting = await status();
  assert.match(waiting.stdout, /True +canary .*waits its turn[^]*ROLLOUT \(under way\)/);
  assert.equal([waiting.code, /publish/.test(waiting.stdout)], [0, false]);

  fleet.settings = { nodes: { release: BAD_RELEASE } };
  fleet.rollout = { ...fleet.rollout, timeoutSeconds: 12 };
  assert.is((await fleet.run()).outcome, 'halted');
  const halted = await status();
  assert.match(halted.stdout, /ROLLOUT \(halted\)[^]*ClientCertificate/);
  assert.is(halted.code, 1);
  const page = await ask(['report'], '--format', 'markdown');
  assert.equal([page.code, /The rollout is halted/.test(page.stdout)], [1, true]);

  fleet.rollout = { ...fleet.rollout, timeoutSeconds: 60 };
  fleet.settings = { karpenter: { logLevel: 'debug' } };
  assert.is((await fleet.run()).outcome, 'completed');
  const { events } = JSON.parse((await ask(['history'], '--cluster', rest.name, '--json')).stdout);
  const { builds } = JSON.parse((await ask(['history'], '--json')).stdout);
  assert.equal(
    builds.map(({ build, rings }) => [build, rings.canary, rings.rest]),
    [
      [3, 'passed', 'passed'],
      [2, 'failed', '-'],
      [1, 'passed', 'passed'],
    ],
  );
  assert.equal(
    events.map(({ cluster, action, outcome, nodes }) => [cluster, action, outcome, nodes]),
    [
      [`local/${rest.id}`, 'changed', 'passed', 'kept'],
      [`local/${rest.id}`, 'added', 'published', 'kept'],
    ],
  );

  fleet.members = [canary];
  await fleet.management.apply(merged(rest.source, { spec: REQUIRED_SPEC }));
  defer(() => fleet.management.remove(rest.source));
  assert.match((await status()).stdout, new RegExp(`Not in the fleet: .*${rest.id}`));
});

test.run();
