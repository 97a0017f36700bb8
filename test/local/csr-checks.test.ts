// The checks that an API server gives no way to reach: it refuses a bad signature itself, and sets each creation time.
import * as assert from 'uvu/assert';
import { admit, isFlood, vouch } from '../../sync/csr/checks.ts';
import { parseRequest } from '../../sync/csr/request.ts';
import { base64, unbase64 } from '../rig/api.ts';
import { newRequest } from '../rig/pki.ts';
import { clientRequest, pem } from '../support/kubelet.ts';
import { suite } from '../support/suite.ts';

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
    vouch(
      admit({ metadata: at(seconds), spec: { ...spec, username: user } }, request),
      { metadata: at(0), instance: 'i-1' },
      instance,
      { infraID: 'a' },
    );
  const late = 'the request was not made within two hours after the claim';
  assert.equal([-11, -10, 7200, 7201].map(refusal), [late, undefined, undefined, late]);
});

test("sees a flood in over 100 more of the last hour's requests than machines", () => {
  const pending = (length, seconds) => Array.from({ length }, () => ({ metadata: at(seconds) }));
  assert.equal(
    [pending(105, 0), pending(106, 0), pending(500, -3600)].map((each) => isFlood(each, 5, 1e12)),
    [false, true, false],
  );
});

test.run();
