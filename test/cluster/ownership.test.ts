import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { nodeClass } from '../support/fleet.ts';
import { reconciled } from '../support/reconcilers.ts';
import { rejects, suite } from '../support/suite.ts';

const test = suite('shared ownership of a class', SERVER_PROGRAMS);
const CLASS = ref('EC2NodeClass', 'tenant');

async function guarded() {
  const cluster = await reconciled();
  const tryEdit = () => cluster.guest.patch(ref('EC2NodeClass', 'default'), { spec: { userData: 'x' } }, '?dryRun=All');
  await until('the policy to take effect', () =>
    tryEdit().then(
      () => false,
      ({ status }) => status === 403,
    ),
  );
  return cluster;
}

test("refuses anyone else's change to the three fields, the guest's own admin included", async () => {
  const cluster = await guarded();
  await cluster.guest.create(nodeClass('tenant'));
  await cluster.follows('tenant');
  const admin = cluster.guest.as('system:admin', ['system:masters']);
  for (const spec of [
    { userData: 'mine' },
    { userData: null },
    { amiSelectorTerms: [{ id: 'ami-1' }] },
    { amiFamily: 'AL2023' },
  ])
    await rejects(
      admin.patch(CLASS, { spec }),
      new RegExp(`keeps spec.${Object.keys(spec)} current. Leave userData, amiFamily, amiSelectorTerms out`),
    );
  assert.equal((await admin.patch(CLASS, { spec: { tags: { own: 'yes' } } })).spec.tags, { own: 'yes' });
});

test("blocks no create, finalizer, status or delete, and none of Karpenter's writes", async () => {
  const cluster = await guarded();
  const { guest } = cluster;
  await guest.create(
    nodeClass('tenant', { spec: { amiSelectorTerms: [{ alias: 'al2023@latest' }], userData: 'placeholder' } }),
  );
  await cluster.follows('tenant');
  const karpenter = await cluster.asKarpenter();
  assert.is((await karpenter.patch(CLASS, { spec: { userData: 'x' } }, '?dryRun=All')).spec.userData, 'x');
  await guest.patch(CLASS, { metadata: { finalizers: ['example.com/hold'] } });
  await guest.setStatus(CLASS, { instanceProfile: 'workers' });
  await guest.remove(CLASS);
  await guest.patch(CLASS, { metadata: { finalizers: null } });
  await guest.gone(CLASS);
});

test("a tenant's tool that applies a class again without the fields causes no fight", async () => {
  const cluster = await guarded();
  const { guest } = cluster;
  for (const [name, flags] of [
    ['server-side', ['--server-side', '--force-conflicts']],
    ['client-side', []],
  ]) {
    const apply = (spec) =>
      guest.kubectl(['apply', '--validate=false', ...flags, '-f', '-'], {
        input: JSON.stringify(nodeClass(name, { spec })),
      });
    await apply({});
    await cluster.follows(name);
    await cluster.rotate();
    const before = await cluster.follows(name);
    await apply({});
    await cluster.agent.passes('node-classes');
    assert.is((await cluster.nodeClass(name)).metadata.generation, before.metadata.generation, name);
    await apply({ detailedMonitoring: true });
    assert.equal((await cluster.nodeClass(name)).spec, { ...before.spec, detailedMonitoring: true });
  }
});

test('a tenant who first declared amiFamily: Custom can leave it out later', async () => {
  const cluster = await guarded();
  await cluster.guest.apply(
    nodeClass('tenant', { spec: { amiFamily: 'Custom', amiSelectorTerms: [{ id: 'ami-1' }] } }),
  );
  await cluster.follows('tenant');
  await cluster.agent.passes('node-classes');
  assert.is((await cluster.guest.apply(nodeClass('tenant'))).spec.amiFamily, 'Custom');
});

test.run();
