// Specs on either side of every validation rule of Karpenter's kinds. Which are valid is for the server to say.
import { classRef, merged, nodeClass } from './fleet.ts';

const tags = { a: 'b' };
const each = (field, values) => values.map((value) => ({ [field]: value }));
const badTags = [[{ tags: { '': 'b' } }], [{ tags: { a: '' } }]];
const alias = (text, amiFamily) => ({ amiFamily, amiSelectorTerms: [{ alias: text }] });
const FAMILIES = ['AL2', 'AL2023', 'Bottlerocket', 'Windows2019', 'Windows2022', 'Windows2025'];
const nic = (networkCardIndex, deviceIndex, interfaceType = 'interface') => ({
  networkCardIndex,
  deviceIndex,
  interfaceType,
});
const signal = (value, key = 'memory.available') => ({ [key]: value });

const CLASSES = [
  { amiFamily: undefined },
  ...FAMILIES.flatMap((family) =>
    [family, 'Custom', undefined, family === 'AL2' ? 'AL2023' : 'AL2'].map((each) =>
      alias(`${family.toLowerCase()}@latest`, each),
    ),
  ),
  ...[
    'al2',
    'al2@',
    'ubuntu@1',
    'al2@v1',
    'windows2019@v1',
    'windows2022@v1',
    'windows2025@v1',
    'windows2022@latest@x',
    'al2x@v1',
  ].map((text) => alias(text)),
  ...each('amiSelectorTerms', [
    [],
    [{}],
    [{ name: 'a', owner: 'b' }],
    [{ ssmParameter: 'a' }],
    [{ id: 'ami-1' }, { id: 'ami-1', tags }],
    [{ alias: 'al2@v1', name: 'a' }],
    [{ alias: 'al2@v1' }, { tags }],
    ...badTags,
  ]),
  ...[
    ['a', 'a'],
    ['a', undefined],
    ['', undefined],
    [undefined, ''],
    [undefined, undefined],
  ].map(([role, instanceProfile]) => ({ role, instanceProfile })),
  ...each('subnetSelectorTerms', [
    [],
    [{}],
    [{ id: 'subnet-1' }],
    [{ id: 'subnet-1', tags }],
    [{ id: 'subnet-1', tags }, { tags }],
    ...badTags,
  ]),
  ...each('securityGroupSelectorTerms', [
    [],
    [{}],
    [{ id: 'sg-1', tags }],
    [{ name: 'a', tags }],
    [{ id: 'sg-1', name: 'a' }, { tags }],
    ...badTags,
  ]),
  ...each('capacityReservationSelectorTerms', [
    [],
    [{}],
    [{ id: 'cr-1' }],
    [{ tags }],
    [{ id: 'cr-1', tags }],
    [{ id: 'cr-1', ownerID: '111122223333' }, { tags }],
    [{ instanceMatchCriteria: 'open' }],
    ...badTags,
  ]),
  ...[
    'team',
    '',
    'kubernetes.io/cluster/a',
    'kubernetes.io/clusters',
    'karpenter.sh/nodepool',
    'karpenter.sh/nodeclaim',
    'karpenter.sh/other',
    'eks:eks-cluster-name',
    'karpenter.k8s.aws/ec2nodeclass',
  ].map((key) => ({ tags: { [key]: 'a' } })),
  ...each('blockDeviceMappings', [
    [{ rootVolume: true }, { rootVolume: false }],
    [{ rootVolume: true }, { rootVolume: true }],
  ]),
  ...[
    {},
    { volumeSize: '1Gi' },
    { snapshotID: 'a', volumeInitializationRate: 100 },
    { snapshotID: '', volumeInitializationRate: 100 },
    { volumeSize: '1Gi', volumeInitializationRate: 100 },
  ].map((ebs) => ({ blockDeviceMappings: [{ ebs }] })),
  ...each('kubelet', [
    ...[
      [60, 50],
      [50, 50],
      [50, undefined],
    ].map(([imageGCHighThresholdPercent, imageGCLowThresholdPercent]) => ({
      imageGCHighThresholdPercent,
      imageGCLowThresholdPercent,
    })),
    ...each('evictionHard', [signal('5%'), signal('5%', 'other')]),
    ...['memory.available', 'pid.available', 'other'].flatMap((key) => [
      { evictionSoft: signal('5%', key), evictionSoftGracePeriod: signal('1m', key) },
      { evictionSoft: signal('5%'), evictionSoftGracePeriod: signal('1m', key) },
    ]),
    { evictionSoft: signal('5%') },
    { evictionSoftGracePeriod: signal('1m') },
    ...['kubeReserved', 'systemReserved'].flatMap((field) =>
      each(field, [{ cpu: '1', pid: '1' }, { cpu: '-1' }, { gpu: '1' }]),
    ),
  ]),
  ...each('connectionTracking', [{}, { udpTimeout: 30 }]),
  ...each('placementGroupSelector', [{}, { name: 'a' }, { id: 'pg-1' }, { name: 'a', id: 'pg-1' }]),
  ...each('networkInterfaces', [
    [],
    [nic(0, 0)],
    [nic(0, 1)],
    [nic(0, 0, 'efa-only')],
    [nic(0, 0), nic(0, 0)],
    [nic(0, 0), nic(0, 1, 'efa-only')],
    [nic(0, 0), nic(0, 1, 'efa-only'), nic(0, 2, 'efa-only')],
  ]),
];

