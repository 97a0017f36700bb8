import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { defer } from '../support/cleanup.ts';
import { running } from '../support/hosted.ts';
import { HASH, Karpenter } from '../support/karpenter.ts';
import { seeded, suite } from '../support/suite.ts';

const test = suite('token rotation', SERVER_PROGRAMS);
const CLASS = ref('EC2NodeClass', 'default');
const CLAIMS = 5;

async function withNodes(settings, options) {
  const cluster = await running({ settings });
  const karpenter = await Karpenter.start(cluster, options);
  await karpenter.launchMany(CLAIMS);
  const rotate = async () => {
    await cluster.rotate();
    await cluster.follows();
  };
  const allDrift = async () => {
    await until('every claim to drift', async () => (await karpenter.drifted()).length === CLAIMS);
    await cluster.agent.passes('node-classes');
    await karpenter.settled();
    assert.is((await karpenter.drifted()).length, CLAIMS);
  };
  return { cluster, karpenter, rotate, allDrift };
}

test('the control: with the protocol off, a plain patch drifts every claim', async () => {
  const { cluster, rotate, allDrift } = await withNodes({ rotation: { preserveNodes: false } });
  await rotate();
  await allDrift();
  assert.is(await cluster.agent.metric('claim_patches_total'), 0);
});

async function rotateRoughly({ cluster, karpenter }, rotations) {
  const random = seeded();
  let [writes, killAt, kills] = [0, Infinity, 0];
  for (const kind of ['NodeClaim', 'EC2NodeClass'])
    defer(await cluster.guest.watch(ref(kind), () => ++writes === killAt && cluster.agent.stop()));
  for (let i = 0; i < rotations; i++) {
    const [late, most] = [random(), random() < 0.2 ? 150 : 20];
    karpenter.lag = {
      EC2NodeClass: () => (late < 0.6 ? random() * most : 0),
      NodeClaim: () => (late > 0.4 ? random() * most : 0),
    };
    // A rotation writes each claim twice and the class once, so this strikes at any of its steps.
    const killing = i % 12 === 5;
    killAt = killing ? writes + 1 + Math.floor(random() * 2 * CLAIMS) : Infinity;
    await cluster.rotate();
    if (random() < 0.2) await cluster.guest.patch(CLASS, { metadata: { labels: { edit: `e${i}` } } });
    if (random() < 0.2)
      await cluster.guest.patch(CLASS, { spec: { subnetSelectorTerms: [{ tags: { edit: `e${i}` } }] } });
    if (killing) {
      await until('the kill', () => cluster.agent.code);
      kills++;
      await cluster.startAgent();
    }
    await cluster.follows();
    if (random() < 0.7) await karpenter.restamped();
  }
  assert.is((await karpenter.restamped()).length, CLAIMS);
  assert.equal([...karpenter.everDrifted], []);
  assert.ok(kills > 0);
}

test('100 rotations with lag, edits and kills drift no claim', async () => {
  await rotateRoughly(await withNodes(), 100);
});

test('nor do 12 with Karpenter 1.0, which writes no observedGeneration', async () => {
  await rotateRoughly(await withNodes({ karpenter: { version: '1.0.7' } }, { observes: false }), 12);
});

const CHANGES = {
  'a new release': (cluster) => cluster.release(AMIS.amd64),
  'a new AMI': (cluster) => cluster.machines(AMIS.next),
  "a user's edit": (cluster) => cluster.guest.patch(CLASS, { spec: { tags: { team: 'other' } } }),
};

for (const [name, change] of Object.entries(CHANGES))
  test(`${name} drifts every claim, in the middle of a rotation too, and later rotations do not hide it`, async () => {
    const { cluster, karpenter, rotate, allDrift } = await withNodes();
    karpenter.lag.EC2NodeClass = () => 50;
    await rotate();
    await cluster.rotate();
    await change(cluster);
    await cluster.follows();
    await allDrift();
    await rotate();
    await allDrift();
  });

test('an edit while Karpenter is down is not hidden by a rotation that could wait no longer', async () => {
  const { cluster, karpenter, rotate, allDrift } = await withNodes({ rotation: { maxWaitSeconds: 1 } });
  await karpenter.stop();
  await CHANGES["a user's edit"](cluster);
  await rotate();
  assert.is(await cluster.agent.metric('class_patches_total{cause="overdue-token"}'), 1);
  await karpenter.resume();
  await allDrift();
});

test('a rotation while Karpenter is down drifts nothing when it returns', async () => {
  const { karpenter, rotate } = await withNodes();
  await karpenter.stop();
  await rotate();
  await karpenter.resume();
  await karpenter.restamped();
  assert.equal([...karpenter.everDrifted], []);
});

test('waits for a launch, but only so long', async () => {
  const { cluster, karpenter, rotate } = await withNodes();
  const finish = await karpenter.beginLaunch();
  const before = cluster.userData;
  await cluster.agent.passes('node-classes');
  await cluster.rotate();
  assert.match((await cluster.condition('TokenCurrent', 'Postponed')).message, 'default for a launch');
  assert.is((await cluster.nodeClass()).spec.userData, before);
  await finish();
  await cluster.follows();
  await karpenter.restamped();
  assert.equal([...karpenter.everDrifted], []);

  await cluster.sync({ settings: { rotation: { maxWaitSeconds: 1 } } });
  const finishLate = await karpenter.beginLaunch();
  await rotate();
  await finishLate();
  await karpenter.restamped();
  assert.equal(await karpenter.drifted(), []);
});

test('patches a class with no claims at once, with no Karpenter to wait for', async () => {
  const cluster = await running();
  await cluster.rotate();
  assert.is((await cluster.follows()).metadata.annotations[HASH], undefined);
});

test.run();
