// The rollout's rules, one history at a time. Each ends with what has been done to which cluster.
import * as assert from 'uvu/assert';
import { builds, changes, ends, HOUR, LEVEL, RELEASE, say, toward } from '../../../support/rollout-cases.ts';
import { MINUTE, SimulatedFleet, START } from '../../../support/simulated-fleet.ts';
import { suite } from '../../../support/suite.ts';

const test = suite("a rollout's decisions");

test('rule 1: a build goes ring by ring, behind one probe, and then all is settled', () => {
  const fleet = toward(RELEASE);
  ends(fleet.run(), 'completed', ['probe a', 'change a', 'change b', 'change c']);
  assert.equal(
    [fleet.entry('c').progress, fleet.entry('c').stops.map(({ settled }) => settled), fleet.ledger.candidates],
    [{ phase: 'settled' }, [true, true], {}],
  );
  assert.is(fleet.run().commits, 0);
  ends(toward(RELEASE, 'a b', { probe: 'every' }).run(), 'completed', ['probe a', 'change a', 'probe b', 'change b']);
  ends(toward(RELEASE, 'a b', { probe: 'never' }).run(), 'completed', ['change a', 'change b']);
});

test('rule 1: a ring whose clusters are all held or not Ready shows nothing, and the rollout halts before the next', () => {
  for (const trouble of [{ held: true }, { faulty: 'GuestUnreachable' }, { unseen: true }]) {
    const fleet = toward(LEVEL).set('a', trouble);
    assert.equal([fleet.run({ minutes: 29 }).type, fleet.run({ minutes: 1 }).type, fleet.log], ['wait', 'halted', []]);
    assert.match(say(fleet, fleet.run()), 'No cluster of the ring r0 has shown');
    ends(fleet.set('a', { held: false, faulty: undefined, unseen: false }).run(), 'completed', [
      'change a',
      'change b',
      'change c',
    ]);
  }
});

test('rule 1: a held cluster is put off if another of its ring passes, or if no later ring needs it', () => {
  const fleet = toward(LEVEL, 'ab c').set('a', { held: true });
  assert.equal([fleet.run().waits, fleet.log], [['a held'], ['change b', 'change c']]);
  ends(fleet.commit({ level: 2 }, 'c').run(), 'completed', ['change c']);
  ends(fleet.set('a', { held: false }).run(), 'completed', ['change a']);
  ends(toward(LEVEL, 'a b').set('b', { held: true }).run(), 'completed', ['change a']);
  ends(toward(LEVEL, 'a b').set('a', { gone: true }).run(), 'completed', ['change b']);
  ends(Object.assign(toward(LEVEL, 'a'), { isApiDown: true }).run(), 'halted', []);
});

test('rule 1: a person may name a cluster, and with a change of nodes has to call it urgent', () => {
  const fleet = toward(RELEASE, 'a b c', { soakSeconds: 3600 });
  assert.equal(
    fleet.run({ only: 'c' }).refusals.map(({ type }) => type),
    ['needsUrgent'],
  );
  ends(fleet.run({ only: 'c', urgent: true, minutes: 10 }), 'completed', ['probe c', 'change c']);
  assert.is(fleet.entry('c').progress.phase, 'passed');
  ends(fleet.run(), 'completed', ['change a', 'change b']);
});

test('a named cluster does not wait for the soak of another, and stays named in the next run', () => {
  const fleet = toward(LEVEL, 'a b c', { soakSeconds: 3600 });
  fleet.run({ minutes: 1 });
  ends(fleet.commit({ level: 2 }, 'c').set('c', { held: true }).run({ only: 'c', minutes: 0 }), 'completed', []);
  ends(fleet.set('c', { held: false }).run({ minutes: 1 }), 'wait', ['change c']);
});

test('a cluster that is not Ready gets a build that another has passed, or that a person names it for, and proves nothing', () => {
  const fleet = toward(LEVEL, 'abc d').set('a', { faulty: 'GuestUnreachable' });
  assert.equal(
    [fleet.run().type, changes(fleet.log), fleet.entry('a').progress.phase],
    ['completed', ['b', 'ca', 'd'], 'aside'],
  );
  fleet.set('a', { faulty: undefined }).run();
  assert.is(fleet.entry('a').progress.phase, 'settled');

  const canary = toward(RELEASE, 'a b').set('a', { faulty: 'GuestUnreachable' });
  assert.match(say(canary, canary.run()), 'pass --only a');
  ends(canary.run({ only: 'a', urgent: true }), 'completed', ['probe a', 'change a']);
  ends(canary.run(), 'halted', []);
  ends(canary.set('a', { faulty: undefined }).run(), 'completed', ['change b']);
});

test('a detached cluster is no witness, and needs none', () => {
  const fleet = new SimulatedFleet('ab c').commit({ state: 'detached' }, 'a');
  ends(fleet.run(), 'completed', ['change a']);
  ends(fleet.commit(LEVEL).run(), 'completed', ['change b', 'change a', 'change c']);
  ends(fleet.commit({ level: 2 }).set('b', { held: true }).run(), 'halted', ['change a']);
});

test('rule 2: a canary that has passed, has sickened and is then held, holds the build back until it is skipped', () => {
  const fleet = toward(
    LEVEL,
    'a bc',
    { batchSize: 1, soakSeconds: 600 },
    { 'level=1': { after: 11 * MINUTE, only: 'a' } },
  );
  fleet.run({ minutes: 11 });
  const run = fleet.set('a', { held: true }).run({ minutes: 6000 });
  assert.equal([run.type, run.waits, fleet.having(LEVEL)], ['wait', ['a held', 'c heldBack'], 'ab']);
  ends(fleet.run({ skip: ['a'] }), 'completed', ['change c']);
});

