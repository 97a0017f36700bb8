// Mistakes that an API server lets through. It is an error only if it cannot work.
import * as assert from 'uvu/assert';
import { loadFleet } from '../../../inventory/fleet.ts';
import { ref } from '../../rig/api.ts';
import {
  classRef,
  fleet,
  fleetDir,
  hostedCluster,
  manyClusters,
  merged,
  nodeClass,
  nodePool,
  release,
  writeFiles,
  yaml,
} from '../../support/fleet.ts';
import { problemsOf } from '../../support/render.ts';
import { suite } from '../../support/suite.ts';

const test = suite('checks at render time');
const EDITION_2 = { nodes: { edition: 2 } };
const problems = (document, settings) =>
  problemsOf(fleetDir(fleet(merged(EDITION_2, settings)), hostedCluster('a'), document));

const pool = (spec, metadata) => nodePool('p', { spec: { template: { spec, metadata } } });
const needs = (...requirements) => pool({ requirements });
const isIn = (key, ...values) => ({ key, operator: 'In', values });
const budget = (schedule) =>
  nodePool('p', {
    spec: {
      disruption: { consolidateAfter: '1m', budgets: [{ nodes: '0', schedule, duration: '5m' }, { nodes: '1' }] },
    },
  });
const withSpec = (spec, annotations) => ({ ...nodeClass('c', { metadata: { annotations } }), spec });
const volume = (ebs) =>
  withSpec({ blockDeviceMappings: [{ deviceName: '/dev/xvdb', ebs: { volumeSize: '5Gi', ...ebs } }] });
const booting = (key, value) => withSpec({}, { [`hcp-karpenter.dev/${key}`]: value });
const CPU = 'karpenter.k8s.aws/instance-cpu';
const ZONE = 'topology.kubernetes.io/zone';
const TYPE = 'node.kubernetes.io/instance-type';
const CAPACITY = 'karpenter.sh/capacity-type';
const GATED = { ...ref('NodeOverlay', 'o', 'karpenter.sh/v1alpha1'), spec: { requirements: [], price: '1' } };
const gates = (featureGates, version) => ({ karpenter: { featureGates, version } });

