// How a cluster is watched once it has a build: its clocks, its soak, its excuses and its way back.
import * as assert from 'uvu/assert';
import { builds, changes, ends, HOUR, LEVEL, RELEASE, stops, told, toward } from '../../../support/rollout-cases.ts';
import { MINUTE, SimulatedFleet, START } from '../../../support/simulated-fleet.ts';
import { suite } from '../../../support/suite.ts';

const test = suite('watching a cluster');
const SOAK = { soakSeconds: 600 };
const SLOW = { rings: { 1: { soakSeconds: 36_000 } } };
const phase = (fleet, name) => fleet.entry(name).progress.phase;
const minutesOf = (fleet) => (fleet.now - START) / MINUTE;

/** After one run of this many minutes. */
function begun(fleet, minutes = 1) {
  fleet.run({ minutes });
  return fleet;
}

test('a cluster has the timeout to report its revision, and one that has begun to soak has its soak on top', () => {
  const stuck = toward(LEVEL, 'a b', SOAK).set('a', { stuck: true });
  assert.equal([stuck.run().type, minutesOf(stuck)], ['halted', 30]);
  const silent = begun(toward(LEVEL, 'a b', SOAK)).set('a', { down: true });
  assert.equal([silent.run().type, minutesOf(silent)], ['halted', 40]);
  const passed = begun(toward(RELEASE, 'a', SOAK).set('a', { nodes: 99 }), 14).set('a', { unseen: true });
  assert.equal([passed.run().type, passed.log.includes('back a'), minutesOf(passed) <= 45], ['halted', false, true]);
});

test("a cluster's clock starts when it gets the build, and not at the first look after that", () => {
  const fleet = toward(LEVEL, 'a b').set('a', { stuck: true });
  fleet.land(fleet.decide());
  assert.is(fleet.advance(30 * MINUTE).run({ minutes: 0 }).type, 'halted');
});

test('replacing 50 nodes costs a few commits, and not one for each', () => {
  const fleet = toward(RELEASE, 'a').set('a', { nodes: 50 });
  const { type, commits } = fleet.run();
  assert.ok(type === 'completed' && commits < 16, `${commits} commits`);
});

test('a soak that a hold has cut begins anew, and one look without an answer does not cut it', () => {
  const held = begun(toward(LEVEL, 'a', SOAK), 5);
  held.set('a', { held: true }).run({ minutes: 0 });
  assert.not.ok(held.entry('a').progress.soak);
  const unseen = begun(toward(LEVEL, 'a', SOAK), 5);
  unseen.set('a', { unseen: true }).run({ minutes: 1 });
  assert.equal([unseen.set('a', { unseen: false }).run().type, minutesOf(unseen)], ['completed', 10]);
});

test('a batch soaks together, from when its last cluster is Ready, and passes together', () => {
  const fleet = begun(toward(LEVEL, 'ab', { ...SOAK, batchSize: 2 }).set('b', { stuck: true }), 5);
  assert.not.ok(fleet.entry('a').progress.soak);
  fleet.set('b', { stuck: false }).run({ minutes: 6 });
  fleet.set('b', { down: true }).set('b', { down: false }).run({ minutes: 8 });
  assert.equal([phase(fleet, 'a'), phase(fleet, 'b')], ['verifying', 'verifying']);
});

test('the batches of two rings soak apart', () => {
  const fleet = begun(toward(LEVEL, 'a b', { rings: { 0: SOAK, 1: { soakSeconds: 36_000 } } }), 11);
  fleet.commit({ level: 2 }).run({ minutes: 11 });
  assert.equal([phase(fleet, 'a'), phase(fleet, 'b')], ['passed', 'verifying']);
});

test('without the guard a change of nodes waits until Karpenter has had time to see it, and no other change does', () => {
  const soaks = (values, fields, settings) => {
    const fleet = toward(values, 'a', { soakSeconds: 0, probe: 'never', ...settings }).set('a', fields);
    return told(fleet.run({ minutes: 0 })).includes('a moving soak');
  };
  assert.ok(soaks(RELEASE, { unguarded: true }));
  assert.not.ok(soaks(RELEASE, { nodes: 0 }));
  assert.not.ok(soaks(LEVEL, { unguarded: true }));
  assert.not.ok(soaks(LEVEL, {}, { waitForNodes: true }));
  assert.not.ok(soaks(RELEASE, { blocked: true }));
});

