import * as assert from 'uvu/assert';
import { formatMarkdown } from '../../../publish/diff-format.ts';
import { diffOf } from '../../support/branch.ts';
import { fleet, fleetDir, hostedCluster, manyClusters, nodeClass, nodePool, release } from '../../support/fleet.ts';
import { render } from '../../support/render.ts';
import { suite } from '../../support/suite.ts';

const test = suite('what diff says of nodes');
const BASE = {
  fleet: fleet(),
  a: hostedCluster('a'),
  b: hostedCluster('b'),
  pool: nodePool('general'),
  gpu: nodeClass('gpu'),
};
const documents = (changes) => Object.values({ ...BASE, ...changes }).filter(Boolean);
const published = render(...documents());
const pool = (spec) => ({ pool: nodePool('general', { spec }) });
const gpu = (spec) => ({ gpu: nodeClass('gpu', { spec }) });
const BOTH = 'clusters/a,clusters/b';

const IMPACTS = {
  'a log level': [{ fleet: fleet({ karpenter: { logLevel: 'debug' } }) }],
  "a pool's limits": [pool({ limits: { cpu: '1' } })],
  'an unhashed field of a class': [gpu({ ipPrefixCount: 1 })],
  'a second architecture': [{ fleet: fleet({ nodes: { architectures: ['amd64', 'arm64'] } }) }],
  "one cluster's resourceTags": [
    { b: hostedCluster('b', { spec: { platform: { aws: { resourceTags: [{ key: 'k', value: 'v' }] } } } }) },
    'clusters/b replaced spec.tags',
  ],
  'a selector of a class': [
    gpu({ subnetSelectorTerms: [{ id: 'subnet-1' }] }),
    `${BOTH} may be replaced spec.subnetSelectorTerms`,
  ],
  "a pool's template": [
    pool({ template: { spec: { expireAfter: '1h' } } }),
    `${BOTH} replaced spec.template.spec.expireAfter`,
  ],
  "a pool's requirements": [
    pool({ template: { spec: { requirements: [] } } }),
    `${BOTH} may be replaced spec.template.spec.requirements`,
  ],
  'a release': [
    { a: hostedCluster('a', { spec: { release: { image: release('4.18.4') } } }) },
    'clusters/a replaced spec.release.image',
  ],
  'the kubelet config': [
    { fleet: fleet({ nodes: { kubelet: { podPidsLimit: 8192 } } }) },
    `${BOTH} replaced kubelet config (nodes.kubelet)`,
  ],
  'a deleted pool': [{ pool: undefined }, `${BOTH} removed deleted`],
  'a change of Karpenter across 1.12': [
    { fleet: fleet({ karpenter: { version: '1.9.2' } }) },
    `${BOTH} may be replaced karpenter.version, across 1.12`,
  ],
  'turning the rotation protocol off': [
    { fleet: fleet({ rotation: { preserveNodes: false } }) },
    `${BOTH} may be replaced rotation.preserveNodes, with a stock Karpenter`,
  ],
  draining: [{ fleet: fleet({ state: 'draining' }) }, `${BOTH} removed state: draining`],
};

for (const [name, [changes, ...expected]] of Object.entries(IMPACTS))
  test(`${name}: ${expected[0] ?? 'no node is replaced'}`, async () => {
    const { groups, nodeImpacts } = await diffOf(published, fleetDir(...documents(changes)));
    assert.ok(groups.length);
    assert.equal(
      nodeImpacts.map(({ clusters, nodes, field }) => `${clusters} ${nodes} ${field}`),
      expected,
    );
  });

test('warns of a downgrade of Karpenter, and not of an upgrade', async () => {
  const older = documents({ fleet: fleet({ karpenter: { version: '1.9.2' } }) });
  const down = await diffOf(published, fleetDir(...older));
  assert.equal(down.downgrades, [{ from: '1.14.1', to: '1.9.2', clusters: ['clusters/a', 'clusters/b'] }]);
  assert.match(formatMarkdown(down), '**Karpenter goes back** from `1.14.1` to `1.9.2`');
  assert.equal((await diffOf(render(...older), fleetDir(...documents()))).downgrades, []);
});

test('a file that was broken by hand on the branch is compared as text', async () => {
  const broken = { ...published, 'clusters/local/clusters/a/guest/node-pools.yaml': 'a: [' };
  const [{ subjects, objects }] = (await diffOf(broken, fleetDir(...documents()))).groups;
  assert.equal(
    [subjects, objects.map(({ object, action }) => `${action} ${object}`)],
    [['clusters/a'], ['added guest NodePool general', 'removed guest/node-pools.yaml']],
  );
});

test("Markdown fits a comment, and a user's text cannot leave its fence", async () => {
  const clusters = manyClusters(120);
  const before = render(fleet(), ...clusters);
  const value = (name) => `${name}\n\`\`\`\n# ${'é'.repeat(300)}\u001b[2J`;
  for (const { spec, metadata } of clusters)
    spec.platform.aws.resourceTags = [{ key: 'k', value: value(metadata.name) }];
  const text = formatMarkdown(await diffOf(before, fleetDir(fleet(), ...clusters)));
  assert.ok(Buffer.byteLength(text) < 65_536);
  assert.match(text, /^\*\*Nodes will be replaced\*\* in `clusters\/c0`, .* and 90 more/);
  assert.match(text, /This comment is truncated/);
  assert.not.match(text.replace(/^(`{4,})diff\n[^]*?^\1$/gm, ''), /é/);
  assert.not.match(text, '\u001b');
});

test.run();
