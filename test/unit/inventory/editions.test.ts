import * as assert from 'uvu/assert';
import { readYaml } from '../../../core/base/yaml.ts';
import { ref } from '../../rig/api.ts';
import { diffOf } from '../../support/branch.ts';
import {
  fleet,
  fleetDir,
  hostedCluster,
  machineConfig,
  nodeClass,
  nodePool,
  objectsIn,
  release,
} from '../../support/fleet.ts';
import { problemsOf, render, renderDir } from '../../support/render.ts';
import { suite } from '../../support/suite.ts';

const test = suite('editions and boot profiles');
const brief = (name, spec, annotations) => ({ ...nodeClass(name, { metadata: { annotations } }), spec });
const annotated = (name, values, spec) =>
  brief(
    name,
    spec,
    Object.fromEntries(Object.entries(values).map(([key, value]) => [`hcp-karpenter.dev/${key}`, value])),
  );
const inEdition2 = (nodes, ...documents) =>
  render(fleet({ nodes: { edition: 2, ...nodes } }), hostedCluster('a'), ...documents);
const specOf = (tree, name) => objectsIn(tree, '/guest/').one('EC2NodeClass', name).spec;
const configOf = (tree) =>
  JSON.parse(objectsIn(tree, '/management/').one('ConfigMap', 'hcp-karpenter-operator').data['config.json']);

/** What HyperShift is given for the nodes of a class. */
function bootOf(tree, name) {
  const { platform } = configOf(tree);
  const { nodePools } = platform.profiles?.find(({ classes }) => classes.includes(name)) ?? platform;
  const objects = objectsIn(tree, '/management/');
  const {
    release: { image },
    config: [own, ...config],
    tuningConfig = [],
  } = objects.one('NodePool', nodePools[0].name).spec;
  const { registerWithTaints, ...kubelet } = readYaml(objects.one('ConfigMap', own.name).data.config)[0].spec
    .kubeletConfig;
  assert.is(registerWithTaints[0].key, 'karpenter.sh/unregistered');
  const names = (references) => references.map((each) => each.name).join();
  return { pool: nodePools[0].name, image, kubelet, config: names(config), tuningConfig: names(tuningConfig) };
}

test('a class inherits all that it leaves out, and every class tells the truth about the kubelet', () => {
  const tree = inEdition2({}, brief('default', { role: 'nodes' }), brief('watched', { detailedMonitoring: true }));
  assert.equal(specOf(tree, 'watched'), { ...specOf(tree, 'default'), detailedMonitoring: true });
  assert.equal(specOf(tree, 'watched').kubelet, {
    maxPods: 250,
    systemReserved: { cpu: '500m', memory: '1Gi', 'ephemeral-storage': '1Gi' },
    kubeReserved: { cpu: '0', memory: '0', 'ephemeral-storage': '0' },
  });
  assert.is(bootOf(tree, 'watched').pool, 'a-karpenter');
});

test("devices merge by name, and the cluster's tags win unless they allow otherwise", () => {
  const resourceTags = [
    { key: 'cost', value: 'ours' },
    { key: 'team', value: 'ours', overridePolicy: 'Allow' },
  ];
  const blockDeviceMappings = [
    { deviceName: '/dev/xvdb', rootVolume: true, ebs: { volumeSize: '5Gi' } },
    { deviceName: '/dev/xvda', ebs: { volumeSize: '200Gi' } },
  ];
  const own = brief('big', { blockDeviceMappings, tags: { cost: 'mine', team: 'mine', more: 'mine' } });
  const dir = fleetDir(
    fleet({ nodes: { edition: 2 } }),
    hostedCluster('a', { spec: { platform: { aws: { resourceTags } } } }),
    own,
  );
  const spec = specOf(renderDir(dir), 'big');
  assert.equal(spec.tags, { cost: 'ours', more: 'mine', team: 'mine' });
  assert.equal(spec.blockDeviceMappings, [
    blockDeviceMappings[0],
    { deviceName: '/dev/xvda', ebs: { encrypted: true, volumeSize: '200Gi', volumeType: 'gp3' } },
  ]);
  assert.equal(
    problemsOf(dir).map(({ field }) => field),
    ['spec.tags.cost', 'spec.blockDeviceMappings[0].rootVolume'],
  );
});

