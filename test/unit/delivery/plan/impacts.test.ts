import * as assert from 'uvu/assert';
import { formatMarkdown } from '../../../../delivery/plan/comment.ts';
import { formatText } from '../../../../delivery/plan/diff-format.ts';
import { diffOf } from '../../../support/branch.ts';
import {
  classRef,
  fleet,
  fleetDir,
  hostedCluster,
  manyClusters,
  nodeClass,
  nodePool,
  release,
} from '../../../support/fleet.ts';
import { render } from '../../../support/render.ts';
import { suite } from '../../../support/suite.ts';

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
    pool({
      template: { spec: { requirements: [{ key: 'karpenter.sh/capacity-type', operator: 'In', values: ['spot'] }] } },
    }),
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
  'a deleted pool': [{ pool: undefined }, `${BOTH} removed retired within its budget, and deleted once it is empty`],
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

const needing = (...requirements) => nodePool('general', { spec: { template: { spec: { requirements } } } });
const sizes = (operator, ...values) => ({ key: 'karpenter.k8s.aws/instance-cpu', operator, values });
const templated = (spec) => nodePool('general', { spec: { template: { spec } } });
const taint = (key) => ({ key, effect: 'NoSchedule' });
const classWith = (spec) => nodeClass('gpu', { spec });
const disk = (deviceName, volumeSize, more) => ({ deviceName, ebs: { volumeSize }, ...more });
const groups = (...names) => classWith({ securityGroupSelectorTerms: names.map((name) => ({ name })) });
const subnets = (...tiers) => classWith({ subnetSelectorTerms: tiers.map((tier) => ({ tags: { tier } })) });

/** A document before and after, and what becomes of the nodes. */
const PAIRS = {
  'a default that is written out': [templated({}), templated({ expireAfter: '720h' })],
  'a duration in other units': [templated({ expireAfter: '90m' }), templated({ expireAfter: '1h30m0s' })],
  'taints in another order': [
    templated({ taints: [taint('a'), taint('b')] }),
    templated({ taints: [taint('b'), taint('a')] }),
  ],
  'an empty template metadata': [nodePool('general'), nodePool('general', { spec: { template: { metadata: {} } } })],
  'more values': [needing(sizes('In', '4')), needing(sizes('In', '8', '4'))],
  'a requirement less': [needing(sizes('In', '4')), needing()],
  'a wider bound': [needing(sizes('Gt', '4')), needing(sizes('Gte', '4'))],
  'a requirement that every node meets': [
    needing(),
    needing({ key: 'kubernetes.io/os', operator: 'In', values: ['linux'] }),
  ],
  'fewer values': [needing(sizes('In', '8', '4')), needing(sizes('In', '4')), 'may be replaced'],
  'a new exclusion': [needing(sizes('Gt', '2')), needing(sizes('Gt', '2'), sizes('NotIn', '8')), 'may be replaced'],
  'other values': [needing(sizes('In', '4')), needing(sizes('In', '8')), 'replaced'],
  "the server's metadata options": [classWith({}), classWith({ metadataOptions: { httpTokens: 'required' } })],
  'other metadata options': [classWith({}), classWith({ metadataOptions: { httpPutResponseHopLimit: 2 } }), 'replaced'],
  'a flag that is written out as false, which Karpenter hashes': [
    classWith({}),
    classWith({ detailedMonitoring: false }),
    'replaced',
  ],
  'disks in another order and unit': [
    classWith({ blockDeviceMappings: [disk('/dev/xvda', '1024Gi'), disk('/dev/xvdb', '5Gi')] }),
    classWith({ blockDeviceMappings: [disk('/dev/xvdb', '5Gi', { rootVolume: false }), disk('/dev/xvda', '1Ti')] }),
  ],
  'more subnets': [subnets('a'), subnets('b', 'a')],
  'groups in another order': [groups('a', 'b'), groups('b', 'a')],
  'more groups': [groups('a'), groups('a', 'b'), 'may be replaced'],
  'the same release for more architectures': [
    hostedCluster('b', { spec: { release: { image: 'mirror.example.com/release:4.18.3-x86_64' } } }),
    hostedCluster('b'),
  ],
};

