// Changes that are easy to take for harmless, and what a person has to know besides.
import * as assert from 'uvu/assert';
import { formatMarkdown } from '../../../../delivery/plan/comment.ts';
import { loadFleet } from '../../../../inventory/fleet.ts';
import { diffOf } from '../../../support/branch.ts';
import { classRef, fleet, fleetDir, hostedCluster, nodeClass, nodePool, release } from '../../../support/fleet.ts';
import { render } from '../../../support/render.ts';
import { suite } from '../../../support/suite.ts';

const test = suite('the plan of a change');
const A = hostedCluster('a');
const BOTH_ARCHITECTURES = { nodes: { architectures: ['amd64', 'arm64'] } };
const STATIC = fleet({ karpenter: { featureGates: { StaticCapacity: true } } });
const at = (version) => hostedCluster('a', { spec: { release: { image: release(version) } } });
const only = (architecture) =>
  nodePool(architecture, {
    spec: {
      template: { spec: { requirements: [{ key: 'kubernetes.io/arch', operator: 'In', values: [architecture] }] } },
    },
  });
const ofFamilies = (...values) =>
  nodePool('p', {
    spec: {
      template: { spec: { requirements: [{ key: 'karpenter.k8s.aws/instance-family', operator: 'In', values }] } },
    },
  });
const budgeted = (...budgets) =>
  nodePool('p', {
    metadata: { annotations: { 'hcp-karpenter.dev/allow': 'budget-unbounded, expiry-ignores-budgets' } },
    spec: { disruption: { consolidateAfter: '1m', budgets } },
  });
const variable = (name, value) => ({
  target: { kind: 'Deployment', name: 'hcp-karpenter' },
  json: [{ op: 'add', path: '/spec/template/spec/containers/0/env/-', value: { name, value } }],
});
const bootPatch = (name, spec) => ({
  target: { kind: 'NodePool', group: 'hypershift.openshift.io', name },
  merge: { spec },
});
const byDigest = (digit) =>
  fleet({ images: { karpenter: `registry.example.com/karpenter@sha256:${digit.repeat(64)}` } });

/** `pools` is what each cluster's status lists, for a live report. */
const report = (before, after, pools) =>
  diffOf(render(...before), fleetDir(...after), { observe: pools && (async () => () => ({ pools })) });

/** The fleet before and after, and each impact as its fate, field and pools. */
const IMPACTS = {
  'a static pool that shrinks': [
    [STATIC, A, nodePool('p', { spec: { replicas: 50 } })],
    [STATIC, A, nodePool('p', { spec: { replicas: 0 } })],
    'removed spec.replicas p',
  ],
  'a static pool that grows': [
    [STATIC, A, nodePool('p', { spec: { replicas: 1 } })],
    [STATIC, A, nodePool('p', { spec: { replicas: 2 } })],
  ],
  "the second architecture's AMI": [
    [fleet(BOTH_ARCHITECTURES), A, only('amd64'), only('arm64')],
    [
      fleet({
        ...BOTH_ARCHITECTURES,
        patches: [bootPatch('a-karpenter-arm64', { platform: { aws: { ami: 'ami-12345678' } } })],
      }),
      A,
      only('amd64'),
      only('arm64'),
    ],
    'replaced spec.platform.aws.ami arm64',
  ],
  "Karpenter's CA bundle": [
    [fleet(), A, nodePool('p')],
    [fleet({ patches: [variable('CLUSTER_CA_BUNDLE', 'b3RoZXI=')] }), A, nodePool('p')],
    'replaced the variable CLUSTER_CA_BUNDLE p',
  ],
  'a variable that is not known': [
    [fleet(), A, nodePool('p')],
    [fleet({ patches: [variable('NEXT_YEARS_OPTION', 'on')] }), A, nodePool('p')],
    'may be replaced the variable NEXT_YEARS_OPTION p',
  ],
  'another Karpenter by digest': [
    [byDigest('1'), A, nodePool('p')],
    [byDigest('2'), A, nodePool('p')],
    'may be replaced image p',
  ],
  'a budget that opens': [
    [fleet(), A, budgeted({ nodes: '0', reasons: ['Drifted'] })],
    [fleet(), A, budgeted({ nodes: '10%' })],
    'may be replaced spec.disruption.budgets p',
  ],
  'a budget that closes': [
    [fleet(), A, budgeted({ nodes: '10%' })],
    [fleet(), A, budgeted({ nodes: '0' })],
  ],
  'a release, for a pool whose budget is 0': [
    [fleet(), A, budgeted({ nodes: '0' }), nodePool('q')],
    [fleet(), at('4.18.4'), budgeted({ nodes: '0' }), nodePool('q')],
    'may be replaced spec.release.image p',
    'replaced spec.release.image q',
  ],
  'a release that is known only by its digest': [
    [fleet({ nodes: { edition: 2 } }), A, nodePool('p')],
    [
      fleet({ nodes: { edition: 2, release: `quay.io/openshift-release-dev/ocp-release@sha256:${'1'.repeat(64)}` } }),
      A,
      nodePool('p'),
    ],
    'may be replaced spec.release.image p',
  ],
};

