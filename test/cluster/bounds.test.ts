// The settings `limits` and `policy`, and nodes that are not Ready, on a real API server.
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { firingAlerts } from '../support/alerts.ts';
import { condition } from '../support/controller.ts';
import { nodeClass, nodePool, picking } from '../support/fleet.ts';
import { Karpenter, newClaim } from '../support/karpenter.ts';
import { claimInstance, joinNode } from '../support/kubelet.ts';
import { reconciled } from '../support/reconcilers.ts';
import { rejects, suite } from '../support/suite.ts';

const test = suite('bounds', SERVER_PROGRAMS);
const GENERAL = nodePool('general', { spec: { limits: { cpu: '100' } } });
const TENANTS = nodePool('tenant', { spec: { limits: { cpu: '6' } } });

const refuses = (write, pattern) =>
  until(`a refusal like ${pattern}`, async () => {
    const message = await write().then(
      () => '',
      (error) => error.message,
    );
    if (message) assert.match(message, pattern);
    return message;
  });

test(
  'a burst in two pools stops at the limit, lowering it removes nothing, and without it the owners have their limits again',
  ['promtool'],
  async () => {
    const cluster = await reconciled({ settings: { limits: { cpu: 20 } }, documents: [GENERAL] });
    const { guest } = cluster;
    const karpenter = await Karpenter.start(cluster);
    const limits = async () => (await guest.list(ref('NodePool'))).map(({ spec }) => Number(spec.limits.cpu));
    const hasLimits = (wanted) => until(`the limits ${wanted}`, async () => String(await limits()) === wanted);
    const claims = async () => (await guest.list(ref('NodeClaim'))).length;
    await guest.create(TENANTS);
    await hasLimits('14,6');
    assert.equal([await karpenter.burst(), await karpenter.burst(), await claims()], [10, 0, 10]);
    const { status, message } = await cluster.condition('WithinBounds', 'ClusterLimitReached');
    assert.match(message, 'cpu 20 of 20');
    assert.is(status, 'True');
    await cluster.ready();
    assert.ok((await firingAlerts(await cluster.agent.metrics())).includes('ClusterAtLimit'));
    await until('the Event', async () =>
      (await guest.list(ref('Event', 'default/'))).some(({ reason }) => reason === 'ClusterLimitReached'),
    );

    await cluster.sync({ settings: { limits: { cpu: 8 } } });
    await until('the new limit', async () => (await cluster.status()).limits?.cpu.limit === 8);
    assert.equal([await karpenter.burst(), await claims()], [0, 10]);

    await cluster.sync({ settings: { limits: undefined } });
    await hasLimits('100,6');
    assert.equal((await guest.get(TENANTS)).metadata.annotations, undefined);
    await until('the cluster to grow again', () => karpenter.burst(1));
  },
);

test('a static pool gets one node to show their size, and then as many as the limit holds', ['soak'], async () => {
  const fixed = nodePool('fixed', { spec: { replicas: 10 } });
  const cluster = await reconciled({
    settings: { limits: { cpu: 13 }, karpenter: { featureGates: { StaticCapacity: true } } },
    documents: [fixed],
  });
  const { guest } = cluster;
  const hasLimits = (wanted) =>
    until(`the limits ${wanted}`, async () => JSON.stringify((await guest.get(fixed)).spec.limits ?? {}) === wanted);
  await hasLimits('{"nodes":"1"}');
  const claim = await until('the claim to be admitted', () =>
    guest.create(newClaim('first', { labels: { 'karpenter.sh/nodepool': 'fixed' } })).catch(() => false),
  );
  await guest.setStatus(claim, { capacity: { cpu: '4' } });
  await hasLimits('{"nodes":"3"}');
  await cluster.sync({ settings: { limits: undefined } });
  await hasLimits('{}');
  assert.is((await guest.get(fixed)).spec.replicas, 10);
});

test("a tenant's engine that keeps putting its limit back is named, and does not win", ['soak'], async () => {
  const cluster = await reconciled({ settings: { limits: { cpu: 4 } }, documents: [GENERAL] });
  const { guest } = cluster;
  const isLowered = () => until('its share', async () => (await guest.get(TENANTS)).spec.limits.cpu === '2');
  const sync = () => guest.apply(TENANTS, 'fieldManager=tenant&force=true');
  // The first of these creates the pool, and each of the others takes the field back.
  for (let times = 0; times < 4; times++) {
    await sync();
    await isLowered();
  }
  assert.match(
    (await cluster.condition('WithinBounds', 'LimitContested')).message,
    'spec.limits.cpu of NodePool/tenant',
  );
  await sync();
  await isLowered();
  await cluster.ready();
});

test('with the agent down, a new pool and a pool whose limit was raised launch nothing', async () => {
  const cluster = await reconciled({ settings: { limits: { cpu: 4 } }, documents: [GENERAL] });
  const { guest } = cluster;
  const karpenter = await Karpenter.start(cluster);
  await until('the share', async () => (await guest.get(GENERAL)).spec.limits.cpu === '4');
  await cluster.agent.stop();
  await guest.create(TENANTS);
  await guest.patch(GENERAL, { spec: { limits: { cpu: '1000' } } });
  const claimIn = (pool) => () =>
    guest.call('POST', '/apis/karpenter.sh/v1/nodeclaims?dryRun=All', {
      ...ref('NodeClaim'),
      metadata: { name: 'trial', labels: { 'karpenter.sh/nodepool': pool } },
      spec: { nodeClassRef: GENERAL.spec.template.spec.nodeClassRef, requirements: [] },
    });
  for (const pool of ['general', 'tenant']) await refuses(claimIn(pool), /This cluster has a limit/);
  assert.is(await karpenter.burst(), 0);
});

