// The rollout's rules on real files, over random histories of all that a team does. HISTORIES=5000 plays that many.
import * as assert from 'uvu/assert';
import { playOnBranch } from '../support/branch-histories.ts';
import { seeded, suite } from '../support/suite.ts';

const test = suite('rollouts on a simulated branch', ['soak']);

test('keep the rules whatever is published, rolled back, relabelled or edited by hand in between', async () => {
  const random = seeded();
  const said = [];
  for (let i = 0; i < Number(process.env.HISTORIES ?? 50); i++) {
    const { broken, story } = await playOnBranch(random);
    assert.equal(broken, [], [`History ${i}:`, ...story, ...broken].join('\n'));
    said.push(...story);
  }
  for (const step of [': probe', ': change', ': roll back', 'Roll back', 'Add ', 'Restore the ledger'])
    assert.match(said.join(), step);
});

test.run();