test('rule 2: a cluster that has not passed holds its build back, whether it is held, skipped or relabelled', () => {
  for (const [fields, request] of [[{ held: true }], [{ down: true }, { skip: ['a'] }], [{ down: true, ring: 'r2' }]]) {
    const fleet = toward(LEVEL, 'ab c d', { soakSeconds: 600, batchSize: 2 });
    fleet.run({ minutes: 1 });
    fleet.set('a', fields).run(request);
    assert.is(fleet.having(LEVEL), 'ab');
  }
});

test('rule 2: a canary that got a release by publish --only and broke keeps it from the others, and is not rolled back', () => {
  const fleet = toward(RELEASE, 'ab c', {}, { 'release=1': {} }).publish('a').advance(MINUTE);
  ends(fleet.run(), 'halted', []);
  ends(fleet.commit({ release: 2 }).run(), 'completed', ['probe a', 'change a', 'change b', 'change c']);
  ends(toward(RELEASE, 'a b').publish('a').run(), 'completed', ['probe b', 'change b']);
});

test("rule 2: one tenant's fault undoes nothing, and another cluster has to pass in its place", () => {
  const flaws = { 'level=1': { only: 'b', reason: 'NameTaken' } };
  const fleet = toward(LEVEL, 'a bcd e', { batchSize: 20 }, flaws);
  ends(fleet.run(), 'completed', ['change a', 'change bcd', 'change e']);
  assert.equal(fleet.entry('b').progress, { phase: 'aside', ring: 'r1', why: 'tenant' });
  ends(toward(LEVEL, 'bc d', {}, flaws).run(), 'completed', ['change b', 'change c', 'change d']);
  ends(toward(LEVEL, 'b c', {}, flaws).run(), 'halted', ['change b']);
});

test('rule 2: maxUnhealthy excuses that many, but never the only cluster that has the build', () => {
  const run = (only, layout = 'abc d') =>
    toward(LEVEL, layout, { maxUnhealthy: 1, batchSize: 2 }, { 'level=1': { only } }).run();
  ends(run('a'), 'completed', ['change ab', 'change c', 'change d']);
  ends(run('ab'), 'halted', ['change ab', 'back ab']);
  ends(run('ac'), 'halted', ['change ab', 'change c', 'back ac']);
  ends(run('a', 'a b'), 'halted', ['change a', 'back a']);
  ends(run('b', 'a b c'), 'halted', ['change a', 'change b', 'back b']);
  const silent = toward(LEVEL, 'ab c', { maxUnhealthy: 1, batchSize: 2, soakSeconds: 600 });
  silent.run({ minutes: 1 });
  ends(silent.set('a', { down: true }).run(), 'completed', ['change c']);
});

test('a hold on a cluster at its gate does not keep a later change from the clusters that have nothing to do with it', () => {
  const fleet = new SimulatedFleet('a b c', { soakSeconds: 600 }).commit(RELEASE, 'ab');
  fleet.run({ minutes: 2 });
  ends(fleet.commit(LEVEL, 'c').run({ minutes: 1 }), 'wait', []);
  ends(fleet.set('a', { held: true }).run(), 'wait', ['change c']);
  // Neither the held release, nor anything that the held cluster is to get too.
  ends(fleet.commit(RELEASE, 'c').run(), 'wait', []);
  ends(fleet.commit({ release: 0 }, 'c').commit({ level: 2 }).run(), 'wait', []);
  assert.is(fleet.set('a', { held: false }).run().type, 'completed');
});

test('rule 3: batches grow anew in each ring, and for a change of nodes only once a cluster has proved it', () => {
  const layout = 'abc defghijklmnopqrstuvwxyz';
  for (const values of [LEVEL, RELEASE])
    assert.equal(changes(toward(values, layout).run().log), ['a', 'bc', 'd', 'efgh', 'ijklmnopqrstuvwxyz']);
  assert.equal(changes(toward(RELEASE, 'abc def', { batchSize: 3 }).run().log), ['a', 'bc', 'd', 'ef']);
  assert.equal(changes(toward(LEVEL, 'abc def', { batchSize: 3 }).run().log), ['abc', 'def']);
  assert.equal(changes(toward(RELEASE, 'abcde').commit({ release: 2 }, 'cd').run().log), ['a', 'bce', 'd']);
});

test('rule 3: a canary without the guard, with blocked nodes or with none is no proof', () => {
  assert.equal(changes(toward(RELEASE, 'abcd').set('a', { unguarded: true }).run().log), ['a', 'b', 'cd']);
  assert.equal(changes(toward(RELEASE, 'abcd').set('a', { blocked: true }).run().log), ['a', 'b', 'cd']);
  assert.equal(changes(toward(RELEASE, 'abcd').set('abc', { nodes: 0 }).run().log), ['d', 'abc']);
  assert.equal(changes(toward(RELEASE, 'abcd').set('abcd', { nodes: 0 }).run().log), ['a', 'bcd']);
});

test('rule 4: a failed release stays away, whatever is committed after, and no cluster is added', () => {
  const fleet = toward(RELEASE, 'a b c', {}, { 'release=1': {} });
  ends(fleet.run(), 'halted', ['probe a', 'change a', 'back a']);
  assert.match(say(fleet, fleet.run()), /a: WorkloadRegressed[^]*release=1[^]*--retry/);
  ends(fleet.commit(LEVEL).join('d', 2).run(), 'halted', []);
  ends(fleet.commit({ release: 2 }).run(), 'completed', ['probe a', 'change a', 'add d', 'change b', 'change c']);
  assert.equal(builds(fleet), ['1', '2 failed', '3 superseded', '4']);
});

