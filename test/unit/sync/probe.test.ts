import * as assert from 'uvu/assert';
import { isoTime } from '../../../core/base/clock.ts';
import { advanceProbe, beginProbe, shunsProbe } from '../../../sync/probe/decide.ts';
import { trialClaim } from '../../../sync/probe/objects.ts';
import { bad, healthy } from '../../../sync/verdict.ts';
import { suite } from '../../support/suite.ts';

const test = suite('the steps of a probe');
const NOW = Date.parse('2026-01-01T00:00:00Z');
const PROBE = { id: 'p1', timeoutSeconds: 1800, trials: [{}, {}] };
const begun = beginProbe(PROBE, NOW);
const nodeClass = (status) => ({
  metadata: { creationTimestamp: isoTime(NOW) },
  ready: { status, message: 'no subnets' },
});
const claim = (fields) => ({ metadata: {}, ...fields });
const approved = (...types) => ({ approvals: types.map((type) => ({ type })), refusals: [] });
const advance = (facts, { from = begun, seconds = 0 } = {}) =>
  advanceProbe(
    PROBE,
    from,
    { boot: healthy('Verified', ''), certificates: approved(), ...facts },
    NOW + seconds * 1000,
  );
const joined = claim({ instance: 'i-1', node: 'n' });

for (const [name, facts, expected, seconds] of [
  ['boot data that is yet to come', { boot: bad('UserDataMissing', '') }, 'BootData'],
  ['boot data that never comes', { boot: bad('UserDataMissing', '') }, 'BootData Failed', 1800],
  ['a refused boot pool', { boot: bad('NodePoolRefused', '') }, 'BootData Failed'],
  ['a class that is not Ready at first', { nodeClass: nodeClass('False') }, 'Class'],
  ['a class that stays so', { nodeClass: nodeClass('False') }, 'Class Failed', 61],
  ['a launch that is refused', { claim: claim({ launchError: 'Unauthorized' }) }, 'Launch Failed'],
  ['an instance that is booting', { claim: claim({ instance: 'i-1' }) }, 'ClientCertificate'],
  ['a client certificate', { claim: claim({ instance: 'i-1' }), certificates: approved('client') }, 'Registration'],
  [
    'a Ready Node with one certificate',
    { claim: joined, certificates: approved('client'), nodeReady: { status: 'True' } },
    'ServingCertificate',
  ],
  ['a Node that is not Ready', { claim: joined, certificates: approved('serving') }, 'NodeReady'],
])
  test(`${name}: ${expected}`, () => {
    const { step, result = '' } = advance(facts, { seconds });
    assert.is(`${step} ${result}`.trim(), expected);
  });

test('the trials come in turn, and the last one passes it', () => {
  const facts = { claim: joined, certificates: approved('serving'), nodeReady: { status: 'True' } };
  const second = advance(facts);
  assert.equal(
    [second.trial, second.result, second.claimed, advance(facts, { from: second }).result],
    [1, undefined, undefined, 'Passed'],
  );
});

test('a claim that has gone is never made again, whether or not the agent had stored that it saw it', () => {
  const launching = advance({ nodeClass: nodeClass('True') });
  const facts = { nodeClass: nodeClass('True') };
  assert.match(advance(facts, { from: { ...launching, claimed: true } }).message, 'no capacity');
  assert.equal(
    [899, 900].map((seconds) => advance(facts, { from: launching, seconds }).result),
    [undefined, 'Failed'],
  );
  assert.is(trialClaim(launching, { taints: [] }, NOW + 100_000).spec.expireAfter, '800s');
});

test("a node that keeps its startup taint does not pass, unless the probe's own taint keeps its DaemonSet off", () => {
  const facts = {
    claim: { ...joined, uninitialized: 'StartupTaintsExist' },
    certificates: approved('serving'),
    nodeReady: { status: 'True' },
  };
  const { step, result } = advance(facts, { seconds: 1800 });
  assert.equal([step, result, advance({ ...facts, cannotInitialize: true }).trial], ['Initialized', 'Failed', 1]);
  const tolerations = [['starting'], ['starting', ''], ['starting', 'hcp-karpenter.dev/probe'], ['other']];
  assert.equal(
    tolerations.map((keys) => shunsProbe([keys], ['starting'])),
    [true, false, false, false],
  );
});

test.run();
