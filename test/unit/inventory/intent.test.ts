// Pools and classes that every server takes, and that then do something other than their writer meant.
import * as assert from 'uvu/assert';
import { formatProblem } from '../../../inventory/problems.ts';
import { fleet, fleetDir, hostedCluster, merged, nodeClass, nodePool } from '../../support/fleet.ts';
import { problemsOf } from '../../support/render.ts';
import { suite } from '../../support/suite.ts';

const test = suite('what pools and classes mean');

const TYPE = 'node.kubernetes.io/instance-type';
const CAPACITY = 'karpenter.sh/capacity-type';
const rule =
  (operator) =>
  (key, ...values) => ({
    key: /[/]|^instance-/.test(key) ? key : `karpenter.k8s.aws/instance-${key}`,
    operator,
    values,
  });
const [isIn, notIn, above] = ['In', 'NotIn', 'Gt'].map(rule);
const pool = (spec) => nodePool('p', { spec });
const needs = (...requirements) => pool({ template: { spec: { requirements } } });
const limited = (limits, ...requirements) => merged(needs(...requirements), { spec: { limits } });
const budgets = (...list) =>
  pool({ template: { spec: { expireAfter: 'Never' } }, disruption: { consolidateAfter: '1m', budgets: list } });
const annotated = (annotations) => pool({ template: { metadata: { annotations } } });
const own = (spec) => ({ ...nodeClass('default'), spec });
const root = (ebs) => own({ blockDeviceMappings: [{ deviceName: '/dev/xvda', ebs }] });
const kubelet = (config) => own({ kubelet: config });
const OFFICE_HOURS = { schedule: '0 9 * * mon-fri', duration: '8h' };
const NIGHTS = { replacement: { windows: [{ days: ['Tue'], start: '02:00', duration: '2h', timeZone: 'UTC' }] } };
const withPrefix = (hostPrefix) =>
  hostedCluster('a', {
    spec: {
      networking: {
        clusterNetwork: [
          { cidr: 'fd01::/48', hostPrefix: 64 },
          { cidr: '10.132.0.0/14', hostPrefix },
        ],
      },
    },
  });

function problems(documents) {
  const lacks = (kind) => !documents.some((each) => each.kind === kind);
  const rest = [...(lacks('Fleet') ? [fleet()] : []), ...(lacks('HostedCluster') ? [hostedCluster('a')] : [])];
  return problemsOf(fleetDir(...rest, ...documents));
}

