import * as assert from 'uvu/assert';
import { ApiError } from '../../../clients/kube/client.ts';
import { Loop } from '../../../sync/loop.ts';
import { TestClock } from '../../support/clock.ts';
import { suite } from '../../support/suite.ts';

const test = suite("a reconciler's loop");

async function started(reconcile) {
  const clock = new TestClock();
  const results = [];
  const loop = new Loop({ name: 'any', condition: 'Any', reconcile }, (_, result) => results.push(result), clock);
  await clock.advance();
  return { clock, results, loop };
}

test('runs again at the time that a pass asks for, and not after it is stopped', async () => {
  const { clock, results, loop } = await started(async () => ({ verdict: {}, retryInMs: 5000 }));
  await clock.advance(4999);
  assert.is(results.length, 1);
  await clock.advance(1);
  loop.stop();
  await clock.advance(5000);
  assert.is(results.length, 2);
});

test('many events during a pass cause one more pass', async () => {
  const finish = [];
  const { clock, loop } = await started(() => new Promise((resolve) => finish.push(resolve)));
  for (let i = 0; i < 5; i++) loop.trigger();
  for (let pass = 0; pass < 3; pass++) {
    finish.at(-1)({});
    await clock.advance();
  }
  assert.is(finish.length, 2);
});

test('after an error, events do not cut the backoff short', async () => {
  const { clock, results, loop } = await started(() => Promise.reject(new Error('down')));
  loop.trigger();
  await clock.advance(49);
  assert.equal(results, ['error']);
  await clock.advance(51);
  assert.equal(results, ['error', 'error']);
});

for (const [name, reconcile] of Object.entries({
  hangs: () => new Promise(() => {}),
  'always has more to write': async () => ({ retryInMs: 1000 }),
}))
  test(`the last verdict lapses after 30 seconds if a reconciler ${name}`, async () => {
    const { clock, results } = await started(reconcile);
    await clock.advance(29_999);
    assert.not(results.includes('unconfirmed'));
    await clock.advance(1);
    assert.ok(results.includes('unconfirmed'));
  });

test('a conflict is reported as an error only after eight in a row', async () => {
  const { clock, results } = await started(() => Promise.reject(new ApiError(409, 'conflict')));
  for (let i = 0; i < 8; i++) await clock.advance(10_000);
  assert.equal(
    results.filter((each) => each !== 'unconfirmed'),
    [...Array(8).fill('conflict'), 'error'],
  );
});

test.run();
