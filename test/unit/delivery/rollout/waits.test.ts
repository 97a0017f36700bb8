// Who waits for what, how each wait ends, and what a run refuses.
import * as assert from 'uvu/assert';
import { changes, ends, HOUR, LEVEL, refusals, RELEASE, told, toward } from '../../../support/rollout-cases.ts';
import { MINUTE, SimulatedFleet, START } from '../../../support/simulated-fleet.ts';
import { suite } from '../../../support/suite.ts';

const test = suite("a rollout's waits");
const SOAK = { soakSeconds: 600 };
const waits = (run, type, expected) => assert.equal([run.type, told(run).sort()], [type, expected.toSorted()]);
const findCause = (run, name) => run.obstacles.find(({ cluster }) => cluster.name === name).cause;

test('during a soak its ring waits for that cluster, and each later ring for the first that has not passed', () => {
  const fleet = toward(LEVEL, 'ab c d', SOAK);
  const run = fleet.run({ minutes: 1 });
  waits(run, 'wait', ['a moving soak', 'b blocked heldBack', 'c blocked earlierRing', 'd blocked earlierRing']);
  assert.equal([findCause(run, 'b').by.name, findCause(run, 'b').build], ['a', 2]);
  assert.equal(findCause(fleet.run({ minutes: 25 }), 'd'), { type: 'earlierRing', ring: 'r1', build: 2 });
});

test("a cluster waits its turn behind its ring's batch of an earlier build, unless it is urgent", () => {
  const fleet = new SimulatedFleet('ab', SOAK).commit(LEVEL, 'a');
  fleet.run({ minutes: 1 });
  waits(fleet.commit({ level: 2 }, 'b').run({ minutes: 1 }), 'wait', ['a moving soak', 'b blocked turn']);
  assert.equal(fleet.commit({ level: 3 }).run({ only: 'b', urgent: true, minutes: 0 }).log, ['change b']);
});

test('a run ends at once if only a person can help, and keeps looking at a cluster that is on hold', () => {
  const approving = toward(LEVEL, 'a b', { rings: { 1: { approval: true } } });
  const run = approving.run();
  waits(run, 'wait', ['b indefinite approval']);
  assert.is(run.until, Infinity);
  approving.say({ type: 'pause', reason: 'Why not.' });
  assert.is(approving.run().until, Infinity);

  const held = toward(LEVEL, 'a b', SOAK);
  held.run({ minutes: 1 });
  const now = held.set('a', { held: true }).run({ minutes: 0 });
  waits(now, 'wait', ['a indefinite held', 'b blocked earlierRing']);
  assert.is(now.until, held.now);
});

test('a halt names those that only wait too, and so does a wait for another cluster', () => {
  const fleet = toward(LEVEL, 'abc d', { ...SOAK, batchSize: 3 });
  fleet.run({ minutes: 1 });
  fleet.set('a', { down: true }).set('b', { held: true }).set('c', { down: true }).run({ minutes: 45 });
  waits(fleet.run(), 'halted', ['a halted ready', 'c halted ready', 'b indefinite held', 'd blocked earlierRing']);
  const run = fleet.set('c', { down: false }).run({ minutes: 1 });
  waits(run, 'wait', ['c moving soak', 'b indefinite held', 'a halted ready', 'd blocked earlierRing']);
});

test('a failure halts at once, and is only in the way while a mend is on its way', () => {
  const fleet = toward(LEVEL, 'a b', SOAK, { 'level=1': { only: 'b' } });
  const run = fleet.run();
  waits(run, 'halted', ['b halted barred', 'b halted failure']);
  assert.is(run.obstacles.at(-1).cause.hasChange, false);
  assert.ok(told(fleet.commit({ level: 2 }).run({ minutes: 1 })).includes('b blocked failure'));
});