/** By the severity and id of the one problem: what its message holds, and the documents. */
const FAULTY = {
  'warning unknown-instance-type': [
    ['Did you mean m5.large?', needs(isIn(TYPE, 'm5.larg'))],
    ['m6j.large', needs(isIn(TYPE, 'm6j.large', 'm5.large'))],
    ['Did you mean nvidia?', needs(isIn('gpu-manufacturer', 'NVIDIA'))],
    ['Did you mean metal?', needs(notIn('size', 'metall'))],
  ],
  'warning no-instance-type': [
    [
      /leave 9 types.*None of those has the label karpenter.k8s.aws.instance-gpu-count/,
      needs(isIn('family', 'm5'), above('gpu-count', '0')),
    ],
    ['instance-cpu among those is 8', needs(isIn('family', 'm5'), isIn('cpu', '7'))],
    ['newer than hcp-karpenter', needs(isIn(TYPE, 'm12g.large'))],
  ],
  'warning few-instance-types': [
    [
      'only 2 instance types',
      needs(isIn('category', 'm'), isIn('generation', '5'), isIn('cpu', '12', '24'), notIn('size', 'metal')),
    ],
    ['nothing else to launch', needs(isIn(CAPACITY, 'spot'), isIn(TYPE, 'm5.large'))],
  ],
  'warning min-values': [
    ['only 1 value', needs(isIn('gpu-name', 'a10g'), { ...rule('Exists')('family'), minValues: 2 })],
  ],
  'warning limit-admits-no-node': [
    ['m5.4xlarge', limited({ cpu: '8' }, isIn(TYPE, 'm5.4xlarge', 'm5.8xlarge'))],
    ['p4d.24xlarge', limited({ 'nvidia.com/gpu': '4' }, isIn('family', 'p4d'))],
    ['over this limit', limited({ pods: '100' })],
  ],
  'warning no-room-for-pods': [
    ['no pod fits on t3.micro.', needs(isIn(TYPE, 't3.micro', 't3.large'))],
    ['m5.large', needs(isIn(TYPE, 'm5.large')), kubelet({ kubeReserved: { cpu: '1500m' } })],
  ],
  'error budget-as-window': [
    [/during 128 hours.*replacement.windows/, budgets({ nodes: '10%', ...OFFICE_HOURS })],
    [/opens nothing.*replacement.windows/, budgets({ nodes: '0' }, { nodes: '10%', ...OFFICE_HOURS })],
  ],
  'error budget-unbounded': [
    ['Drifted during 128 hours', budgets({ nodes: '0', ...OFFICE_HOURS })],
    ['Underutilized at any time', budgets({ nodes: '1', reasons: ['Drifted'] })],
    ['Drifted at any time', budgets()],
  ],
  'warning budget-overruled': [['lowest wins', budgets({ nodes: '10%' }, { nodes: '100%', reasons: ['Empty'] })]],
  'warning budget-never-opens': [
    ['every hour', budgets({ nodes: '0', schedule: '* 9 * * *', duration: '24h' })],
    [
      'replacement.windows',
      fleet(NIGHTS),
      budgets({ nodes: '1' }, { nodes: '0', schedule: '0 22 * * *', duration: '8h' }),
    ],
  ],
  'error expiry-ignores-budgets': [['720h', annotated({ 'karpenter.sh/do-not-disrupt': 'true' })]],
  'error lookalike-key': [
    [CAPACITY, needs(isIn('eks.amazonaws.com/capacityType', 'SPOT'))],
    [TYPE, needs(isIn('instance-type', 'm5.large'))],
    ['kubernetes.io/arch', needs(isIn('kubernetes.io/architecture', 'arm64'))],
    ['Write nvidia.com/gpu', limited({ 'nvidia.com/gpus': '8' })],
    ['do-not-disrupt', annotated({ 'karpenter.sh/do-not-evict': 'true' })],
    ['spec.template.metadata', nodePool('p', { metadata: { annotations: { 'karpenter.sh/do-not-disrupt': 'true' } } })],
  ],
  'warning settings-cancel-out': [
    ['even empty', pool({ disruption: { consolidationPolicy: 'WhenEmpty', consolidateAfter: 'Never' } })],
    ['expire after 720h', pool({ disruption: { consolidateAfter: '800h' } })],
    ['10s', fleet({ karpenter: { settings: { batchIdleDuration: '30s' } } })],
  ],
  'warning no-effect': [
    ['interfaces', fleet({ karpenter: { settings: { reservedENIs: 1 } } })],
    ['prefixes', own({ ipPrefixCount: 1 })],
  ],
  'warning spot-without-queue': [['Karpenter prefers spot', fleet({ allow: ['no-limit'] }), needs()]],
  'warning ended-release': [['1.14.1', fleet({ karpenter: { version: '1.0.7' } })]],
  'warning openshift-version': [['4.21', fleet({ karpenter: { settings: { ignoreDRARequests: false } } })]],
  'error volume-refused': [
    ['100 to 5000 iops', root({ volumeType: 'io1', volumeSize: '100Gi', iops: 6000 })],
    ['1 to 16384 GiB', root({ volumeType: 'gp2', volumeSize: '17Ti' })],
    ['125 to 750', root({ throughput: 800 })],
  ],
  'error leaked-volume': [['billed', root({ deleteOnTermination: false })]],
  'warning unmounted-volume': [
    ['nodes.config', own({ blockDeviceMappings: [{ deviceName: '/dev/xvdb', ebs: { volumeSize: '9Gi' } }] })],
  ],
  'error kubelet-conflict': [
    ['(80 here)', kubelet({ imageGCHighThresholdPercent: 70 })],
    ['shutdownGracePeriod', fleet({ nodes: { kubelet: { shutdownGracePeriodCriticalPods: '10s' } } })],
  ],
  'warning kubelet-conflict': [
    [
      '10%',
      kubelet({ evictionSoft: { 'nodefs.available': '5%' }, evictionSoftGracePeriod: { 'nodefs.available': '1m' } }),
    ],
  ],
  'warning partial-eviction': [
    ['memory.available: 100Mi', fleet({ nodes: { kubelet: { evictionHard: { 'nodefs.available': '5%' } } } }), own({})],
  ],
  'warning pods-over-addresses': [['maxPods is 200', withPrefix(25), kubelet({ maxPods: 200 })]],
  'warning name-for-infra-id': [['a-x1', own({ subnetSelectorTerms: [{ tags: { 'kubernetes.io/cluster/a': '*' } }] })]],
};