test('rule 4: during a failure an unrelated cluster gets a change, unless that replaces nodes', () => {
  const fleet = Object.assign(new SimulatedFleet('a b c').commit(LEVEL, 'ab'), { flaws: { 'level=1': {} } });
  fleet.run();
  ends(fleet.commit({ level: 2 }, 'c').run(), 'halted', ['change c']);
  ends(fleet.commit(RELEASE, 'c').run(), 'halted', []);
  ends(fleet.commit({ level: 0 }, 'ab').run(), 'completed', ['probe c', 'change c']);
});

test('rule 4: --retry with --only forgets only the failures of the clusters that it picks', () => {
  const fleet = toward(LEVEL, 'a b c', {}, { 'level=1': { only: 'a' } });
  fleet.run();
  ends(fleet.retry({ only: 'c' }), 'halted', []);
  fleet.flaws = {};
  ends(fleet.run(), 'halted', []);
  ends(fleet.retry(), 'completed', ['change a', 'change b', 'change c']);
});

test('rule 4: a mend reaches a failure in a later ring through the earlier ones, and gets there before the rest of its ring', () => {
  const fleet = toward(RELEASE, 'a bcd e', { batchSize: 1 }, { 'release=1': { only: 'c' } });
  assert.equal(changes(fleet.run().log), ['a', 'b', 'c']);
  assert.equal(
    [changes(fleet.commit({ release: 2 }).run().log), fleet.entry('c').failure.isOpen],
    [['a', 'c', 'b', 'd', 'e'], false],
  );
});

test('rule 5: a failed probe bars the release for good, also after the source has dropped it once', () => {
  const fleet = toward(RELEASE, 'ab c', {}, { 'release=1': { noNodeJoins: true } });
  ends(fleet.run(), 'halted', ['probe a']);
  assert.match(say(fleet, fleet.run()), 'The probe in a (a node) stopped at the step Registration');
  ends(fleet.commit({ release: 0 }).run(), 'completed', []);
  ends(
    fleet
      .commit({ ...RELEASE, ...LEVEL })
      .join('d', 1)
      .run(),
    'halted',
    [],
  );
  ends(fleet.commit({ level: 2 }).run(), 'halted', []);
  ends(fleet.commit({ release: 0 }).run(), 'completed', ['add d', 'change a', 'change b', 'change c']);
});

test('a probe is awaited until its node is gone, halts if nobody answers, and is withdrawn when it is no longer wanted', () => {
  const slow = toward(RELEASE).set('a', { keepsProbe: true });
  assert.equal(
    [slow.run({ minutes: 60 }).waits[0], changes(slow.log), changes(slow.run({ minutes: 2 }).log)],
    ['a probe', [], ['a']],
  );
  const fleet = toward(RELEASE);
  fleet.run({ minutes: 0 });
  fleet.set('a', { stuck: true });
  assert.equal([fleet.run({ minutes: 29 }).type, fleet.run({ minutes: 1 }).type], ['wait', 'halted']);
  ends(fleet.retry({ minutes: 0 }), 'wait', ['probe a']);
  ends(fleet.commit(LEVEL, 'c').commit({ release: 0 }, 'c').run({ only: 'c' }), 'completed', ['change c']);
  assert.ok(fleet.ledger.probe);
  ends(fleet.commit({ release: 0 }).run({ skip: ['a'] }), 'completed', []);
  assert.not.ok(fleet.ledger.probe);
});

test('rule 6: a canary that fails late goes back to before its release, and not only before an unrelated commit', () => {
  const fleet = toward(
    RELEASE,
    'a b c',
    { rings: { 1: { soakSeconds: 3600 } } },
    { 'release=1': { after: 30 * MINUTE, only: 'a' } },
  );
  fleet.run({ minutes: 10 });
  ends(fleet.commit(LEVEL).run(), 'halted', ['change a', 'back a']);
  assert.equal([fleet.having(RELEASE), fleet.having(LEVEL), builds(fleet)], ['b', '', ['1', '2 failed', '3 failed']]);
});

test('rule 6: with no build named it goes back one at a time until it is healthy', () => {
  const play = (flaws) => {
    const fleet = toward(LEVEL, 'a b c', { rings: { 1: { soakSeconds: 3600 } } }, flaws);
    fleet.run({ minutes: 10 });
    return [
      fleet
        .commit(RELEASE)
        .run()
        .log.filter((line) => !line.startsWith('probe')),
      fleet.having(LEVEL),
    ];
  };
  assert.equal(play({ 'level=1': { after: 30 * MINUTE, only: 'a' } }), [['change a', 'back a', 'back a'], 'b']);
  assert.equal(play({ 'release=1': { reason: 'LaunchFailed' } }), [['change a', 'back a', 'change c'], 'abc']);
});

test('rule 6: it goes back no further than a build that is complete', () => {
  const fleet = toward(LEVEL, 'a b', {}, { 'level=1': { after: HOUR } });
  fleet.run();
  fleet.commit(RELEASE).set('a', { nodes: 100 });
  ends(fleet.run(), 'halted', ['probe a', 'change a', 'change b', 'back a', 'back b']);
  assert.is(fleet.having(LEVEL), 'ab');
});

