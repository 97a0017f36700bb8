import * as assert from 'uvu/assert';
import { once } from '../../base/once.ts';
import { ref } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { ec2, karpenterTags, launchInstance, newVpc, privateTags, refuse } from '../support/aws.ts';
import { builtInDeployment } from '../support/cluster.ts';
import { cli, cliJson } from '../support/fleet.ts';
import { running } from '../support/hosted.ts';
import { allowRequests, claimInstance, clientRequest, submit } from '../support/kubelet.ts';
import { faultyProxy } from '../support/proxy.ts';
import { suite } from '../support/suite.ts';

const test = suite('doctor', SERVER_PROGRAMS);
const CLASS = ref('EC2NodeClass', 'default');

const shared = once(async () => Object.assign(await running({ agent: { shared: true } }), { vpc: await newVpc() }));

/** The file's one cluster, with whatever an earlier test broke mended. */
async function healthy() {
  const cluster = await shared();
  const { management, guest, infraID, vpc } = cluster;
  if (cluster.agent.code) await cluster.startAgent({ shared: true });
  cluster.subnet ??= await vpc.subnet(privateTags(infraID));
  cluster.group ??= await vpc.group(`${infraID}-default-sg`);
  await management.remove(cluster.here('Deployment', 'karpenter'));
  await Promise.all([
    cluster.sync(),
    cluster.writeKubeconfig(),
    cluster.rotate(),
    guest.purge('CertificateSigningRequest'),
    guest.purge('NodeClaim'),
  ]);
  await management.patch(cluster.controlPlane, { spec: { pausedUntil: null } });
  await cluster.follows();
  await cluster.ready();
  await Promise.all([
    guest.setStatus(CLASS, READY),
    cluster.setAvailable('hcp-karpenter'),
    cluster.setAvailable('hcp-karpenter-operator'),
  ]);
  const args = ['doctor', cluster.fleetDir, '--kubeconfig', cluster.management.kubeconfig()];
  const examine = async (env) => {
    const { code, clusters } = await cliJson(args, { env });
    const having = (result) => clusters[0].links.filter((each) => each.result === result);
    return {
      code,
      failed: having('fail'),
      unchecked: having('unchecked').map(({ link }) => link),
      passed: having('pass').map(({ link }) => link),
    };
  };
  return Object.assign(cluster, { args, examine });
}

/** How to break each link. A break may give the environment to run in. */
const BREAKS = {
  synced: (cluster) =>
    cluster.management.patch(cluster.here('ConfigMap', 'hcp-karpenter-guest'), { data: { 'node-pools.yaml': null } }),
  agent: (cluster) => cluster.setAvailable('hcp-karpenter-operator', 0),
  'no-built-in': (cluster) => cluster.management.create(builtInDeployment(cluster, 'karpenter')),
  active: (cluster) =>
    cluster.management
      .patch(cluster.controlPlane, { spec: { pausedUntil: 'true' } })
      .then(() => cluster.condition('Active', 'Paused')),
  'boot-data': (cluster) =>
    cluster.writeSecret(cluster.secret, '').then(() => cluster.condition('BootDataValid', 'UserDataEmpty')),
  token: (cluster) => cluster.ageToken(8).then(() => cluster.condition('TokenCurrent', 'TokenStale')),
  guest: (cluster) =>
    cluster
      .writeKubeconfig(undefined, 'https://127.0.0.1:1')
      .then(() => cluster.condition('GuestReachable', 'GuestUnreachable')),
  async crds({ agent, guest }) {
    const crd = ref('CustomResourceDefinition', 'nodepools.karpenter.sh');
    await agent.stop();
    await guest.remove(crd);
    await guest.gone(crd);
  },
  karpenter: (cluster) => cluster.setAvailable('hcp-karpenter', 0),
  async role() {
    const aws = await faultyProxy(process.env.AWS_ENDPOINT_URL);
    aws.intercept = (_, response) => refuse(response, 403, 'AccessDenied', true);
    return { env: { AWS_ENDPOINT_URL: aws.url } };
  },
  async ami(cluster) {
    await cluster.agent.stop();
    await (await cluster.asKarpenter()).patch(CLASS, { spec: { amiSelectorTerms: [{ id: AMIS.arm64 }] } });
  },
  subnets: (cluster) => ec2('DeleteSubnet', { SubnetId: cluster.subnet }).then(() => delete cluster.subnet),
  'security-groups': (cluster) =>
    ec2('DeleteSecurityGroup', { GroupId: cluster.group }).then(() => delete cluster.group),
  'class-ready': ({ guest }) => guest.setStatus(CLASS, { conditions: [{ ...READY.conditions[0], status: 'False' }] }),
  async csrs(cluster) {
    await allowRequests(cluster.guest);
    await submit(cluster.guest, { ...clientRequest(await claimInstance(cluster)), usages: ['server auth'] });
  },
  instances: ({ infraID }) => launchInstance(karpenterTags(infraID)),
};

test('passes every link of a healthy cluster, and with AWS out of reach calls its links unchecked', async () => {
  const cluster = await healthy();
  const [well, offline] = await Promise.all([
    cluster.examine(),
    cluster.examine({ AWS_ENDPOINT_URL: 'http://127.0.0.1:1' }),
  ]);
  assert.equal(well, { code: 0, failed: [], unchecked: [], passed: Object.keys(BREAKS) });
  assert.equal([offline.failed, offline.unchecked], [[], ['role', 'ami', 'subnets', 'security-groups', 'instances']]);

  await BREAKS.subnets(cluster);
  assert.match(
    (await cli(cluster.args)).stdout,
    /fail +subnets +subnetSelectorTerms match nothing in: default\.\n +Remedy: Run hcp-karpenter aws tag/,
  );
  await BREAKS.agent(cluster);
  await until(
    "a dead agent's word not to count",
    async () => (await cluster.examine()).unchecked.join() === 'active,boot-data,token',
  );
});

for (const [link, damage] of Object.entries(BREAKS))
  test(`names the link ${link} first when it is broken`, async () => {
    const cluster = await healthy();
    const { code, failed } = await cluster.examine((await damage(cluster))?.env);
    assert.equal([code, failed[0]?.link, typeof failed[0]?.remedy], [1, link, 'string']);
  });

test.run();
