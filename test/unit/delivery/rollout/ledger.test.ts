// What a rollout writes down: failures, ways back, what is complete, and what a person has said.
import * as assert from 'uvu/assert';
import {
  builds,
  changes,
  ends,
  HOUR,
  LEVEL,
  refusals,
  RELEASE,
  stops,
  told,
  toward,
} from '../../../support/rollout-cases.ts';
import { MINUTE, SimulatedFleet } from '../../../support/simulated-fleet.ts';
import { suite } from '../../../support/suite.ts';

const test = suite("a rollout's ledger");
const SOAK = { soakSeconds: 600 };
/** The second ring takes so long that no build is complete. */
const SLOW = { rings: { 1: { soakSeconds: 36_000 } } };

/** A fleet whose first ring has passed one build for each of these commits. */
function through(commits, settings = SLOW, flaws = {}) {
  const fleet = Object.assign(new SimulatedFleet('a b', settings), { flaws });
  for (const values of commits) fleet.commit(values).run({ minutes: 10 });
  return fleet;
}

test('a failure names its builds, and what they changed', () => {
  const fleet = toward({ ...RELEASE, ...LEVEL }, 'a b', {}, { 'release=1': {} });
  fleet.run();
  const { message, ...failure } = fleet.entry('a').failure;
  const marks = ['release=1', 'level=1'];
  assert.equal(failure, {
    isOpen: true,
    first: 2,
    last: 2,
    lines: marks,
    marks,
    versions: ['1/1/1/0/0/active'],
    setups: ['1/1'],
  });
  assert.match(message, 'In ring r0');
  const plain = toward(LEVEL, 'a b', {}, { 'level=1': {} });
  plain.run();
  assert.equal(plain.entry('a').failure.setups, []);
});

test('a second failure adds to an open one, and keeps only the bars of one that is closed', () => {
  const flaws = { 'level=1': {}, 'level=2': {}, 'level=4': {} };
  const fleet = new SimulatedFleet('a b');
  const fail = (level) => {
    Object.assign(fleet, { flaws }).commit({ level }).run();
    const { first, last, marks, versions } = fleet.entry('a').failure;
    return [first, last, marks, versions.length];
  };
  fail(1);
  assert.equal(fail(2), [2, 3, ['level=1', 'level=2'], 2]);
  fleet.commit({ level: 3 }).run();
  assert.equal(fail(4), [5, 5, ['level=4'], 3]);
  ends(fleet.commit({ level: 1 }).run(), 'halted', []);
});

test('a failed probe bars the files that it was for', () => {
  const fleet = toward(RELEASE, 'a b', {}, { 'release=1': { noNodeJoins: true } });
  fleet.run();
  assert.equal([fleet.entry('a').failure.versions, stops(fleet, 'a')], [['1/0/1/0/0/active'], '1!']);
});

test('--retry sends a failed build through every ring again, and reopens nothing for a failure that is closed', () => {
  const fleet = toward(LEVEL, 'a b', SOAK, { 'level=1': { only: 'b' } });
  fleet.run();
  assert.equal(fleet.ledger.builds.at(-1).passed, ['r0']);
  fleet.land(fleet.set('a', { held: true }).decide({ act: { type: 'retry' } }));
  assert.equal([builds(fleet), fleet.ledger.builds.at(-1).passed], [['1', '2'], []]);

  const mended = toward(LEVEL, 'a b', {}, { 'level=1': {} });
  mended.run();
  mended.commit({ level: 2 }).run();
  assert.equal(
    [mended.retry().commits, builds(mended), mended.entry('a').failure],
    [1, ['1', '2 failed', '3'], undefined],
  );
  assert.is(mended.retry().commits, 0);
});

test('--retry starts the clock of a wait anew, and judges a cluster that kept its failed build again', () => {
  const fleet = toward(LEVEL, 'a b', SOAK);
  fleet.run({ minutes: 1 });
  fleet.set('a', { down: true }).run();
  assert.equal([fleet.retry({ minutes: 29 }).type, fleet.run({ minutes: 60 }).type], ['wait', 'halted']);

  const kept = toward(LEVEL, 'a b', { onFailure: 'halt' }, { 'level=1': {} });
  kept.run();
  assert.equal([told(kept.retry())[0], kept.entry('a').progress.phase], ['a halted failure', 'failed']);
});

test('a regression goes back to before the last build that changed nodes, and any other fault by one build', () => {
  const late = { after: HOUR, only: 'a' };
  const wayBack = (commits, flaws) => {
    const fleet = through(commits, SLOW, flaws);
    while (!fleet.log.includes('back a')) fleet.run({ minutes: 1 });
    return stops(fleet, 'a');
  };
  assert.is(wayBack([LEVEL, RELEASE, { level: 2 }], { 'release=1': late }), '1! 2');
  assert.is(wayBack([RELEASE, LEVEL], { 'level=1': late }), '1! 2');
  assert.is(wayBack([RELEASE, LEVEL], { 'release=1': { ...late, reason: 'LaunchFailed' } }), '1! 2');
});

