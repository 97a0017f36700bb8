// Breaks each link of the chain in turn. `status`, `doctor` and the alerts all have to name that link, and no other.
import * as assert from 'uvu/assert';
import { once } from '../../core/base/once.ts';
import { ref } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { firingAlerts } from '../support/alerts.ts';
import { THEIR_POLICY } from '../support/auto-node.ts';
import { ec2, refuse } from '../support/aws.ts';
import { defer } from '../support/cleanup.ts';
import { builtInDeployment } from '../support/cluster.ts';
import { provideNetwork, runDoctor, runStatus } from '../support/doctor.ts';
import { classRef, merged, nodeClass, nodePool, release } from '../support/fleet.ts';
import { synced } from '../support/hosted.ts';
import { newClaim, refusedClaim } from '../support/karpenter.ts';
import {
  ageLaunch,
  allowRequests,
  claimInstance,
  clientRequest,
  issued,
  joinNode,
  link,
  register,
  servingRequest,
  submit,
} from '../support/kubelet.ts';
import { answerJson, failure, faultyProxy, kubeProxy } from '../support/proxy.ts';
import { suite } from '../support/suite.ts';
import { classWebhook, protectedPod } from '../support/tenant.ts';

const test = suite('a broken link', [...SERVER_PROGRAMS, 'promtool', 'soak']);
const AGENT = 'hcp-karpenter-operator';
const DOCUMENTS = [nodePool('general')];

const shared = once(async () => {
  const cluster = await synced();
  await provideNetwork(cluster);
  const platform = { aws: { cloudProviderConfig: { vpc: cluster.vpc.id } } };
  await cluster.management.patch(cluster.controlPlane, { spec: { platform } });
  return cluster;
});

/** The file's one cluster, with whatever an earlier test broke mended. */
async function healthy() {
  const cluster = await shared();
  const { management, guest } = cluster;
  await management.remove(cluster.here('Deployment', 'karpenter'));
  await management.patch(cluster.controlPlane, { spec: { pausedUntil: null } });
  await Promise.all([
    provideNetwork(cluster),
    cluster.sync({ documents: DOCUMENTS }),
    cluster.writeKubeconfig(),
    guest.purge('CertificateSigningRequest'),
    guest.purge('NodeClaim'),
    guest.purge('Node'),
  ]);
  if (!cluster.agent || cluster.agent.code) await cluster.startAgent({ shared: true });
  await cluster.surroundings.change();
  await until('HyperShift to accept the NodePool', () => !cluster.surroundings.refused.size);
  await cluster.release();
  await cluster.follows();
  await until('the revision', async () => (await cluster.status()).revision === cluster.revision);
  await until('the agent itself to be ready', () => cluster.agent.metric('ready'));
  await cluster.ready();
  return cluster;
}

/** As the kubelet would: waits for the agent's readiness probe to fail, and marks its pod unavailable. */
async function failProbe({ agent, surroundings }) {
  await until('the probe to fail', async () => agent.code ?? (await agent.probe('/readyz')) === 503);
  // Other requests may fail a moment before the agent has found the cause.
  const cause = 'condition_failed{type="ManagementReachable",reason="ManagementUnreachable"}';
  await until('the metric', () => agent.code ?? agent.metric(cause));
  await surroundings.change({ pods: { [AGENT]: 'down' } });
}

/** What Karpenter then says of the default class. */
const classFails = ({ surroundings }, type, message) =>
  surroundings.change({ classFaults: { default: { type, reason: 'NotFound', message } } });

async function claimWithInstance(cluster) {
  await allowRequests(cluster.guest);
  const node = await claimInstance(cluster);
  return node;
}

/** Takes a pool with one node out of the fleet, and gives that node. */
async function retire(cluster, spec = {}) {
  await cluster.sync({ documents: [...DOCUMENTS, nodePool('old', { spec })] });
  await cluster.guest.exists(ref('NodePool', 'old'));
  const node = await claimInstance(cluster, undefined, 'old');
  await joinNode(cluster.guest, node);
  defer(() => ec2('TerminateInstances', { InstanceIds: [node.id] }));
  await cluster.sync({ documents: DOCUMENTS });
  return node;
}

/** Has the agent reach the guest through a proxy that answers some requests with an error. */
async function guestRefuses(cluster, code, isRefused) {
  const proxy = await kubeProxy(cluster.guest);
  proxy.intercept = (request, response) => isRefused(request) && answerJson(response, code, failure(code));
  await cluster.writeKubeconfig({ token: cluster.guest.server.operatorToken }, proxy.url);
  await until('the agent to use the proxy', () => proxy.requests.some(({ url }) => url.includes('ec2nodeclasses')));
}