for (const [name, [before, after, ...expected]] of Object.entries(IMPACTS))
  test(`${name}: ${expected[0] ?? 'no node is replaced'}`, async () => {
    const { groups, nodeImpacts } = await report(before, after);
    assert.ok(groups.length);
    assert.equal(
      nodeImpacts.map(({ nodes, field, pools }) => `${nodes} ${field} ${pools}`),
      expected,
    );
  });

const canaryRing = (rollout) =>
  fleet({}, { rollout: { rings: [{ name: 'canary', match: { name: 'a' }, ...rollout }] } });
const karpenter = (settings) => fleet({ karpenter: settings });

/** The fleet before and after, the kinds of its notices, and what one of them says. */
const NOTICES = {
  'a pool that widens': [
    [fleet(), A, ofFamilies('m5')],
    [fleet(), A, ofFamilies('m5', 'c6i')],
    ['instance-types'],
    /widens by 10 instance types.*Before: 9 types, 2 to 96 vCPUs, amd64. After: 19 types, 2 to 128 vCPUs/,
  ],
  'a pool that narrows, since its class reserves more': [
    [fleet(), A, ofFamilies('c6i')],
    [fleet({ nodes: { kubelet: { systemReserved: { memory: '4Gi' } } } }), A, ofFamilies('c6i')],
    ['instance-types'],
    /narrows by 1 instance type .*c6i.large/,
  ],
  'a pool that gains GPUs': [
    [fleet(), A, ofFamilies('m5')],
    [fleet(), A, ofFamilies('m5', 'p5')],
    ['instance-types', 'accelerators'],
    'instances with h100',
  ],
  'a limit that is dropped': [
    [fleet(), A, nodePool('p', { spec: { limits: { cpu: '100' } } })],
    [fleet(), A, nodePool('p')],
    ['cost-rises', 'limit-dropped'],
    /no bound.*loses its limit on cpu. Nothing bounds/s,
  ],
  'a newer Karpenter': [
    [karpenter({ version: '1.0.7' }), A],
    [karpenter({ version: '1.9.2' }), A],
    ['iam-policy', 'feature-gate'],
    'turns the feature gate ReservedCapacity on',
  ],
  'an interruption queue': [[fleet(), A], [karpenter({ interruptionQueue: 'q' }), A], ['iam-policy'], 'aws iam'],
  'nodes that go back a minor': [
    [fleet(), A],
    [fleet({ nodes: { release: release('4.17.9') } }), A],
    ['release-goes-back'],
    'the agent deletes it',
  ],
  'a pin behind an upgraded control plane': [
    [fleet({ nodes: { release: release('4.18.3') } }), A],
    [fleet({ nodes: { release: release('4.18.3') } }), at('4.18.9')],
    ['nodes-stay-behind'],
    'goes to 4.18.9, and nodes stay on 4.18.3',
  ],
  'a class that leaves': [[fleet(), A, nodeClass('gpu')], [fleet(), A], ['class-stays'], 'for as long as any pool'],
  'no probe': [
    [fleet(), A],
    [fleet({}, { rollout: { probe: 'never' } }), A],
    ['rollout-settings'],
    'probe from first to never',
  ],
  'no soak': [
    [canaryRing({ soakSeconds: 600 }), A],
    [canaryRing({ soakSeconds: 0 }), A],
    ['rollout-settings'],
    'from 600 to 0 in the ring canary',
  ],
};

for (const [name, [before, after, kinds, says]] of Object.entries(NOTICES))
  test(`${name} needs a person`, async () => {
    const found = await report(before, after);
    assert.equal(
      found.notices.map(({ kind }) => kind),
      kinds,
    );
    assert.match(formatMarkdown(found).split('### Needs a person')[1], says);
  });

const running = (name, nodes, more) => ({ name, nodeClass: 'default', nodes, drifted: 0, vcpus: 4 * nodes, ...more });

