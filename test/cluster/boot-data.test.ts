import * as assert from 'uvu/assert';
import { unbase64 } from '../rig/api.ts';
import { AMIS } from '../rig/moto.ts';
import { until } from '../rig/process.ts';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { ignition, running, synced } from '../support/hosted.ts';
import { faultyProxy } from '../support/proxy.ts';
import { reconciled, startReconcilers } from '../support/reconcilers.ts';
import { suite } from '../support/suite.ts';

const test = suite('boot data', SERVER_PROGRAMS);
const amisOf = ({ spec }) => spec.amiSelectorTerms.map(({ id }) => id);

test('follows a release, and its rollback to an older Secret', async () => {
  const cluster = await reconciled();
  const first = { secret: cluster.secret, userData: cluster.userData };
  await cluster.release(AMIS.next);
  assert.equal(amisOf(await cluster.follows()), [AMIS.next]);
  cluster.secret = first.secret;
  cluster.issued.push(first.userData);
  await cluster.machines(AMIS.amd64);
  assert.equal(amisOf(await cluster.follows()), [AMIS.amd64]);
});

test('without a MachineDeployment, takes the newest labelled Secret and its AMI label, if it may list Secrets', async () => {
  const cluster = await synced({ boot: false });
  const write = (name, pool, ami) => {
    const text = ignition(name);
    const labels = { 'hypershift.openshift.io/nodePool': pool, 'hypershift.openshift.io/ami': ami };
    return cluster.writeSecret(name, text, labels).then((secret) => ({ ...secret, text }));
  };
  const pool = `${cluster.name}-karpenter`;
  const older = await write('user-data-z', pool, AMIS.amd64);
  cluster.issued.push(older.text);
  await startReconcilers(cluster);
  await cluster.condition('BootDataValid', 'UserDataMissing');
  const role = await cluster.management.get(cluster.here('Role', 'hcp-karpenter-operator'));
  await cluster.management.patch(role, {
    rules: [...role.rules, { apiGroups: [''], resources: ['secrets'], verbs: ['list'] }],
  });
  assert.equal(amisOf(await cluster.follows()), [AMIS.amd64]);

  await until('the next second', () => Date.now() > Date.parse(older.metadata.creationTimestamp) + 1000);
  cluster.issued.push((await write('user-data-a', pool, AMIS.next)).text);
  await write('user-data-other', 'workers', AMIS.amd64);
  assert.equal(amisOf(await cluster.follows()), [AMIS.next]);

  await write('user-data-zz', pool, undefined);
  await cluster.condition('BootDataValid', 'AMIMissing');
  assert.equal(amisOf(await cluster.follows()), [AMIS.next]);
});

test('keeps the last good values while the boot data is bad, and says what is wrong', async () => {
  const cluster = await reconciled();
  const good = await cluster.follows();
  const faults = {
    UserDataEmpty: () => cluster.writeSecret(cluster.secret, ' \n'),
    UserDataTooLarge: () => cluster.writeSecret(cluster.secret, 'é'.repeat(8192) + 'x'),
    UserDataMissing: () => cluster.management.remove(cluster.here('Secret', cluster.secret)),
    AMINotFound: () => cluster.release('ami-0dead000000000000'),
    AMIWrongArchitecture: () => cluster.release(AMIS.arm64),
    AMIMissing: () => cluster.release(''),
  };
  for (const [reason, cause] of Object.entries(faults)) {
    await cause();
    assert.ok((await cluster.condition('Ready', reason)).remedy);
    assert.equal((await cluster.nodeClass()).spec, good.spec, reason);
  }
  await cluster.release(AMIS.next);
  await cluster.follows();
  cluster.issued.push('x'.repeat(16_384));
  await cluster.writeSecret(cluster.secret, cluster.userData);
  await cluster.follows();
});

test("asks EC2 as the cluster's role, and switches the AMI although EC2 is down or silent", async () => {
  const aws = await faultyProxy(process.env.AWS_ENDPOINT_URL);
  const cluster = await running({ agent: { env: { AWS_ENDPOINT_URL: aws.url } } });
  await cluster.condition('BootDataValid', 'Verified');
  const call = new URLSearchParams(aws.requests[0].body);
  const claims = JSON.parse(unbase64(call.get('WebIdentityToken').split('.')[1]));
  assert.equal(
    [call.get('Action'), call.get('RoleArn'), claims.aud, claims.sub],
    [
      'AssumeRoleWithWebIdentity',
      Object.values(cluster.source.metadata.annotations)[0],
      ['openshift'],
      'system:serviceaccount:kube-system:karpenter',
    ],
  );

  aws.intercept = () => true;
  await cluster.release(AMIS.next);
  assert.equal(amisOf(await cluster.follows()), [AMIS.next]);
  aws.down();
  await cluster.release('ami-0c000000000000009');
  assert.equal(amisOf(await cluster.follows()), ['ami-0c000000000000009']);
  assert.is((await cluster.condition('BootDataValid', 'AMIUnverified')).status, 'True');
});

test('carries an AMI for each architecture, once both NodePools are on one release', async () => {
  const cluster = await synced({ settings: { nodes: { architectures: ['arm64', 'amd64'] } } });
  await cluster.machines(AMIS.next, undefined, '-arm64');
  await startReconcilers(cluster);
  assert.match(
    (await cluster.condition('BootDataValid', 'AMIWrongArchitecture')).message,
    `${AMIS.next} is for x86_64, and is named for arm64`,
  );
  await cluster.machines(AMIS.arm64, undefined, '-arm64');
  assert.equal(amisOf(await cluster.follows()), [AMIS.amd64, AMIS.arm64]);

  await cluster.release(AMIS.next, '4.18.4');
  await cluster.condition('BootDataValid', 'ReleasesDiffer');
  assert.equal(amisOf(await cluster.nodeClass()), [AMIS.amd64, AMIS.arm64]);
  await cluster.machines(AMIS.arm64, '4.18.4', '-arm64');
  assert.equal(amisOf(await cluster.follows()), [AMIS.next, AMIS.arm64]);
});

test('reports a token that HyperShift has stopped renewing', async () => {
  const cluster = await synced();
  const time = await cluster.ageToken(8);
  const agent = await cluster.startAgent();
  await cluster.condition('Ready', 'TokenStale');
  assert.is(await agent.metric('token_issued_timestamp_seconds'), Date.parse(time) / 1000);
  await cluster.rotate();
  await cluster.ready();
});

test.run();
