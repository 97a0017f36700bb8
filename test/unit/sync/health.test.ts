import * as assert from 'uvu/assert';
import { rotationDeadline } from '../../../sync/classes/decide.ts';
import { joinFailures, unresolved } from '../../../sync/health/joining.ts';
import { leaseVerdict } from '../../../sync/health/karpenter.ts';
import { tallyPools } from '../../../sync/health/pool-counts.ts';
import { ReadinessMemory } from '../../../sync/health/readiness-memory.ts';
import { withoutConsequences } from '../../../sync/status/consequences.ts';
import { suite } from '../../support/suite.ts';

const test = suite('the verdicts on health');
const MINUTE = 60_000;
const NOW = 100 * MINUTE;
const claim = (minutes, changes) => ({
  metadata: { name: 'a' },
  pool: 'general',
  since: NOW - minutes * MINUTE,
  ...changes,
});
const NONE = { approvals: [], refusals: [] };
const approved = (type) => ({ ...NONE, approvals: [{ claim: 'a', type }] });
const refused = (type) => ({ ...NONE, refusals: [{ claim: 'a', type, reason: 'no' }] });
const launched = { instance: 'i-1' };

const STEPS = {
  'a new claim': [claim(1), NONE],
  'a claim that EC2 refused': [claim(0, { launchError: 'Unauthorized' }), NONE, 'LaunchFailed'],
  'a claim that nobody launches': [claim(3), NONE, 'LaunchFailed'],
  'an instance that is booting': [claim(9, launched), NONE],
  'an instance that never asks': [claim(11, launched), NONE, 'ClientCertificateMissing'],
  'a request that was refused a moment ago': [claim(1, launched), refused('client')],
  'a request that stays refused': [claim(3, launched), refused('client'), 'ClientCertificateMissing'],
  'a certificate and no Node': [claim(11, launched), approved('client'), 'NodeNotRegistered'],
  'a refused serving request': [claim(3, { ...launched, node: 'n' }), refused('serving'), 'ServingCertificateMissing'],
  'an old node whose requests have been collected': [claim(99, { ...launched, node: 'n' }), NONE],
  'a claim that is being deleted': [claim(11, { metadata: { name: 'a', deletionTimestamp: 'now' } }), NONE],
};

for (const [name, [each, certificates, step]] of Object.entries(STEPS))
  test(`${name}: ${step ?? 'no failure'}`, () => assert.is(joinFailures([each], certificates, NOW)[0]?.step, step));

test("a pool's failure outlasts its claim, until a later one joins or half an hour has passed", () => {
  const failures = joinFailures([claim(11, launched)], NONE, NOW);
  const left = (claims, now = NOW) => unresolved(failures, claims, now).length;
  assert.equal(
    [
      left([claim(1, launched)]),
      left([claim(50, { node: 'old' })]),
      left([claim(1, { node: 'new' })]),
      left([], NOW + 20 * MINUTE),
    ],
    [1, 1, 0, 0],
  );
});

test('a Lease is stale after 45 seconds, or if there is none', () => {
  const times = [45_000, 45_001].map((age) => new Date(NOW - age).toISOString());
  assert.equal(
    [...times, undefined].map((time) => leaseVerdict({ renewTime: time }, NOW).status),
    ['True', 'False', 'False'],
  );
});

test("a fresh Lease of the last rollout's pod is no evidence for the new one", () => {
  const verdict = (holderIdentity) =>
    leaseVerdict({ renewTime: new Date(NOW).toISOString(), holderIdentity }, NOW, 'hcp-karpenter-new').reason;
  assert.equal(['hcp-karpenter-old-x1_uuid', 'hcp-karpenter-new-x1_uuid'].map(verdict), [
    'AwaitingNewLeader',
    'Available',
  ]);
});

test('pools past the hundredth are not listed, and still count', () => {
  const pools = Array.from({ length: 150 }, (_, i) => ({ metadata: { name: `p${String(i).padStart(3, '0')}` } }));
  const tally = tallyPools(pools, [claim(1, { pool: 'p149', node: 'n', drifted: true })]);
  assert.equal(
    [tally.pools.length, tally.unlistedPools, tally.nodesAreCurrent],
    [100, { pools: 50, nodes: 1, drifted: 1, launching: 0 }, false],
  );
});

test('a pool that was Ready stays so for 30 seconds of Unknown; a new one or a False one does not', () => {
  const memory = new ReadinessMemory();
  const seen = (uid, status, seconds) => {
    const pool = { metadata: { uid }, ready: { status } };
    return memory.steady([pool], seconds * 1000).of(pool).ready.status;
  };
  assert.equal(
    [seen('a', 'True', 0), seen('a', 'Unknown', 10), seen('a', 'Unknown', 39), seen('a', 'Unknown', 40)],
    ['True', 'True', 'True', 'Unknown'],
  );
  assert.equal(
    [seen('b', 'Unknown', 50), seen('b', 'True', 51), seen('b', 'False', 52), seen('b', 'Unknown', 53)],
    ['Unknown', 'True', 'False', 'Unknown'],
  );
});

test('only the cause of a failure is False', () => {
  const failing = ['AccessCurrent', 'KarpenterAvailable', 'NodePoolsReady', 'SubnetsPublished'].map((type) => ({
    type,
    status: 'False',
  }));
  assert.equal(
    withoutConsequences(failing).map(({ status }) => status),
    ['False', 'Unknown', 'Unknown', 'False'],
  );
});

test("a rotation's deadline counts from the token's age, and leaves Karpenter ten seconds", () => {
  const waitFor = (minutes) => rotationDeadline(new Date(NOW - minutes * MINUTE).toISOString(), 600, NOW) - NOW;
  assert.equal([0, 4, 60].map(waitFor), [10 * MINUTE, 6 * MINUTE, 10_000]);
});

test.run();