/**
 * `link` is doctor's name for it; `condition` is the one that is False, unless the agent can no longer write it; `reason`
 * is what status shows. `cause` may give an environment for doctor, and `says` has to be in both commands' words.
 */
const BREAKS = {
  'the bundle has lost a key': {
    link: 'synced',
    condition: 'BundleApplied',
    reason: 'BundleInvalid',
    alert: 'BundleNotApplied',
    says: 'lost node-pools.yaml',
    cause: (cluster) =>
      cluster.management.patch(cluster.here('ConfigMap', 'hcp-karpenter-guest'), { data: { 'node-pools.yaml': null } }),
  },
  'the config is unreadable': {
    link: 'synced',
    condition: 'ConfigValid',
    reason: 'ConfigInvalid',
    alert: 'ConfigInvalid',
    async cause(cluster) {
      const configMap = await cluster.management.get(cluster.here('ConfigMap', AGENT));
      await cluster.management.patch(configMap, { data: { 'config.json': '{' } });
    },
  },
  "the agent's RoleBinding is deleted": {
    link: 'synced',
    reason: 'ManagementUnreachable',
    alert: 'ManagementUnreachable',
    says: 'RoleBinding',
    async cause(cluster) {
      await cluster.management.remove(cluster.here('RoleBinding', AGENT));
      await failProbe(cluster);
      // A new process does not have to sit out the backoff of every watch.
      defer(() => cluster.agent.stop());
    },
  },
  'the agent is dead': {
    link: 'agent',
    reason: 'AgentDown',
    alert: 'AgentNotReady',
    cause: (cluster) => cluster.agent.stop().then(() => failProbe(cluster)),
  },
  'the built-in Karpenter runs': {
    link: 'no-built-in',
    condition: 'Active',
    reason: 'BuiltInKarpenter',
    alert: 'StandingDown',
    cause: (cluster) => cluster.management.create(builtInDeployment(cluster, 'karpenter')),
  },
  'the cluster is paused, which pages nobody': {
    link: 'active',
    condition: 'Active',
    reason: 'Paused',
    cause: (cluster) => cluster.management.patch(cluster.controlPlane, { spec: { pausedUntil: 'true' } }),
  },
  'the cluster has been on hold for hours': {
    link: 'active',
    condition: 'Active',
    reason: 'OnHold',
    alert: 'HeldTooLong',
    says: 'Incident 7',
    async cause(cluster) {
      const hold = await cluster.management.create({
        ...cluster.here('ConfigMap', 'hcp-karpenter-hold'),
        data: { reason: 'Incident 7' },
      });
      defer(() => cluster.management.remove(hold));
    },
  },
  'the userData is empty': {
    link: 'boot-data',
    condition: 'BootDataValid',
    reason: 'UserDataEmpty',
    alert: 'BootDataInvalid',
    cause: (cluster) => cluster.writeSecret(cluster.secret, ''),
  },
  'HyperShift refuses the node release': {
    link: 'boot-data',
    condition: 'BootDataValid',
    reason: 'NodePoolRefused',
    alert: 'BootDataInvalid',
    says: '4.19.0 is newer than 4.18.3',
    async cause(cluster) {
      // Git is ahead of the control plane, which no check at render time can see.
      const { source } = cluster;
      cluster.source = merged(source, { spec: { release: { image: release('4.19.0') } } });
      await cluster.sync();
      cluster.source = source;
    },
  },
  'no payload can be built from the machine configs': {
    link: 'boot-data',
    condition: 'BootDataValid',
    reason: 'NodePoolRefused',
    alert: 'BootDataInvalid',
    says: 'invalid ignition version',
    cause: ({ surroundings }) => surroundings.change({ payloadError: 'invalid ignition version' }),
  },
  'the token is stale': {
    link: 'token',
    condition: 'TokenCurrent',
    reason: 'TokenStale',
    alert: 'TokenStale',
    cause: (cluster) => cluster.ageToken(8),
  },
  'the guest does not answer': {
    link: 'guest',
    condition: 'GuestReachable',
    reason: 'GuestUnreachable',
    alert: 'GuestUnreachable',
    cause: (cluster) => cluster.writeKubeconfig(undefined, 'https://127.0.0.1:1'),
  },
  "a tenant's pool has the name of the fleet's": {
    link: 'bundle',
    condition: 'BundleApplied',
    reason: 'NameTaken',
    alert: 'BundleNotApplied',
    says: 'NodePool/theirs',
    async cause(cluster) {
      const pool = await cluster.guest.create(nodePool('theirs'));
      defer(() => cluster.sync({ documents: DOCUMENTS }).then(() => cluster.guest.remove(pool)));
      await cluster.sync({ documents: [...DOCUMENTS, nodePool('theirs')] });
    },
  },
  "the guest refuses Karpenter's tokens, so that its Lease goes stale": {
    link: 'access',
    condition: 'AccessCurrent',
    reason: 'TokensRejected',
    alert: 'AccessBroken',
    async cause(cluster) {
      await guestRefuses(
        cluster,
        401,
        ({ headers }) => !headers.authorization.includes(cluster.guest.server.operatorToken),
      );
      await cluster.surroundings.change({ leaseStale: true });
    },
  },
  'the guest refuses writes to the class': {
    link: 'classes',
    condition: 'NodeClassesCurrent',
    reason: 'PatchFailed',
    alert: 'ClassesNotCurrent',
    async cause(cluster) {
      await guestRefuses(cluster, 422, ({ method, url }) => method === 'PATCH' && url.includes('ec2nodeclasses'));
      await cluster.rotate();
    },
  },
  "a tenant's webhook times out on each of nine classes": {
    link: 'classes',
    condition: 'NodeClassesCurrent',
    reason: 'PatchFailed',
    alert: 'ClassesNotCurrent',
    says: 'classes.tenant.example.com',
    async cause(cluster) {
      for (let i = 1; i < 9; i++) {
        const theirs = await cluster.guest.create(nodeClass(`tenant-${i}`));
        defer(() => cluster.guest.remove(theirs));
        await cluster.follows(theirs.metadata.name);
      }
      await classWebhook(cluster.guest);
      await cluster.rotate();
    },
  },
  'a CRD is stuck in deletion': {
    link: 'bundle',
    condition: 'BundleApplied',
    reason: 'DeletionStuck',
    alert: 'BundleNotApplied',
    says: 'nodeclaims.karpenter.sh',
    async cause({ guest }) {
      const claim = await guest.create(newClaim('held', { finalizers: ['karpenter.sh/termination'] }));
      const crd = await guest.get(ref('CustomResourceDefinition', 'nodeclaims.karpenter.sh'));
      await guest.remove(crd);
      defer(async () => {
        await guest.patch(claim, { metadata: { finalizers: null } });
        await until(
          'the new CRD',
          async () => (await guest.get(crd)).metadata.uid !== crd.metadata.uid && guest.list(ref('NodeClaim')),
        );
      });
    },
  },
  'Karpenter has no pod': {
    link: 'karpenter',
    condition: 'KarpenterAvailable',
    reason: 'NoAvailablePod',
    alert: 'Down',
    cause: ({ surroundings }) => surroundings.change({ pods: { 'hcp-karpenter': 'down' }, leaseStale: true }),
  },
  "Karpenter's rollout has stalled": {
    link: 'karpenter',
    condition: 'KarpenterAvailable',
    reason: 'RolloutStalled',
    alert: 'Down',
    says: 'timed out progressing',
    cause: ({ surroundings }) => surroundings.change({ pods: { 'hcp-karpenter': 'stalled' } }),
  },
  "Karpenter's Lease is stale": {
    link: 'karpenter',
    condition: 'KarpenterAvailable',
    reason: 'LeaseStale',
    alert: 'Down',
    cause: ({ surroundings }) => surroundings.change({ leaseStale: true }),
  },
  'the role cannot be assumed': {
    link: 'role',
    condition: 'NodePoolsReady',
    reason: 'NodeClassNotReady',
    alert: 'NodePoolsNotReady',
    says: 'AccessDenied',
    async cause(cluster) {
      const aws = await faultyProxy(process.env.AWS_ENDPOINT_URL);
      aws.intercept = (_, response) => refuse(response, 403, 'AccessDenied', true);
      await classFails(cluster, 'ValidationSucceeded', 'AccessDenied');
      return { env: { AWS_ENDPOINT_URL: aws.url } };
    },
  },
  'the AMI is deregistered': {
    link: 'ami',
    condition: 'NodePoolsReady',
    reason: 'NodeClassNotReady',
    alert: 'NodePoolsNotReady',
    says: 'ami-',
    async cause(cluster) {
      const { ImageId } = await ec2('CopyImage', {
        Name: 'brief',
        SourceImageId: AMIS.amd64,
        SourceRegion: 'us-east-1',
      });
      await cluster.release(ImageId);
      await cluster.follows();
      await ec2('DeregisterImage', { ImageId });
      await classFails(cluster, 'AMIsReady', `${ImageId} was not found`);
    },
  },
  'the subnet is deleted': {
    link: 'subnets',
    condition: 'NodePoolsReady',
    reason: 'NodeClassNotReady',
    alert: 'NodePoolsNotReady',
    says: /subnetSelector/i,
    async cause(cluster) {
      await ec2('DeleteSubnet', { SubnetId: cluster.subnet });
      delete cluster.subnet;
      await classFails(cluster, 'SubnetsReady', 'SubnetSelector did not match any Subnets');
    },
  },
  'the security group is deleted': {
    link: 'security-groups',
    condition: 'NodePoolsReady',
    reason: 'NodeClassNotReady',
    alert: 'NodePoolsNotReady',
    says: /securityGroupSelector/i,
    async cause(cluster) {
      await ec2('DeleteSecurityGroup', { GroupId: cluster.group });
      delete cluster.group;
      await classFails(cluster, 'SecurityGroupsReady', 'SecurityGroupSelector did not match any SecurityGroups');
    },
  },
  'Karpenter finds the class unusable': {
    link: 'class-ready',
    condition: 'NodePoolsReady',
    reason: 'NodeClassNotReady',
    alert: 'NodePoolsNotReady',
    says: 'no such profile',
    cause: (cluster) => classFails(cluster, 'InstanceProfileReady', 'no such profile'),
  },
  'a pool wants an architecture without an AMI': {
    link: 'pools-ready',
    condition: 'NodePoolsReady',
    reason: 'ArchitectureWithoutAMI',
    alert: 'NodePoolsNotReady',
    says: 'arm64',
    async cause({ guest }) {
      // No check at render time lets this through, so the pool is written into the bundle by hand.
      const requirements = [{ key: 'kubernetes.io/arch', operator: 'In', values: ['arm64'] }];
      const pool = await guest.apply(
        nodePool('arm', { spec: { template: { spec: { requirements } } } }),
        'fieldManager=hcp-karpenter',
      );
      defer(() => guest.remove(pool));
    },
  },
  'the subnets of a private cluster cannot be published': {
    link: 'private-link',
    condition: 'SubnetsPublished',
    reason: 'RequestFailed',
    alert: 'SubnetsNotPublished',
    async cause(cluster) {
      const { management, controlPlane, guest } = cluster;
      const access = (endpointAccess) =>
        management.patch(controlPlane, { spec: { platform: { aws: { endpointAccess } } } });
      const frozen = await management.create({ ...cluster.here('ConfigMap', 'karpenter-subnets'), immutable: true });
      defer(() => access('Public').then(() => management.remove(frozen)));
      await guest.setStatus(ref('EC2NodeClass', 'default'), { subnets: [{ id: cluster.subnet, zone: 'us-east-1a' }] });
      await access('Private');
    },
  },
  "EC2 refuses a launch, even in a tenant's pool": {
    link: 'nodes-joining',
    condition: 'NodesJoining',
    reason: 'TenantLaunchFailed',
    alert: 'NodesNotJoining',
    says: 'ec2:RunInstances',
    cause: ({ guest }) => refusedClaim(guest, 'tenant'),
  },
  'a client certificate fails a check': {
    link: 'csrs',
    condition: 'NodesJoining',
    reason: 'ClientCertificateMissing',
    alert: 'NodesNotJoining',
    says: 'the node exists already',
    async cause(cluster) {
      const node = await claimWithInstance(cluster);
      await register(cluster.guest, node);
      await submit(cluster.guest, clientRequest(node));
      await cluster.condition('CSRsHandled', 'SomeRefused');
      await ageLaunch(cluster.guest, node, 3);
    },
  },
  'a node has its certificate, and never registers': {
    link: 'nodes-joining',
    condition: 'NodesJoining',
    reason: 'NodeNotRegistered',
    alert: 'NodesNotJoining',
    async cause(cluster) {
      const node = await claimWithInstance(cluster);
      await issued(cluster.guest, await submit(cluster.guest, clientRequest(node)));
      await ageLaunch(cluster.guest, node, 11);
    },
  },
  'a serving certificate fails a check': {
    link: 'csrs',
    condition: 'NodesJoining',
    reason: 'ServingCertificateMissing',
    alert: 'NodesNotJoining',
    says: "an alternative name is not the instance's",
    async cause(cluster) {
      const node = await claimWithInstance(cluster);
      await register(cluster.guest, node);
      await link(cluster.guest, node);
      await submit(cluster.guest, servingRequest({ ...node, address: '10.9.9.9' }));
      await ageLaunch(cluster.guest, node, 3);
    },
  },
};