test('a replacement from before the build says nothing of it', () => {
  const fleet = toward(RELEASE, 'a b').set('ab', { nodes: 500 }).publish().advance(0);
  ends(fleet.commit(LEVEL).run({ minutes: 5 }), 'completed', ['change a', 'change b']);
  const unguarded = toward(RELEASE, 'a').set('a', { nodes: 500, unguarded: true }).publish().advance(0);
  ends(unguarded.commit(LEVEL).run({ minutes: 5 }), 'completed', ['change a']);
});

test("an earlier probe's result is not taken for that of a new one", () => {
  const fleet = begun(toward(RELEASE, 'a'), 0).advance(MINUTE);
  fleet.decide();
  fleet.state.observe({ id: 'ns/a' }).row.probe.id = 'another';
  assert.equal(told(fleet.redecide()), ['a moving probe']);
  const kept = begun(toward(RELEASE, 'a').set('a', { keepsProbe: true }), 2);
  assert.is(kept.run({ minutes: 0 }).obstacles[0].cause.step, 'removal');
});

test('maxUnhealthy needs a well cluster with the same build, and counts each ring by itself', () => {
  const settings = { maxUnhealthy: 1, batchSize: 2, ...SOAK };
  const held = begun(toward(LEVEL, 'ab', settings, { 'level=1': { only: 'a', after: 2 * MINUTE } }));
  assert.equal(held.set('b', { held: true }).run({ minutes: 5 }).log, ['back a']);

  const each = toward(LEVEL, 'ab cd', settings, { 'level=1': { only: 'ac' } });
  ends(each.run(), 'completed', ['change ab', 'change cd']);
  const withUnready = toward(LEVEL, 'abcd', { maxUnhealthy: 1 }, { 'level=1': { only: 'c' } });
  ends(withUnready.set('d', { faulty: 'GuestUnreachable' }).run(), 'completed', ['change a', 'change bcd']);
});

test('maxUnhealthy does not excuse a cluster whose nodes are only slow', () => {
  const fleet = toward(RELEASE, 'ab', { maxUnhealthy: 1 }).set('ab', { nodes: 50 });
  begun(fleet, 20).set('a', { blocked: 'silently' });
  assert.equal([fleet.run().type, phase(fleet, 'a')], ['halted', 'passed']);
});

test('when the excused become too many, only those with a fault go back', () => {
  const fleet = begun(toward(LEVEL, 'abc d', { maxUnhealthy: 1, batchSize: 2, ...SOAK }, { 'level=1': { only: 'c' } }));
  ends(fleet.set('a', { down: true }).run(), 'halted', ['change c', 'back c']);
});

test('a cluster whose nodes are late keeps no build from the others, and gets a later one as any cluster does', () => {
  const fleet = toward(RELEASE, 'a b', SLOW).set('a', { nodes: 50 });
  begun(fleet, 10).set('a', { blocked: 'silently' }).advance(HOUR).run({ minutes: 0 });
  assert.equal(fleet.commit(LEVEL).run({ minutes: 5 }).log, ['change a']);
  assert.equal(builds(fleet), ['1', '2', '3']);
});

test('after a way back the old fault has five minutes to go, before the cluster goes back further', () => {
  const fleet = begun(toward(LEVEL, 'a b', SLOW), 5);
  fleet.commit({ level: 2 }).run({ minutes: 5 });
  assert.equal(fleet.set('a', { faulty: 'NoAvailablePod' }).run({ minutes: 5 }).log, ['back a']);
  assert.equal([fleet.run({ minutes: 1 }).log, stops(fleet, 'a')], [['back a'], '1!']);
});

test('a held cluster has arrived back only once it reports the earlier revision', () => {
  const fleet = toward(LEVEL, 'a');
  fleet.run();
  assert.equal(told(fleet.set('a', { held: true, stuck: true }).rollBack({ minutes: 1 })), ['a indefinite held']);
  assert.is(fleet.set('a', { stuck: false }).advance(0).rollBack().type, 'rolledBack');
});

test('a skip does not end the watch of a cluster that has yet to pass', () => {
  const fleet = begun(toward(LEVEL, 'a b', SOAK, { 'level=1': { after: 2 * MINUTE } }));
  ends(fleet.run({ skip: ['a'] }), 'halted', ['back a']);
});

test("a tenant's fault that has yet to be confirmed holds nothing back, and a fault of the change does at once", () => {
  const next = (faulty) => {
    const fleet = begun(toward(LEVEL, 'a bc', { ...SOAK, batchSize: 1 }), 19).advance(MINUTE);
    return changes(fleet.set('a', { faulty }).run({ minutes: 0 }).log);
  };
  assert.equal([next('NameTaken'), next('NoAvailablePod')], [['c'], []]);
});

