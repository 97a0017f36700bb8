// One run for several management clusters. The guest's API server plays the second.
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { managementCrds } from '../rig/upstream.ts';
import { defer } from '../support/cleanup.ts';
import { provideNetwork } from '../support/doctor.ts';
import { cli, cliJson, fleet, fleetDir, hostedCluster, merged, nodePool, writeFiles } from '../support/fleet.ts';
import { REQUIRED_SPEC } from '../support/hosted.ts';
import { reconciled } from '../support/reconcilers.ts';
import { suite } from '../support/suite.ts';

const test = suite('several management clusters', [...SERVER_PROGRAMS, 'soak']);

/** A kubeconfig with a context for each of these servers, under its name. */
function kubeconfigOf(servers) {
  const parts = Object.entries(servers).map(([name, text]) => JSON.parse(text.replaceAll('"rig"', `"${name}"`)));
  const all = (key) => parts.flatMap((part) => part[key]);
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: all('clusters'),
    users: all('users'),
    contexts: all('contexts'),
  };
  return `${writeFiles({ kubeconfig: JSON.stringify(config) })}/kubeconfig`;
}

test('import, status and doctor cover them all, tell namesakes apart, and report the one that does not answer', async () => {
  const cluster = await reconciled({ cluster: { metadata: { labels: { suite: 'contexts' } } } });
  const { management, guest, name } = cluster;
  await provideNetwork(cluster);
  const crd = managementCrds('2026-08').find(({ spec }) => spec.names.kind === 'HostedCluster');
  await guest.establish([crd]);
  defer(() => guest.remove(crd).then(() => guest.gone(crd)));
  await guest.apply(ref('Namespace', 'clusters'));
  const live = merged(cluster.source, { spec: REQUIRED_SPEC });
  await management.create(live);
  defer(() => management.remove(live));
  await guest.create(merged(live, { spec: { infraID: 'namesake' } }));

  const down = management.kubeconfigText(undefined, 'https://127.0.0.1:1');
  const flags = [
    '--kubeconfig',
    kubeconfigOf({ one: management.kubeconfigText(), two: guest.kubeconfigText(), three: down }),
  ];
  const far = hostedCluster('far', {
    metadata: { labels: { suite: 'contexts' }, annotations: { 'hcp-karpenter.dev/management-cluster': 'south' } },
  });
  const dir = fleetDir(
    fleet(
      { ...cluster.settings, allow: ['shared-role', 'spot-without-queue', 'no-limit'] },
      { gitops: { contexts: { local: 'one', west: 'two', south: 'three' } } },
    ),
    far,
    nodePool('general'),
  );
  const names = [`local/clusters/${name}`, `west/clusters/${name}`];

  const imported = await cliJson(['import', dir, '-l', 'suite=contexts', ...flags]);
  assert.ok(imported.clusters, imported.error);
  assert.equal(
    imported.clusters.map((each) => [each.cluster, each.action]),
    names.map((each) => [each, 'added']),
  );
  assert.equal([imported.code, imported.unreachable.map(({ managementCluster }) => managementCluster)], [1, ['south']]);
  const again = await cliJson(['import', dir, '-l', 'suite=contexts', '--management-cluster', 'west', ...flags]);
  assert.equal([again.code, again.clusters.map(({ action }) => action)], [0, ['unchanged']]);

  const [status, doctor, waited] = await Promise.all([
    cliJson(['status', '--fleet', dir, '-l', 'suite=contexts', ...flags]),
    cliJson(['doctor', dir, ...flags]),
    cliJson(['status', '--fleet', dir, '-l', 'clusters/far', '--wait', '1', ...flags]),
  ]);
  assert.ok(status.clusters, status.error);
  assert.equal(
    status.clusters.map(({ id, reason }) => [id, reason]),
    [
      ['clusters/far', 'ManagementClusterUnreachable'],
      [names[0], 'Ready'],
      [names[1], 'NotSynced'],
    ],
  );
  const firstFailure = Object.fromEntries(
    doctor.clusters.map(({ id, links }) => [id, links.find(({ result }) => result === 'fail')?.link]),
  );
  assert.equal(firstFailure, { 'clusters/far': 'management-cluster', [names[0]]: undefined, [names[1]]: 'synced' });
  assert.equal([status.code, doctor.code, waited.code], [1, 1, 1]);
});

test('hold and resume reach every management cluster, go on past one that does not answer, and count confirmations', async () => {
  const cluster = await reconciled();
  const { management, guest, id } = cluster;
  const down = management.kubeconfigText(undefined, 'https://127.0.0.1:1');
  const kubeconfig = kubeconfigOf({ one: management.kubeconfigText(), two: guest.kubeconfigText(), three: down });
  const broken = { ...hostedCluster('broken'), spec: {} };
  const dir = fleetDir(fleet({}, { gitops: { contexts: { south: 'three', local: 'one', west: 'two' } } }), broken);
  const held = await cliJson(['hold', id, '--reason', 'Incident', '--fleet', dir, '--kubeconfig', kubeconfig]);
  assert.equal(
    [
      held.code,
      held.clusters,
      held.unreachable.map(({ managementCluster }) => managementCluster),
      (await cluster.status()).hold.reason,
    ],
    [1, [{ id, managementCluster: 'local', agentAlive: true, confirmed: true }], ['south'], 'Incident'],
  );
  const { code, stdout } = await cli([
    'resume',
    id,
    '--context',
    'two',
    '--context',
    'one',
    '--kubeconfig',
    kubeconfig,
  ]);
  assert.equal(
    [code, stdout, (await cluster.status()).hold],
    [0, `Resumed one/${id}\nIn all: 1 cluster, confirmed by 1 agent.\n`, undefined],
  );
});

test.run();