test("each distinct combination is one profile, and the default class's keeps its names", () => {
  const dense = (name) => annotated(name, { kubelet: 'podPidsLimit: 8192' }, { kubelet: { maxPods: 400 } });
  const tree = inEdition2(
    { config: ['chrony'], kubelet: { cpuManagerPolicy: 'static' }, architectures: ['amd64', 'arm64'] },
    brief('default', { kubelet: { podsPerCore: 9 } }),
    dense('dense'),
    dense('denser'),
    annotated('old', { release: release('4.17.9'), config: 'b, ${CLUSTER_NAME}', 'tuning-config': '["low-latency"]' }),
    annotated('same', { release: release('4.18.3') }),
  );
  const base = {
    pool: 'a-karpenter',
    image: release('4.18.3'),
    kubelet: { cpuManagerPolicy: 'static', podsPerCore: 9 },
    config: 'chrony',
    tuningConfig: '',
  };
  const [first, second] = configOf(tree).platform.profiles.map(({ nodePools }) => nodePools[0].name);
  assert.equal(
    ['default', 'same', 'dense', 'denser', 'old'].map((name) => bootOf(tree, name)),
    [
      base,
      base,
      ...Array(2).fill({ ...base, pool: first, kubelet: { ...base.kubelet, maxPods: 400, podPidsLimit: 8192 } }),
      { ...base, pool: second, image: release('4.17.9'), config: 'a-x1,b,chrony', tuningConfig: 'low-latency' },
    ],
  );
  assert.is(specOf(tree, 'dense').kubelet.maxPods, 400);
  assert.is(
    objectsIn(tree, '/management/')
      .one('Role', 'a-karpenter-operator')
      .rules[0].resourceNames.filter((name) => !name.includes('probe')).length,
    6,
  );
});

test("a patch of a class's kubelet reaches that class's nodes, and no other's", () => {
  const patches = [
    { target: { kind: 'EC2NodeClass', name: 'default' }, merge: { spec: { kubelet: { maxPods: 400 } } } },
  ];
  const dir = fleetDir(fleet({ nodes: { edition: 2 }, patches }), hostedCluster('a'), brief('other', {}));
  const tree = renderDir(dir);
  assert.equal(
    [bootOf(tree, 'default').kubelet, bootOf(tree, 'other').kubelet, problemsOf(dir)],
    [{ maxPods: 400 }, {}, []],
  );
});

test("in edition 1 a class's kubelet stays on the class, and only annotations make a profile", () => {
  const tree = (metadata = {}) =>
    render(
      fleet({ nodes: { edition: 1 } }),
      hostedCluster('a'),
      nodeClass('dense', { metadata, spec: { kubelet: { maxPods: 400 } } }),
    );
  assert.equal([bootOf(tree(), 'dense').kubelet, specOf(tree(), 'dense').blockDeviceMappings], [{}, undefined]);
  assert.equal(bootOf(tree({ annotations: { 'hcp-karpenter.dev/kubelet': '{"podPidsLimit": 1}' } }), 'dense').kubelet, {
    podPidsLimit: 1,
  });
});

const openshiftClass = (spec, status) => ({
  ...ref('OpenshiftEC2NodeClass', 'big', 'karpenter.hypershift.openshift.io/v1'),
  spec,
  status,
});