test('the source takes back only what a cluster has yet to pass, also if it was not Ready, and only where a run may', () => {
  const passed = begun(toward(LEVEL, 'a b', SLOW), 5);
  assert.equal(passed.commit({ level: 0 }).run({ minutes: 0 }).log, ['back b', 'change a']);
  const unready = begun(toward(LEVEL, 'ab c', SLOW).set('b', { faulty: 'GuestUnreachable' }), 5);
  assert.equal(unready.commit({ level: 0 }, 'b').run({ minutes: 0 }).log, ['back b']);
  const both = begun(toward(LEVEL, 'ab', { ...SOAK, batchSize: 2 }));
  assert.equal(both.commit({ level: 0 }).run({ only: 'a', minutes: 0 }).log, ['back a']);
});

test('a failure closes only while its cluster is healthy, or once it is gone', () => {
  const reverted = (fields) => {
    const fleet = toward(LEVEL, 'a b', {}, { 'level=1': {} });
    fleet.run();
    fleet.commit({ level: 0 }).set('a', fields).run({ minutes: 0 });
    return fleet.entry('a').failure.isOpen;
  };
  assert.equal([{}, { down: true }, { gone: true }].map(reverted), [false, true, false]);
});

test('a ring keeps the build that it is probing, however many commits come meanwhile', () => {
  const fleet = begun(toward(RELEASE, 'a'), 0);
  ends(fleet.commit({ release: 2 }).run({ minutes: 1 }), 'wait', ['change a']);
  assert.is(fleet.having(RELEASE), 'a');
});

test("a cluster that is named with --urgent gets its build in the middle of its ring's soak", () => {
  const fleet = begun(toward(LEVEL, 'abc', { soakSeconds: 36_000 }));
  fleet.commit({ level: 2 }, 'b').run({ only: 'b', urgent: true, minutes: 0 });
  assert.equal([fleet.having({ level: 2 }), fleet.having(LEVEL)], ['b', 'a']);
});

test('a ring needs no witness of a build that changes nothing in it, and none from before its stable build', () => {
  const fleet = toward(LEVEL, 'a b c', { rings: { 2: { soakSeconds: 36_000 } } });
  begun(fleet, 5).set('a', { held: true });
  fleet.run({ skip: ['a'], minutes: 0 });
  assert.equal(fleet.commit({ level: 2 }, 'b').run({ minutes: 5 }).log, ['change b']);
  assert.equal(fleet.ledger.builds.at(-1).passed, ['r0', 'r1']);

  const stale = begun(toward(LEVEL, 'ab c', { rings: { 1: { soakSeconds: 36_000 } } }), 5);
  stale.commit({ level: 2 }, 'bc').set('b', { faulty: 'GuestUnreachable' }).run({ minutes: 5 });
  assert.equal(stale.ledger.builds.at(-1).passed, []);
});

test('an approval holds for a later build only where that has the same files, and not for an earlier one', () => {
  const fleet = toward(LEVEL, 'a bc', { batchSize: 2, rings: { 1: { approval: true } } });
  fleet.run();
  fleet.say({ type: 'approve', ring: 'r1' });
  fleet.set('bc', { held: true }).commit({ level: 2 }, 'c').run({ minutes: 0 });
  assert.equal(changes(fleet.set('bc', { held: false }).run({ only: 'bc' }).log), ['b']);
});

test('a paused rollout says so for each cluster', () => {
  const paused = toward(LEVEL, 'a');
  paused.say({ type: 'pause', reason: 'Why not.' });
  assert.equal(told(paused.run()), ['a indefinite paused']);
});

test("a freeze alone is no new stop on a cluster's way", () => {
  const fleet = begun(toward(LEVEL, 'a'), 5).commit({ freeze: 1 });
  assert.equal([fleet.run().type, fleet.having({ freeze: 1 }), stops(fleet, 'a')], ['completed', 'a', '1! 2!']);
});

test('a cluster that has kept a failed build is not moved on by a freeze', () => {
  const fleet = Object.assign(new SimulatedFleet('a', { onFailure: 'halt' }).commit(LEVEL), {
    flaws: { 'level=1': {} },
  });
  fleet.run();
  fleet.commit({ freeze: 1 }).run();
  assert.equal([fleet.having({ freeze: 1 }), !!fleet.entry('a').brakes], ['', true]);
});

test('clusters that are urgent together still get a change of nodes one first', () => {
  assert.equal(changes(toward(RELEASE, 'abc').run({ only: 'abc', urgent: true }).log), ['a', 'bc']);
});

test.run();
