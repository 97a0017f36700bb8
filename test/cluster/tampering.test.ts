// Others' changes to the fleet's objects in the guest.
import * as assert from 'uvu/assert';
import { isWrite, ref } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { defer } from '../support/cleanup.ts';
import { Controller } from '../support/controller.ts';
import { nodePool } from '../support/fleet.ts';
import { running } from '../support/hosted.ts';
import { reconciled } from '../support/reconcilers.ts';
import { suite } from '../support/suite.ts';

const test = suite("others' changes to our objects", [...SERVER_PROGRAMS, 'soak']);
const POOL = ref('NodePool', 'general');

test('a policy or binding is restored whole, by recreating it where a field is immutable', async () => {
  const { guest } = await reconciled();
  const policyBinding = ref('ValidatingAdmissionPolicyBinding', 'hcp-karpenter-boot-data');
  await guest.patch(policyBinding, { spec: { matchResources: { objectSelector: { matchLabels: { never: 'so' } } } } });
  await until(
    'the selector to go',
    async () => !(await guest.get(policyBinding)).spec.matchResources?.objectSelector?.matchLabels,
  );

  const role = ref('ClusterRole', 'hcp-karpenter');
  const { rules } = await guest.get(role);
  await guest.patch(role, { aggregationRule: { clusterRoleSelectors: [{ matchLabels: { any: 'thing' } }] } });
  await until('the role as it was', async () => {
    const now = await guest.get(role);
    return !now.aggregationRule && now.rules.length === rules.length;
  });
});

test('a binding that was made anew to another role is recreated', async () => {
  const cluster = await running();
  const { guest } = cluster;
  const { metadata, roleRef, subjects } = await guest.get(ref('ClusterRoleBinding', 'hcp-karpenter'));
  const { name, labels, annotations } = metadata;
  const swapped = { ...ref('ClusterRoleBinding'), metadata: { name, labels, annotations }, subjects };
  await cluster.agent.stop();
  await guest.remove(swapped);
  await guest.create({ ...swapped, roleRef: { ...roleRef, name: 'cluster-admin' } });
  await cluster.startAgent();
  await until('our role', async () => (await guest.get(swapped)).roleRef.name === roleRef.name);
});

test('a field that is added to a pool stays, and is reported with its manager', async () => {
  const cluster = await reconciled();
  const taints = [{ key: 'theirs', effect: 'NoSchedule' }];
  await cluster.guest.patch(POOL, { spec: { template: { spec: { taints } } } }, '?fieldManager=their-tool');
  const { status, message } = await cluster.condition('BundleApplied', 'FieldsAdded');
  assert.match(message, 'spec.template.spec.taints of NodePool/general (by their-tool)');
  assert.equal([status, (await cluster.guest.get(POOL)).spec.template.spec.taints], ['True', taints]);
});

const FIGHTS = {
  BundleApplied: [POOL, { weight: 9 }],
  NodeClassesCurrent: [ref('EC2NodeClass', 'default'), { amiSelectorTerms: [{ id: AMIS.next }] }],
};

for (const [type, [object, spec]] of Object.entries(FIGHTS))
  test(`against a controller that keeps resetting a field of a ${object.kind}, the agent backs off and names it`, async () => {
    const cluster = await reconciled({ documents: [nodePool('general', { spec: { weight: 5 } })] });
    // Karpenter's account is one that the admission policy lets write boot fields.
    const api = object === POOL ? cluster.guest : await cluster.asKarpenter();
    const log = cluster.guest.audit();
    const writes = () => log().filter((entry) => isWrite(entry) && entry.user.username === 'system:admin').length;
    const rival = new Controller(cluster.guest, ref(object.kind), () =>
      api.patch(object, { spec }, '?fieldManager=rival'),
    );
    defer(() => rival.stop());
    assert.match((await cluster.condition(type, 'FieldContested')).message, 'The field manager rival keeps changing');
    await cluster.agent.passes('bundle');
    assert.ok(writes() <= 12, `${writes()} writes`);
    await rival.stop();
    await cluster.ready();
  });

test.run();
