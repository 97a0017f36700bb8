// From fixed NodePools to Karpenter's nodes, and the commands that show both, on real API servers.
import { loadAll } from 'js-yaml';
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { start, until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { upstream } from '../rig/upstream.ts';
import { defer } from '../support/cleanup.ts';
import { condition } from '../support/controller.ts';
import { BIN, cli, cliJson, fleet, fleetDir, merged, readTree } from '../support/fleet.ts';
import { claimInstance, joinNode } from '../support/kubelet.ts';
import { reconciled } from '../support/reconcilers.ts';
import { render } from '../support/render.ts';
import { readerKubeconfig } from '../support/ringed-fleet.ts';
import { suite } from '../support/suite.ts';

const test = suite('fixed NodePools and nodes', SERVER_PROGRAMS);
const FIXED_LABEL = 'hypershift.openshift.io/nodePool';

function commandsOf(cluster) {
  const flags = ['--kubeconfig', cluster.management.kubeconfig()];
  const ofGuest = [...flags, '--target-kubeconfig', cluster.guest.kubeconfig()];
  return { id: `clusters/${cluster.source.metadata.name}`, flags, ofGuest };
}

test(
  "a NodePool as HyperShift's command line renders it becomes a pool that runs, and doctor names what cannot move",
  ['upstream'],
  async () => {
    const cluster = await reconciled();
    const { management, guest, source } = cluster;
    const { id, flags, ofGuest } = commandsOf(cluster);
    const sample = upstream('hypershift/samples/create-cluster-render.yaml').find((each) => each?.kind === 'NodePool');
    const spec = {
      clusterName: source.metadata.name,
      release: source.spec.release,
      nodeLabels: { team: 'web' },
      platform: { aws: { subnet: { id: 'subnet-0123456789abcdef0' } } },
    };
    const fixed = await management.create(merged(sample, { metadata: { name: 'web-us-east-1a' }, spec }));
    defer(() => management.remove(fixed));

    const dir = fleetDir(fleet(), source);
    const { code, clusters, error } = await cliJson(['convert', dir, ...flags]);
    assert.equal(
      [code, error, clusters?.[0].noEquivalent.map((text) => text.split(' ')[0])],
      [1, undefined, ['autoRepair']],
    );
    assert.is((await cli(['validate', dir, '--strict'])).code, 0);
    await cluster.sync({ documents: loadAll(readTree(dir)[`converted/${id}.yaml`]) });
    await until('the revision', async () => (await cluster.status()).revision === cluster.revision);
    await joinNode(guest, await claimInstance(cluster, undefined, 'web'));
    assert.equal((await management.get(fixed)).spec, fixed.spec);

    const node = await guest.create({
      ...ref('Node'),
      metadata: { name: 'fixed-1', labels: { [FIXED_LABEL]: 'web-us-east-1a', team: 'web' } },
    });
    await guest.apply(ref('ServiceAccount', 'default/default'));
    // The garbage collector takes a pod whose owner does not exist.
    const ownerOf = async (name) => {
      const labels = { app: name };
      const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image: 'app' }] } };
      const owner = await guest.create({
        ...ref('ReplicaSet', `default/${name}`, 'apps/v1'),
        spec: { replicas: 0, selector: { matchLabels: labels }, template },
      });
      defer(() => guest.remove(owner));
      return { apiVersion: 'apps/v1', kind: 'ReplicaSet', name, uid: owner.metadata.uid };
    };
    const podOf = async (name, nodeSelector) =>
      guest.create({
        ...ref('Pod'),
        metadata: { name, namespace: 'default', ownerReferences: [await ownerOf(name)] },
        spec: {
          nodeName: 'fixed-1',
          nodeSelector,
          terminationGracePeriodSeconds: 0,
          containers: [{ name: 'app', image: 'app' }],
        },
      });
    const pods = [
      await podOf('movable', { team: 'web', 'kubernetes.io/os': 'linux' }),
      await podOf('pinned', { [FIXED_LABEL]: 'web-us-east-1a' }),
    ];
    defer(() => Promise.all([node, ...pods].map((each) => guest.remove(each))));
    const { links } = (await cliJson(['doctor', '--cluster', id, ...ofGuest])).clusters[0];
    const { result, detail } = links.find(({ link }) => link === 'fixed-nodes');
    assert.equal(
      [result, detail],
      ['warn', `These could not move off the fixed nodes: ReplicaSet default/pinned (selects ${FIXED_LABEL}).`],
    );
    await until('the fixed node to be counted', async () => (await cluster.status()).fixedNodes);
    assert.match((await cli(['status', id, ...flags])).stdout, /Fixed nodes: +web-us-east-1a: 1 node/);
  },
);

test('nodes says what happens to each next, and status --min-release which lack a fix', async () => {
  const cluster = await reconciled();
  const { guest } = cluster;
  const { id, flags, ofGuest } = commandsOf(cluster);
  const [current, kept] = [await claimInstance(cluster), await claimInstance(cluster)];
  for (const node of [current, kept]) await joinNode(guest, node);
  const { nodeName } = (await guest.get(kept.claim)).status;
  await guest.patch(ref('Node', nodeName), {
    metadata: { labels: { role: 'db' }, annotations: { 'karpenter.sh/do-not-disrupt': 'true' } },
  });
  await guest.patch(kept.claim, { metadata: { labels: { 'node.kubernetes.io/instance-type': 'm5.large' } } });
  await guest.setStatus(kept.claim, { conditions: [condition('Initialized'), condition('Drifted')] });
  const all = await cliJson(['nodes', id, ...ofGuest]);
  assert.equal(all.nodes.map(({ next }) => next.split(';')[0]).sort(), [
    'blocked by its annotation karpenter.sh/do-not-disrupt',
    'current',
  ]);
  const { stdout, stderr } = await cli(['nodes', id, '-l', 'role=db', ...ofGuest]);
  assert.match(stdout, /^NODE .* NEXT\n\S+ +general +m5.large .* \$70 +blocked .*\n$/);
  assert.match(stderr, 'estimate');
  const gitops = { repoURL: 'https://git.example.com/fleet.git', argocd: {} };
  const reader = await readerKubeconfig(cluster.management, render(fleet({}, { gitops }), cluster.source));
  const asReader = await cli(['nodes', id, '--kubeconfig', reader]);
  assert.is(asReader.code, 2);
  assert.match(asReader.stderr, `to read the kubeconfig Secrets in ${cluster.namespace}. Or pass --target-kubeconfig.`);

  const watch = start(process.execPath, [BIN, 'nodes', id, '-l', 'role=db', '--watch', ...ofGuest]);
  defer(() => watch.stop());
  await until('the first table', () => watch.stdout.includes('blocked'));
  await guest.patch(ref('Node', nodeName), { metadata: { labels: { role: null } } });
  await until('the node to leave the list', () => watch.stdout.includes(`${nodeName}   removed`));

  await until('the census', async () => (await cluster.status()).census?.releases[0]?.nodes === 2);
  const behind = (...versions) =>
    cliJson(['status', id, ...versions.flatMap((each) => ['--min-release', each]), ...flags]);
  const [old, twice] = await Promise.all([behind('4.18.99', '4.20.9'), behind('4.18.1', '4.18.2')]);
  assert.equal([old.code, old.clusters[0].nodes, twice.code], [1, 2, 2]);
  assert.match(old.clusters[0].heldUpBy, /control plane has 4.18.\d+, and has to be upgraded first/);
});

test.run();
