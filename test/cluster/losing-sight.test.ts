// Green has to end when the agent can no longer know.
import { existsSync } from 'node:fs';
import * as assert from 'uvu/assert';
import { ref } from '../rig/api.ts';
import { scratch, until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { runDoctor } from '../support/doctor.ts';
import { running, synced } from '../support/hosted.ts';
import { Karpenter } from '../support/karpenter.ts';
import { answerJson, failure, kubeProxy } from '../support/proxy.ts';
import { rejects, suite } from '../support/suite.ts';

const test = suite('losing sight', [...SERVER_PROGRAMS, 'soak']);
const unready = ({ agent }) => until('the probe to fail', async () => (await agent.probe('/readyz')) === 503);

test('a token that the guest no longer accepts is replaced, by a running agent and by a new one', async () => {
  const cluster = await running();
  // To the guest, a token from an earlier signing key is one with a wrong signature.
  const spoil = async () => {
    const token = (await cluster.access())['guest-token'].replace(/\.[^.]+$/, '.c3RhbGU');
    await cluster.management.patch(cluster.here('Secret', 'hcp-karpenter-access'), {
      stringData: { 'guest-token': token },
    });
  };
  const works = () => until('a token that works', async () => (await cluster.asKarpenter()).list(ref('NodePool')));
  await cluster.agent.stop();
  await spoil();
  await rejects((await cluster.asKarpenter()).list(ref('NodePool')), '401');
  await cluster.startAgent();
  await works();

  // Here the Secret stays as it is, so only trying the token out can show it.
  const proxy = await kubeProxy(cluster.guest);
  await cluster.writeKubeconfig({ token: cluster.guest.server.operatorToken }, proxy.url);
  await until('the new address', async () => (await cluster.access()).kubeconfig.includes(proxy.url));
  await cluster.agent.stop();
  await (await cluster.startAgent()).passes('access');
  const before = await cluster.access();
  proxy.intercept = ({ headers }, response) =>
    headers.authorization.includes(before['guest-token']) && answerJson(response, 401, failure(401));
  await until('both tokens to be new', async () => (await cluster.access()).token !== before.token);
  await cluster.ready();
});

test('traffic that is silently dropped makes the pod unready', ['stress'], async () => {
  const cluster = await synced();
  const proxy = await kubeProxy(cluster.management);
  await cluster.startAgent({ url: proxy.url });
  await cluster.ready();
  proxy.intercept = () => true;
  proxy.silenceWatches();
  await unready(cluster);
  await until('the metric', () =>
    cluster.agent.metric('condition_failed{type="ManagementReachable",reason="ManagementUnreachable"}'),
  );
});

test('an agent that cannot write its status is unready until it can', async () => {
  const cluster = await synced();
  const proxy = await kubeProxy(cluster.management);
  await cluster.startAgent({ url: proxy.url });
  await cluster.ready();
  proxy.intercept = ({ method, url }, response) =>
    method === 'PATCH' && url.includes('hcp-karpenter-status') && answerJson(response, 403, failure(403));
  await cluster.writeSecret(cluster.secret, '');
  await unready(cluster);
  proxy.intercept = undefined;
  await cluster.condition('Ready', 'UserDataEmpty');
  await until('the probe to pass', async () => (await cluster.agent.probe('/readyz')) === 200);
});

test("a rotation's wait counts from the token's own age, so a restart does not begin it again", async () => {
  const cluster = await running({ settings: { rotation: { maxWaitSeconds: 3600 } } });
  const karpenter = await Karpenter.start(cluster);
  await karpenter.beginLaunch();
  await cluster.agent.stop();
  await cluster.rotate();
  await cluster.ageToken(2);
  await cluster.startAgent();
  await cluster.follows('default', 30);
});

test('neither the agent nor doctor runs a program from the kubeconfig in a Secret', async () => {
  const cluster = await running();
  const marker = `${scratch()}/ran`;
  await cluster.writeKubeconfig({
    exec: { apiVersion: 'client.authentication.k8s.io/v1', command: 'touch', args: [marker] },
  });
  assert.match((await cluster.condition('Ready', 'GuestUnreachable')).message, 'holds a kubeconfig with exec');
  assert.equal([(await runDoctor(cluster)).failed.map(({ link }) => link), existsSync(marker)], [['guest'], false]);
});

test.run();