test('the clock of a blocked rollout starts anew once something has moved', () => {
  const fleet = toward(LEVEL, 'a b', { rings: { 0: { approval: true } } }).set('a', { held: true });
  assert.is(fleet.run({ minutes: 20 }).type, 'wait');
  waits(fleet.set('a', { held: false }).run(), 'wait', ['a indefinite approval', 'b blocked earlierRing']);
  assert.equal(
    [fleet.set('a', { held: true }).run({ minutes: 29 }).type, fleet.run({ minutes: 1 }).type],
    ['wait', 'halted'],
  );
  assert.is(fleet.retry({ minutes: 29 }).type, 'wait');
});

test('those that are skipped, held or beyond --until are put off', () => {
  waits(
    toward(LEVEL, 'abc')
      .set('b', { held: true })
      .run({ skip: ['c'] }),
    'completed',
    ['b putOff held', 'c putOff skipped'],
  );
  waits(toward(LEVEL, 'a b').run({ until: 'r0' }), 'paused', ['b putOff later']);
});

test('a run with --only is told of the other clusters only if they are in its way', () => {
  const fleet = toward(LEVEL, 'a b c', SOAK, { 'level=1': { only: 'a' } });
  fleet.run();
  assert.ok(told(fleet.run({ only: 'b' })).includes('a halted failure'));
  waits(fleet.commit({ level: 0 }, 'c').run({ only: 'c' }), 'completed', []);
});

test('a run with --only leaves the rollout of the others as it is', () => {
  const fleet = toward(LEVEL, 'a b', SOAK).commit({ level: 0 }, 'b');
  fleet.run({ minutes: 1 });
  waits(fleet.run({ only: 'b' }), 'completed', []);
  assert.equal(fleet.ledger.candidates, { r0: 2 });
});

test('one probe runs at a time, and each has an id of its own', () => {
  const fleet = toward(RELEASE, 'a b', { soakSeconds: 0 }).set('b', { keepsProbe: true }).commit({ release: 2 }, 'b');
  fleet.run({ minutes: 0 });
  const first = fleet.ledger.probe.id;
  fleet.run({ minutes: 10 });
  assert.equal(
    [fleet.ledger.probe.cluster, /^p\w+$/.test(first), fleet.ledger.probe.id === first],
    ['local/ns/b', true, false],
  );
  const run = fleet.commit({ release: 3 }, 'a').run({ minutes: 1 });
  assert.equal([run.log, told(run)], [[], ['b moving probe', 'a blocked turn']]);
});

test('a probe stays in its cluster when another comes before that, and is followed by a batch in the same commit', () => {
  const fleet = toward(RELEASE, 'ab').set('a', { held: true });
  fleet.run({ minutes: 0 });
  assert.is(fleet.set('a', { held: false }).run({ minutes: 0 }).commits, 0);
  fleet.advance(MINUTE);
  assert.equal(
    fleet.decide().events.map(({ type }) => type),
    ['probeEnded', 'given'],
  );
});

test("a run with --until or --only leaves another cluster's probe alone, unless it needs one itself", () => {
  for (const request of [{ until: 'r0' }, { only: 'a', urgent: true }]) {
    const fleet = new SimulatedFleet('a b').commit(RELEASE, 'b').set('b', { keepsProbe: true });
    fleet.run({ minutes: 0 });
    assert.equal([fleet.run(request).log, fleet.ledger.probe.cluster], [[], 'local/ns/b']);
    assert.equal(fleet.commit({ release: 2 }, 'a').run(request).log, ['probe a', 'change a']);
  }
});

test('a cluster that is not Ready is given a change that has been probed without another probe', () => {
  const fleet = toward(RELEASE, 'ab', { probe: 'every' }).set('b', { faulty: 'GuestUnreachable' });
  ends(fleet.run(), 'completed', ['probe a', 'change a', 'change b']);
  assert.equal(fleet.entry('b').progress, { phase: 'aside', ring: 'r0', why: 'unready' });
  ends(
    toward(RELEASE, 'ab', { probe: 'never' }).commit({ release: 2 }, 'b').set('b', { down: true }).run(),
    'completed',
    ['change a', 'change b'],
  );
});