test('a fault counts only once a second look agrees, and silence never does', () => {
  const fleet = toward(LEVEL, 'a b', { soakSeconds: 600 });
  fleet.run({ minutes: 1 });
  fleet.set('a', { faulty: 'NoAvailablePod' }).run({ minutes: 0.5 });
  fleet.set('a', { faulty: undefined }).run({ minutes: 1 });
  ends(fleet.set('a', { faulty: 'NoAvailablePod' }).run({ minutes: 0.5 }), 'wait', []);
  ends(fleet.set('a', { faulty: undefined, down: true }).run(), 'halted', []);
  assert.match(say(fleet, fleet.run()), /not rolled back.\n {2}a: AgentDown/);
  ends(fleet.set('a', { down: false }).run(), 'completed', ['change b']);
});

test('a cluster in doubt gets a newer build once its time is up, and the build in doubt then goes no further', () => {
  const fleet = toward(
    LEVEL,
    'a b c',
    { soakSeconds: 600 },
    { 'level=1': { after: 11 * MINUTE, only: 'a', reason: 'GuestUnreachable' } },
  );
  ends(fleet.run({ minutes: 15 }), 'wait', ['change a', 'change b']);
  ends(fleet.commit({ level: 2 }).run({ minutes: 15 }), 'wait', []);
  ends(fleet.run(), 'completed', ['change a', 'change b', 'change c']);
  assert.equal(builds(fleet), ['1', '2 superseded', '3']);
});

test('with onFailure: halt the cluster keeps the build, until rollback, a mend, --retry or the source takes it back', () => {
  const failed = () => {
    const fleet = toward(RELEASE, 'a b', { onFailure: 'halt' }, { 'release=1': {} });
    ends(fleet.run(), 'halted', ['probe a', 'change a']);
    assert.match(say(fleet, fleet.run()), 'a still has the change');
    return fleet;
  };
  ends(failed().rollBack(), 'rolledBack', ['back a']);
  ends(failed().commit({ release: 0 }).run(), 'completed', ['back a']);
  ends(Object.assign(failed(), { flaws: {} }).retry(), 'completed', ['change b']);
  const mended = failed().commit({ release: 2 });
  ends(mended.run(), 'completed', ['probe a', 'change a', 'change b']);
  // A rollback after a mend does not put the failed release back.
  assert.equal([mended.rollBack().log, mended.having({ release: 0 })], [['back ab'], 'ab']);
});

test('a commit that takes a change back does not wait for its soak, and the change goes no further', () => {
  const fleet = toward(LEVEL, 'ab c', { soakSeconds: 3600 });
  fleet.run({ minutes: 1 });
  ends(fleet.commit({ level: 0 }).run({ minutes: 0 }), 'completed', ['back a']);
  assert.equal(builds(fleet), ['1', '2 superseded', '3']);
});

test('rollback takes every cluster that the last build reached, also a late one, waits for the nodes, and does so once', () => {
  const fleet = toward(RELEASE, 'a bc').set('c', { held: true });
  fleet.run();
  fleet.set('c', { held: false }).run();
  assert.equal([fleet.rollBack({ minutes: 3 }).waits[0], fleet.log.at(-1)], ['a nodes', 'back abc']);
  ends(fleet.rollBack(), 'rolledBack', []);
  ends(fleet.rollBack({ only: 'a' }), 'rolledBack', []);
  ends(fleet.run(), 'halted', []);
  assert.equal(changes(fleet.commit({ release: 2 }).run().log), ['a', 'b', 'c']);
});

test('rollback undoes a publish, goes to a build by its number, and reaches a held cluster', () => {
  const fleet = toward(LEVEL, 'a b')
    .publish()
    .commit({ level: 2 })
    .publish()
    .commit({ level: 3 }, 'a')
    .publish('a')
    .advance(0);
  ends(fleet.rollBack(), 'rolledBack', ['back a']);
  ends(fleet.set('b', { held: true }).rollBack({ only: 'b' }), 'rolledBack', ['back b']);
  assert.equal([fleet.having({ level: 2 }), fleet.having(LEVEL)], ['a', 'b']);
  assert.equal(
    [3, 9].map((to) => fleet.rollBack({ to }).refusals),
    [[{ type: 'endedBuild', build: 3 }], [{ type: 'unknownBuild', build: 9 }]],
  );
  ends(fleet.rollBack({ to: 2 }), 'rolledBack', ['back a']);

  const long = toward(LEVEL, 'a b');
  for (const level of [1, 2, 3]) long.commit({ level }).run();
  assert.equal([long.rollBack({ to: 1 }).log, long.having({ level: 0 })], [['back ab'], 'ab']);
  const stuck = toward(LEVEL, 'a').publish().advance(0).set('a', { stuck: true });
  ends(stuck.rollBack(), 'halted', ['back a']);
});

test('consent is for one removal, and a rollback that removes a pool needs it too', () => {
  const fleet = toward({ pools: 2 }, 'a b');
  fleet.run();
  assert.equal(
    fleet.rollBack({ consent: 'a' }).refusals.map(({ cluster, removal }) => cluster.name + removal),
    ['bpool 2'],
  );
  assert.is(fleet.commit({ pools: 1 }).run({ consent: 'a' }).type, 'refused');
  fleet.set('ab', { held: true }).run({ consent: 'ab', minutes: 0 });
  assert.is(fleet.commit(LEVEL).run({ minutes: 0 }).type, 'completed');
  fleet.commit({ pools: 2 }).run({ minutes: 0 });
  assert.is(fleet.commit({ pools: 1 }).run().type, 'refused');
  ends(fleet.set('ab', { held: false }).run({ consent: 'ab' }), 'completed', ['change a', 'change b']);

  const failing = toward({ pools: 2, level: 1 }, 'a b', {}, { 'level=1': {} });
  ends(failing.run({ consent: 'a' }), 'halted', ['change a']);
  ends(failing.rollBack({ consent: 'a' }), 'rolledBack', ['back a']);
});