const KEYS = [
  'team',
  'kubernetes.io/hostname',
  'kubernetes.io/other',
  'a.kubernetes.io/b',
  'node.kubernetes.io/a',
  'node-restriction.kubernetes.io/a',
  'k8s.io/a',
  'kops.k8s.io/a',
  'karpenter.sh/nodepool',
  'karpenter.sh/other',
  'xkarpenter.sh/a',
  'karpenter.sh',
  'karpenter.k8s.aws/other',
  'example.com/karpenter.sh',
];
const requirement = (operator, values, minValues) => ({ requirements: [{ key: 'a', operator, values, minValues }] });

/** `allowed` are the label keys that the rules under comparison name. They go into one list, and into one each. */
const requirements = (allowed) => [
  ...[...KEYS, ...allowed].map((key) => ({ requirements: [{ key, operator: 'Exists' }] })),
  ...['In', 'NotIn', 'Gt', 'Lt', 'Gte', 'Lte'].flatMap((operator) =>
    [undefined, [], ['0'], ['-1'], ['a'], ['1', '2']].map((values) => requirement(operator, values)),
  ),
  ...[1, 2].map((minValues) => requirement('In', ['a'], minValues)),
];
const references = ['group', 'kind', 'name'].map((field) => ({ nodeClassRef: { [field]: '' } }));
const inTemplate = (spec) => ({ template: { spec } });
const node = { nodeClassRef: classRef(), requirements: [] };
const budget = (more) => ({ disruption: { consolidateAfter: '0s', budgets: [{ nodes: '1', ...more }] } });
const [podTemplateRef, scalableRef] = [{ name: 'a' }, { kind: 'Deployment', name: 'a' }];

/** By kind: the base spec, changes to create it with, and pairs of changes to create it with and then update it to. */
export function casesFor(kind, allowed) {
  const [base, creates, updates = []] = {
    EC2NodeClass: [
      { ...nodeClass('a').spec, amiFamily: 'Custom', amiSelectorTerms: [{ id: 'ami-1' }] },
      CLASSES,
      [{ role: 'a', instanceProfile: undefined }, {}].flatMap((from) =>
        [{ role: 'b', instanceProfile: undefined }, { instanceProfile: 'b' }].map((to) => [from, to]),
      ),
    ],
    NodePool: [
      inTemplate(node),
      [
        ...[...requirements(allowed), ...references].map(inTemplate),
        ...[...KEYS, ...allowed].map((key) => ({ template: { metadata: { labels: { [key]: 'a' } } } })),
        ...[{}, { schedule: '@daily' }, { duration: '1h' }, { schedule: '@daily', duration: '1h' }].map(budget),
        ...[
          {},
          { weight: 1 },
          { limits: {} },
          { limits: { nodes: 1 } },
          { limits: { cpu: 1 } },
          { limits: { nodes: 1, cpu: 1 } },
        ].map((more) => ({ replicas: 1, ...more })),
      ],
      [
        [{}, { replicas: 1 }],
        [{ replicas: 1 }, {}],
        [{ replicas: 1 }, { replicas: 2 }],
        ...['group', 'kind', 'name'].map((field) => [{}, inTemplate({ nodeClassRef: { [field]: 'other' } })]),
      ],
    ],
    NodeClaim: [
      node,
      [...requirements(allowed), ...references],
      [
        [{}, {}],
        [{}, { expireAfter: '1h' }],
      ],
    ],
    NodeOverlay: [
      { requirements: [] },
      [
        ...requirements(allowed),
        { price: '1' },
        { price: '1', priceAdjustment: '+1' },
        ...each('capacity', [{ cpu: 1 }, { pods: 1 }, { 'example.com/a': 1 }]),
      ],
    ],
    CapacityBuffer: [
      {},
      [
        { podTemplateRef },
        { podTemplateRef, replicas: 1 },
        { podTemplateRef, limits: { cpu: 1 } },
        { scalableRef },
        { podTemplateRef, scalableRef, replicas: 1 },
      ],
    ],
  }[kind];
  const spec = (changes) => JSON.parse(JSON.stringify(merged(base, changes)));
  return { creates: [{}, ...creates].map(spec), updates: updates.map((pair) => pair.map(spec)) };
}
