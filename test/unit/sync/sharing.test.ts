import * as assert from 'uvu/assert';
import { findBudgetBlocker } from '../../../sync/blockers.ts';
import { toPodFacts } from '../../../sync/pods.ts';
import { SharedPods } from '../../../sync/replacement/sharing.ts';
import { suite } from '../../support/suite.ts';

const test = suite('pods that share their facts');
const NOW = Date.parse('2026-01-02');

function read(shared, name, { role = 'replica', ready = 'True', annotations } = {}) {
  const ownerReferences = [{ kind: 'Cluster', name: 'db', controller: true }];
  const metadata = { name, namespace: 'shop', labels: { role }, annotations, ownerReferences };
  const conditions = [{ type: 'Ready', status: ready, lastTransitionTime: '2026-01-01T00:00:00Z' }];
  return shared.share(toPodFacts({ metadata, spec: { nodeName: 'a' }, status: { conditions } }, false), NOW, NOW);
}

test('pods that have long been Ready are one value, and any other keeps its own name and state', () => {
  const shared = new SharedPods();
  const first = read(shared, 'db-1');
  assert.is(read(shared, 'db-2'), first);
  const unready = read(shared, 'db-3', { ready: 'False' });
  const kept = read(shared, 'db-4', { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } });
  assert.equal([unready.name, unready.state, kept.name, kept.keptUntil], ['db-3', 'unready', 'db-4', Infinity]);
  assert.is(unready.workload, first.workload);
});

test("a budget that selects only a workload's primary blocks that pod and no other, whichever is read first", () => {
  const selector = { matchLabels: { role: 'primary' } };
  const budgets = new Map([['shop', [{ name: 'primary', namespace: 'shop', selector, isSpent: true }]]]);
  for (const roles of [
    ['replica', 'primary'],
    ['primary', 'replica'],
  ]) {
    const shared = new SharedPods();
    const blocked = roles.filter((role) => findBudgetBlocker(read(shared, role, { role }), budgets));
    assert.equal(blocked, ['primary']);
  }
});

test.run();
