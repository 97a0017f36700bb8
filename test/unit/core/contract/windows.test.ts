import * as assert from 'uvu/assert';
import { nextOpening } from '../../../../core/contract/windows.ts';
import { loadFleet } from '../../../../inventory/fleet.ts';
import { fleet, fleetDir, hostedCluster, writeFiles, yaml } from '../../../support/fleet.ts';
import { problemsOf } from '../../../support/render.ts';
import { suite } from '../../../support/suite.ts';

const test = suite('windows and freezes');
const berlin = (days, start, hours) => ({ days, start, duration: hours * 3600, timeZone: 'Europe/Berlin' });
const WEEKEND = { windows: [berlin(['Sat', 'Sun'], '02:00', 4)] };
const opening = (replacement, time) => new Date(nextOpening(replacement, Date.parse(time))).toISOString().slice(0, 16);

/** The settings, a time in UTC, and the next opening in UTC. */
const CASES = {
  'no window': [{}, '2027-01-04T12:00Z', '2027-01-04T12:00'],
  'in winter': [WEEKEND, '2027-01-04T12:00Z', '2027-01-09T01:00'],
  'in summer': [WEEKEND, '2027-07-05T12:00Z', '2027-07-10T00:00'],
  'at its first minute': [WEEKEND, '2027-01-09T01:00Z', '2027-01-09T01:00'],
  'at its last minute': [WEEKEND, '2027-01-09T04:59Z', '2027-01-09T04:59'],
  'at its end': [WEEKEND, '2027-01-09T05:00Z', '2027-01-10T01:00'],
  'past midnight': [{ windows: [berlin(['Fri'], '22:00', 8)] }, '2027-01-09T04:00Z', '2027-01-09T04:00'],
  'on the night in which 02:00 is skipped': [WEEKEND, '2027-03-27T12:00Z', '2027-03-28T01:00'],
  'four hours into that night': [WEEKEND, '2027-03-28T04:59Z', '2027-03-28T04:59'],
  'on the night that has 02:00 twice': [WEEKEND, '2027-10-30T12:00Z', '2027-10-31T00:00'],
  'four hours into that night, when it has closed': [WEEKEND, '2027-10-31T04:00Z', '2027-11-06T01:00'],
  "on a freeze's last day": [
    { freezes: [{ from: '2027-11-25', until: '2027-11-30', timeZone: 'UTC' }] },
    '2027-11-30T23:00Z',
    '2027-12-01T00:00',
  ],
  'before a freeze in New York': [
    { freezes: [{ from: '2027-11-25', until: '2027-11-30', timeZone: 'America/New_York' }] },
    '2027-11-25T04:59Z',
    '2027-11-25T04:59',
  ],
  'a window within a freeze': [
    { ...WEEKEND, freezes: [{ from: '2027-11-25', until: '2027-11-30', timeZone: 'UTC' }] },
    '2027-11-24T12:00Z',
    '2027-12-04T01:00',
  ],
};

for (const [name, [replacement, time, expected]] of Object.entries(CASES))
  test(name, () => assert.is(opening(replacement, time), expected));

test('are read as people write them', () => {
  const text = `${yaml(fleet())}    replacement:
      windows: [{days: [Sat, Sun], start: "02:00", duration: 4h, timeZone: Europe/Berlin}]
      freezes: [{from: 2027-11-25, until: 2027-11-30, reason: Sale}]
`;
  const [{ settings }] = loadFleet(writeFiles({ 'fleet.yaml': text, 'a.yaml': yaml(hostedCluster('a')) })).clusters;
  assert.equal(settings.replacement, {
    guard: true,
    readySeconds: 300,
    settleSeconds: 60,
    ...WEEKEND,
    freezes: [{ from: '2027-11-25', until: '2027-11-30', timeZone: 'UTC', reason: 'Sale' }],
  });
});

test('a wrong time zone, time or order of days is named', () => {
  const message = (replacement) => problemsOf(fleetDir(fleet({ replacement }), hostedCluster('a')))[0].message;
  const window = { start: '02:00', duration: '4h', timeZone: 'Europe/Berlin' };
  assert.match(message({ windows: [{ ...window, timeZone: 'Berlin' }] }), 'Area/City');
  assert.match(message({ windows: [{ ...window, start: '25:00' }] }), 'Write a time');
  assert.match(message({ freezes: [{ from: '2027-11-30', until: '2027-11-25' }] }), 'ends before it begins');
});

test.run();
