import * as assert from 'uvu/assert';
import { backoffDelay, RetrySchedule } from '../../../../core/base/backoff.ts';
import { TestClock } from '../../../support/clock.ts';
import { suite } from '../../../support/suite.ts';

const test = suite('backoff');
const POLICY = { firstMs: 100, maxMs: 1000 };

test('doubles up to the limit, however many the failures', () => {
  assert.equal(
    [1, 2, 4, 5, 5000].map((failures) => backoffDelay(POLICY, failures)),
    [100, 200, 800, 1000, 1000],
  );
});

test('jitter takes off at most half', () => {
  const delays = Array.from({ length: 200 }, () => backoffDelay({ ...POLICY, jitter: true }, 2));
  assert.ok(delays.every((delay) => delay >= 100 && delay <= 200) && new Set(delays).size > 1);
});

test('a schedule holds back only the key that failed, until it is due or forgotten', async () => {
  const clock = new TestClock();
  const retries = new RetrySchedule(clock, POLICY);
  for (const key of ['a', 'a', 'b']) retries.recordFailure(key, 'why');
  assert.equal([retries.isDue('a'), retries.isDue('c'), retries.nextInMs()], [false, true, 100]);
  await clock.advance(100);
  assert.equal([retries.isDue('a'), retries.isDue('b')], [false, true]);
  retries.retain(['b']);
  retries.forget('b');
  assert.equal([retries.isDue('a'), retries.nextInMs()], [true, undefined]);
});

test.run();