test('a cluster that is not Ready waits until another has passed on that very build', () => {
  const fleet = toward(LEVEL, 'ab', SOAK);
  fleet.run({ minutes: 25 });
  fleet.commit({ level: 2 }).set('ab', { faulty: 'GuestUnreachable' });
  const later = toward(LEVEL, 'ab c', { rings: { 1: { soakSeconds: 36_000 } } });
  later.run({ minutes: 10 });
  later.commit({ level: 2 }).set('b', { faulty: 'GuestUnreachable' }).set('a', { held: true });
  assert.equal([fleet.run().log, later.run({ minutes: 10 }).log], [[], []]);
  waits(fleet.run(), 'halted', ['a blocked unready', 'b blocked unready']);
});

test('a check that fails before the change is named, and its cluster is left out if another passes', () => {
  const checked = (layout, check) => Object.assign(toward(LEVEL, layout, { checks: ['errors'] }), { check });
  waits(checked('a', () => 'failed').run(), 'halted', ['a blocked check']);
  const mended = checked('a', () => 'unknown');
  mended.run();
  assert.ok(mended.entry('a').check);
  ends(Object.assign(mended, { check: () => 'passed' }).run(), 'completed', ['change a']);
  assert.not.ok(mended.entry('a').check);
});

test('batches grow with the clusters that have passed on this build, and not on an earlier one', () => {
  const fleet = toward(LEVEL, 'abcdef g', { rings: { 1: { soakSeconds: 36_000 } } });
  fleet.run({ minutes: 10 });
  assert.equal(changes(fleet.commit({ level: 2 }, 'bcdef').run({ minutes: 10 }).log), ['b', 'cdef']);
  const empty = toward(RELEASE, 'abc', { batchSize: 3 }).set('abc', { nodes: 0 });
  assert.equal(changes(empty.run().log), ['a', 'bc']);
});

test('a new cluster waits for a pause, a skip, a failure and its management cluster', () => {
  const joining = () => new SimulatedFleet('a').join('b', 0);
  const paused = joining();
  paused.say({ type: 'pause', reason: 'Why not.' });
  waits(paused.run(), 'paused', ['b indefinite paused']);
  waits(joining().run({ skip: ['b'] }), 'completed', ['b putOff skipped']);
  waits(Object.assign(joining(), { isApiDown: true }).run(), 'halted', ['b blocked leave']);

  const failed = toward(LEVEL, 'a', {}, { 'level=1': {} });
  failed.run();
  const { type, by, build } = findCause(failed.join('b', 0).run(), 'b');
  assert.equal([type, by.name, build], ['heldBack', 'a', 2]);
});

test('a new cluster waits while another shows a fault on its build or is held at its gate, unless a person names it', () => {
  const flaws = { 'release=1': {} };
  const published = toward(RELEASE, 'a', {}, flaws).publish('a');
  const unconfirmed = toward(RELEASE, 'a', {}, flaws);
  unconfirmed.run({ minutes: 1 });
  const held = toward(LEVEL, 'a', SOAK);
  held.run({ minutes: 1 });
  for (const fleet of [published.advance(MINUTE), unconfirmed, held.set('a', { held: true })]) {
    assert.is(findCause(fleet.join('b', 0).run({ minutes: 0 }), 'b').type, 'heldBack');
    assert.equal(fleet.run({ minutes: 0, only: 'b' }).log, ['add b']);
  }
});

test('a new cluster waits while another has its build and is silent, and no longer', () => {
  const fleet = toward(LEVEL, 'a', SOAK).set('a', { stuck: true });
  fleet.run({ minutes: 1 });
  ends(fleet.join('b', 0).run({ minutes: 5 }), 'wait', []);
  ends(fleet.set('a', { stuck: false }).advance(MINUTE).run({ minutes: 0 }), 'wait', ['add b']);
});