test("the policy refuses a tenant's new spec in words that say what to change, and lets an old one be", async () => {
  const lax = { requireIMDSv2: false, requireEncryption: false, allowPublicIP: true };
  const cluster = await reconciled({ settings: { policy: lax }, documents: [GENERAL] });
  const { guest } = cluster;
  const classWith = (name, spec) =>
    nodeClass(name, { spec: { amiFamily: 'Custom', amiSelectorTerms: [{ id: 'ami-0123456789abcdef0' }], ...spec } });
  const disks = (encrypted) => ({
    blockDeviceMappings: [{ deviceName: '/dev/xvda', ebs: { volumeSize: '120Gi', encrypted } }],
  });
  const old = await until('the class to be admitted', () =>
    guest.create(classWith('old', disks(false))).catch(() => false),
  );
  const poolWith = (...requirements) => nodePool('new', { spec: { template: { spec: { requirements } } } });
  const among = (key, ...values) => ({ key, operator: 'In', values });
  const onDemand = among('karpenter.sh/capacity-type', 'on-demand');
  const families = (...values) => among('karpenter.k8s.aws/instance-family', ...values);
  const requirements = [families('m7i'), onDemand];
  await cluster.sync({
    settings: {
      policy: {
        requireIMDSv2: undefined,
        requireEncryption: undefined,
        allowPublicIP: undefined,
        instanceTypes: ['m7*'],
        capacityTypes: ['on-demand'],
      },
    },
    documents: [nodePool('general', { spec: { template: { spec: { requirements } } } })],
  });
  const tried = (object) => () => guest.apply(object, 'fieldManager=tenant&dryRun=All');
  await refuses(tried(classWith('new', disks(false))), /ebs.encrypted: true/);
  await refuses(tried(poolWith(onDemand)), /Only the instance types m7\*/);
  const refused = [
    [classWith('new', {}), /ebs.encrypted: true/],
    [classWith('new', { ...disks(true), metadataOptions: { httpTokens: 'optional' } }), /httpTokens to required/],
    [classWith('new', { ...disks(true), associatePublicIPAddress: true }), /associatePublicIPAddress to false/],
    [poolWith(families('m7i', 'p5'), onDemand), /Only the instance types/],
    [poolWith(among('karpenter.k8s.aws/instance-category', 'm'), onDemand), /Only the instance types/],
    [poolWith(families('m7i')), /Only the capacity types on-demand/],
  ];
  for (const [object, pattern] of refused) await rejects(tried(object)(), pattern);
  for (const object of [classWith('new', disks(true)), poolWith(families('m7i', 'm7g'), onDemand)])
    await tried(object)();

  assert.match(
    (await cluster.condition('WithinBounds', 'PolicyBroken')).message,
    'EC2NodeClass/old (requireEncryption)',
  );
  await cluster.rotate();
  await cluster.ready();
  await guest.patch(old, { metadata: { labels: { team: 'a' }, finalizers: null } });
  await rejects(guest.patch(old, { spec: { detailedMonitoring: true } }), /encrypted/);
  await guest.remove(old);
});

test("a team's own admission policy reaches the guest, and leaves it with its file", async () => {
  const common = (kind) => ({
    ...ref(kind, 'team', 'admissionregistration.k8s.io/v1'),
    metadata: { name: 'team', ...picking('*').metadata },
  });
  const resourceRules = [
    { apiGroups: ['karpenter.sh'], apiVersions: ['*'], operations: ['CREATE'], resources: ['nodepools'] },
  ];
  const validations = [{ expression: "object.metadata.name != 'tenant'", message: 'Choose a better name.' }];
  const own = [
    { ...common('ValidatingAdmissionPolicy'), spec: { matchConstraints: { resourceRules }, validations } },
    { ...common('ValidatingAdmissionPolicyBinding'), spec: { policyName: 'team', validationActions: ['Deny'] } },
  ];
  const cluster = await reconciled({ documents: [GENERAL, ...own] });
  await refuses(() => cluster.guest.apply(TENANTS, 'fieldManager=tenant&dryRun=All'), /Choose a better name/);
  await cluster.sync({ documents: [GENERAL] });
  for (const object of own) await cluster.guest.gone(object);
});

test(
  'a node that is not Ready is named, with its condition and the replacement that it blocks',
  ['promtool'],
  async () => {
    const cluster = await reconciled({ documents: [GENERAL] });
    const { guest } = cluster;
    const node = await claimInstance(cluster);
    await joinNode(guest, node);
    const { nodeName } = (await guest.get(node.claim)).status;
    await guest.setStatus(node.claim, { conditions: [condition('Initialized'), condition('Drifted')] });
    await guest.setStatus(ref('Node', nodeName), {
      conditions: [condition('Ready', { status: 'Unknown', reason: 'NodeStatusUnknown' })],
    });
    const backlog = await until('the node to be counted', async () => {
      const now = (await cluster.status()).backlog;
      return now?.spentBudgets && now;
    });
    assert.equal([backlog.unreadyNodes.count, backlog.spentBudgets], [1, ['general']]);
    assert.match(JSON.stringify(backlog.unreadyNodes), /Ready is Unknown since 20.*NodeStatusUnknown/);
    await until('the alert', async () => (await firingAlerts(await cluster.agent.metrics())).includes('NodesNotReady'));
    await guest.setStatus(ref('Node', nodeName), { conditions: [condition('Ready')] });
    await until('the warning to end', async () => !(await cluster.status()).backlog?.unreadyNodes);
  },
);

test.run();
