// Drives the real decision through seeded histories of commits, kills, outages, late failures and runs that overlap.
import * as assert from 'uvu/assert';
import { SimulatedFleet } from '../../../support/simulated-fleet.ts';
import { seeded, suite } from '../../../support/suite.ts';

const test = suite('rollouts in simulated fleets');
const EVENTS = 80;

function liveThroughFaults(fleet) {
  const { pick, random } = fleet;
  const toggle = (object, fault) => (object[fault] = !object[fault] && random() < 0.5);
  /** Commits that are decided and not yet pushed. One that stays here belongs to a run that was killed. */
  const inFlight = [];
  const broken = [];
  const step = (source, request) => {
    const decision = fleet.decide(source, request);
    if (decision.type !== 'commit') return fleet.advance(pick([30_000, 600_000]));
    if (random() < 0.15) inFlight.push(decision);
    else broken.push(...fleet.land(decision));
  };
  const latest = (request) => () => step(fleet.sources.at(-1), request);
  const events = [
    ...Array(14).fill(latest()),
    () => step(fleet.sources.at(-2) ?? fleet.sources[0]),
    () => random() < 0.2 && latest({ retry: true })(),
    () => random() < 0.2 && latest({ rollBack: true, onlyBack: true })(),
    () => inFlight.length && broken.push(...fleet.land(inFlight.pop())),
    () => fleet.commitSource(),
    () => fleet.advance(pick([1000, 3_600_000])),
    () => toggle(fleet, 'isApiDown'),
    () => toggle(pick(fleet.clusters), pick(['isDown', 'isUnseen', 'isStuck'])),
  ];
  fleet.commitSource();
  for (let i = 0; i < EVENTS; i++) pick(events)();
  return broken;
}

function settle(fleet) {
  fleet.isApiDown = false;
  for (const cluster of fleet.clusters) Object.assign(cluster, { isDown: false, isUnseen: false, isStuck: false });
  const broken = [];
  for (let steps = 0; steps < 500; steps++) {
    fleet.advance(0);
    const decision = fleet.decide(fleet.sources.at(-1));
    if (decision.type === 'end') return { ...decision, broken };
    if (decision.type === 'commit') broken.push(...fleet.land(decision));
    else fleet.advance(120_000);
  }
  return { outcome: 'endless', broken };
}

function checkHistories(histories) {
  const random = seeded();
  const outcomes = { completed: 0, halted: 0 };
  for (let history = 0; history < histories; history++) {
    const fleet = new SimulatedFleet(random);
    const broken = liveThroughFaults(fleet);
    const ending = settle(fleet);
    const story = `History ${history}: ${ending.message}\n${fleet.commits.map(({ subject }) => subject).join('\n')}`;
    assert.equal([...broken, ...ending.broken], [], story);
    assert.ok(ending.outcome in outcomes, story);
    if (ending.outcome === 'completed') assert.equal(fleet.tip.values, fleet.sources.at(-1), story);
    else assert.match(ending.message, /local\/ns\/c\d/, story);
    if (!fleet.flaws.size && !fleet.failed.size) assert.is(ending.outcome, 'completed', story);
    outcomes[ending.outcome]++;
  }
  assert.ok(Math.min(...Object.values(outcomes)) > histories / 10, JSON.stringify(outcomes));
}

const CLAIM =
  'no cluster gets a change that has failed or that an earlier ring has not proved, and each fleet converges or halts with a cause';

test(CLAIM, () => checkHistories(300));
test(`${CLAIM}, in 2,000 histories`, ['stress'], () => checkHistories(2000));

test.run();