/** The document, the settings, and the start of the one problem with what its message holds. */
const CASES = {
  'ordinary schedules': [
    ['@daily', '*/15 9-17 1,15 JAN-jun mon-fri', '0 0 ? * 0', '5/10 * * * *', '*/90 * * * *'].map(budget),
  ],
  'schedules that Karpenter cannot parse': [
    ['0 0 * * 7', '0 0 0 * * *', '0 0 L * *', '0 22-6 * * *', '*/0 * * * *', 'TZ=CET 0 9 * * *', '@dailyish'].map(
      budget,
    ),
    'error',
    /cannot parse this schedule/,
  ],
  'a duration that overflows': [[pool({ expireAfter: '9999999h' })], 'error', /292 years/],
  'a taint that is also a startup taint': [
    [pool({ taints: [{ key: 'a', effect: 'NoSchedule' }], startupTaints: [{ key: 'a', effect: 'NoSchedule' }] })],
    'error',
    /a:NoSchedule twice/,
  ],
  'one taint key with two effects': [
    [pool({ taints: ['NoSchedule', 'NoExecute'].map((effect) => ({ key: 'a', effect })) })],
  ],
  'a malformed label or value': [
    [
      pool({}, { labels: { 'my team': 'a' } }),
      needs(isIn('team', 'a b')),
      pool({ taints: [{ key: 'k'.repeat(64), effect: 'NoSchedule' }] }),
    ],
    'error',
    /label/,
  ],
  'requirements that contradict': [
    [
      needs(isIn('team', 'a'), { key: 'team', operator: 'NotIn', values: ['a'] }),
      needs({ key: CPU, operator: 'Gt', values: ['4'] }, { key: CPU, operator: 'Lt', values: ['5'] }),
      needs({ key: 'team', operator: 'Exists' }, { key: 'team', operator: 'DoesNotExist' }),
      needs(isIn(ZONE, 'us-east-1a'), isIn('failure-domain.beta.kubernetes.io/zone', 'us-east-1b')),
      pool({ requirements: [isIn('team', 'a')] }, { labels: { team: 'b' } }),
    ],
    'error',
    /meets all of its requirements/,
  ],
  'minValues past what is left': [
    [
      needs({ ...isIn(CPU, '2', '4'), minValues: 2 }, isIn(CPU, '4', '8')),
      needs({ key: CAPACITY, operator: 'Exists', minValues: 4 }),
    ],
    'error',
    /Lower minValues/,
  ],
  'values that no instance here has': [
    [
      needs(isIn(ZONE, 'eu-west-1a')),
      needs(isIn('topology.k8s.aws/zone-id', 'usw2-az1')),
      needs(isIn(CAPACITY, 'ondemand')),
      needs(isIn(TYPE, 'm5')),
      needs(isIn('kubernetes.io/os', 'windows')),
      needs({ key: 'kubernetes.io/arch', operator: 'NotIn', values: ['amd64'] }),
    ],
    'error',
    /No instance can have such/,
  ],
  'such a value beside one that works': [
    [needs(isIn(ZONE, 'us-east-1a', 'us-east1b')), needs(isIn('kubernetes.io/arch', 'amd64', 'arm64'))],
    'warning',
    /No instance has/,
  ],
  'ordinary zones and types': [
    [
      needs(
        isIn(ZONE, 'us-east-1-bos-1a'),
        isIn('topology.k8s.aws/zone-id', 'use1-bos1-az1'),
        isIn(TYPE, 'g4dn.xlarge', 'u-6tb1.metal', 'm7i-flex.large'),
      ),
    ],
  ],
  'types that the rest rules out': [
    [
      needs(isIn(TYPE, 'm6g.large')),
      needs(isIn(TYPE, 't3.large'), isIn('karpenter.k8s.aws/instance-category', 'c', 'm')),
    ],
    'error',
    /None of these can launch/,
  ],
  'reserved capacity from a class without reservations': [
    [needs(isIn(CAPACITY, 'reserved'))],
    'error',
    /capacityReservationSelectorTerms/,
  ],
  'a limit on no resource': [[nodePool('p', { spec: { limits: { cpus: '8' } } })], 'error', /limits nothing/],
  'a memory limit without a unit': [[nodePool('p', { spec: { limits: { memory: 1000 } } })], 'error', /such as Gi/],
  'annotations past the limit': [
    [
      nodePool('p', { metadata: { annotations: { a: 'x'.repeat(300_000) } } }),
      pool({}, { annotations: { a: 'x'.repeat(300_000) } }),
    ],
    'error',
    /255 KiB/,
  ],
  'placeholders that cannot work': [
    ['${ROLE}', '<your-role>', '$(ROLE)', '{{ .role }}', 'REPLACE_ME'].map((role) => withSpec({ role })),
    'error',
    /Nothing fills in/,
  ],
  'a placeholder in a tag': [[withSpec({ tags: { team: '${TEAM}' } })], 'warning', /Nothing fills in/],
  'a role as an ARN': [
    [withSpec({ role: 'arn:aws:iam::123456789012:role/path/nodes' })],
    'error',
    /not an ARN: nodes$/,
  ],
  'an id that matches nothing': [
    [withSpec({ subnetSelectorTerms: [{ id: ' subnet-0a1b2c3d' }] }), volume({ snapshotID: 'vol-0a1b2c3d' })],
    'error',
    /matches nothing/,
  ],
  'an id that was cut short': [
    [withSpec({ subnetSelectorTerms: [{ id: 'subnet-0a1b2c3d4e5f6071' }] })],
    'warning',
    /8 or 17/,
  ],
  'volumes that EC2 refuses': [
    [
      volume({ volumeType: 'gp2', throughput: 200 }),
      volume({ volumeType: 'io2' }),
      volume({ encrypted: false, kmsKeyID: 'alias/a' }),
    ],
    'error',
    /^EC2/,
  ],
  'a key of another region': [
    [volume({ kmsKeyID: 'arn:aws:kms:eu-west-1:123456789012:key/a' })],
    'error',
    /arn:aws:kms:us-east-1:/,
  ],
  'a tag that AWS reserves': [[withSpec({ tags: { 'aws:team': 'a' } })], 'error', /prefix aws:/],
  "groups without the cluster's": [
    [withSpec({ securityGroupSelectorTerms: [{ name: 'db' }] })],
    'warning',
    /default-sg/,
  ],
  'groups with it': [
    [withSpec({ securityGroupSelectorTerms: [{ name: 'db' }, { name: '${CLUSTER_NAME}-default-sg' }] })],
  ],
  "a class's release that is too new": [[booting('release', release('4.18.4'))], 'error', /refuses nodes of 4.18.4/],
  "a class's release that is too old": [[booting('release', release('4.14.9'))], 'warning', /3 minors/],
  "a class's release for another architecture": [
    [booting('release', 'example.com/release:4.18.1-aarch64')],
    'error',
    /-multi/,
  ],
  'a kubelet annotation that is malformed': [
    [booting('kubelet', '{a: '), booting('kubelet', 'maxPods: many'), booting('kubelet', '[1]')],
    'error',
    /YAML|number|mapping/,
  ],
  'a misspelt annotation': [[booting('tuningconfig', 'a')], 'error', /tuning-config/],
  'an overlay without its gate': [[GATED], 'error', /featureGates.NodeOverlay: true/],
};

