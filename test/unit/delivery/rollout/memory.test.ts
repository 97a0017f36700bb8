// What happens between the happy steps of a rollout: another commit, a second run, silence, and the way back.
import * as assert from 'uvu/assert';
import { fleet, hostedCluster, merged, nodePool, readTree, release } from '../../../support/fleet.ts';
import { failing, LEDGER, PaperRollout } from '../../../support/paper-rollout.ts';
import { releasedPath } from '../../../support/released.ts';
import { parseLedger } from '../../../../core/contract/stored/ledger.ts';
import { suite } from '../../../support/suite.ts';

const test = suite('a rollout that remembers');
const BAD = { nodes: { release: release('4.18.2') } };
const HAS_BAD = ':4.18.2';
const HAS_DEBUG = 'value: debug';
const DEBUG = { karpenter: { logLevel: 'debug' } };

function documents(defaults, { rollout, overrides, names = 'abcd' } = {}) {
  const rings = [
    { name: 'canary', match: { name: 'a' } },
    { name: 'early', match: { name: 'b' } },
  ];
  return [
    fleet(defaults, { rollout: { rings, ...rollout }, overrides }),
    ...[...names].map((name) => hostedCluster(name)),
    nodePool('general'),
  ];
}
const toward = (defaults, options) => new PaperRollout(documents({}, options)).aim(documents(defaults, options));

/** Has a cluster fail for as long as it has the bad release. */
function breaks(paper, name) {
  paper.rows[name] = () => (paper.having(HAS_BAD).includes(name) ? failing() : {});
  return paper;
}

test('after --until canary, rollback restores the canary and sends the release nowhere', async () => {
  const paper = toward(BAD);
  const before = paper.files;
  await paper.run({ until: 'canary' });
  const { outcome, steps } = await paper.rollBack();
  assert.equal(
    [outcome, steps, merged(paper.files, { [LEDGER]: undefined })],
    ['rolledBack', ['Roll back a', 'a went back'], before],
  );
  assert.equal(
    [(await paper.rollBack()).steps, (await paper.run()).outcome, paper.having(HAS_BAD)],
    [[], 'halted', ''],
  );
});

test('rollback works after a complete rollout, for all or for some, and the change then needs --retry', async () => {
  const paper = toward(BAD);
  await paper.run();
  await paper.rollBack({ only: 'clusters/c' });
  assert.is(paper.having(HAS_BAD), 'abd');
  await paper.rollBack();
  assert.equal([paper.having(HAS_BAD), (await paper.run()).outcome], ['', 'halted']);
  assert.equal([(await paper.run({ retry: true })).outcome, paper.having(HAS_BAD)], ['completed', 'abcd']);
});

test('a late failure restores the broken ring and the batch under way, whatever is committed after', async () => {
  const paper = toward(BAD, { rollout: { soakSeconds: 600 } });
  await paper.run({ maxSeconds: 700 });
  assert.is(paper.having(HAS_BAD), 'ab');
  const { outcome, message, steps } = await breaks(paper, 'a').run();
  assert.equal([outcome, steps.includes('Ring canary: roll back a, b'), paper.having(HAS_BAD)], ['halted', true, '']);
  assert.match(message, /clusters\/a: NoAvailablePod[^]*4.18.3 → 4.18.2[^]*--retry/);
  paper.aim(documents({ ...BAD, ...DEBUG }));
  assert.equal([(await paper.run()).outcome, paper.having(HAS_BAD)], ['halted', '']);
});

test('with onFailure: halt the broken canary stays, and no later commit calls the rollout complete', async () => {
  const rollout = { onFailure: 'halt' };
  const paper = breaks(toward(BAD, { rollout }), 'a');
  assert.equal([(await paper.run()).outcome, paper.having(HAS_BAD)], ['halted', 'a']);
  const overrides = [
    { match: { name: 'a' }, settings: BAD },
    { match: { name: 'd' }, settings: DEBUG },
  ];
  const { outcome, message } = await paper.aim(documents({}, { rollout, overrides })).run();
  assert.equal([outcome, paper.having(HAS_DEBUG)], ['halted', 'd']);
  assert.match(message, 'clusters/a still has the change');
  assert.equal([(await paper.aim(documents({}, { rollout })).run()).outcome, paper.having(HAS_BAD)], ['completed', '']);
});

test('during a halt, a cluster that the change does not touch goes on, and a new one gets its Karpenter', async () => {
  const paper = toward(BAD);
  paper.probes = () => ({ result: 'Failed' });
  await paper.run();
  const overrides = [{ match: { name: 'd' }, settings: { ...DEBUG, nodes: { release: release('4.18.3') } } }];
  const { outcome, steps } = await paper.aim(documents(BAD, { overrides, names: 'abcde' })).run();
  assert.equal([outcome, steps[0], paper.having(HAS_DEBUG), paper.having(HAS_BAD)], ['halted', 'Add e', 'd', 'e']);
});

test('with the wrong context no cluster is changed, and the rollout halts', async () => {
  const paper = Object.assign(toward(BAD), { observations: { '*': {} } });
  const { outcome, message } = await paper.run();
  assert.equal([outcome, paper.having(HAS_BAD)], ['halted', '']);
  assert.match(message, 'Check the context');
});

