import * as assert from 'uvu/assert';
import { decidePace, hasUnprovedChange, limitWave, newProgress } from '../../../sync/replacement/pace.ts';
import { toPodFacts, weighEvidence } from '../../../sync/replacement/workloads.ts';
import { merged } from '../../support/fleet.ts';
import { suite } from '../../support/suite.ts';

const test = suite('the decisions of a guarded replacement');
const NOW = Date.parse('2026-01-05T12:00:00Z');
const ago = (seconds) => new Date(NOW - seconds * 1000).toISOString();
const owner = (kind, name) => ({ metadata: { ownerReferences: [{ kind, name, controller: true }] } });
const unready = (seconds) => ({
  status: { conditions: [{ type: 'Ready', status: 'False', lastTransitionTime: ago(seconds) }] },
});
const restarted = (restartCount, seconds) => ({
  status: { containerStatuses: [{ restartCount, lastState: { terminated: { finishedAt: ago(seconds) } } }] },
});
const version = (hash) => ({ metadata: { labels: { 'controller-revision-hash': hash } } });
const pod = (...changes) =>
  changes.reduce(merged, {
    metadata: { name: 'p', namespace: 'shop', creationTimestamp: ago(900), ...owner('ReplicaSet', 'web-1').metadata },
    spec: { nodeName: 'new' },
    status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
  });
const KNOWN = [pod(), pod(owner('DaemonSet', 'driver'), version('1')), pod(owner('Job', 'batch'))].map(
  (each) => toPodFacts(each).workload,
);

const PODS = {
  'a pod that is Ready': [pod(), 'working'],
  'a pod that is starting': [pod(unready(299)), 'starting'],
  'a pod that does not get Ready': [pod(unready(300)), 'regressed'],
  'a pod that is Ready between its crashes': [pod(restarted(3, 60)), 'regressed'],
  'a pod that restarted twice': [pod(restarted(2, 60)), 'working'],
  'a pod that has stopped restarting': [pod(restarted(9, 301)), 'working'],
  'a pod that finds no node': [pod(unready(300), { spec: { nodeName: undefined } }), 'regressed'],
  "a DaemonSet's pod that does not get Ready": [
    pod(owner('DaemonSet', 'driver'), version('1'), unready(300)),
    'regressed',
  ],
  "a DaemonSet's pod that is Ready, which shows no workload": [
    pod(owner('DaemonSet', 'driver'), version('1')),
    'nothing',
  ],
  "a DaemonSet's own new version": [pod(owner('DaemonSet', 'driver'), version('2'), unready(300)), 'nothing'],
  "a Deployment's own new version": [pod(owner('ReplicaSet', 'web-2'), unready(300)), 'nothing'],
  'a Job that has finished': [pod(owner('Job', 'batch'), unready(300), { status: { phase: 'Succeeded' } }), 'nothing'],
};

for (const [name, [each, expected]] of Object.entries(PODS))
  test(`${name}: ${expected}`, () => {
    const { regression, starting, workingNodes } = weighEvidence(
      [toPodFacts(each) ?? []].flat(),
      (key) => KNOWN.includes(key),
      300,
      NOW,
    );
    assert.is(
      (regression && 'regressed') || (starting && 'starting') || (workingNodes.length ? 'working' : 'nothing'),
      expected,
    );
  });

const afterWave = (nodes) => ({ ...newProgress(ago(900), {}), wave: nodes.map((node) => ({ node, pool: 'a' })) });
const pace = (progress, facts) =>
  decidePace(progress, {
    oldNodes: 9,
    leaving: [],
    evidence: {},
    hasWorkingSuccessor: () => true,
    settleSeconds: 60,
    now: NOW,
    ...facts,
  });

test('twice as many nodes go only after a whole minute of health, which begins anew at any trouble', () => {
  const watching = pace(afterWave(['x'])).progress;
  const troubled = pace(watching, { evidence: { starting: 'web' }, now: NOW + 59_000 }).progress;
  const sizes = [
    pace(watching, { now: NOW + 59_000 }),
    pace(watching, { now: NOW + 60_000 }),
    pace(troubled, { now: NOW + 60_000 }),
  ];
  assert.equal(
    sizes.map(({ progress, wantsWave }) => wantsWave && progress.size),
    [false, 2, false],
  );
});

test('a wave whose pods went to old nodes proves nothing, and the first node of each pool goes alone', () => {
  const settle = (facts) => pace({ ...afterWave(['x', 'y']), healthySince: ago(60) }, facts).progress;
  const [shown, unshown] = [settle(), settle({ hasWorkingSuccessor: () => false })];
  assert.equal([shown.proved, unshown.proved], [true, undefined]);
  assert.equal(
    [
      [shown, 'a'],
      [shown, 'b'],
      [unshown, 'a'],
    ].map(([progress, pool]) => limitWave(progress, { pool }).size),
    [4, 1, 1],
  );
});

test('a regression on the last node keeps the replacement from finishing', () => {
  assert.is(pace(afterWave(['x']), { oldNodes: 0, evidence: { regression: 'It broke.' } }).progress.state, 'Regressed');
});

test('the node of a regression stays first in line, however many changes follow before the workloads are looked at again', () => {
  const regressed = { ...newProgress(ago(900), { revision: 'r-1' }), state: 'Regressed', hasBegun: true };
  const follow = (earlier, revision) => newProgress(ago(5), { revision, earlier });
  const launches = [1000, 800].map((seconds) => Date.parse(ago(seconds)));
  for (const revisions of [['r-1'], ['r-2'], ['r-1', 'r-2'], ['r-2', 'r-3']]) {
    const progress = revisions.reduce(follow, regressed);
    assert.equal(
      launches.map((time) => hasUnprovedChange(time, progress)),
      [false, true],
      revisions.join(),
    );
  }
});

test("a finished change's nodes come first in its rollback, and in no other change", () => {
  const earlier = { ...newProgress(ago(900), {}), state: 'Finished' };
  const comesFirst = (priority) => hasUnprovedChange(Date.parse(ago(800)), newProgress(ago(5), { earlier, priority }));
  assert.equal(['rollback', 'urgent', undefined].map(comesFirst), [true, false, false]);
});

test.run();
