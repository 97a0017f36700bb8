import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { newVpc } from '../support/aws.ts';
import { builtInDeployment } from '../support/cluster.ts';
import { cliJson, lifecycle, nodeClass, nodePool, objectsIn } from '../support/fleet.ts';
import { claimInstance, joinNode } from '../support/kubelet.ts';
import { Standalone } from '../support/standalone.ts';
import { rejects, suite } from '../support/suite.ts';

const test = suite('a standalone cluster', SERVER_PROGRAMS);
const named = (Name) => ({ tags: { Name } });

test('gets its class from the worker MachineSets, its nodes approved, and a clean bill from status and doctor', async () => {
  const cluster = await new Standalone().install();
  const { guest, infraID } = cluster;
  await cluster.machineSet('windows', { ami: { id: 'ami-0123' } }, { 'machine.openshift.io/os-id': 'Windows' });
  await cluster.machineSet(
    'infra',
    { ami: { id: 'ami-0456' } },
    { 'machine.openshift.io/cluster-api-machine-role': 'infra' },
  );
  const log = guest.audit();
  await cluster.startAgent({ inPod: true });
  await cluster.ready();
  await cluster.condition('BootDataValid', 'Verified');
  const { spec } = await cluster.follows();
  assert.equal(
    [spec.amiSelectorTerms, spec.instanceProfile, spec.subnetSelectorTerms, spec.securityGroupSelectorTerms, spec.tags],
    [
      [{ id: AMIS.amd64 }],
      `${infraID}-worker-profile`,
      [named(`${infraID}-private-a`), named(`${infraID}-private-b`)],
      [named(`${infraID}-node`)],
      { team: 'edge' },
    ],
  );
  await cluster.writeUserData('{"ignition":{"version":"3.4.0"}}');
  await cluster.follows();
  await joinNode(guest, await claimInstance(cluster));
  assert.equal(
    log().filter(
      ({ annotations, user }) =>
        annotations?.['authorization.k8s.io/decision'] === 'forbid' && user.username.includes('hcp-karpenter'),
    ),
    [],
  );

  await cluster.sync({ documents: [lifecycle({ logLevel: 'debug' }), nodePool('general')] });
  const { env } = (await guest.get(cluster.here('Deployment', 'hcp-karpenter'))).spec.template.spec.containers[0];
  assert.is(env.find(({ name }) => name === 'LOG_LEVEL').value, 'debug');

  const vpc = await newVpc();
  await Promise.all([vpc.subnet({ Name: `${infraID}-private-a` }), vpc.group(`${infraID}-node`)]);
  await until('the node to be counted', async () => (await cluster.status()).nodes);
  await until('the revision', async () => (await cluster.status()).revision === cluster.revision);
  const kube = ['--kubeconfig', guest.kubeconfig()];
  const [status, doctor] = await Promise.all([
    cliJson(['status', '-l', cluster.id, ...kube]),
    cliJson(['doctor', cluster.fleetDir, ...kube]),
  ]);
  assert.equal(
    status.clusters.map(({ id, ready, nodes }) => [id, ready, nodes]),
    [[cluster.id, true, 1]],
  );
  assert.equal([doctor.code, doctor.clusters[0].links.filter(({ result }) => result !== 'pass')], [0, []]);
});

test("in edition 2 every class takes the MachineSets' placement", async () => {
  const cluster = await new Standalone().install();
  const watched = { ...nodeClass('watched'), spec: { detailedMonitoring: true } };
  await cluster.sync({ settings: { nodes: { edition: 2 } }, documents: [...cluster.documents, watched] });
  await cluster.startAgent();
  const { spec } = await cluster.follows('watched');
  assert.equal(spec, { ...(await cluster.follows()).spec, detailedMonitoring: true });
});

test('reports MachineSets that disagree, until a setting picks one', async () => {
  const cluster = await new Standalone().install();
  await cluster.startAgent();
  await cluster.follows();
  await cluster.machineSet('b', { ami: { id: AMIS.next } });
  assert.match(
    (await cluster.condition('Ready', 'MachineSetsDisagree')).message,
    'worker-a and worker-b differ in ami',
  );
  assert.equal((await cluster.nodeClass()).spec.amiSelectorTerms, [{ id: AMIS.amd64 }]);
  await cluster.sync({ settings: { nodes: { machineSet: 'worker-b' } } });
  await until(
    "the chosen set's AMI",
    async () => (await cluster.nodeClass()).spec.amiSelectorTerms[0].id === AMIS.next,
  );
  await cluster.ready();
});

test("stands down for OpenShift's own operator, and drains like any other cluster", async () => {
  const cluster = await new Standalone().install();
  const { guest } = cluster;
  const replicas = async () => (await guest.get(cluster.here('Deployment', 'hcp-karpenter'))).spec.replicas;
  await cluster.startAgent();
  await cluster.ready();
  const theirs = await guest.create(builtInDeployment(cluster, 'karpenter-operator'));
  await cluster.condition('Ready', 'BuiltInKarpenter');
  assert.is(await replicas(), 0);
  await guest.remove(theirs);
  await until('Karpenter to be started again', replicas);
  await cluster.sync({ settings: { state: 'draining' } });
  await cluster.condition('Ready', 'Drained');
  assert.equal(await guest.list(ref('EC2NodeClass')), []);
});

test('has pods that pass Pod Security, and an agent with no right beyond its work', async () => {
  const cluster = await new Standalone().install();
  const { guest, namespace } = cluster;
  await guest.patch(ref('Namespace', namespace), {
    metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } },
  });
  for (const { metadata, spec } of objectsIn(cluster.tree, '/management/').filter(({ kind }) => kind === 'Deployment'))
    assert.ok(await guest.create({ ...cluster.here('Pod', metadata.name), spec: spec.template.spec }, 'dryRun=All'));
  const agent = guest.withToken(await guest.token(`${namespace}/hcp-karpenter-operator`));
  for (const kind of ['Secret', 'ConfigMap', 'ClusterRole', 'CustomResourceDefinition'])
    await rejects(agent.list(ref(kind)), '403');
  await rejects(agent.patch(ref('MachineSet', 'openshift-machine-api/worker-a'), {}), '403');
  await rejects(agent.remove(ref('Node', 'any')), '403');
  await rejects(agent.list(ref('Secret', 'openshift-machine-api/')), '403');
});

test.run();
