import { text } from 'node:stream/consumers';
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { running } from '../support/hosted.ts';
import { HASH, Karpenter, VERSION } from '../support/karpenter.ts';
import { answerJson, kubeProxy } from '../support/proxy.ts';
import { reconciled } from '../support/reconcilers.ts';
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

/** Lets `count` writes to NodeClaims through, one at a time, and kills the agent before the next can leave. */
function killAfterClaimWrites(proxy, agent, count) {
  let left = count;
  let line = Promise.resolve();
  proxy.intercept = (request, response) => {
    if (request.method !== 'PATCH' || !request.url.includes('/nodeclaims/')) return false;
    line = line.then(async () => {
      if (!left) return;
      const answer = await request.forward();
      const body = await text(answer);
      if (answer.statusCode === 200 && --left === 0) await agent.stop();
      else answerJson(response, answer.statusCode, JSON.parse(body));
    });
    return line.then(() => true);
  };
}

async function rotateRoughly({ cluster, karpenter }, rotations) {
  const random = seeded();
  const proxy = await kubeProxy(cluster.guest);
  await cluster.writeKubeconfig({ token: cluster.guest.server.operatorToken }, proxy.url);
  await until('the agent to use the proxy', () => proxy.requests.length);
  for (let i = 0; i < rotations; i++) {
    const [late, most] = [random(), random() < 0.2 ? 150 : 20];
    karpenter.lag = {
      EC2NodeClass: () => (late < 0.6 ? random() * most : 0),
      NodeClaim: () => (late > 0.4 ? random() * most : 0),
    };
    const killing = i % 6 === 2;
    if (killing) {
      await karpenter.restamped();
      // A rotation writes each claim twice: once before it writes the class, and once after.
      killAfterClaimWrites(proxy, cluster.agent, 1 + Math.floor(random() * (2 * CLAIMS - 1)));
    }
    await cluster.rotate();
    if (random() < 0.2) await cluster.guest.patch(CLASS, { metadata: { labels: { edit: `e${i}` } } });
    if (random() < 0.2)
      await cluster.guest.patch(CLASS, { spec: { subnetSelectorTerms: [{ tags: { edit: `e${i}` } }] } });
    if (killing) {
      await until('the kill', () => cluster.agent.code);
      const claims = await cluster.guest.list(ref('NodeClaim'));
      assert.ok(
        claims.some(({ metadata }) => !metadata.annotations[VERSION]),
        'the kill came in the middle of the rotation',
      );
      proxy.intercept = undefined;
      await cluster.startAgent();
    }
    await cluster.follows();
    if (random() < 0.7) await karpenter.restamped();
  }
  assert.is((await karpenter.restamped()).length, CLAIMS);
  assert.equal([...karpenter.everDrifted], []);
}

for (const [rotations, needs] of [
  [9, []],
  [100, ['stress']],
])
  test(`${rotations} rotations with lag, edits and kills drift no claim`, needs, async () => {
    await rotateRoughly(await withNodes(), rotations);
  });

for (const [rotations, needs] of [
  [3, []],
  [24, ['stress']],
])
  test(`nor do ${rotations} with Karpenter 1.0, which writes no observedGeneration`, needs, async () => {
    await rotateRoughly(await withNodes({ karpenter: { version: '1.0.7' } }, { observes: false }), rotations);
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
  const cluster = await reconciled();
  await cluster.rotate();
  assert.is((await cluster.follows()).metadata.annotations[HASH], undefined);
});

test.run();