test('a way back leaves out a build that has failed elsewhere', () => {
  const flaws = { 'level=1': { only: 'b' }, 'level=2': { only: 'a', after: 5 * MINUTE } };
  const fleet = toward(LEVEL, 'a b', SOAK, flaws);
  fleet.run();
  ends(fleet.commit({ level: 2 }).run(), 'halted', ['change a', 'back a']);
  assert.is(stops(fleet, 'a'), '1!');
});

test('rollback --to keeps the earlier ways back, and leaves the clusters that are there or before it', () => {
  const fleet = through([LEVEL, { level: 2 }, { level: 3 }]);
  assert.equal([stops(fleet, 'a'), stops(fleet, 'b')], ['1! 2 3 4', '1! 2']);
  assert.equal([fleet.rollBack({ to: 3, minutes: 0 }).log, stops(fleet, 'a')], [['back a'], '1! 2 3']);
  assert.equal(fleet.rollBack({ to: 3, minutes: 0 }).log, []);
  assert.equal([fleet.rollBack({ to: 2, minutes: 0 }).log, stops(fleet, 'a')], [['back a'], '1! 2']);
});

test('rollback --to gives a cluster a build that it has left out, and leaves one that did not exist then', () => {
  const fleet = new SimulatedFleet('a b').set('b', { held: true });
  for (const level of [1, 2]) fleet.commit({ level }).run();
  fleet.set('b', { held: false }).join('c', 1).run();
  assert.equal([fleet.rollBack({ to: 2 }).log, stops(fleet, 'b'), fleet.having(LEVEL)], [['back ab'], '1! 2!', 'ab']);

  const same = through([LEVEL, { level: 2 }, LEVEL], {});
  assert.equal(same.rollBack({ to: 2 }).log, []);
});

test('rollback takes a cluster that has kept a failed build to before all that it failed on', () => {
  const fleet = through(
    [LEVEL, RELEASE, { level: 2 }],
    { ...SLOW, onFailure: 'halt' },
    { 'release=1': { after: HOUR, only: 'a' } },
  );
  fleet.advance(HOUR).run({ minutes: 2 });
  assert.equal([fleet.entry('a').progress.phase, stops(fleet, 'a')], ['failed', '1! 2 3 4']);
  fleet.commit({ level: 5 }, 'b').publish('b');
  assert.equal([fleet.rollBack({ minutes: 0 }).log, stops(fleet, 'a')], [['back ab'], '1! 2']);
});

test('rollback --only undoes one build, and not a second, until the cluster has had a later one', () => {
  const fleet = through([LEVEL, { level: 2 }]);
  const back = () => [fleet.rollBack({ only: 'a', minutes: 0 }).log, stops(fleet, 'a')];
  assert.equal(
    [back(), back()],
    [
      [['back a'], '1! 2'],
      [[], '1! 2'],
    ],
  );
  assert.equal(changes(fleet.commit({ level: 3 }).run({ minutes: 5 }).log), ['a']);
  assert.equal(back(), [['back a'], '1! 2']);
});

test('rollback says which removal needs consent, and watches only the clusters that go back', () => {
  const grown = through([{ pools: 2 }], {});
  assert.equal(refusals(grown.rollBack()), ['a consent', 'b consent']);
  const fleet = through([LEVEL, { level: 2 }]);
  ends(fleet.rollBack(), 'rolledBack', ['back a']);
  assert.is(fleet.entry('b').progress.phase, 'verifying');
});

test('a build is complete once it has passed every ring, although a later one is under way', () => {
  const fleet = toward(LEVEL, 'a b', SOAK);
  fleet.run({ minutes: 15 });
  fleet.commit({ level: 2 }).run({ minutes: 1 });
  assert.equal([stops(fleet, 'a'), stops(fleet, 'b')], ['1! 2 3', '1! 2']);
  fleet.run({ minutes: 6 });
  assert.equal(
    [stops(fleet, 'a'), stops(fleet, 'b'), fleet.entry('a').progress.phase],
    ['1! 2! 3', '1! 2!', 'verifying'],
  );
  assert.is(fleet.entry('b').progress.phase, 'settled');
});