test('a removal that the source has taken back is left out in the clusters that have yet to get it', () => {
  const fleet = toward({ pools: 0 }, 'ab c', { soakSeconds: 600, batchSize: 1 });
  fleet.run({ consent: 'abc', minutes: 1 });
  ends(fleet.commit({ pools: 1, level: 1 }).run(), 'completed', ['change a', 'change b', 'change c']);
  assert.is(fleet.having({ pools: 1, level: 1 }), 'abc');
});

test('rule 7: commits that come more often than a soak lasts still reach the last ring', () => {
  const fleet = new SimulatedFleet('ab cd ef', { soakSeconds: 600 });
  for (let level = 1; level <= 60; level++) fleet.commit({ level, release: level }).run({ minutes: 4 });
  assert.ok(fleet.branch.f.level > 30, fleet.log.join());
  assert.ok(
    fleet.entry('a').stops.length < 8 && fleet.ledger.builds.length < 30,
    `${fleet.entry('a').stops.length} stops`,
  );
  assert.equal(
    [fleet.run().type, fleet.having({ level: 60 }), fleet.ledger.builds.length < 23],
    ['completed', 'abcdef', true],
  );
});

test('an urgent build takes the place of the candidate, skips soaks and freezes, and stays urgent in later runs', () => {
  const fleet = toward(LEVEL, 'ab c', { soakSeconds: 36_000 });
  fleet.run({ minutes: 1 });
  fleet.commit({ ...RELEASE, freeze: 1 }).run({ urgent: true, minutes: 0 });
  ends(fleet.run({ minutes: 20 }), 'completed', ['change a', 'change b', 'change c']);
  assert.equal(fleet.commit({ release: 2 }).run().waits[0], 'a window');
});

test('a skip lasts until --skip none, or until its build is complete', () => {
  const skipping = () => {
    const fleet = toward(LEVEL, 'ab c', { soakSeconds: 600 });
    fleet.run({ skip: ['a'], minutes: 0 });
    return fleet;
  };
  const fleet = skipping();
  assert.equal([changes(fleet.run({ minutes: 15 }).log), changes(fleet.run().log)], [['c'], ['a']]);
  assert.equal(changes(skipping().run({ skip: [] }).log), ['a', 'c']);
  ends(toward(LEVEL, 'a b').run({ skip: ['a'] }), 'completed', ['change b']);
});

test('--until stops after a ring', () => {
  const fleet = toward(LEVEL);
  ends(fleet.run({ until: 'r1' }), 'paused', ['change a', 'change b']);
  ends(fleet.run(), 'completed', ['change c']);
});

test('a freeze and a higher limit do not wait behind a release, and the freeze stops it', () => {
  const fleet = toward(RELEASE, 'a b', { soakSeconds: 600 });
  fleet.run({ minutes: 5 });
  const run = fleet.commit({ freeze: 1, limit: 5 }).run({ minutes: 60 });
  assert.equal(
    [run.waits, run.until, fleet.having({ freeze: 1 }), !!fleet.entry('b').brakes],
    [['b window'], START + 240 * HOUR, 'a', true],
  );
  ends(fleet.commit({ freeze: 0 }).run(), 'completed', ['change b']);
  assert.not.ok(fleet.entry('b').brakes);
  // The brakes were no build of their own, so the release is what a rollback undoes.
  ends(fleet.commit({ freeze: 1 }).run({ minutes: 0 }), 'completed', []);
  assert.equal(
    [fleet.rollBack({ only: 'a' }).log, fleet.having(RELEASE), !!fleet.entry('a').brakes],
    [['back a'], 'b', true],
  );
});

test('rule 8: it is complete when the last node is replaced or blocked, however long that takes while nodes keep going', () => {
  for (const unguarded of [false, true]) {
    const fleet = toward(RELEASE, 'a b').set('a', { nodes: 50, unguarded });
    assert.equal([fleet.run({ minutes: 99 }).waits, fleet.having(RELEASE)], [['a nodes'], 'ab']);
    assert.is(fleet.run({ minutes: 3 }).type, 'completed');
    const stalling = toward(RELEASE, 'a b').set('a', { nodes: 50, unguarded });
    stalling.run({ minutes: 20 });
    assert.equal(
      [stalling.set('a', { blocked: 'silently' }).run({ minutes: 25 }).type, stalling.run({ minutes: 25 }).type],
      ['wait', 'halted'],
    );
    assert.is(stalling.set('a', { blocked: true }).run().type, 'completed');
  }
});

test('rule 8: the last nodes are watched, a window stops their clock, and a later build is not held up', () => {
  const fleet = toward(RELEASE, 'a b', {}, { 'release=1': { after: 50 * HOUR, only: 'a' } }).set('a', { nodes: 50 });
  fleet.run({ minutes: 10 });
  ends(fleet.set('a', { waiting: true }).commit(LEVEL).run({ minutes: 600 }), 'wait', ['change a', 'change b']);
  ends(fleet.advance(50 * HOUR).run({ minutes: 2 }), 'halted', ['back a']);
  assert.is(fleet.having({ release: 0 }), 'a');
});

test('waitForNodes keeps the next batch until no node is old', () => {
  const fleet = toward(RELEASE, 'a b', { waitForNodes: true, soakSeconds: 0 }).set('a', { nodes: 30 });
  assert.equal([changes(fleet.run({ minutes: 61 }).log), changes(fleet.run({ minutes: 1 }).log)], [['a'], ['b']]);
});

