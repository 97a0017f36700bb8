import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { loadFleet } from '../../inventory/fleet.ts';
import { isWrite, ref } from '../rig/api.ts';
import { run, until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import {
  AutoNodeCluster,
  openshiftClass,
  startAgentUnderKills,
  startKarpenterOnAccess,
  THEIR_BINDING,
  THEIR_POLICY,
} from '../support/auto-node.ts';
import { builtInDeployment } from '../support/cluster.ts';
import {
  ACCOUNT,
  cliJson,
  fleet,
  merged,
  nodeClass,
  nodePool,
  objectsIn,
  readTree,
  release,
  writeFiles,
  yaml,
} from '../support/fleet.ts';
import { seeded, suite } from '../support/suite.ts';

const test = suite('adopting from AutoNode', SERVER_PROGRAMS);
const claimsOf = async ({ guest }) =>
  (await guest.list(ref('NodeClaim'))).filter(({ metadata }) => !metadata.deletionTimestamp);

test('keeps every node under random kills, and the drifted one drifted', ['stress'], async () => {
  const cluster = await AutoNodeCluster.start();
  const { guest, management } = cluster;
  // Edition 1 adds nothing to a class, so the classes can be compared with AutoNode's.
  writeFiles({ 'fleet.yaml': yaml(fleet({ nodes: { edition: 1 } })) }, cluster.dir);
  const {
    code,
    clusters: [adopted],
    error,
  } = await cluster.adopt('--pools');
  assert.equal([error, code, adopted.nodesKept, adopted.alreadyDrifted], [undefined, 0, 19, ['drifted']]);
  const before = await Promise.all(['default', 'dense'].map((name) => cluster.nodeClass(name)));

  const theirs = await management.create(builtInDeployment(cluster, 'karpenter'));
  await management.patch(ref('Namespace', cluster.namespace), { metadata: { labels: null } });
  const pod = await until('admission to see that the labels have gone', () =>
    management.create({ ...cluster.here('Pod', 'karpenter-5d9-x1'), spec: theirs.spec.template.spec }),
  );
  await cluster.syncDirectory();
  const endKills = await startAgentUnderKills(cluster, seeded());
  await cluster.condition('Active', 'BuiltInKarpenter');
  // Only AutoNode's finalizers keep this deletion from taking the class with it.
  await guest.remove(openshiftClass('dense'));
  await management.remove(theirs);
  await until('the wait for the pod', async () =>
    (await cluster.condition('Active', 'Adopting')).message.includes(pod.metadata.name),
  );
  assert.ok(await guest.get(THEIR_POLICY));
  await management.remove(pod);

  const karpenter = await startKarpenterOnAccess(cluster);
  const { result } = await until(
    'the report',
    async () => (await cluster.status()).adoption.result && (await cluster.status()).adoption,
  );
  const kills = await endKills();
  await cluster.ready();
  await karpenter.settled();
  assert.ok(kills >= 3, `${kills} kills`);
  assert.equal(
    [[...karpenter.everDrifted], await karpenter.drifted(), (await claimsOf(cluster)).length],
    [['drifted'], ['drifted'], 20],
  );
  assert.equal([result.nodesKept, result.nodesDrifted], [19, 1]);
  assert.match(
    (await cluster.condition('Active', 'Active')).message,
    /kept 19 nodes, and left 1 drifted. The cluster had no Karpenter for \d+ s/,
  );

  const withoutUserData = ({ metadata, spec }) => [metadata.uid, merged(spec, { userData: undefined })];
  const after = await Promise.all(['default', 'dense'].map((name) => cluster.nodeClass(name)));
  for (const { spec } of before) spec.securityGroupSelectorTerms.push({ name: `${cluster.infraID}-default-sg` });
  assert.equal(after.map(withoutUserData), before.map(withoutUserData));
  assert.equal(
    [await guest.get(THEIR_POLICY), await guest.get(THEIR_BINDING), await guest.get(openshiftClass('dense'))],
    [undefined, undefined, undefined],
  );
  assert.match(
    objectsIn(cluster.tree, 'node-pools')
      .map(({ data }) => data?.config)
      .join(),
    'podPidsLimit: 8192',
  );

  const edit = ['--kubeconfig', guest.kubeconfig(), 'label', '--overwrite', 'openshiftec2nodeclass/default'];
  await until('the warning', async () =>
    (await run('kubectl', [...edit, `edit=${Date.now()}`])).stderr.includes('has no effect'),
  );
  assert.is((await guest.get(openshiftClass('default'))).status.conditions[0].reason, 'Superseded');

  // The classes are now the fleet's in full: what leaves Git leaves them.
  const file = `adopted/${cluster.id}.yaml`;
  writeFiles(
    { [file]: readFileSync(join(cluster.dir, file), 'utf8').replace('  detailedMonitoring: true\n', '') },
    cluster.dir,
  );
  await cluster.syncDirectory();
  await until('a real change to drift its class', async () => (await karpenter.drifted()).length === 10);
});

test(
  'without adopt our Karpenter stays stopped; and the control, a plain switch, drifts all twenty',
  ['soak'],
  async () => {
    const cluster = await AutoNodeCluster.start();
    const { guest } = cluster;
    const log = guest.audit();
    await cluster.sync({ settings: { karpenter: { roleARN: `arn:aws:iam::${ACCOUNT}:role/x` } }, documents: [] });
    await cluster.startAgent();
    for (const removeLeftover of [
      () => guest.remove(THEIR_BINDING).then(() => guest.remove(THEIR_POLICY)),
      () =>
        Promise.all(
          ['default', 'dense'].map((name) =>
            guest.patch(ref('EC2NodeClass', name), { metadata: { ownerReferences: null } }),
          ),
        ),
    ]) {
      await cluster.agent.passes('mode');
      assert.match((await cluster.condition('Active', 'AutoNodeLeftovers')).remedy, 'adopt');
      assert.equal(
        [await cluster.access(), log().filter((each) => isWrite(each) && each.user.username === 'system:admin')],
        [undefined, []],
      );
      await removeLeftover();
    }
    const karpenter = await startKarpenterOnAccess(cluster);
    await until('every claim to drift', () => karpenter.everDrifted.size === 20);
  },
);

test('adopt says what would replace nodes or hold it up, changes only the directory, and nothing if it fails', async () => {
  const cluster = await AutoNodeCluster.start('v1beta1');
  const { guest, management, dir } = cluster;
  const patches = [
    {
      target: { kind: 'EC2NodeClass', name: 'dense' },
      merge: { spec: { securityGroupSelectorTerms: [{ name: 'other' }] } },
    },
  ];
  const overrides = `  overrides:\n    # Kept.\n    - { match: { name: ${cluster.name} }, settings: { monitoring: false } }\n`;
  const text = yaml(fleet({ patches, karpenter: { version: '1.9.2' } })) + overrides;
  writeFiles({ 'fleet.yaml': text, 'shared.yaml': yaml(nodeClass('dense')) }, dir);
  const untouched = readTree(dir);
  assert.match((await cluster.adopt()).error, 'also picks');
  assert.equal(readTree(dir), untouched);

  writeFiles({ 'shared.yaml': yaml(nodePool('default')) }, dir);
  await guest.setStatus(openshiftClass('default', 'v1beta1'), { releaseImage: release('4.18.1') });
  await guest
    .as('system:hosted-cluster-config', ['system:masters'])
    .create(nodeClass('theirs', { spec: { cpuOptions: { nestedVirtualization: 'enabled' } } }));
  const logs = [management.audit(), guest.audit()];
  const {
    code,
    error,
    clusters: [adopted] = [],
  } = await cliJson([
    'adopt',
    dir,
    '-l',
    cluster.id,
    '--kubeconfig',
    management.kubeconfig({ token: management.server.operatorToken }),
  ]);
  assert.ok(adopted, error);
  assert.equal([code, adopted.nodesKept, logs.flatMap((log) => log().filter(isWrite))], [1, 0, []]);
  assert.match(
    adopted.replacements.join('\n'),
    /^9 nodes: the class default boots .*4\.18\.1.*another AMI.\n10 nodes: .*dense another spec.securityGroupSelectorTerms/,
  );
  assert.match(
    adopted.obstacles.join('\n'),
    /both have a pool default.*\n.*1\.9\.2 would lose spec.cpuOptions of EC2NodeClass\/theirs/,
  );

  const written = readTree(dir);
  assert.ok(written['fleet.yaml'].includes('# Kept.'));
  const [{ roleARN, settings }] = loadFleet(dir).clusters;
  assert.equal(
    [roleARN.split('/')[1], settings.adopt, settings.nodes.instanceProfile, settings.nodes.architectures],
    ['auto-node', true, 'auto-node', ['amd64', 'arm64']],
  );
  await cluster.adopt();
  assert.equal(readTree(dir), written);
});

test.run();
