import * as assert from 'uvu/assert';
import { systemClock } from '../../../core/base/clock.ts';
import { Findings } from '../../../sync/status/findings.ts';
import { inProgress } from '../../../sync/teardown/decide.ts';
import { healthy } from '../../../sync/verdict.ts';
import { suite } from '../../support/suite.ts';

const test = suite("the agent's findings");

/** The messages that reach the log when a condition takes these verdicts in turn. */
function logged(type, verdicts) {
  const messages = [];
  const log = { info: ({ detail }) => messages.push(detail) };
  const findings = new Findings({ log, clock: systemClock, stored: () => undefined, onChange: () => {} });
  for (const verdict of verdicts) findings.set(type, verdict);
  return messages;
}

test('the log names each thing that a teardown waits for, once', () => {
  const verdicts = ['the policy.', 'the policy.', '1 instance.'].map((what) => inProgress({ what }));
  assert.equal(logged('TeardownHealthy', verdicts), ['Waiting for the policy.', 'Waiting for 1 instance.']);
});

test('another healthy condition is logged only when its reason changes', () => {
  const verdicts = [healthy('Applied', '1 object.'), healthy('Applied', '2 objects.'), healthy('Retiring', '1 pool.')];
  assert.equal(logged('BundleApplied', verdicts), ['1 object.', '1 pool.']);
});

test.run();