test('a soak is timed by the rollout, begins anew after a break that no run has seen, and halts if it never ends', () => {
  const fleet = toward(LEVEL, 'a b', { soakSeconds: 600 }).set('a', { skewMs: -HOUR });
  assert.equal([fleet.run({ minutes: 9 }).until, fleet.having(LEVEL)], [START + 10 * MINUTE, 'a']);
  const types = [1, 2, 3, 4, 5].map(
    () => fleet.set('a', { down: true }).set('a', { down: false }).run({ minutes: 9 }).type,
  );
  assert.equal([types, fleet.having(LEVEL)], [['wait', 'wait', 'wait', 'halted', 'halted'], 'a']);
  const late = toward(LEVEL, 'a b', { soakSeconds: 600 });
  late.run({ minutes: 1 });
  ends(late.advance(10 * HOUR).run({ minutes: 0 }), 'wait', ['change b']);
});

test('an approval is for one build, is needed only where that changes something, and --urgent does not skip it', () => {
  const fleet = toward(LEVEL, 'a bc', { rings: { 1: { approval: true } } });
  const run = fleet.run({ urgent: true });
  assert.equal([run.type, run.log], ['wait', ['change a']]);
  assert.match(say(fleet, run), 'approve DIR --ring r1 --build 2');
  assert.equal(
    [fleet.say({ type: 'approve', ring: 'r1' }).commits, fleet.say({ type: 'approve', ring: 'r1' }).commits],
    [1, 0],
  );
  ends(fleet.commit({ level: 2 }).run(), 'wait', ['change b', 'change c', 'change a']);
  assert.is(fleet.having(LEVEL), 'bc');
  fleet.say({ type: 'approve', ring: 'r1', build: 3 });
  ends(fleet.set('c', { held: true }).run(), 'completed', ['change b']);
  ends(fleet.commit({ level: 3 }, 'a').set('c', { held: false }).run(), 'completed', ['change c', 'change a']);
  ends(fleet.commit({ freeze: 1 }).run(), 'completed', []);
  assert.equal(
    [fleet.say({ type: 'approve', ring: 'r1' }).commits, fleet.rollBack({ only: 'b' }).log],
    [0, ['back b']],
  );
  assert.equal(
    [3, 9].map((build) => fleet.say({ type: 'approve', ring: 'r1', build }).refusals[0].type),
    ['endedBuild', 'unknownBuild'],
  );
});

test('a pause gives no cluster anything new, while a failure is still rolled back and a brake still passes', () => {
  const fleet = toward(LEVEL, 'a b', { soakSeconds: 600 });
  fleet.run({ minutes: 1 });
  fleet.say({ type: 'pause', reason: 'An incident.' });
  ends(fleet.join('c', 1).commit({ freeze: 1 }).run({ urgent: true }), 'paused', []);
  assert.equal([fleet.having({ freeze: 1 }), say(fleet, fleet.run()).includes('An incident.')], ['a', true]);
  assert.equal([fleet.say({ type: 'resume' }).commits, fleet.say({ type: 'resume' }).commits], [1, 0]);
  ends(fleet.run(), 'completed', ['add c', 'change b']);
  fleet.commit({ level: 2 }).run({ minutes: 1 });
  fleet.say({ type: 'pause', reason: 'Again.' });
  ends(
    Object.assign(fleet, { flaws: { 'level=2': {} } })
      .leave('c')
      .run({ consent: 'c' }),
    'halted',
    ['back a'],
  );
});

test('a check fails a change only if it passed before and a second look agrees, and without an answer nothing is undone', () => {
  const checked = (check, layout = 'a b') => {
    const fleet = toward(LEVEL, layout, { checks: ['errors'], soakSeconds: 600 });
    return Object.assign(fleet, {
      check: (name) => check(name, fleet.having(LEVEL).includes(name), fleet.now - START),
    });
  };
  const failing = checked((_, hasIt) => (hasIt ? 'failed' : 'passed'));
  ends(failing.run(), 'halted', ['change a', 'back a']);
  assert.match(say(failing, failing.run()), 'a: The check errors fails: It is 7.');
  ends(checked((_, hasIt, now) => (hasIt && !now ? 'failed' : 'passed')).run(), 'completed', ['change a', 'change b']);
  ends(checked((_, hasIt, now) => (hasIt && now > 9 * MINUTE ? 'failed' : 'passed')).run(), 'halted', [
    'change a',
    'back a',
  ]);
  const silent = checked((_, hasIt) => (hasIt ? 'unknown' : 'passed'));
  assert.equal(
    [silent.run().type, silent.log, silent.entry('a').check],
    ['halted', ['change a'], 'The check errors gives no evidence: It is 7.'],
  );
  ends(checked((name) => (name === 'a' ? 'unknown' : 'passed'), 'ab').run(), 'halted', []);
  ends(checked(() => 'failed').run(), 'halted', []);
  const before = checked((name) => (name === 'a' ? 'failed' : 'passed'), 'ab c');
  assert.equal(
    [before.run().type, changes(before.log).sort(), before.entry('a').progress.phase],
    ['completed', ['a', 'b', 'c'], 'aside'],
  );
});