test('a new cluster does not wait for a soak, and begins with nothing to watch', () => {
  const fleet = toward(LEVEL, 'a', SOAK);
  fleet.run({ minutes: 1 });
  assert.equal(fleet.join('b', 0).run({ minutes: 0 }).log, ['add b']);
  const version = '0/1/1/0/0/active';
  const stop = { build: 3, version, revision: version, state: 'active', settled: true };
  assert.equal(fleet.entry('b'), { stops: [stop], progress: { phase: 'settled' } });
});

test('a cluster moves to another management cluster only once it is detached there, and then in one commit', () => {
  const moving = (state) => {
    const fleet = new SimulatedFleet('ab').commit({ state }, 'a');
    fleet.run();
    const movedFrom = { id: 'ns/a', managementCluster: 'local', state };
    return fleet.commit({ state: 'active' }, 'b').join('c', 0).commit({ state: 'active' }, 'c').set('c', { movedFrom });
  };
  const typesIn = ({ events }) => events.flatMap(({ type, key }) => (key ? `${type} ${key.at(-1)}` : []));
  assert.equal(refusals(moving('active').run()), ['c movesActive']);
  assert.equal(typesIn(moving('active').decide({ allowRemove: 'a' })), ['added c', 'removed a']);
  assert.equal(typesIn(moving('detached').decide()), ['added c', 'removed a']);
  assert.ok(told(moving('detached').set('a', { down: true }).run()).includes('c blocked leave'));
});

test('a cluster that leaves waits for a pause, a skip, --until and its management cluster', () => {
  const leaving = () => new SimulatedFleet('a b').leave('b');
  const paused = leaving();
  paused.say({ type: 'pause', reason: 'Why not.' });
  waits(paused.run({ consent: 'b' }), 'paused', ['b indefinite paused']);
  waits(leaving().run({ consent: 'b', skip: ['b'] }), 'completed', ['b putOff skipped']);
  const unseen = leaving().set('b', { unseen: true });
  waits(unseen.run({ consent: 'b' }), 'halted', ['b blocked leave']);
  assert.is(unseen.entry('b').progress.phase, 'settled');
  const later = leaving();
  waits(later.run({ consent: 'b', until: 'r0' }), 'paused', ['b putOff later']);
  assert.is(later.entry('b').progress.phase, 'settled');
  ends(leaving().run({ consent: 'b', until: 'r1' }), 'completed', ['remove b']);
});

test('clusters are drained ring by ring, as many at a time as a batch has, and a drain has its own clock', () => {
  const fleet = new SimulatedFleet('dez a bc', { batchSize: 2 }).set('abcde', { blocked: true });
  const draining = () => [...'abcde'].filter((name) => fleet.entry(name)?.progress.phase === 'draining').join('');
  for (const name of 'abcde') fleet.leave(name);
  fleet.run({ consent: 'abcde', minutes: 29 });
  assert.equal([draining(), told(fleet.run({ minutes: 0 })).slice(0, 2)], ['de', ['d moving drain', 'e moving drain']]);
  assert.is(told(fleet.run({ minutes: 1 }))[0], 'd halted drain');
  assert.equal([fleet.retry({ minutes: 29 }).type, fleet.run({ minutes: 1 }).type], ['wait', 'halted']);
  fleet.set('de', { blocked: false }).run({ minutes: 1 });
  assert.is(draining(), 'a');
});

test('a detached cluster leaves without consent, and no drain begins while a change waits for a person', () => {
  const detached = new SimulatedFleet('ab').commit({ state: 'detached' }, 'b');
  detached.run();
  waits(detached.leave('b').set('b', { down: true }).run(), 'halted', ['b blocked leave']);
  ends(detached.set('b', { down: false }).run(), 'completed', ['remove b']);
  ends(toward(LEVEL, 'ab', { approval: true }).leave('b').run({ consent: 'b' }), 'wait', []);
});

