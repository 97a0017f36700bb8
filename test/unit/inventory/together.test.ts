// Checks that judge several parts together, each with the nearest input that is fine.
import * as assert from 'uvu/assert';
import { fleet, fleetDir, hostedCluster, nodePool } from '../../support/fleet.ts';
import { problemsOf } from '../../support/render.ts';
import { suite } from '../../support/suite.ts';

const test = suite('parts that defeat each other');
const among = (name, ...values) => ({ key: `karpenter.k8s.aws/instance-${name}`, operator: 'In', values });
const pool = (name, template = {}, spec = {}) => nodePool(name, { spec: { ...spec, template: { spec: template } } });
const gpus = (name, taints) => pool(name, { requirements: [among('family', 'g5', 'g6')], taints });
const tagged = (value) => ({
  apiVersion: 'karpenter.k8s.aws/v1',
  kind: 'EC2NodeClass',
  metadata: { name: 'default' },
  spec: { subnetSelectorTerms: [{ tags: { tier: value } }] },
});
const budgeted = (...budgets) => pool('p', {}, { disruption: { consolidateAfter: '1m', budgets } });
const closed = (...periods) =>
  budgeted(
    { nodes: '1' },
    ...periods.map(([schedule, duration]) => ({ nodes: '0', reasons: ['Drifted'], schedule, duration })),
  );
const CILIUM = pool('p', { startupTaints: [{ key: 'node.cilium.io/agent-not-ready', effect: 'NoExecute' }] });

/** By title: the check, the documents that it objects to, and those that it lets pass. */
const CASES = {
  'a GPU pool that comes first by its name alone': [
    'gpu-for-every-pod',
    [pool('general'), gpus('gpu')],
    [pool('general'), gpus('ai')],
  ],
  'a GPU pool whose taint only prefers': [
    'gpu-for-every-pod',
    [pool('general'), gpus('gpu', [{ key: 'gpu', effect: 'PreferNoSchedule' }])],
    [pool('general'), gpus('gpu', [{ key: 'gpu', effect: 'NoSchedule' }])],
  ],
  'a listed family that has no size so small': [
    'settings-cancel-out',
    [pool('p', { requirements: [among('family', 'm6i', 'c6i', 'x2idn'), among('cpu', '2', '4')] })],
    [pool('p', { requirements: [among('family', 'm6i', 'c6i'), among('cpu', '2', '4')] })],
  ],
  "another network's startup taint": [
    'lasting-startup-taint',
    [CILIUM],
    [CILIUM, hostedCluster('a', { spec: { networking: { networkType: 'Other' } } })],
  ],
  'a placeholder for a reader': ['placeholder', [tagged('MY-CLUSTER')], [tagged('my-cluster')]],
  "Karpenter's own role as the nodes' role": [
    'conflicting-settings',
    [fleet({ karpenter: { roleARN: 'arn:aws:iam::123456789012:role/team/Scaler' }, nodes: { role: 'scaler' } })],
    [
      fleet({
        karpenter: { roleARN: 'arn:aws:iam::123456789012:role/team/Scaler' },
        nodes: { instanceProfile: 'scaler' },
      }),
    ],
  ],
  "a limit below the agent's default request": [
    'conflicting-settings',
    [fleet({ agent: { resources: { limits: { memory: '32Mi' } } } })],
    [fleet({ agent: { resources: { limits: { memory: '1Gi' } } } })],
  ],
  'a schedule that leaves no day of the month open': [
    'budget-never-opens',
    [closed(['0 0 * * *', '24h'])],
    [closed(['0 0 1-24,26-31 * *', '24h'])],
  ],
  'a budget that a lower one overrules on every day of the year': [
    'budget-overruled',
    [budgeted({ nodes: '5' }, { nodes: '1', schedule: '0 0 1-31 * *', duration: '24h' })],
    [budgeted({ nodes: '5' }, { nodes: '1', schedule: '0 0 1-25 * *', duration: '24h' })],
  ],
  'a budget that leaves one month unbounded': [
    'budget-as-window',
    [budgeted({ nodes: '1', schedule: '* * * 1-11 *', duration: '24h' })],
    [budgeted({ nodes: '1', schedule: '* * * 1-12 *', duration: '24h' })],
  ],
};

function checksOf(documents) {
  const missing = [fleet(), hostedCluster('a')].filter(({ kind }) => !documents.some((each) => each.kind === kind));
  return problemsOf(fleetDir(...missing, ...documents)).map(({ check }) => check);
}

for (const [title, [check, bad, good]] of Object.entries(CASES))
  test(title, () => assert.equal([checksOf(bad), checksOf(good)], [[check], []]));

test.run();
