import * as assert from 'uvu/assert';
import { composeStatus, earliestWriteAt } from '../../../sync/status/compose.ts';
import { suite } from '../../support/suite.ts';

const test = suite("composing the agent's status");
const verdict = (type, status, reason = `${type}${status}`) => ({ type, status, reason, message: '' });
const compose = (verdicts, now = 0, stored) => composeStatus({ verdicts, facts: {}, stored }, now);
const [HEALTHY, STARTING, BROKEN] = ['True', 'Unknown', 'False'].map((status) => compose([verdict('A', status)]));

test('Ready repeats the first False condition, else the first Unknown one', () => {
  const ready = (...statuses) => compose(statuses.map((status, i) => verdict('ABC'[i], status))).conditions[0].reason;
  assert.equal(
    [ready('Unknown', 'False', 'False'), ready('True', 'Unknown'), ready('True')],
    ['BFalse', 'BUnknown', 'Ready'],
  );
});

test('lastTransitionTime moves with the status, and not with the reason', () => {
  const time = (...args) =>
    Date.parse(compose([verdict('A', ...args)], 5000, HEALTHY).conditions[1].lastTransitionTime);
  assert.equal([time('True', 'Other'), time('False')], [0, 5000]);
});

test('after a restart, bad news is written at once and a lack of news only after ten seconds', () => {
  const history = { startedAt: 1000, stored: HEALTHY };
  assert.equal(
    [
      earliestWriteAt(BROKEN, history),
      earliestWriteAt(STARTING, history),
      earliestWriteAt(STARTING, { startedAt: 1000 }),
    ],
    [0, 11_000, 0],
  );
});

test("waits longer to overwrite another agent's status than to write news", () => {
  const history = { startedAt: 0, stored: BROKEN, last: { at: 1000, status: HEALTHY } };
  assert.equal([earliestWriteAt(HEALTHY, history), earliestWriteAt(STARTING, history)], [11_000, 1250]);
});

test.run();