test('a run every ten minutes halts on a canary that stays silent, and rolls back one that is broken', async () => {
  const results = [];
  for (const fault of [{ ready: false, agentAlive: false, reason: 'AgentDown' }, failing()]) {
    const paper = toward(BAD);
    paper.rows.a = () => (paper.having(HAS_BAD) ? fault : {});
    let runs = 1;
    for (; (await paper.run({ maxSeconds: 0 })).outcome === 'waiting'; runs++) paper.now += 600_000;
    results.push([runs, paper.having(HAS_BAD)]);
  }
  assert.equal(results, [
    [4, 'a'],
    [2, ''],
  ]);
});

test('a branch that has been deleted is not made anew', async () => {
  const paper = Object.assign(toward(BAD), { isDeleted: true });
  const running = await paper.run();
  paper.observations['*'] = { error: 'No route.' };
  const unknown = await paper.run();
  assert.equal([running.outcome, unknown.outcome, paper.subjects], ['refused', 'refused', []]);
  assert.match(running.message, 'The branch lacks clusters/a');
});

for (const [name, text] of Object.entries({ deleted: undefined, damaged: '{"format": 2, "clus' }))
  test(`a ledger that is ${name} is rebuilt from the history, with its halt`, async () => {
    const paper = breaks(toward(BAD), 'a');
    await paper.run();
    const { failures } = paper.ledger;
    paper.edit({ [LEDGER]: text });
    const { outcome, steps } = await paper.run();
    assert.equal(
      [outcome, steps, paper.ledger.failures],
      ['halted', ["Restore the ledger from the branch's history"], failures],
    );
  });

test("an agent's clock that is behind skips no soak", async () => {
  const paper = toward(DEBUG, { rollout: { soakSeconds: 600 } });
  const earlier = new Date(paper.now - 700_000).toISOString();
  paper.rows.a = {
    revisionAppliedAt: earlier,
    conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: earlier }],
  };
  assert.equal([(await paper.run({ maxSeconds: 599 })).outcome, paper.having(HAS_DEBUG)], ['waiting', 'a']);
});

test('a cluster that was deleted outside Git is put off, and leaves with neither drain nor consent', async () => {
  const paper = Object.assign(toward(DEBUG), { observations: { c: { isGone: true } } });
  const { outcome, putOff } = await paper.run();
  assert.equal([outcome, putOff], ['completed', ['clusters/c']]);
  assert.equal((await paper.aim(documents(DEBUG, { names: 'abd' })).run()).steps, ['Remove c']);
});

test("a new cluster and a hotfix do not wait for the canary's soak", async () => {
  const rollout = { soakSeconds: 3600, rings: [{ name: 'canary', match: { name: 'a' } }] };
  const canaryOnly = { match: { name: 'a' }, settings: BAD };
  const paper = toward({}, { rollout }).aim(documents({}, { rollout, overrides: [canaryOnly] }));
  await paper.run({ maxSeconds: 60 });
  paper.aim(
    documents({}, { rollout, names: 'abcde', overrides: [canaryOnly, { match: { name: 'd' }, settings: DEBUG }] }),
  );
  assert.equal((await paper.run({ maxSeconds: 0 })).steps, ['Add e']);
  const { outcome } = await paper.run({ only: 'clusters/d', urgent: true, maxSeconds: 0 });
  assert.equal(
    [outcome, paper.having(HAS_DEBUG), paper.ledger.clusters['local/clusters/a'].phase],
    ['completed', 'd', 'soaking'],
  );
});

test('a commit that takes a change back does not wait for its soak, and one that adds to it has the same way back', async () => {
  const rollout = { soakSeconds: 3600 };
  const [back, further] = [0, 1].map(() => toward(BAD, { rollout }));
  for (const paper of [back, further]) await paper.run({ maxSeconds: 60 });
  assert.is((await back.aim(documents({}, { rollout })).run({ maxSeconds: 0 })).outcome, 'completed');
  await further.aim(documents({ ...BAD, ...DEBUG }, { rollout })).run({ maxSeconds: 60 });
  assert.is(further.having(HAS_DEBUG), 'a');
  await further.rollBack();
  assert.equal([back.having(HAS_BAD), further.having(HAS_BAD), further.having(HAS_DEBUG)], ['', '', '']);
});

test('the record of format 1 opens with its batch, and its final halt bars a change of nodes until --retry', async () => {
  const record = JSON.parse(readTree(releasedPath('rendered', '89df9d4'))[LEDGER]);
  const { phase, tried } = parseLedger(JSON.stringify(record)).clusters['local/clusters/canary'];
  assert.equal(
    [phase, tried.revision, tried.base],
    ['applying', record.batch.clusters[0].revision, record.batch.clusters[0].base],
  );
  const paper = toward(BAD);
  paper.edit({ [LEDGER]: JSON.stringify(merged(record, { halted: { final: true } })) });
  assert.equal([(await paper.run()).outcome, paper.having(HAS_BAD)], ['halted', '']);
  assert.is((await paper.run({ retry: true })).outcome, 'completed');
});

test.run();
