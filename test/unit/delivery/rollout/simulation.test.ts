// The rollout's rules, over many random histories. HISTORIES=100000 plays that many.
import * as assert from 'uvu/assert';
import { playHistory } from '../../../support/rollout-histories.ts';
import { seeded, suite } from '../../../support/suite.ts';

const test = suite('simulated rollouts');

test('keep the rules in every history of commits, faults, holds, kills and lost ledgers', () => {
  const random = seeded();
  const seen = new Set();
  for (let i = 0; i < Number(process.env.HISTORIES ?? 200); i++) {
    const { broken, story, log } = playHistory(random);
    assert.equal(broken, [], [`History ${i}:`, ...story, ...broken].join('\n'));
    for (const line of log) seen.add(line.split(' ')[0]);
  }
  assert.equal([...seen].sort(), ['back', 'change', 'probe']);
});

test.run();