test('a build is not complete while a cluster has its nodes to replace, or is in trouble', () => {
  const play = (first, fields) => {
    const fleet = toward(first, 'a b', SOAK).set('a', { nodes: 100 });
    while (!fleet.having(first).includes('b')) fleet.run({ minutes: 1 });
    fleet.run({ minutes: 8 });
    fleet.commit({ level: 2 }).run({ minutes: 0 });
    fleet.set('a', fields).run({ minutes: 6 });
    return stops(fleet, 'b');
  };
  assert.equal([play(LEVEL, {}), play(RELEASE, {}), play(LEVEL, { down: true })], ['1! 2!', '1! 2', '1! 2']);
});

test('a skip ends with its build, although later builds keep the rollout going', () => {
  const fleet = toward(LEVEL, 'ab', SOAK);
  fleet.run({ skip: ['b'], minutes: 1 });
  fleet.commit({ level: 2 }).run({ minutes: 5 });
  assert.equal(fleet.ledger.skip, { selectors: ['b'], build: 2 });
  fleet.run({ minutes: 5 });
  assert.not.ok(fleet.ledger.skip);
});

test('--urgent cuts a soak that has begun, is for those files alone, and is forgotten at the end', () => {
  const fleet = toward(LEVEL, 'a b c', { soakSeconds: 36_000 }).commit({ level: 0 }, 'c');
  fleet.run({ minutes: 1 });
  fleet.land(fleet.decide({ urgent: true }));
  assert.equal(
    [...'abc'].map((name) => !!fleet.entry(name).wish?.isUrgent),
    [true, true, false],
  );
  ends(fleet.run({ minutes: 0 }), 'completed', ['change b']);
  assert.equal(
    [...'ab'].map((name) => fleet.entry(name).wish),
    [undefined, undefined],
  );

  const later = toward(LEVEL, 'a b', SOAK).set('a', { held: true });
  later.run({ urgent: true, minutes: 0 });
  ends(later.commit({ level: 2 }).set('a', { held: false }).run({ minutes: 5 }), 'wait', ['change a']);
  assert.not.ok(later.entry('a').wish);
});

test('approve means the newest build that is ready for the ring and changes it, or else the newest of all', () => {
  const approved = (fleet) => {
    fleet.say({ type: 'approve', ring: 'r2' });
    return fleet.ledger.builds.flatMap(({ number, approvals }) => (approvals ? number : []));
  };
  const fleetAfter = (names) => {
    const fleet = new SimulatedFleet('a b cd', { ...SOAK, rings: { 2: { approval: true } } }).commit(LEVEL, names);
    fleet.run();
    fleet.commit({ level: 2 }, 'abc').run({ minutes: 15 });
    return fleet;
  };
  const ready = fleetAfter('abc');
  assert.equal([approved(ready), approved(fleetAfter('ab'))], [[2], [3]]);
  assert.equal(ready.ledger.builds[1].approvals, { r2: { by: 'someone', at: '2026-01-01T00:35:00.000Z' } });
  const elsewhere = toward(LEVEL, 'a b c', SOAK).commit({ level: 0 }, 'c');
  elsewhere.run({ minutes: 1 });
  assert.equal(approved(elsewhere), []);
  assert.is(elsewhere.say({ type: 'resume' }).type, 'completed');
});

test('a ledger that was restored is committed again, and so is a bootstrap that differs', () => {
  for (const field of ['isRestored', 'hasOtherChanges']) {
    const fleet = Object.assign(new SimulatedFleet('a'), { [field]: true });
    assert.equal([fleet.run().commits, fleet.run().commits], [1, 0]);
  }
});

test('each batch has the next number, and soaks by itself', () => {
  const fleet = toward(LEVEL, 'abc', SOAK);
  fleet.run({ minutes: 11 });
  assert.equal([fleet.ledger.batch, fleet.entry('b').progress.batch], [2, 2]);
});

test('a failure of a build from publish --only holds back the build that the source gives it next', () => {
  const fleet = toward(LEVEL, 'a b', SOAK).publish('a').advance(0);
  fleet.rollBack();
  assert.equal([fleet.run().log, builds(fleet)], [[], ['1', '2 failed', '3']]);
  ends(fleet.commit({ level: 2 }).run(), 'completed', ['change a', 'change b']);
});

test('a change that has failed in one cluster is held back from another that gets it in a later commit', () => {
  for (const [layout, cause] of Object.entries({ ab: 'heldBack', 'a b': 'earlierRing' })) {
    const fleet = Object.assign(new SimulatedFleet(layout).commit(LEVEL, 'a'), { flaws: { 'level=1': {} } });
    fleet.run();
    assert.ok(told(fleet.commit(LEVEL, 'b').run()).includes(`b blocked ${cause}`));
    ends(fleet.commit({ level: 2 }, 'b').run(), 'halted', ['change b']);
  }
});

test.run();
