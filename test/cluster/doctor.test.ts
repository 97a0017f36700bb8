// What only `doctor` can see. links.test.ts has the faults that `status` and the alerts name too.
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { karpenterTags, launchInstance } from '../support/aws.ts';
import { doctorArgs, provideNetwork, runDoctor } from '../support/doctor.ts';
import { cli, cliJson, merged } from '../support/fleet.ts';
import { running } from '../support/hosted.ts';
import { allowRequests, claimInstance, clientRequest, submit } from '../support/kubelet.ts';
import { suite } from '../support/suite.ts';

const test = suite('doctor', [...SERVER_PROGRAMS, 'soak']);
const linksOf = ({ failed }) => failed.map(({ link }) => link);

async function healthy() {
  const cluster = await running();
  await provideNetwork(cluster);
  return cluster;
}

test("calls a link unchecked when AWS is out of reach, or when only a dead agent's word speaks for it", async () => {
  const cluster = await healthy();
  const offline = await runDoctor(cluster, { AWS_ENDPOINT_URL: 'http://127.0.0.1:1' });
  assert.equal([offline.failed, offline.unchecked], [[], ['role', 'ami', 'subnets', 'security-groups', 'instances']]);

  const crd = ref('CustomResourceDefinition', 'nodepools.karpenter.sh');
  await cluster.agent.stop();
  await cluster.surroundings.change({ pods: { 'hcp-karpenter-operator': 'down' } });
  await cluster.guest.remove(crd);
  await cluster.guest.gone(crd);
  const dead = await runDoctor(cluster);
  assert.equal(linksOf(dead), ['agent', 'crds']);
  for (const link of ['active', 'boot-data', 'token', 'nodes-joining']) assert.ok(dead.unchecked.includes(link), link);
});

test('finds an instance without a claim, and a waiting request with the check that it fails', async () => {
  const cluster = await healthy();
  const stray = await launchInstance(karpenterTags(cluster.infraID));
  await allowRequests(cluster.guest);
  const csr = await submit(cluster.guest, { ...clientRequest(await claimInstance(cluster)), usages: ['server auth'] });
  const { code, stdout } = await cli(doctorArgs(cluster));
  assert.is(code, 1);
  assert.match(
    stdout,
    new RegExp(`fail +csrs +Pending for Karpenter's nodes: ${csr.metadata.name} \\(.*usages.*\\)\\.\n +Remedy: `),
  );
  assert.match(stdout, new RegExp(`fail +instances +Without a NodeClaim: ${stray.id}`));
});

test("warns of a boot pool that has left the fleet, but not of a probe's, another cluster's or one with nodes", async () => {
  const cluster = await healthy();
  const { management, name } = cluster;
  const { apiVersion } = cluster.controlPlane;
  const { metadata, spec } = await management.get(ref('NodePool', `clusters/${name}-karpenter`, apiVersion));
  const addPool = (poolName, labels, replicas = 0) =>
    management.create(
      merged(ref('NodePool', `clusters/${poolName}`, apiVersion), {
        metadata: { labels },
        spec: { ...spec, replicas },
      }),
    );
  const syncedLink = async () =>
    (await cliJson(doctorArgs(cluster))).clusters[0].links.find(({ link }) => link === 'synced');

  await addPool(`${name}-workers`);
  await addPool(`${name}-copied`, metadata.labels, 2);
  await addPool(`${name}-karpenter-probe-amd64`, metadata.labels);
  await addPool(`${name}-other-karpenter`, { ...metadata.labels, 'hcp-karpenter.dev/infra-id': 'other-x1' });
  assert.is((await syncedLink()).result, 'pass');

  await addPool(`${name}-karpenter-arm64`, metadata.labels);
  const { result, remedy } = await syncedLink();
  assert.equal([result, (await runDoctor(cluster)).code], ['warn', 0]);
  assert.ok(remedy.endsWith(`delete nodepools.hypershift.openshift.io ${name}-karpenter-arm64`), remedy);

  await management.kubectl(remedy.split('kubectl ')[1].split(' '));
  assert.is((await syncedLink()).result, 'pass');
});

test.run();