/** As BREAKS, for what leaves the cluster Ready. `condition` has the warning. */
const WARNINGS = {
  'a retiring pool has a budget of 0': {
    link: 'bundle',
    condition: 'BundleApplied',
    reason: 'RetirementStalled',
    alert: 'RetirementStalled',
    says: 'the disruption budget of old allows no node to go',
    cause: (cluster) =>
      retire(cluster, {
        template: { spec: { expireAfter: 'Never' } },
        disruption: { consolidateAfter: '0s', budgets: [{ nodes: '0' }] },
      }),
  },
  'a retiring pool has a pod that cannot be evicted': {
    link: 'bundle',
    condition: 'BundleApplied',
    reason: 'RetirementStalled',
    alert: 'RetirementStalled',
    says: 'PodDisruptionBudget default/ledger',
    cause: async (cluster) => protectedPod(cluster.guest, (await retire(cluster)).name),
  },
  "a class leaves Git while a tenant's pool uses it": {
    link: 'bundle',
    condition: 'BundleApplied',
    reason: 'ClassInUse',
    says: 'shared (by the pool theirs)',
    async cause(cluster) {
      await cluster.sync({ documents: [...DOCUMENTS, nodeClass('shared')] });
      await cluster.follows('shared');
      const pool = await cluster.guest.create(
        nodePool('theirs', { spec: { template: { spec: { nodeClassRef: classRef('shared') } } } }),
      );
      defer(() => cluster.guest.remove(pool).then(() => cluster.guest.gone(ref('EC2NodeClass', 'shared'))));
      await cluster.sync({ documents: DOCUMENTS });
      await cluster.condition('BundleApplied', 'ClassInUse');
      await cluster.rotate();
      await cluster.follows('shared');
    },
  },
  "a tenant makes a policy with AutoNode's name": {
    link: 'active',
    condition: 'Active',
    reason: 'AutoNodeObjectsIgnored',
    says: 'AutoNode',
    async cause({ guest }) {
      const resourceRules = [{ apiGroups: [''], apiVersions: ['*'], operations: ['CREATE'], resources: ['pods'] }];
      await guest.create({
        ...THEIR_POLICY,
        spec: { matchConstraints: { resourceRules }, validations: [{ expression: 'true' }] },
      });
      defer(() => guest.remove(THEIR_POLICY));
    },
  },
};