test('a branch that has lost a running cluster is refused, and a first commit has to hold every cluster', () => {
  const lost = new SimulatedFleet('ab');
  lost.ledger = { ...lost.ledger, clusters: { 'local/ns/a': lost.entry('a') } };
  assert.equal(refusals(lost.run()), ['b lostFromBranch']);

  const first = (fields) => Object.assign(new SimulatedFleet('a').join('b', 0), { hasBranch: false }, fields);
  for (const [fields, request] of [[{ isApiDown: true }], [{}, { only: 'b' }], [{}, { skip: ['a'] }]])
    assert.equal(refusals(first(fields).run(request)), ['b noBranch']);
  for (const request of [{}, { skip: [] }]) ends(first().run(request), 'completed', ['add b']);
  assert.equal(refusals(first().say({ type: 'pause', reason: 'Why not.' })), ['noLedger']);
  assert.equal(toward(LEVEL).run({ refusals: ['No.'] }).refusals, [{ type: 'source', message: 'No.' }]);
});

test('consent is not asked for a cluster that is gone, skipped or not picked', () => {
  const shrinking = () => toward({ pools: 0 }, 'ab');
  assert.equal(refusals(shrinking().run()), ['a consent', 'b consent']);
  assert.equal(refusals(shrinking().set('b', { gone: true }).run()), ['a consent']);
  assert.equal(refusals(shrinking().run({ skip: ['a'] })), ['b consent']);
  assert.equal(refusals(shrinking().run({ only: 'a', urgent: true })), ['a consent']);
});

test('a short timeout shortens the time until a fault counts', () => {
  const fleet = toward(LEVEL, 'a b', { timeoutSeconds: 40 }, { 'level=1': {} });
  fleet.run({ minutes: 0 });
  assert.equal(
    [fleet.advance(9000).run({ minutes: 0 }).log, fleet.advance(1000).run({ minutes: 0 }).log],
    [[], ['back a']],
  );
});

test('a fault before the cluster has reported its revision counts only after five minutes', () => {
  const fleet = toward(LEVEL, 'a b');
  fleet.land(fleet.decide());
  Object.assign(fleet, { sync() {} }).set('a', { faulty: 'NoAvailablePod' });
  assert.equal(
    [fleet.run({ minutes: 5 }).log, fleet.run({ minutes: 1 }).log, fleet.now],
    [[], ['back a'], START + 6 * MINUTE],
  );
});

test('a relabelled cluster still holds its build back from the ring in which it got it', () => {
  const fleet = toward(LEVEL, 'ab c d', SOAK);
  fleet.run({ minutes: 1 });
  ends(fleet.set('a', { down: true, ring: 'r2' }).run({ minutes: 2 * 60 }), 'halted', []);
});

test('a cluster that soaks in a later ring keeps nothing from an earlier one', () => {
  const fleet = toward(LEVEL, 'ab c', { rings: { 1: { soakSeconds: 10 * 3600 } } }).set('b', { held: true });
  fleet.run({ minutes: 10 });
  assert.equal(fleet.set('b', { held: false }).advance(HOUR).run({ minutes: 5 }).log, ['change b']);
});

test('a ring does not pass a build on which one of its clusters is stuck, although the others have passed', () => {
  const fleet = toward(LEVEL, 'ab c', SOAK);
  fleet.run({ minutes: 11 });
  fleet.set('b', { down: true }).run();
  assert.equal(fleet.ledger.builds.at(-1).passed, []);
});

test('a mend that is still to reach the failed cluster goes to no other cluster of that ring, or of a later one', () => {
  const fleet = toward(LEVEL, 'ab c', {}, { 'level=1': { only: 'a' } });
  fleet.run();
  const run = fleet.commit({ level: 2 }).set('a', { held: true }).run();
  assert.equal([run.log, findCause(run, 'b').type, findCause(run, 'b').build], [[], 'heldBack', 2]);
  assert.equal(fleet.run({ only: 'c' }).log, []);
});

test.run();