for (const [verdict, cases] of Object.entries(FAULTY))
  test(verdict, () => {
    for (const [says, ...documents] of cases) {
      const found = problems(documents);
      assert.equal(
        found.map(({ severity, check }) => `${severity} ${check}`),
        [verdict],
        `${says}: ${found.map(formatProblem)}`,
      );
      assert.match(found[0].message, says);
    }
  });

const QUIET = {
  "upstream's first pool": [
    needs(isIn('category', 'c', 'm', 'r'), above('generation', '2'), isIn(CAPACITY, 'spot', 'on-demand')),
  ],
  'a newer type beside a known one': [needs(isIn(TYPE, 'm12i.large', 'm5.large'))],
  'one type, on demand': [needs(isIn(TYPE, 'p5.48xlarge'), isIn(CAPACITY, 'on-demand'))],
  'families to avoid that EC2 has withdrawn': [needs(notIn('family', 'cc2', 'g2', 'hs1'))],
  "a company's own labels": [
    merged(needs(isIn('example.com/zone', 'a')), { spec: { template: { metadata: { labels: { arch: 'x' } } } } }),
  ],
  'a pool that is stopped by its limit': [limited({ cpu: '0' })],
  'minValues as a wish': [
    fleet({ karpenter: { settings: { minValuesPolicy: 'BestEffort' } } }),
    needs(isIn('gpu-name', 'a10g'), { ...rule('Exists')('family'), minValues: 2 }),
  ],
  'a pause in office hours': [fleet(NIGHTS), budgets({ nodes: '10%' }, { nodes: '0', ...OFFICE_HOURS })],
  'a share with a cap': [budgets({ nodes: '20%', reasons: ['Empty', 'Drifted'] }, { nodes: '5' })],
  'a frozen pool that never expires': [budgets({ nodes: '0' })],
  'spot with a queue': [fleet({ allow: ['no-limit'], karpenter: { interruptionQueue: 'q' } }), needs()],
  'a fast root volume': [root({ iops: 8000, throughput: 2000 })],
  'disks that a MachineConfig may mount': [
    fleet({ nodes: { config: ['mounts'] } }),
    own({ instanceStorePolicy: 'RAID0' }),
  ],
  'many pods on a wide network': [withPrefix(22), kubelet({ maxPods: 900 })],
  "OpenShift's own maxPods on a narrow network": [withPrefix(25)],
  'few pods on a narrow network': [withPrefix(25), kubelet({ maxPods: 110 })],
};

for (const [name, documents] of Object.entries(QUIET))
  test(`${name}: no problem`, () => assert.equal(problems(documents).map(formatProblem), []));

test.run();
