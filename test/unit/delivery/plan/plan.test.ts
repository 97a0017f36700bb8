import * as assert from 'uvu/assert';
import { loadFleet } from '../../../../inventory/fleet.ts';
import { writeSubject } from '../../../../delivery/publish/message.ts';
import { planChanges } from '../../../../delivery/plan/changes.ts';
import { parseScope } from '../../../../delivery/plan/scope.ts';
import { renderFleet } from '../../../../delivery/render/fleet.ts';
import { branchOf } from '../../../support/branch.ts';
import { fleet, fleetDir, hostedCluster, manyClusters } from '../../../support/fleet.ts';
import { render } from '../../../support/render.ts';
import { rejects, suite } from '../../../support/suite.ts';

const test = suite('planning a publish');
const [a, b] = [hostedCluster('a'), hostedCluster('b')];
const INDEX = 'clusters/local/clusters/a/hcp-karpenter.json';

const plan = (files, documents, scope = {}) =>
  planChanges(branchOf(files), renderFleet(loadFleet(fleetDir(...documents))), { path: '', scope: parseScope(scope) });
const summary = (changes) => changes.map(({ action, subject }) => `${action} ${subject}`);

test('the bootstrap outlives its last cluster, and goes when nothing needs it', async () => {
  const files = render(fleet(), a);
  assert.equal(summary(await plan(files, [fleet()])), ['removed clusters/a']);
  assert.equal(summary(await plan(files, [fleet({ monitoring: false }), a])), [
    'changed clusters/a',
    'removed bootstrap/local',
  ]);
});

test('a cluster outside the scope stays, although it has left the fleet', async () => {
  assert.equal(await plan(render(fleet(), a, b), [fleet(), a], { only: 'clusters/a' }), []);
});

test('an index that is damaged, moved or newer stops the plan, and one cannot claim files outside its directory', async () => {
  const files = render(fleet(), a);
  for (const text of [
    '{',
    files[INDEX].replace('"clusters/a"', '"clusters/b"'),
    files[INDEX].replace('"format": 1', '"format": 99'),
  ])
    await rejects(plan({ ...files, [INDEX]: text }, [fleet()]), 'is damaged, was moved, or comes from a newer release');
  const greedy = files[INDEX].replace('"files": [', '"files": ["README.md", "clusters/local/clusters/a/../x",');
  const [{ edits }] = await plan({ ...files, 'README.md': 'mine', [INDEX]: greedy }, [fleet()]);
  assert.equal(
    edits.filter(([path]) => /README|\.\./.test(path)),
    [],
  );
});

test('every cluster is in exactly one shard', () => {
  const shards = [1, 2, 3].map((i) => parseScope({ shard: `${i}/3` }));
  const homes = Array.from({ length: 60 }, (_, i) =>
    shards.map((shard) => Number(shard({ id: `clusters/c${i}`, labels: {} }))).join(''),
  );
  assert.equal([...new Set(homes)].sort(), ['001', '010', '100']);
});

test("a commit's subject names the clusters while they fit, and counts them after that", async () => {
  const subjects = [[a, b], manyClusters(9)].map(async (clusters) =>
    writeSubject(await plan({}, [fleet(), ...clusters])),
  );
  assert.equal(await Promise.all(subjects), ['Add clusters/a, clusters/b', 'Add 9 clusters']);
});

test.run();