test("a tenant's pools go with their class: offline the plan says so, and live it counts them", async () => {
  const change = [
    [fleet(), A, nodePool('p')],
    [fleet(), at('4.18.4'), nodePool('p')],
  ];
  const offline = await report(...change);
  const live = await report(...change, [
    running('p', 1),
    running('theirs', 1),
    running('own', 1, { nodeClass: 'own' }),
  ]);
  assert.match(offline.nodeImpacts[0].tenantPools, 'those on the class default, or on a class of their own');
  assert.equal(
    [offline.summary, live.summary, live.rings[0].nodes.vcpus],
    [
      '4.18.3 → 4.18.4 replaces the nodes of 1 pool in 1 cluster.',
      '4.18.3 → 4.18.4 replaces 3 nodes in 1 cluster.',
      12,
    ],
  );
});

test('only the nodes that a cause can reach are counted', async () => {
  const nodesOf = async (...args) => (await report(...args)).rings[0].nodes;
  const anyArchitecture = nodePool('p', { spec: { template: { spec: { requirements: [] } } } });
  const mixed = running('p', 2, { architectures: { amd64: 1, arm64: 1 } });
  const counts = await Promise.all([
    nodesOf(
      [fleet(BOTH_ARCHITECTURES), A, anyArchitecture, only('amd64')],
      [fleet(), A, anyArchitecture, only('amd64')],
      [mixed, running('amd64', 100)],
    ),
    nodesOf(...IMPACTS['a budget that opens'].slice(0, 2), [running('p', 10, { drifted: 3 })]),
    nodesOf(
      [STATIC, A, nodePool('p', { spec: { replicas: 5 } })],
      [STATIC, A, nodePool('p', { spec: { replicas: 3 } })],
      [running('p', 5)],
    ),
  ]);
  assert.equal(
    counts.map(({ replaced, mayBeReplaced, removed }) => [replaced, mayBeReplaced, removed]),
    [
      [0, 1, 0],
      [0, 3, 0],
      [0, 0, 2],
    ],
  );
});

test("a live plan notices that a tenant's pool has the name of a new one", async () => {
  const { notices } = await report([fleet(), A], [fleet(), A, nodePool('batch')], [running('batch', 1)]);
  assert.equal(
    notices.map(({ kind }) => kind),
    ['name-taken', 'instance-types'],
  );
});

test("a class with a profile of its own leaves: a tenant's pool on it may be replaced", async () => {
  const dense = { ...nodeClass('dense'), spec: { kubelet: { maxPods: 400 } } };
  const pool = nodePool('p', { spec: { template: { spec: { nodeClassRef: classRef('default') } } } });
  const { rings } = await report(
    [fleet(), A, dense, pool],
    [fleet(), A, pool],
    [running('p', 5), running('theirs', 2, { nodeClass: 'dense' })],
  );
  assert.equal([rings[0].nodes.replaced, rings[0].nodes.mayBeReplaced], [0, 2]);
});

test("a patch that erases an earlier patch's budgets gets a warning, and one that repeats them does not", () => {
  const patch = (...budgets) => ({
    target: { kind: 'NodePool', group: 'karpenter.sh' },
    merge: { spec: { disruption: { budgets } } },
  });
  const freeze = { nodes: '0', schedule: '0 9 * * 1', duration: '8h' };
  const erasures = (...patches) =>
    loadFleet(fleetDir(fleet({ patches }), A, budgeted({ nodes: '1' }))).warnings.filter(({ message }) =>
      message.includes('erases'),
    );
  assert.equal(
    [
      erasures(patch(freeze), patch({ nodes: '5' })).length,
      erasures(patch(freeze), patch(freeze, { nodes: '5' })).length,
    ],
    [1, 0],
  );
});

test('the comment has one sentence, a table by ring, what needs a person, and the manifests folded away', async () => {
  const rings = (version) =>
    fleet({ karpenter: { version } }, { rollout: { rings: [{ name: 'canary', match: { name: 'a' } }] } });
  const clusters = [A, hostedCluster('b'), hostedCluster('c'), nodePool('p')];
  const after = [rings('1.14.1'), ...clusters];
  const text = formatMarkdown(await diffOf(render(rings('1.9.2'), ...clusters), fleetDir(...after)));
  assert.match(
    text,
    /^\*\*A change of karpenter.version, across 1.12 may replace the nodes of 3 pools in 3 clusters.\*\*\n\n\| Ring .*\n.*\n\| canary \| 1 \| 0 \| 1 \| 0 \|\n\| rest \| 2 [^]*### Needs a person[^]*<details>[^]*<\/details>\n$/,
  );
  assert.match(text, /^\+ fields: .*spec\.placementGroupSelector/m);
  assert.not.match(text, 'x-kubernetes-validations');
});

test.run();