test('a new cluster waits for no ring, and one that leaves is drained last, with consent, and then removed', () => {
  const fleet = toward(LEVEL, 'a bc de', { soakSeconds: 600 })
    .join('f', 2)
    .leave('b')
    .leave('c')
    .leave('e')
    .set('b', { blocked: true });
  assert.equal(
    fleet.run({ consent: 'bc' }).refusals.map(({ cluster }) => cluster.name),
    ['e'],
  );
  ends(fleet.run({ consent: 'bce', minutes: 19 }), 'wait', ['add f', 'change a', 'change d']);
  assert.is(fleet.entry('b').progress.phase, 'settled');
  assert.equal([fleet.run({ minutes: 29 }).waits[0], fleet.run().type], ['b drain', 'halted']);
  assert.is(fleet.retry({ minutes: 1 }).type, 'wait');
  ends(fleet.set('b', { blocked: false }).run({ skip: ['e'] }), 'completed', ['remove b', 'remove c']);
  ends(fleet.run({ allowRemove: 'e' }), 'completed', ['remove e']);
  ends(fleet.leave('d').set('d', { gone: true }).run(), 'completed', ['remove d']);
  fleet.leave('f').set('f', { blocked: true }).run({ consent: 'f', minutes: 1 });
  assert.equal([fleet.join('f', 2).run().type, fleet.entry('f').progress.phase], ['completed', 'settled']);
});

test('a refused source gives nothing out, and a failure is rolled back all the same', () => {
  const fleet = toward(LEVEL, 'a b', { soakSeconds: 600 }, { 'level=1': { after: MINUTE } });
  fleet.run({ minutes: 1 });
  ends(fleet.advance(2 * MINUTE).run({ refusals: ['No.'] }), 'refused', ['back a']);
});

test('a bar from an earlier format keeps its change from every cluster until --retry', () => {
  for (const [marks, barred, free] of [
    [['level=1'], LEVEL, RELEASE],
    [undefined, RELEASE, LEVEL],
  ]) {
    const fleet = toward(free, 'a b');
    fleet.ledger.bars = [{ marks, lines: [], message: 'It has failed.' }];
    assert.equal(
      [
        fleet.run().type,
        fleet.commit(barred).run().type,
        fleet.retry({ only: 'a', urgent: true }).type,
        fleet.having(barred),
      ],
      ['completed', 'halted', 'halted', ''],
    );
    assert.is(fleet.retry().type, 'completed');
  }
});

test('rule 1: going back to a build that the cluster never passed is no proof of it, so the soak comes first', () => {
  const fleet = toward(LEVEL, 'a b c', { soakSeconds: 600 }).set('b', { down: true });
  fleet.run({ minutes: 15 });
  fleet.commit({ level: 2 }).run();
  fleet.rollBack();
  fleet.set('b', { down: false }).commit({ level: 3 });
  assert.equal([fleet.having(LEVEL), changes(fleet.run({ minutes: 5 }).log)], ['ab', ['a']]);
});

test('a cluster that shows a fault after its time is up gets its second look in that same run', () => {
  const fleet = toward(LEVEL, 'a b', { soakSeconds: 600 }, { 'level=1': { after: HOUR } });
  fleet.run({ minutes: 1 });
  ends(fleet.set('a', { down: true }).run(), 'halted', []);
  ends(fleet.advance(HOUR).set('a', { down: false }).run(), 'halted', ['back a']);
});

test('rule 7: a ring gives up a candidate that a later failure holds back, for the build that mends it', () => {
  const fleet = toward(LEVEL, 'a b c', { soakSeconds: 600, onFailure: 'halt' }, { 'level=1': { only: 'c' } });
  fleet.run({ minutes: 15 });
  ends(fleet.commit(RELEASE, 'b').run(), 'halted', ['change c', 'probe b']);
  assert.equal([fleet.commit({ level: 2 }).run().type, fleet.having({ level: 2 })], ['completed', 'abc']);
});

test('a release that is taken back during its probe goes to no cluster, whatever is committed after', () => {
  const fleet = new SimulatedFleet('a b', { rings: { 1: { soakSeconds: 3600 } } }).commit(LEVEL);
  fleet.run({ minutes: 5 });
  fleet.commit(RELEASE).run({ minutes: 0 });
  fleet.commit({ release: 0 }).run({ minutes: 0 });
  ends(fleet.commit({ level: 2 }).run(), 'completed', ['change a', 'change b']);
});

test('a cluster that is not Ready does not get a change of nodes that no probe has tried, and holds nothing up', () => {
  for (const probe of ['first', 'every']) {
    const fleet = toward(RELEASE, 'abc d', { probe }).commit({ release: 2 }, 'b');
    const run = fleet.set('bc', { faulty: 'GuestUnreachable' }).run();
    assert.equal([run.type, run.waits, changes(run.log).sort()], ['completed', ['b unready'], ['a', 'c', 'd']]);
    ends(fleet.set('bc', { faulty: undefined }).run(), 'completed', ['probe b', 'change b']);
  }
});

test('rule 2: --retry does not take a release past a cluster that is still on its way back from it', () => {
  const fleet = toward(RELEASE, 'ab c', { soakSeconds: 600 }, { 'release=1': { only: 'b' } });
  while (!fleet.having(RELEASE).includes('b')) fleet.run({ minutes: 1 });
  ends(fleet.set('b', { stuck: true }).run(), 'halted', ['back b']);
  assert.equal([fleet.retry().type, fleet.having(RELEASE)], ['halted', 'a']);
});

test("rule 2: a tenant's fault excuses a cluster only until the change breaks it too", () => {
  const flaws = { 'level=1': { only: 'a', reason: 'NameTaken' }, 'release=1': { only: 'a', after: 30 * MINUTE } };
  const fleet = toward({ ...RELEASE, ...LEVEL }, 'ab c', { rings: { 1: { soakSeconds: 3600 } } }, flaws);
  ends(fleet.run(), 'halted', ['probe a', 'change a', 'change b', 'change c', 'back a']);
});

