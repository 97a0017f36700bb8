import * as assert from 'uvu/assert';
import { inParallel } from '../../core/base/parallel.ts';
import { ref } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { start, until } from '../rig/process.ts';
import { clusters, SERVER_PROGRAMS } from '../rig/servers.ts';
import { defer } from '../support/cleanup.ts';
import { BIN, cli, cliJson, fleet, fleetDir, hostedCluster } from '../support/fleet.ts';
import { VERSION } from '../../core/contract/names.ts';
import { claimInstance, joinNode } from '../support/kubelet.ts';
import { reconciled } from '../support/reconcilers.ts';
import { suite } from '../support/suite.ts';

const test = suite('status', [...SERVER_PROGRAMS, 'soak']);

test('shows a cluster in one row, trusts no dead agent, and follows changes with --watch', async () => {
  const cluster = await reconciled({ cluster: { metadata: { labels: { suite: 'status' } } } });
  const args = ['status', '--kubeconfig', cluster.management.kubeconfig(), '--context', 'rig', '-l', 'suite=status'];
  await cluster.surroundings.change({ pods: { 'hcp-karpenter-operator': 'down' } });
  const dead = await cliJson(args);
  assert.equal(
    [dead.code, dead.clusters.map(({ id, ready, reason }) => [id, ready, reason])],
    [1, [[cluster.id, false, 'AgentDown']]],
  );

  await cluster.surroundings.change();
  await joinNode(cluster.guest, await claimInstance(cluster));
  await until('the node', async () => (await cluster.status()).vcpus);
  const { code, stdout } = await cli([...args, '-o', 'wide']);
  assert.equal(
    [code, stdout.split('\n', 2).map((line) => line.split(/ {2,}/))],
    [
      0,
      [
        [
          'CLUSTER',
          'READY',
          'RING',
          'RELEASE',
          'NODES',
          'OLD',
          'VCPUS',
          'CONTROL PLANE',
          'A MONTH',
          'KARPENTER',
          'AMI',
          'CLAIMS',
          'OLDEST',
          'TOKEN AGE',
          'AGENT',
          'GOING ON',
        ],
        [
          cluster.id,
          'True',
          '-',
          '4.18.3',
          '1',
          '0',
          '2',
          '4.18.3',
          'unknown',
          '1.14.1',
          AMIS.amd64,
          '1',
          '0m',
          '0m',
          VERSION,
        ],
      ],
    ],
  );

  assert.match(stdout, 'In all: 1 node of unknown price. That is an estimate');

  const watch = start(process.execPath, [BIN, ...args, '--watch']);
  defer(() => watch.stop());
  await until('the first table', () => watch.stdout.includes('True'));
  await cluster.writeSecret(cluster.secret, '');
  await until('the changed row', () => /False.*UserDataEmpty/.test(watch.stdout));
});

test('makes a few list calls for 1,000 clusters', ['stress'], async () => {
  const { guest } = clusters();
  await inParallel(
    Array.from({ length: 1000 }, (_, i) => `many-${i}`),
    16,
    async (namespace) => {
      await guest.create(ref('Namespace', namespace));
      await guest.create(ref('ConfigMap', `${namespace}/hcp-karpenter-status`));
    },
  );
  const log = guest.audit();
  const found = await cliJson(['status'], {
    env: { KUBECONFIG: guest.kubeconfig({ token: guest.server.operatorToken }) },
  });
  assert.is(found.clusters.filter(({ id }) => id.startsWith('many-')).length, 1000);
  const calls = await until('the audit log', () => log().length >= 3 && log());
  assert.ok(calls.length <= 8, `${calls.length} calls`);
  await inParallel(found.clusters, 16, ({ namespace }) =>
    guest.remove(ref('ConfigMap', `${namespace}/hcp-karpenter-status`)),
  );
});

test('status, import and doctor give one line and exit 2 for a cluster that they cannot use', async () => {
  const { management } = clusters();
  const dir = fleetDir(fleet(), hostedCluster('a'));
  await management.apply(ref('ServiceAccount', 'default/nobody'));
  const causes = [
    [['--kubeconfig', `${dir}/none`], /There is no kubeconfig at/],
    [['--kubeconfig', `${dir}/fleet.yaml`], /not a valid kubeconfig/],
    [['--kubeconfig', management.kubeconfig(), '--context', 'other'], /no context other. It has: rig/],
    [['--kubeconfig', management.kubeconfig(undefined, 'https://127.0.0.1:1')], /Cannot reach https:\/\/127.0.0.1:1/],
    [['--kubeconfig', management.kubeconfig({ token: 'wrong' })], /401/],
    [
      ['--kubeconfig', management.kubeconfig({ token: await management.token('default/nobody') })],
      /403.*cannot (list|get)/,
    ],
  ];
  for (const [flags, cause] of causes)
    for (const { code, stderr } of await Promise.all(
      [['status'], ['import', dir], ['doctor', dir]].map((command) => cli([...command, ...flags])),
    )) {
      assert.match(stderr, cause);
      assert.equal([code, stderr.trim().split('\n').length], [2, 1]);
    }
});

test.run();
