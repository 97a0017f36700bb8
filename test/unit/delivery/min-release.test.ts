import * as assert from 'uvu/assert';
import { findBehind, parseMinimums } from '../../../inspect/status/min-release.ts';
import { describeNext } from '../../../inspect/status/nodes.ts';
import { suite } from '../../support/suite.ts';

const test = suite('which nodes lack a fix');
const NOW = Date.parse('2027-01-12T09:30:00Z');
const schedule = { windows: [{ days: ['Sat'], start: '02:00', duration: 3600, timeZone: 'UTC' }] };

test('each minor has its own minimum, and an older minor or an unknown release lacks the fix', () => {
  const releases = ['4.18.40', '4.19.20', '4.19.21', '4.20.8', '4.20.10', '4.21.0', 'unknown'];
  assert.equal(releases.filter(parseMinimums(['4.19.21', 'v4.20.9'])), ['4.18.40', '4.19.20', '4.20.8', 'unknown']);
  assert.throws(() => parseMinimums(['4.20']), /not a whole version/);
});

test('a cluster that is behind says what holds it up, and a silent one is never taken for fixed', () => {
  const row = (id, name, changes) => ({
    id,
    ready: true,
    agentAlive: true,
    release: '4.20.9',
    census: { releases: [{ name, nodes: 3 }] },
    ...changes,
  });
  const rows = [
    row('fixed', '4.20.9'),
    row('closed', '4.20.8', { schedule }),
    row('silent', '4.20.9', { agentAlive: false, reason: 'AgentDown', message: '' }),
  ];
  assert.equal(
    findBehind(rows, parseMinimums(['4.20.9']), NOW).map(({ id, nodes, heldUpBy }) => [
      id,
      nodes,
      heldUpBy.slice(0, 50),
    ]),
    [
      ['closed', 3, 'waiting for a window, which opens at 2027-01-16T02'],
      ['silent', undefined, 'Its nodes are not known. AgentDown: '],
    ],
  );
});

test('a node says what happens to it next', () => {
  const next = (claim, changes) =>
    describeNext({
      node: {},
      cluster: {},
      now: NOW,
      claim: { metadata: { creationTimestamp: '2027-01-01T00:00:00Z' }, ...claim },
      ...changes,
    });
  assert.match(next({ lifetimeSeconds: 86_400 }), 'current; expires 2027-01-02T00:00');
  assert.match(next({ drifted: true }, { cluster: { schedule } }), 'waiting for a window');
  assert.is(next({ drifted: true }, { blocker: 'the budget shop/db' }), 'blocked: the budget shop/db');
  assert.match(
    next({ drifted: true }, { cluster: { backlog: { spentBudgets: ['general'] } } }),
    'use up the disruption budget of general',
  );
});

test.run();
