import * as assert from 'uvu/assert';
import { cli, cliJson, fleet, hostedCluster, manyClusters, nodeClass, nodePool, release } from '../support/fleet.ts';
import { Repo } from '../support/git.ts';
import { once, suite } from '../support/suite.ts';

const test = suite('diff', ['git']);
const BASE = {
  fleet: fleet(),
  a: hostedCluster('a'),
  b: hostedCluster('b'),
  pool: nodePool('general'),
  gpu: nodeClass('gpu'),
};
const documents = (changes) => Object.values({ ...BASE, ...changes }).filter(Boolean);
const published = once(async () => {
  const repo = await Repo.local();
  await repo.publish(documents());
  return repo;
});
const report = async (changes) => cliJson((await published()).args('diff', documents(changes)));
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
  draining: [{ fleet: fleet({ state: 'draining' }) }, `${BOTH} removed state: draining`],
};

for (const [name, [changes, ...expected]] of Object.entries(IMPACTS))
  test(`${name}: ${expected[0] ?? 'no node is replaced'}`, async () => {
    const { code, nodeImpacts } = await report(changes);
    assert.equal(
      [code, nodeImpacts.map(({ clusters, nodes, field }) => `${clusters} ${nodes} ${field}`)],
      [1, expected],
    );
  });

test('no change is exit 0, and an unsafe removal is named', async () => {
  const [same, removed] = [await report(), await report({ b: undefined })];
  assert.equal(
    [same.code, same.groups, removed.unsafeRemovals, await (await published()).commits()],
    [0, [], ['clusters/b'], 1],
  );
});

test('says first whose nodes are replaced, shows a like change once, and colours only when asked', async () => {
  const args = (await published()).args('diff', documents(gpu({ detailedMonitoring: true })));
  const [plain, coloured] = [await cli(args), await cli(args, { env: { FORCE_COLOR: '1' } })];
  assert.match(
    plain.stdout,
    /^Nodes will be replaced in clusters\/a, clusters\/b\n {2}because of guest EC2NodeClass gpu: spec.detailedMonitoring\n/,
  );
  assert.is(plain.stdout.split('+  detailedMonitoring: true').length, 2);
  assert.equal(
    [plain, coloured].map(({ stdout }) => stdout.includes('\u001b[32m+')),
    [false, true],
  );
});

test("Markdown fits a comment, and a user's text cannot leave its fence", async () => {
  const [repo, clusters] = [await Repo.local(), manyClusters(120)];
  await repo.publish([fleet(), ...clusters]);
  const value = (name) => `${name}\n\`\`\`\n# ${'é'.repeat(300)}\u001b[2J`;
  for (const { spec, metadata } of clusters)
    spec.platform.aws.resourceTags = [{ key: 'k', value: value(metadata.name) }];
  const { stdout } = await repo.run('diff', [fleet(), ...clusters], '--format', 'markdown');
  assert.ok(Buffer.byteLength(stdout) < 65_536);
  assert.match(stdout, /^\*\*Nodes will be replaced\*\* in `clusters\/c0`, .* and 90 more/);
  assert.match(stdout, /This comment is truncated/);
  assert.not.match(stdout.replace(/^(`{4,})diff\n[^]*?^\1$/gm, ''), /é/);
  assert.not.match(stdout, '\u001b');
});

test.run();