async function threeViews(cluster, env) {
  const metrics = cluster.agent.code ? undefined : await cluster.agent.metrics();
  const [status, doctor, alerts] = await Promise.all([
    runStatus(cluster),
    runDoctor(cluster, env),
    firingAlerts(metrics),
  ]);
  return { status, doctor, alerts };
}

test('the control: with none broken, all three are content', async () => {
  const { status, doctor, alerts } = await threeViews(await healthy());
  assert.equal(
    [status.code, doctor.code, doctor.failed, doctor.warned, doctor.unchecked, alerts],
    [0, 0, [], [], [], []],
  );
});

for (const [name, { link, condition, reason, alert, says, cause }] of Object.entries(BREAKS))
  test(`${name}: ${link}`, async () => {
    const cluster = await healthy();
    const { env } = (await cause(cluster)) ?? {};
    if (condition) await cluster.condition('Ready', reason);
    const { status, doctor, alerts } = await threeViews(cluster, env);
    const failing = status.conditions.filter((each) => each.status === 'False' && each.type !== 'Ready');
    assert.equal(
      {
        status: [status.code, status.reason, ...failing.map(({ type }) => type)],
        doctor: [doctor.code, ...doctor.failed.map((each) => each.link)],
        alerts,
      },
      { status: [1, reason, condition].filter(Boolean), doctor: [1, link], alerts: alert ? [alert] : [] },
    );
    for (const { remedy } of [...failing, ...doctor.failed]) assert.ok(remedy);
    if (says) for (const text of [status.message, doctor.failed[0].detail]) assert.match(text, says);
  });

for (const [name, { link, condition, reason, alert, says, cause }] of Object.entries(WARNINGS))
  test(`${name}: a warning of ${link}`, async () => {
    const cluster = await healthy();
    await cause(cluster);
    await until(says, async () => (await cluster.condition(condition, reason)).message.includes(says));
    await cluster.ready();
    const { status, doctor, alerts } = await threeViews(cluster);
    const warnings = status.conditions.filter(({ remedy }) => remedy).map((each) => each.reason);
    assert.equal(
      [status.code, warnings, doctor.warned, alerts, await cluster.finalizers()],
      [0, [reason], [link], alert ? [alert] : [], ['hcp-karpenter.dev/teardown']],
    );
  });

test.run();
