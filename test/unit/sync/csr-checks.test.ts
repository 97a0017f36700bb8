import * as assert from 'uvu/assert';
import { checkAgainstInstance, checkRequest, isFlood } from '../../../clients/guest/csr-checks.ts';
import { parseRequest } from '../../../clients/guest/csr-request.ts';
import { base64, unbase64 } from '../../rig/api.ts';
import { newRequest } from '../../rig/pki.ts';
import { clientRequest, pem, servingRequest } from '../../support/kubelet.ts';
import { suite } from '../../support/suite.ts';

const test = suite('checks of a certificate request');
const name = 'ip-10-0-0-1.ec2.internal';
const { user, subject, ...spec } = clientRequest({ name });
const at = (seconds) => ({ name: 'any', creationTimestamp: new Date(1e12 + seconds * 1000).toISOString() });

test('refuses a request that was changed after it was signed, or is not one request', async () => {
  const der = await newRequest(subject);
  assert.equal((await parseRequest(pem(der))).commonNames, [`system:node:${name}`]);
  assert.is(await parseRequest(base64(unbase64(pem(der)).repeat(2))), 'the request is not one PEM block');
  assert.is(await parseRequest(pem(der.subarray(0, 60))), 'the request does not parse');
  der.write('9', der.indexOf('10-0-0-1'));
  assert.is(await parseRequest(pem(der)), 'the signature does not verify');
});

test('takes a client request from 10 seconds before its claim to 2 hours after', async () => {
  const request = await parseRequest(pem(await newRequest(subject)));
  const instance = { id: 'i-1', privateDnsName: name, state: 'running', tags: { 'kubernetes.io/cluster/a': 'owned' } };
  const refusal = (seconds) =>
    checkAgainstInstance(
      checkRequest({ metadata: at(seconds), spec: { ...spec, username: user } }, request),
      { metadata: at(0), instance: 'i-1' },
      instance,
      { infraID: 'a' },
    );
  const late = 'the request was not made within two hours after the claim';
  assert.equal([-11, -10, 7200, 7201].map(refusal), [late, undefined, undefined, late]);
});

const node = { name, address: '10.0.0.1' };
const INSTANCE = {
  id: 'i-1',
  privateDnsName: name,
  state: 'running',
  tags: { 'kubernetes.io/cluster/a': 'owned' },
  dnsNames: [name],
  addresses: ['10.0.0.1', '2001:db8::1'],
};
const alsoNamed = (type, value) => ({ altNames: [...servingRequest(node).altNames, { type, value }] });

/** A genuine node's request with one thing changed: [type, the change, the reason for a refusal]. */
const CASES = [
  ['client', {}, undefined],
  ['client', { groups: [...spec.groups, 'extra'] }, "the requester's groups are wrong"],
  ['client', { user: 'system:serviceaccount:default:default' }, 'it is not a pending request from a node'],
  [
    'client',
    { subject: `O=system:nodes, O=admins, CN=system:node:${name}` },
    'the organization is not system:nodes alone',
  ],
  ['client', { subject: 'O=system:nodes, CN=system:node:' }, "the common name is not a node's"],
  ['client', { usages: ['client auth'] }, 'the usages are wrong'],
  ['client', alsoNamed('dns', name), 'a client request has alternative names'],
  ['client', { nodeExists: true }, 'the node exists already'],
  ['client', { claim: { node: name } }, 'the claim has a node already'],
  ['client', { instance: { state: 'stopped' } }, 'the instance is not running'],
  ['client', { instance: { tags: {} } }, 'the instance is not tagged for this cluster'],
  ['client', { instance: { privateDnsName: 'other' } }, "the name is not the instance's"],
  ['serving', {}, undefined],
  ['serving', alsoNamed('ip', '2001:db8:0:0:0:0:0:1'), undefined],
  ['serving', { user: 'system:node:other' }, "the common name is not the requester's"],
  ['serving', { altNames: [] }, 'a serving request has no alternative names'],
  ['serving', alsoNamed('ip', '192.0.2.1'), "an alternative name is not the instance's"],
  ['serving', alsoNamed('email', 'a@example.com'), 'an alternative name is neither a DNS name nor an address'],
  ['serving', { claim: { node: 'other' } }, 'the claim is not linked to this node'],
];

for (const [type, change, reason] of CASES)
  test(`a ${type} request with ${JSON.stringify(change)}: ${reason ?? 'approved'}`, async () => {
    const asked = { ...(type === 'client' ? clientRequest : servingRequest)(node), ...change };
    const request = await parseRequest(pem(await newRequest(asked.subject, asked.altNames)));
    const applicant = checkRequest({ metadata: at(0), spec: { ...asked, username: asked.user } }, request);
    const claim = { metadata: at(0), instance: 'i-1', node: type === 'serving' ? name : undefined, ...change.claim };
    const cluster = { infraID: 'a', nodeExists: change.nodeExists };
    assert.is(
      typeof applicant === 'string'
        ? applicant
        : checkAgainstInstance(applicant, claim, { ...INSTANCE, ...change.instance }, cluster),
      reason,
    );
  });

test("sees a flood in over 100 more of the last hour's requests than machines", () => {
  const pending = (length, seconds) => Array.from({ length }, () => ({ metadata: at(seconds) }));
  assert.equal(
    [pending(105, 0), pending(106, 0), pending(500, -3600)].map((each) => isFlood(each, 5, 1e12)),
    [false, true, false],
  );
});

test.run();