for (const [name, [documents, severity, pattern]] of Object.entries(CASES))
  test(`${name}: ${severity ?? 'no problem'}`, () => {
    for (const document of documents) {
      const found = problems(document);
      assert.equal(
        found.map((each) => each.severity),
        severity ? [severity] : [],
        JSON.stringify([found, document.spec]).slice(0, 900),
      );
      if (pattern) assert.match(found[0].message, pattern);
    }
  });

test('settings that disagree', () => {
  const severities = (settings, cluster = hostedCluster('a')) =>
    problemsOf(fleetDir(fleet(settings), cluster)).map(({ severity, field }) => `${severity} ${field}`);
  const single = hostedCluster('a', { spec: { release: { image: 'example.com/release:4.18.3-x86_64' } } });
  assert.equal(severities({ nodes: { architectures: ['amd64', 'arm64'] } }, single), [
    'error spec.defaults.nodes.architectures',
  ]);
  assert.equal(severities(gates({ CapacityBuffer: true }, '1.9.2')), [
    'warning spec.defaults.karpenter.featureGates.CapacityBuffer',
  ]);
  assert.equal(severities({ images: { karpenter: 'example.com/karpenter:1.14.0' } }), [
    'error spec.defaults.images.karpenter',
  ]);
  assert.equal(severities({ images: { karpenter: 'example.com/karpenter:v${VERSION}-fips' } }), []);
});

test("a later layer's gate wins, in either spelling", () => {
  const overrides = [{ match: { name: 'a' }, settings: gates({ nodeRepair: false }) }];
  const [cluster] = loadFleet(fleetDir(fleet(gates({ NodeRepair: true }), { overrides }), hostedCluster('a'))).clusters;
  assert.equal(cluster.settings.karpenter.featureGates, { NodeRepair: false });
});

test('one fault in a document that 1,000 clusters share is reported once', () => {
  const shared = [
    pool({ nodeClassRef: classRef('missing') }),
    nodeClass('c', { spec: { role: '${CLUSTER_NAME} x', instanceProfile: undefined } }),
  ];
  assert.equal(
    problemsOf(fleetDir(fleet(), ...manyClusters(1000), ...shared)).map(({ field }) => field),
    ['spec.role', 'spec.template.spec.nodeClassRef.name'],
  );
});

test("other tools' files are passed over, and an empty one, or one of ours that is broken, is an error", () => {
  const severities = (name, text) =>
    problemsOf(writeFiles({ 'fleet.yaml': yaml(fleet()), [name]: text }))
      .map(({ severity }) => severity)
      .join();
  const files = [
    ['stack.yaml', 'Resources:\n  A: !If [a, !Ref b, !GetAtt {c: d}]\n', ''],
    ['service.yaml', 'kind: Service\n{{- if .Values.a }}\nspec: {}\n{{- end }}\n', 'warning'],
    ['tsconfig.json', '{\n  // strict: yes\n  "a": 1\n}\n', 'warning'],
    ['export.yaml', '\n', 'error'],
    ['export.json', '{"apiVersion": "v1", "kind": "List", "items": []}', 'error'],
    ['notes.yaml', '# Nothing yet.\n', ''],
    ['pool.yaml', 'kind: NodePool\n{{- if .Values.a }}\nspec: {}\n', 'error'],
    ['pool.yaml', 'apiVersion: karpenter.sh/v1\nkind: NodePool\nspec: !Ref a\n', 'error'],
  ];
  for (const [name, text, expected] of files) assert.is(severities(name, text), expected, text);
});

test('a no-break space and a code fence, as pasted from a page, are named', () => {
  const message = (text) => problemsOf(writeFiles({ 'fleet.yaml': text }))[0].message;
  assert.match(message('apiVersion:\u00a0v1\nkind: Fleet\n'), 'no-break space');
  assert.match(message('```yaml\nkind: Fleet\n```\n'), 'code fence');
});

test.run();
