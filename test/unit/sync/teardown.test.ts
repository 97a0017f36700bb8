import * as assert from 'uvu/assert';
import {
  ec2Blocker,
  isGraceOver,
  isPastDeadline,
  isUnreachableTooLong,
  paused,
  resumed,
  teardownOutcome,
} from '../../../sync/teardown/decide.ts';
import { TeardownRecord } from '../../../sync/teardown/record.ts';
import { suite } from '../../support/suite.ts';

const test = suite('the decisions of a teardown');
const LIMITS = { unreachableSeconds: 120, deadlineSeconds: 1800 };
const progress = { cause: 'deletion', startedAt: new Date(0).toISOString() };

test('a drain forces nodes only after a time that the user has set', () => {
  const drain = { ...progress, cause: 'draining' };
  assert.equal(
    [LIMITS, { ...LIMITS, gracefulSeconds: 600 }].map((limits) => isGraceOver(drain, limits, 365 * 86_400_000)),
    [false, true],
  );
});

test('a deletion forces nodes after three minutes', () => {
  assert.equal(
    [179_999, 180_000].map((now) => isGraceOver(progress, LIMITS, now)),
    [false, true],
  );
});

test('the deadline and a server that does not answer each have their own limit', () => {
  assert.equal(
    [1_799_999, 1_800_000].map((now) => isPastDeadline(progress, LIMITS, now)),
    [false, true],
  );
  assert.equal(
    [619_999, 620_000].map((now) => isUnreachableTooLong(LIMITS, now, 500_000)),
    [false, true],
  );
});

test('time spent paused counts against no deadline, however often it is paused', () => {
  const once = resumed(paused(paused(progress, 100_000), 900_000), 1_100_000);
  const twice = resumed(paused(once, 1_110_000), 2_110_000);
  assert.equal([twice.pausedSeconds, twice.pausedAt, twice.startedAt], [2000, undefined, progress.startedAt]);
  assert.equal(
    [2_179_999, 2_180_000].map((now) => isGraceOver(twice, LIMITS, now)),
    [false, true],
  );
  assert.equal(
    [3_799_999, 3_800_000].map((now) => isPastDeadline(twice, LIMITS, now)),
    [false, true],
  );
});

test('waits for EC2 to answer, and then for the instances that it names', () => {
  assert.equal([{ error: 'Down.' }, { ids: ['i-1'] }, { ids: [] }].map(ec2Blocker), [
    { what: 'EC2. Down.', unreachable: true },
    { what: 'Karpenter to terminate i-1.' },
    undefined,
  ]);
});

test('says what is left, or that it does not know', () => {
  const blocker = { what: 'the guest.' };
  const outcomes = [
    teardownOutcome(undefined, [], true),
    teardownOutcome(blocker, ['i-1'], true),
    teardownOutcome(blocker, [], true),
    teardownOutcome(blocker, [], false),
  ];
  assert.equal(
    outcomes.map(({ status, reason, message }) => `${status} ${reason}: ${message.split('.')[0]}`),
    [
      'True TeardownComplete: The teardown is complete',
      'False InstancesLeaked: These instances are left running: i-1',
      'False TeardownIncomplete: No instance is left',
      'False TeardownIncomplete: It is not known whether instances are left',
    ],
  );
});

test("the record starts from an earlier process's, and stays cleared although the status still has it", () => {
  let changes = 0;
  const record = new TeardownRecord({ listed: true, get: () => ({ status: { teardown: progress } }) }, () => changes++);
  assert.equal(record.get(), progress);
  record.set({ ...progress });
  record.set(undefined);
  assert.equal([record.get(), changes], [undefined, 1]);
});

test.run();
