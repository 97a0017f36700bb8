// What the tests of a rollout's decisions have in common.
import * as assert from 'uvu/assert';
import { describeRest } from '../../delivery/rollout/report/endings.ts';
import { MINUTE, SimulatedFleet } from './simulated-fleet.ts';

export const RELEASE = { release: 1 };
export const LEVEL = { level: 1 };
export const HOUR = 60 * MINUTE;

/** A fleet with one commit to roll out, of which `flaws` are the bad values. */
export const toward = (values, layout = 'a b c', settings = {}, flaws = {}) =>
  Object.assign(new SimulatedFleet(layout, settings).commit(values), { flaws });
export const changes = (log) => log.filter((line) => line.startsWith('change')).map((line) => line.slice(7));
export const ends = (run, type, log) => assert.equal([run.type, run.log], [type, log]);
export const say = (fleet, run) => describeRest(run, fleet.state);
export const builds = (fleet) => fleet.ledger.builds.map(({ number, end }) => `${number}${end ? ` ${end}` : ''}`);

/** For each cluster that waits: its name, how the wait ends, and what it is for. */
export const told = ({ obstacles }) =>
  obstacles.map(({ cluster, kind, cause }) => `${cluster.name} ${kind} ${cause.type}`);
export const refusals = (run) =>
  run.refusals?.map(({ type, cluster }) => [cluster?.name, type].filter(Boolean).join(' '));
/** The builds that a cluster has had. Those whose rollout is complete have an exclamation mark. */
export const stops = (fleet, name) =>
  fleet
    .entry(name)
    .stops.map(({ build, settled }) => `${build}${settled ? '!' : ''}`)
    .join(' ');