for (const [name, [before, after, ...expected]] of Object.entries(PAIRS))
  test(`${name}: ${expected[0] ?? 'no node is replaced'}`, async () => {
    const { groups: changes, nodeImpacts } = await diffOf(
      render(fleet({ nodes: { edition: 2 } }), BASE.a, before),
      fleetDir(fleet({ nodes: { edition: 2 } }), BASE.a, after),
    );
    assert.equal([changes.length > 0, ...nodeImpacts.map(({ nodes }) => nodes)], [true, ...expected]);
  });

test('follows a class to its pools, and a boot profile to its classes', async () => {
  const from = (name, nodeClassName) =>
    nodePool(name, { spec: { template: { spec: { nodeClassRef: classRef(nodeClassName) } } } });
  const pools = [from('general', 'default'), from('train', 'gpu'), from('serve', 'gpu'), from('legacy', 'old')];
  const inheriting = (name, annotations, spec) => ({ ...nodeClass(name, { metadata: { annotations } }), spec });
  const pinned = inheriting('old', { 'hcp-karpenter.dev/release': release('4.18.3') });
  const before = render(fleet({ nodes: { edition: 2 } }), BASE.a, inheriting('gpu'), pinned, ...pools);
  const impacts = async (...changed) => {
    const { nodeImpacts } = await diffOf(
      before,
      fleetDir(fleet({ nodes: { edition: 2 } }), pinned, ...pools, ...changed),
    );
    return nodeImpacts.map(({ field, pools: names }) => `${field}: ${names}`);
  };
  assert.equal(await impacts(BASE.a, inheriting('gpu', undefined, { detailedMonitoring: true })), [
    'spec.detailedMonitoring: serve,train',
  ]);
  assert.equal(await impacts(BASE.a, inheriting('gpu', { 'hcp-karpenter.dev/config': 'drivers' })), [
    'spec.config: serve,train',
  ]);
  const upgraded = hostedCluster('a', { spec: { release: { image: release('4.18.4') } } });
  assert.equal(await impacts(upgraded, inheriting('gpu')), ['spec.release.image: general,serve,train']);
});

test('raising the edition names the pools whose nodes go', async () => {
  const report = await diffOf(
    render(...documents({ fleet: fleet({ nodes: { edition: 1 } }) })),
    fleetDir(...documents({ fleet: fleet({ nodes: { edition: 2 } }) })),
  );
  assert.match(
    formatMarkdown(report),
    /because of `guest EC2NodeClass default`: `spec.kubelet`, from .*<br>Pools: `general`/,
  );
});

test('says that the API server refuses to make a pool static', async () => {
  const changes = { fleet: fleet({ karpenter: { featureGates: { StaticCapacity: true } } }), ...pool({ replicas: 2 }) };
  const report = await diffOf(published, fleetDir(...documents(changes)));
  assert.match(
    formatText(report, false),
    /will refuse this change to guest NodePool general in .*\n {2}A pool cannot become static/,
  );
});

test('warns of a downgrade of Karpenter, and not of an upgrade', async () => {
  const older = documents({ fleet: fleet({ karpenter: { version: '1.9.2' } }) });
  const down = await diffOf(published, fleetDir(...older));
  assert.equal(down.downgrades, [{ from: '1.14.1', to: '1.9.2', clusters: ['clusters/a', 'clusters/b'] }]);
  assert.match(formatMarkdown(down), '**Karpenter goes back from `1.14.1` to `1.9.2`**');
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
  assert.match(text, /^- \*\*Nodes will be replaced\*\* in `clusters\/c0`, .* and 90 more/m);
  assert.match(text, /This comment is truncated/);
  assert.not.match(text.replace(/^(`{4,})diff\n[^]*?^\1$/gm, '').replace(/(`{4,}) .*? \1/g, ''), /é/);
  assert.not.match(text, '\u001b');
});

test.run();