test('rule 1: a cluster that is going back to a build which it got while not Ready does not pass that for its ring', () => {
  const fleet = toward(LEVEL, 'a b c', { soakSeconds: 600 }).set('b', { faulty: 'GuestUnreachable' });
  fleet.run({ minutes: 15 });
  fleet.commit(RELEASE).run({ minutes: 15 });
  fleet.set('b', { faulty: undefined }).run({ minutes: 3 });
  fleet.rollBack({ minutes: 0 });
  assert.equal([fleet.having(LEVEL), changes(fleet.run({ minutes: 5 }).log)], ['ab', []]);
});

test('rule 5: a freeze or a higher limit is no mend, so the failed change does not come again with it', () => {
  for (const brake of [{ freeze: 1 }, { limit: 5 }]) {
    const fleet = toward(LEVEL, 'a b', {}, { 'level=1': {} });
    fleet.run();
    ends(fleet.commit(brake).run(), 'halted', []);
    assert.ok(fleet.entry('a').brakes);
  }
});

test('rule 5: a brake is no mend for an earlier failure either, once the cluster has failed on another build', () => {
  const fleet = toward(LEVEL, 'a b', {}, { 'level=1': {}, 'level=2': {} });
  fleet.run();
  fleet.commit({ level: 2 }).run();
  ends(fleet.commit({ level: 1, limit: 5 }).run(), 'halted', []);
});

test('rule 4: of clusters that have failed together, the second gets a mend only if the first has not stuck on it', () => {
  const fleet = toward(LEVEL, 'ab c', { soakSeconds: 600 });
  fleet.run({ minutes: 15 });
  fleet.rollBack();
  fleet.commit({ level: 2 }).run({ minutes: 1 });
  ends(fleet.set('a', { down: true }).run(), 'halted', []);
});

test('rule 7: a ring gives up a candidate that all its clusters have left behind', () => {
  const flaws = { 'level=1': { only: 'c' }, 'release=1': { only: 'b', reason: 'NameTaken' } };
  const fleet = toward(LEVEL, 'a b c', {}, flaws);
  fleet.run();
  fleet.commit({ level: 2 }, 'a').run();
  ends(fleet.commit(RELEASE).run(), 'halted', ['probe a', 'change a', 'change b']);
  assert.equal([fleet.commit({ release: 2, level: 3 }).run().type, fleet.having({ level: 3 })], ['completed', 'abc']);
});

test('rule 1: a cluster whose pin is lifted does not get ahead of an earlier ring that waits for the same release', () => {
  const fleet = new SimulatedFleet('a b', { rings: { 0: { approval: true } } }).commit(RELEASE, 'a');
  fleet.run();
  ends(fleet.commit(RELEASE, 'b').run(), 'wait', []);
  ends(fleet.commit({ release: 0, ...LEVEL }, 'b').run(), 'wait', ['change b']);
});

test('rule 4: two failed clusters do not keep the mend from each other, after one has been put in a later ring', () => {
  const fleet = toward(LEVEL, 'a b c', { rings: { 2: { soakSeconds: 6000 } } });
  fleet.run({ minutes: 10 });
  fleet.flaws = { 'level=0': { only: 'ab' }, 'level=1': { only: 'ab' } };
  fleet.advance(MINUTE).run({ minutes: 60 });
  fleet.set('a', { ring: 'r2' }).commit({ level: 2 }).run({ only: 'a' });
  assert.equal([fleet.run().type, fleet.having({ level: 2 })], ['completed', 'abc']);
});

test('rule 7: clusters of one ring that a publish has broken together get the cure, and keep it from no one', () => {
  const fleet = toward(LEVEL, 'a bc d', {}, { 'level=1': {} }).publish('bc').advance(MINUTE);
  assert.equal([fleet.commit({ level: 2 }).run().type, fleet.having({ level: 2 })], ['completed', 'abcd']);
});

test('rule 2: a cluster that is in doubt on an older build does not get what another of its ring is in doubt on', () => {
  const fleet = toward(LEVEL, 'ab', {}, { 'level=1': { only: 'a', reason: 'GuestUnreachable' }, 'release=1': {} });
  fleet.run();
  fleet.commit(RELEASE).publish('b').run();
  assert.equal(changes(fleet.commit({ limit: -1 }).run().log), ['b']);
});

test('rule 8: a way back that replaces no node still waits for the nodes that an earlier build is replacing', () => {
  const fleet = toward(RELEASE, 'a b', { soakSeconds: 600, rings: { 1: { approval: true } } }).set('a', { nodes: 50 });
  fleet.run({ minutes: 20 });
  ends(fleet.commit({ release: 0, level: 1 }).run({ minutes: 3 }), 'wait', ['probe a', 'change a']);
  const run = fleet.commit({ level: 0 }).run({ minutes: 1 });
  assert.equal([run.log, run.waits], [['back a'], ['a nodes']]);
});

test('rule 1: a build that a ring has left out does not count as passed there when a rollback returns to it', () => {
  const flaws = { 'level=1': { only: 'b', reason: 'NameTaken' } };
  const fleet = toward(LEVEL, 'a b c', { soakSeconds: 600 }, flaws).set('c', { held: true });
  fleet.run({ minutes: 15 });
  ends(fleet.commit({ level: 2 }).run(), 'completed', ['change a', 'change b']);
  fleet.rollBack({ minutes: 0 });
  ends(fleet.set('c', { held: false }).run(), 'halted', []);
});

test.run();
