// After each fault the agent converges by itself, and at no time does a class hold empty or older userData.
import * as assert from 'uvu/assert';
import { inParallel } from '../../core/base/parallel.ts';
import { ref } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { refuse } from '../support/aws.ts';
import { defer } from '../support/cleanup.ts';
import { nodeClass } from '../support/fleet.ts';
import { running, synced } from '../support/hosted.ts';
import { Karpenter } from '../support/karpenter.ts';
import { allowRequests, claimInstance, clientRequest, issued, joinNode, prepare, submit } from '../support/kubelet.ts';
import { answerJson, failure, faultyProxy, kubeProxy } from '../support/proxy.ts';
import { seeded, suite } from '../support/suite.ts';

const test = suite('the agent under faults', [...SERVER_PROGRAMS, 'soak']);
const isWatch = ({ url }) => url.includes('watch=true');

/** Runs `body` on a cluster with nodes whose agent talks through proxies, and then checks what always has to hold. */
function fault(name, body, args = []) {
  test(name, async () => {
    const cluster = await synced();
    const [management, guest, aws] = await Promise.all([
      kubeProxy(cluster.management),
      kubeProxy(cluster.guest),
      faultyProxy(process.env.AWS_ENDPOINT_URL),
    ]);
    await cluster.writeKubeconfig({ token: cluster.guest.server.operatorToken }, guest.url);
    const startAgent = () => cluster.startAgent({ url: management.url, args, env: { AWS_ENDPOINT_URL: aws.url } });
    await startAgent();
    await cluster.ready();
    const karpenter = await Karpenter.start(cluster);
    await karpenter.launchMany(3);
    const held = [];
    defer(
      await cluster.guest.watch(ref('EC2NodeClass'), (_, { spec }) => held.push(cluster.issued.indexOf(spec.userData))),
    );

    const { drifts } = (await body({ cluster, karpenter, management, guest, aws, startAgent, random: seeded() })) ?? {};
    await cluster.follows();
    await cluster.ready();
    // Without this, the order below would also hold for a watch that had seen nothing.
    await until('the watch to see the newest userData', () => held.at(-1) === cluster.issued.length - 1);
    assert.ok(held[0] === 0 && held.at(-1) > 0, 'the fault came with new userData');
    assert.equal(
      held.filter((age, i) => age < 0 || age < held[i - 1]),
      [],
    );
    // The status may be from before the fault, so ask the process too.
    await until('the agent itself to be ready', () => cluster.agent.metric('ready'));
    assert.is(cluster.agent.code, undefined);
    if (drifts) return;
    await karpenter.restamped();
    assert.equal([...karpenter.everDrifted], []);
  });
}

fault('the management API server goes down and comes back', async ({ cluster, management }) => {
  management.down();
  await until('the agent to be unready', async () => (await cluster.agent.probe('/readyz')) === 503);
  assert.is(await cluster.agent.probe('/healthz'), 200);
  await cluster.rotate();
  await management.up();
});

fault("the guest's API server goes down and comes back", async ({ cluster, guest }) => {
  guest.down();
  await cluster.condition('Ready', 'GuestUnreachable');
  await cluster.rotate();
  await cluster.rotate();
  await guest.up();
});

fault(
  'every watch goes silent',
  async ({ cluster, management, guest }) => {
    assert.ok(management.silenceWatches().length && guest.silenceWatches().length);
    await cluster.rotate();
  },
  ['--watch-timeout', '2'],
);

const GONE = {
  'a status': (response) => answerJson(response, 410, failure(410)),
  'an event': (response) =>
    !!response.writeHead(200).end(`${JSON.stringify({ type: 'ERROR', object: failure(410) })}\n`),
};

for (const [form, answer] of Object.entries(GONE))
  fault(`410 comes as ${form}, and a deletion was missed`, async ({ cluster, management, guest }) => {
    const silenced = [management, guest].flatMap((proxy) => proxy.silenceWatches());
    await cluster.guest.remove(ref('RoleBinding', 'kube-system/hcp-karpenter'));
    await cluster.rotate();
    for (const proxy of [management, guest]) {
      const listed = new Set();
      const key = ({ url }) => url.replace(/[?&](watch|limit)=.*/, '');
      // A watch never gets through again until its kind has been listed anew.
      proxy.intercept = (request, response) =>
        isWatch(request) ? !listed.has(key(request)) && answer(response) : !listed.add(key(request));
    }
    for (const response of silenced) response.end();
    await cluster.guest.exists(ref('RoleBinding', 'kube-system/hcp-karpenter'));
  });

