import * as assert from 'uvu/assert';
import { ImageCheck } from '../../../sync/boot/images.ts';
import { TestClock } from '../../support/clock.ts';
import { suite } from '../../support/suite.ts';

const test = suite('checking AMIs against EC2');
const AMD = { amd64: 'ami-1' };

test('holds a switch for three seconds when EC2 is silent, and no longer', async () => {
  const clock = new TestClock();
  const check = new ImageCheck({ images: () => new Promise(() => {}) }, clock, () => {});
  let released = false;
  check.ask(AMD);
  void check.waitBriefly().then(() => (released = true));
  await clock.advance(2999);
  assert.not(released);
  await clock.advance(1);
  assert.equal([released, check.verdict().status], [true, 'True']);
});

test('a no stands while EC2 is down, is asked again every 15 seconds, and a yes is final', async () => {
  const clock = new TestClock();
  const answers = [
    async () => [],
    () => Promise.reject(new Error('down')),
    async () => [{ id: 'ami-1', architecture: 'x86_64' }],
  ];
  const check = new ImageCheck({ images: () => answers.shift()() }, clock, () => {});
  const seen = [];
  for (const ms of [0, 14_999, 1, 15_000, 60_000]) {
    await clock.advance(ms);
    check.ask(AMD);
    await clock.advance();
    seen.push(`${check.verdict().reason} ${answers.length}`);
  }
  assert.equal(seen, ['AMINotFound 2', 'AMINotFound 2', 'AMINotFound 1', 'Verified 0', 'Verified 0']);
});

test.run();