test('an OpenshiftEC2NodeClass becomes an EC2NodeClass, with its kubelet and release', () => {
  const cluster = hostedCluster('a', {
    metadata: { annotations: { 'hypershift.openshift.io/aws-karpenter-default-instance-profile': 'theirs' } },
  });
  const spec = {
    ipAddressAssociation: 'SubnetDefault',
    monitoring: 'Detailed',
    metadataOptions: {
      access: 'HTTPEndpoint',
      httpIPProtocol: 'IPv6',
      httpTokens: 'Optional',
      httpPutResponseHopLimit: 2,
    },
    capacityReservationSelectorTerms: [{ instanceMatchCriteria: 'Open' }],
    blockDeviceMappings: [
      {
        deviceName: '/dev/xvda',
        rootVolume: 'RootVolume',
        ebs: {
          volumeSizeGiB: 200,
          volumeType: 'IO2',
          iops: 4000,
          encrypted: 'Unencrypted',
          deleteOnTermination: 'Retain',
        },
      },
    ],
    tags: { team: 'a', 'karpenter.sh/nodepool': 'dropped' },
    kubelet: { maxPods: 100, podPidsLimit: 8192 },
    version: '4.17.9',
  };
  const tree = render(
    fleet({ ...LAX, allow: ['leaked-volume'], nodes: { edition: 1 } }),
    cluster,
    openshiftClass(spec, { releaseImage: release('4.17.9') }),
  );
  assert.equal(specOf(tree, 'big'), {
    ...specOf(tree, 'default'),
    instanceProfile: 'theirs',
    associatePublicIPAddress: false,
    detailedMonitoring: true,
    metadataOptions: {
      httpEndpoint: 'enabled',
      httpProtocolIPv6: 'enabled',
      httpTokens: 'optional',
      httpPutResponseHopLimit: 2,
    },
    capacityReservationSelectorTerms: [{ instanceMatchCriteria: 'open' }],
    blockDeviceMappings: [
      {
        deviceName: '/dev/xvda',
        rootVolume: true,
        ebs: { volumeSize: '200Gi', volumeType: 'io2', iops: 4000, encrypted: false, deleteOnTermination: false },
      },
    ],
    tags: { team: 'a' },
    kubelet: { maxPods: 100 },
  });
  assert.equal(
    [bootOf(tree, 'big').kubelet, bootOf(tree, 'big').image, specOf(tree, 'default').instanceProfile],
    [spec.kubelet, release('4.17.9'), 'a-x1-worker'],
  );
});

test('its version needs an image, and its words are checked', () => {
  const messages = (spec) =>
    problemsOf(fleetDir(fleet(), hostedCluster('a'), openshiftClass(spec)))
      .map(({ message }) => message)
      .join();
  assert.match(messages({ version: '4.17.9' }), 'Add the annotation hcp-karpenter.dev/release');
  assert.is(messages({ monitoring: 'detailed' }), 'This must be Detailed or Basic.');
});

test('a label or annotation named constructor is a label like any other', () => {
  const own = { constructor: 'a', other: 'b' };
  const cluster = hostedCluster('a', { metadata: { labels: own }, spec: { labels: own } });
  const pool = nodePool('p', {
    metadata: { labels: own, annotations: own },
    spec: { template: { metadata: { labels: own } } },
  });
  const { metadata } = objectsIn(render(fleet(), cluster, pool), '/guest/').one('NodePool');
  assert.equal([metadata.labels.constructor, metadata.labels.other, metadata.annotations.constructor], ['a', 'b', 'a']);
});

const LAX = { policy: { requireIMDSv2: false, requireEncryption: false } };
const DATA_DISKS = { ...LAX, allow: ['unmounted-volume'] };
const DISKS = [
  { deviceName: '/dev/xvda', ebs: { volumeSize: '200Gi' } },
  { deviceName: '/dev/xvdb', ebs: { volumeSize: '5Gi' } },
  { deviceName: '/dev/xvdc', ebs: { volumeSize: '5Gi', encrypted: false } },
];

