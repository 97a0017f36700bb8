import * as assert from 'uvu/assert';
import { GuardWorld } from '../../support/guard-world.ts';
import { seeded, suite } from '../../support/suite.ts';

const test = suite('the guard in random guests');
const WORLDS = Number(process.env.WORLDS ?? 25);

/** Calls `check` with each world, once it has finished, or has stood still for an hour. */
function inWorlds(fault, { losesStatus } = {}, check) {
  for (let i = 1; i <= WORLDS; i++) {
    const seed = 1000 * Number(process.env.SEED ?? 1) + i;
    const world = new GuardWorld(seeded(seed), fault);
    let [still, closed] = [0, 0];
    for (let tick = 0; tick < 20_000 && still < 180 && world.progress.state !== 'Finished'; tick++) {
      if (world.random() < 0.005) closed = 30;
      if (losesStatus && world.random() < 0.02) world.loseStatus();
      world.step({ stop: closed-- > 0 ? 'Closed.' : undefined });
      still = /^(Workload|NodesNot)/.test(world.progress.reason) ? still + 1 : 0;
    }
    check(world, `World ${i}: ${world.progress.message}`);
  }
}

/** An old node counts as lost to the fault if the victim was on it, and is down on a new node since. */
const countDown = (world) => world.pods.filter((each) => each.app === world.apps[0] && world.isDown(each)).length;
const mostOnOneNode = (world) => Math.max(...world.lost.map((apps) => apps.filter((app) => app === 'app0').length));

test('a good change is never Regressed, and replaces every node', () =>
  inWorlds('none', {}, ({ verdicts, progress, nodes }, note) =>
    assert.equal(
      [verdicts.has('Regressed'), progress.state, nodes.filter(({ isOld, mark }) => isOld || mark)],
      [false, 'Finished', []],
      note,
    ),
  ));

test('nor is it when the status is lost', () =>
  inWorlds('none', { losesStatus: true }, ({ verdicts }, note) => assert.not(verdicts.has('Regressed'), note)));

test("a change that breaks a workload takes no more than one node's pods of it down, and is never proved", () =>
  inWorlds('workload', {}, (world, note) => {
    assert.equal([world.progress.state, world.progress.proved], ['Regressed', false], note);
    assert.ok(countDown(world) >= 1 && countDown(world) <= mostOnOneNode(world), note);
  }));

test('it stops there also when the status is lost', () =>
  inWorlds('workload', { losesStatus: true }, (world, note) => {
    assert.match(world.progress.state, /Regressed|Stalled/, note);
    assert.ok(countDown(world) <= mostOnOneNode(world), note);
  }));

test('a change whose nodes do not initialize costs no old node', () =>
  inWorlds('init', {}, ({ progress, lost, nodes }, note) =>
    assert.equal(
      [progress.reason, lost, nodes.filter(({ isOld }) => !isOld).length],
      ['NodesNotInitializing', [], 1],
      note,
    ),
  ));

test.run();