fault(
  'storms of 409, 429 and 500, with answers lost after the write',
  async ({ cluster, management, guest, random }) => {
    const struck = new Set();
    const storm = async (request, response) => {
      if (random() > 0.25) return false;
      const code = [409, 429, 500, 'lost'][Math.floor(random() * 4)];
      struck.add(code);
      if (code !== 'lost') return answerJson(response, code, failure(code));
      (await request.forward()).destroy();
      return !!response.destroy();
    };
    management.intercept = guest.intercept = storm;
    for (let i = 0; i < 5 || struck.size < 4; i++) {
      await cluster.rotate();
      if (i % 2) await cluster.follows();
    }
    management.intercept = guest.intercept = undefined;
  },
);

fault('EC2 is throttled, and then down', async ({ cluster, aws }) => {
  aws.intercept = (_, response) => refuse(response, 503, 'RequestLimitExceeded');
  await cluster.release(AMIS.next);
  await cluster.follows();
  aws.down();
  await allowRequests(cluster.guest);
  const csr = await submit(cluster.guest, clientRequest(await claimInstance(cluster)));
  await cluster.condition('CSRsHandled', 'RequestFailed');
  await cluster.guest.purge('NodeClaim').then(() => cluster.guest.remove(csr));
  await cluster.rotate();
  await cluster.follows();
  aws.intercept = undefined;
  const next = await submit(cluster.guest, clientRequest(await claimInstance(cluster)));
  await aws.up();
  await issued(cluster.guest, next);
  return { drifts: true };
});

fault('SIGKILL strikes at random requests', async ({ cluster, management, guest, startAgent, random }) => {
  for (let kill = 0; kill < 4; kill++) {
    let left = 1 + Math.floor(random() * 6);
    management.intercept = guest.intercept = (request) =>
      void (request.method === 'PATCH' && --left === 0 && cluster.agent.stop());
    await until('the kill', async () => cluster.agent.code ?? void (await cluster.rotate()));
    management.intercept = guest.intercept = undefined;
    await startAgent();
  }
});

fault('two agents run at once, one of them with watches that are stuck', async ({ cluster, management, karpenter }) => {
  const first = cluster.agent;
  await cluster.startAgent();
  await until('the second agent', () => cluster.agent.metric('ready'));
  for (let i = 0; i < 10; i++) {
    if (i === 5) management.silenceWatches();
    await cluster.rotate();
    await cluster.follows();
    await karpenter.restamped();
  }
  assert.is(first.code, undefined);
});

for (const [junk, needs] of [
  [150, []],
  [5000, ['stress']],
])
  test(`a flood of ${junk} junk requests holds up neither a genuine one nor a release`, needs, async () => {
    const cluster = await running();
    const { guest } = cluster;
    await allowRequests(guest);
    const node = await claimInstance(cluster);
    const { requester, csr } = await prepare(guest, clientRequest({ name: 'junk' }));
    await inParallel(Array.from({ length: junk }), 16, () => requester.create(csr));
    await cluster.condition('CSRsHandled', 'TooManyPending');
    await joinNode(guest, node);
    await guest.patch(node.claim, { metadata: { annotations: { 'karpenter.k8s.aws/ec2nodeclass-hash': 'any' } } });
    await cluster.release(AMIS.next);
    await cluster.follows();
    await cluster.ready();
    assert.is(await cluster.agent.metric('csrs_approved_total{type="client"}'), 1);
  });

test(
  'a flood of 5,000 junk classes holds up no rotation of the default class, while they get boot data in batches',
  ['stress'],
  async () => {
    const cluster = await synced();
    const { guest } = cluster;
    await cluster.startAgent();
    await cluster.ready();
    await cluster.agent.stop();
    defer(() => guest.purge('EC2NodeClass'));
    await inParallel(
      Array.from({ length: 5000 }, (_, i) => i),
      16,
      (i) => guest.create(nodeClass(`a-${i}`)),
    );
    await cluster.rotate();
    const agent = await cluster.startAgent();
    await cluster.follows();
    const patched = () => agent.metric('class_patches_total{cause="boot-data"}');
    await until('three batches', async () => (await patched()) >= 300);
    await cluster.rotate();
    await cluster.follows();
    assert.ok((await patched()) < 2500);
    await guest.remove(ref('EC2NodeClass'));
    await cluster.follows();
    await cluster.ready();
  },
);

test.run();