test('an unset edition is 3, which encrypts every volume that does not say otherwise, also in a patch', () => {
  const patches = [{ target: { kind: 'EC2NodeClass' }, merge: { spec: { blockDeviceMappings: DISKS } } }];
  for (const documents of [
    [fleet(DATA_DISKS), brief('default', { blockDeviceMappings: DISKS })],
    [fleet({ ...DATA_DISKS, patches })],
  ]) {
    const dir = fleetDir(hostedCluster('a'), ...documents);
    const { blockDeviceMappings } = specOf(renderDir(dir), 'default');
    assert.equal([blockDeviceMappings.map(({ ebs }) => ebs.encrypted), problemsOf(dir)], [[true, true, false], []]);
  }
});

test('edition 1 warns where a size drops the encryption of the root volume', () => {
  const dir = fleetDir(
    fleet({ ...DATA_DISKS, nodes: { edition: 1 } }),
    hostedCluster('a'),
    brief('default', { blockDeviceMappings: DISKS }),
  );
  assert.equal(
    problemsOf(dir).map(({ field }) => field),
    ['spec.blockDeviceMappings[0]'],
  );
  assert.match(problemsOf(dir)[0].message, 'no longer encrypted');
});

test('edition 3 gives pools the worker label, unless the CRD forbids it or the pool was adopted with its nodes', () => {
  const labels = (settings, changes) =>
    objectsIn(render(fleet(settings), hostedCluster('a'), nodePool('p', changes)), '/guest/').one('NodePool').spec
      .template.metadata?.labels;
  assert.equal(
    [
      labels({}, { spec: { template: { metadata: { labels: { team: 'a' } } } } }),
      labels({ nodes: { edition: 2 } }),
      labels({ karpenter: { version: '1.0.7' } }),
      labels({}, { metadata: { annotations: { 'hcp-karpenter.dev/adopt': 'true' } } }),
    ],
    [{ 'node-role.kubernetes.io/worker': '', team: 'a' }, undefined, undefined, undefined],
  );
});

test("edition 3 fixes the system's reservation in the releases that would size it by the node, and only there", () => {
  const reserved = (version, nodes, name = 'default') => {
    const cluster = hostedCluster('a', { spec: { release: { image: release(version) } } });
    return bootOf(render(fleet({ nodes }), cluster, annotated('old', { release: release('4.22.1') })), name).kubelet
      .systemReserved;
  };
  const usual = { cpu: '500m', memory: '1Gi', 'ephemeral-storage': '1Gi' };
  assert.equal(
    [
      reserved('4.22.9'),
      reserved('4.23.0'),
      reserved('5.0.1'),
      reserved('5.0.1', {}, 'old'),
      reserved('5.0.1', { edition: 2 }),
    ],
    [undefined, usual, usual, undefined, undefined],
  );
  assert.equal(reserved('5.0.1', { kubelet: { systemReserved: { memory: '3Gi' } } }), { ...usual, memory: '3Gi' });
});

test("each cluster gets its own copy of a ConfigMap that it names, and a change to that replaces the class's nodes", async () => {
  const named = fleet({ nodes: { config: ['chrony', 'elsewhere'] } });
  const documents = (server) => [
    named,
    hostedCluster('a'),
    hostedCluster('b'),
    nodePool('p'),
    machineConfig('chrony', server),
  ];
  const tree = render(...documents('one'));
  const [copy, other] = bootOf(tree, 'default').config.split(',');
  assert.equal(
    [objectsIn(tree, 'clusters/a/').one('ConfigMap', copy).data, other],
    [machineConfig('chrony', 'one').data, 'elsewhere'],
  );
  assert.not(objectsIn(tree, 'clusters/b/').one('ConfigMap', copy));
  const { nodeImpacts } = await diffOf(tree, fleetDir(...documents('two')));
  assert.equal(
    nodeImpacts.map(({ nodes, field, pools, clusters }) => `${nodes} ${field} ${pools} ${clusters}`),
    ['replaced spec.config p clusters/a,clusters/b'],
  );
});

test.run();
