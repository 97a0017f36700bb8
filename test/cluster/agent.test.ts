import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { isWrite, ref } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { freePort, until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { IMAGE, nodeClass, writeFiles } from '../support/fleet.ts';
import { Hosted, running, synced } from '../support/hosted.ts';
import { claimInstance, joinNode } from '../support/kubelet.ts';
import { rejects, suite } from '../support/suite.ts';

const test = suite('the agent', SERVER_PROGRAMS);
const claimsOf = (token) => JSON.parse(Buffer.from(token.split('.')[1], 'base64url'));

test('fills a guest that has nothing, and follows a rotation on every class', async () => {
  const cluster = await synced();
  const { guest } = cluster;
  await guest.remove(ref('ServiceAccount', 'kube-system/karpenter'));
  for (const crd of await guest.list(
    ref('CustomResourceDefinition'),
    'labelSelector=app.kubernetes.io/managed-by=hcp-karpenter',
  )) {
    await guest.remove(crd);
    await guest.gone(crd);
  }
  const refusals = cluster.management.audit();
  const agent = await cluster.startAgent();
  await cluster.ready();
  const { spec } = await cluster.follows();
  assert.equal(
    [spec.amiFamily, spec.amiSelectorTerms, spec.instanceProfile],
    ['Custom', [{ id: AMIS.amd64 }], `${cluster.infraID}-worker`],
  );
  assert.ok(await guest.get(ref('NodePool', 'general')));

  const before = await guest.create(nodeClass('tenant', { spec: { tags: { own: 'yes' }, userData: 'placeholder' } }));
  await cluster.rotate();
  await cluster.follows();
  const after = await cluster.follows('tenant');
  assert.equal(after.spec, {
    ...before.spec,
    userData: cluster.userData,
    amiFamily: 'Custom',
    amiSelectorTerms: [{ id: AMIS.amd64 }],
  });

  await cluster.condition('BootDataValid', 'Verified');
  assert.equal((await cluster.status()).amis, { amd64: AMIS.amd64 });
  assert.equal(
    [await agent.probe('/healthz'), await agent.probe('/readyz'), await agent.probe('/other')],
    [200, 200, 404],
  );
  assert.is(await agent.metric('ready'), 1);
  assert.equal(
    refusals().filter(({ responseStatus }) => responseStatus.code === 403),
    [],
  );
  assert.ok((await cluster.management.list(cluster.here('Event'))).some(({ reason }) => reason === 'Ready'));

  const access = await cluster.access();
  assert.is((await agent.stop('SIGTERM')).code, 0);
  assert.ok(agent.logs().every(({ level, time, msg }) => level && time && msg));
  const tokens = cluster.issued.map((text) => /Bearer ([^"]+)/.exec(text)[1]);
  for (const secret of [...tokens, access.token, access['guest-token'], 'PRIVATE KEY'])
    assert.not.match(agent.stderr + JSON.stringify(await cluster.status()), secret);
  assert.equal(await cluster.finalizers(), ['hcp-karpenter.dev/teardown']);
});

test('writes nothing while idle, after a restart, or with a second agent beside it', async () => {
  const cluster = await running();
  await cluster.surroundings.change({ leaseLasts: true });
  await cluster.condition('BootDataValid', 'Verified');
  await until('the Event', async () =>
    (await cluster.management.list(cluster.here('Event'))).some(({ reason }) => reason === 'Ready'),
  );
  // These come after Ready, and on a busy machine long after.
  await until('the rest of the status', async () => {
    const { revision, census, conditions } = await cluster.status();
    return revision === cluster.revision && census && conditions.every(({ status }) => status === 'True');
  });
  await cluster.agent.passes('status');
  const logs = [cluster.management.audit(), cluster.guest.audit()];
  // A watch has only a little longer than this to open. If a busy machine misses that, the agent rightly reports it.
  const agents = [cluster.agent, await cluster.startAgent({ args: ['--watch-timeout', '8'] })];
  await until('the second agent', () => agents[1].metric('ready'));
  const renewed = () =>
    logs[1]().filter(({ verb, objectRef }) => verb === 'watch' && objectRef.resource === 'nodeclaims');
  await until('its watches to be renewed twice', () => renewed().length >= 2);
  for (const agent of agents) await agent.passes('node-classes');
  assert.equal(
    logs.flatMap((log) =>
      log()
        .filter(isWrite)
        .map(({ requestURI }) => requestURI),
    ),
    [],
  );
});

test('gives Karpenter a kubeconfig and a token for its own account, and no more rights than it needs', async () => {
  const cluster = await running();
  const access = await cluster.access();
  const { sub, aud } = claimsOf(access.token);
  assert.equal([sub, aud], ['system:serviceaccount:kube-system:karpenter', ['openshift']]);
  const kubeconfig = join(writeFiles(access), 'kubeconfig');
  const kubectl = (...args) => cluster.guest.kubectl(['--kubeconfig', kubeconfig, ...args]);
  assert.match(await kubectl('get', 'nodepools.karpenter.sh'), 'general');
  assert.is(await kubectl('auth', 'can-i', 'update', 'leases/karpenter-leader-election'), 'yes');
  await rejects(kubectl('get', 'secrets'), 'Forbidden');
});

test("renews Karpenter's access when it is deleted, half spent, or its account is made anew", async () => {
  const cluster = await running();
  const secret = cluster.here('Secret', 'hcp-karpenter-access');
  const works = () => until('a token that works', async () => (await cluster.asKarpenter()).list(ref('NodePool')));
  await cluster.management.remove(secret);
  await works();

  const now = Date.now() / 1000;
  const aged = Buffer.from(
    JSON.stringify({ ...claimsOf((await cluster.access()).token), iat: now - 7300, exp: now + 7100 }),
  ).toString('base64url');
  await cluster.management.patch(secret, { stringData: { token: `e30.${aged}.x` } });
  await until('a fresh token', async () => claimsOf((await cluster.access()).token).exp > now + 14_000);

  const account = ref('ServiceAccount', 'kube-system/karpenter');
  await cluster.guest.remove(account);
  const { metadata } = await cluster.guest.exists(account);
  await until(
    'a token of the new account',
    async () => claimsOf((await cluster.access()).token)['kubernetes.io'].serviceaccount.uid === metadata.uid,
  );
  await works();
});

test('waits for a control plane that is not up, and follows its kubeconfig as it rotates', async () => {
  const cluster = new Hosted();
  await Promise.all([cluster.emptyGuest(), cluster.createControlPlane()]);
  await cluster.sync();
  const agent = await cluster.startAgent();
  assert.match((await cluster.condition('Ready', 'GuestUnreachable')).message, `${cluster.infraID}-kubeconfig`);
  assert.is(await agent.probe('/readyz'), 200);
  await cluster.writeKubeconfig(undefined, `https://127.0.0.1:${await freePort()}`);
  await until('the refused connection', async () =>
    (await cluster.condition('Ready', 'GuestUnreachable')).message.includes('ECONNREFUSED'),
  );
  await cluster.writeKubeconfig();
  await cluster.condition('Ready', 'UserDataMissing');
  await cluster.release();
  await cluster.ready();

  const log = cluster.guest.audit();
  await cluster.writeKubeconfig(cluster.guest.server.nextAdmin);
  await until('the new certificate to be used', () => log().some(({ user }) => user.username === 'next-admin'));
  await cluster.rotate();
  await cluster.follows();
  await until('a write with it', () => log().some((entry) => isWrite(entry) && entry.user.username === 'next-admin'));
  assert.equal(
    agent.logs().filter(({ level }) => level === 'error'),
    [],
  );
});

test('takes the guest kubeconfig from a file, and needs no access Secret with the token minter', async () => {
  const cluster = await synced({
    settings: {
      karpenter: { credentials: 'tokenMinter' },
      images: { controlPlaneOperator: 'registry.example.com/cpo:1' },
    },
  });
  await cluster.management.remove(cluster.here('Secret', `${cluster.infraID}-kubeconfig`));
  await cluster.startAgent({ args: ['--target-kubeconfig', cluster.guest.kubeconfig()] });
  await cluster.ready();
  await cluster.follows();
  await cluster.condition('BootDataValid', 'Verified');
  assert.is(await cluster.access(), undefined);
});

test('keeps to its last config when the new one is unreadable', async () => {
  const cluster = await running();
  await cluster.management.patch(cluster.here('ConfigMap', 'hcp-karpenter-operator'), {
    data: { 'config.json': '{"format":2}' },
  });
  await cluster.condition('Ready', 'ConfigInvalid');
  await cluster.rotate();
  await cluster.follows();
  await cluster.sync();
  assert.is((await cluster.ready()).status, 'True');
});

test('can write no other Secret or ConfigMap of the control plane, list no Secret, and read only its own NodePools outside it', async () => {
  const cluster = await synced();
  const agent = cluster.management.withToken(
    await cluster.management.token(`${cluster.namespace}/hcp-karpenter-operator`),
  );
  await rejects(agent.patch(cluster.here('Secret', `${cluster.infraID}-kubeconfig`), {}), '403');
  await rejects(agent.create(cluster.here('Secret', 'another')), '403');
  await rejects(agent.patch(cluster.here('ConfigMap', 'hcp-karpenter-guest'), {}), '403');
  await rejects(agent.patch(cluster.here('Deployment', 'hcp-karpenter'), {}), '403');
  await rejects(agent.list(ref('Secret', 'clusters/')), '403');
  await rejects(agent.list(cluster.here('Secret')), '403');
  const bootPool = (name) => ref('NodePool', `clusters/${name}`, cluster.controlPlane.apiVersion);
  assert.ok(await agent.get(bootPool(`${cluster.name}-karpenter`)));
  await rejects(agent.get(bootPool('workers')), '403');
});

for (const node of ['node20', 'node24'])
  test(`runs on ${node} from its one file in an empty directory, with a pod's identity`, [node], async () => {
    const cwd = writeFiles({ 'hcp-karpenter.mjs': readFileSync(IMAGE) });
    const cluster = await running({ agent: { node, cwd, image: 'hcp-karpenter.mjs', inPod: true } });
    await cluster.condition('BootDataValid', 'Verified');
    await joinNode(cluster.guest, await claimInstance(cluster));
    assert.is((await cluster.agent.stop('SIGTERM')).code, 0);
    assert.is(cluster.agent.logs().at(-1).msg, 'stopping');
    assert.equal(readdirSync(cwd), ['hcp-karpenter.mjs']);
  });

test.run();
