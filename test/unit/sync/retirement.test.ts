import * as assert from 'uvu/assert';
import { allowedDisruptions } from '../../../core/karpenter/budgets.ts';
import { retirementStep } from '../../../sync/bundle/retirement.ts';
import { nodePool } from '../../support/fleet.ts';
import { suite } from '../../support/suite.ts';

const test = suite("a pool's retirement");
const MONDAY_NOON = Date.parse('2026-01-05T12:00:00Z');
const claims = (length, metadata = {}) => Array.from({ length }, () => ({ metadata }));

test('an empty pool goes at once, and so does any with retireSeconds: 0', () => {
  const pool = nodePool('old');
  assert.equal(
    [
      retirementStep(pool, [], 3600, 0),
      retirementStep(pool, claims(1), 0, 0),
      retirementStep(pool, claims(1), 3600, 0),
    ].map(({ type }) => type),
    ['delete', 'delete', 'apply'],
  );
});

test('without retireSeconds a pool keeps its nodes for good', () => {
  const closed = retirementStep(nodePool('old'), claims(1), undefined, 0).manifest;
  assert.is(retirementStep(closed, claims(1), undefined, 365 * 86_400_000).type, 'wait');
});

test('a static pool takes its next step only once the last has ended, and a minute has passed', () => {
  const step = (pool, own, seconds) => retirementStep(pool, own, 3600, seconds * 1000);
  const closed = step(nodePool('old', { spec: { replicas: 20 } }), claims(20), 0).manifest;
  const shrunk = step(closed, claims(20), 0).manifest;
  assert.equal(
    [
      shrunk.spec.replicas,
      step(shrunk, claims(20), 99).type,
      step(shrunk, claims(18), 59).type,
      step(shrunk, claims(18), 60).manifest.spec.replicas,
      step(shrunk, claims(18), 3600).type,
    ],
    [18, 'wait', 'wait', 16, 'delete'],
  );
});

test('the smallest budget counts that is in force and covers drift', () => {
  const allowed = (budgets, now = MONDAY_NOON) => allowedDisruptions({ disruption: { budgets } }, 10, now);
  const officeHours = [{ nodes: '25%' }, { nodes: '0', schedule: '0 9 * * mon-fri', duration: '8h' }];
  assert.equal(
    [
      allowed(officeHours),
      allowed(officeHours, MONDAY_NOON + 6 * 3_600_000),
      allowed([{ nodes: '0', reasons: ['Empty'] }]),
      allowed([{ nodes: '0', schedule: '@midnight', duration: '1h' }]),
    ],
    [0, 3, 10, 10],
  );
});

test.run();
