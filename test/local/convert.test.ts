// `convert`, from fixed NodePools in the fleet directory.
import * as assert from 'uvu/assert';
import { loadFleet } from '../../inventory/fleet.ts';
import {
  cli,
  cliJson,
  fleet,
  fleetDir,
  hostedCluster,
  merged,
  readTree,
  release,
  writeFiles,
} from '../support/fleet.ts';
import { suite } from '../support/suite.ts';

const test = suite('convert');
const subnet = (digit) => `subnet-${String(digit).repeat(17)}`;
const CLUSTER = hostedCluster('a');

const fixed = (name, spec, aws) => ({
  apiVersion: 'hypershift.openshift.io/v1beta1',
  kind: 'NodePool',
  metadata: { name, namespace: 'clusters' },
  spec: merged(
    {
      clusterName: 'a',
      release: CLUSTER.spec.release,
      replicas: 3,
      management: { upgradeType: 'Replace' },
      platform: {
        type: 'AWS',
        aws: merged(
          { instanceType: 'm6i.xlarge', subnet: { id: subnet(1) }, rootVolume: { size: 120, type: 'gp3' } },
          aws,
        ),
      },
    },
    spec,
  ),
});

const dirWith = (...documents) => fleetDir(fleet({ allow: undefined }), CLUSTER, hostedCluster('b'), ...documents);
const convert = (dir, ...flags) => cliJson(['convert', dir, '--cluster', 'clusters/a', ...flags]);
const named = (objects, name) => objects.find(({ metadata }) => metadata.name === name);
const requirementsOf = ({ spec }) =>
  spec.template.spec.requirements.map(({ key, operator, values }) => `${key.split('/')[1]} ${operator} ${values}`);

test("pools that differ only in their zone become one, for that cluster alone, and a user's edit stays", async () => {
  const dir = dirWith(fixed('a-us-east-1a'), fixed('a-us-east-1b', { replicas: 5 }, { subnet: { id: subnet(2) } }));
  const before = readTree(dir);
  assert.match(
    (await cli(['convert', dir, '--cluster', 'clusters/a', '--dry-run'])).stdout,
    /# In place of a-us-east-1a, a-us-east-1b/,
  );
  assert.equal(readTree(dir), before);

  const { code, clusters } = await convert(dir);
  const {
    clusters: [a, b],
    warnings,
  } = loadFleet(dir);
  const [pool] = a.nodePools;
  assert.equal(
    [code, warnings, a.nodePools.length, b.nodePools.length, pool.spec.limits],
    [0, [], 1, 0, { cpu: '36' }],
  );
  assert.equal(requirementsOf(pool), [
    'arch In amd64',
    'capacity-type In on-demand',
    'instance-category In m',
    'instance-generation Gt 5',
  ]);
  const { spec } = named(a.nodeClasses, 'a');
  assert.equal(
    [spec.subnetSelectorTerms, spec.instanceProfile],
    [[{ id: subnet(1) }, { id: subnet(2) }], 'a-x1-worker-profile'],
  );
  assert.match(
    clusters[0].steps.join('\n'),
    /a-us-east-1b to 0, by 1 at a time.*"replicas":4.*To go back.*"replicas":5/,
  );

  const written = readTree(dir);
  assert.equal([(await convert(dir)).files.map(({ action }) => action), readTree(dir)], [['unchanged'], written]);
  const file = 'converted/clusters/a.yaml';
  writeFiles({ [file]: written[file].replace('"36"', '"50"') }, dir);
  assert.equal([(await convert(dir)).code, loadFleet(dir).clusters[0].nodePools[0].spec.limits], [1, { cpu: '50' }]);
});

test('carries over where a pod can run and how a node boots', async () => {
  const configMap = (name, manifest) => ({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name, namespace: 'clusters' },
    data: { config: JSON.stringify(manifest) },
  });
  const key = 'arn:aws:kms:us-east-1:123456789012:key/1234abcd-12ab-34cd-56ef-1234567890ab';
  const taints = [{ key: 'example.com/db', value: 'yes', effect: 'NoSchedule' }];
  const dir = dirWith(
    configMap('pids', { kind: 'KubeletConfig', spec: { kubeletConfig: { podPidsLimit: 8192 } } }),
    configMap('chrony', { kind: 'MachineConfig' }),
    fixed(
      'db',
      {
        arch: 'arm64',
        release: { image: release('4.17.9') },
        nodeLabels: { team: 'no' },
        taints,
        nodeDrainTimeout: '10m',
        config: [{ name: 'pids' }, { name: 'chrony' }],
        tuningConfig: [{ name: 'huge' }],
      },
      {
        instanceType: 'r7g.large',
        instanceProfile: 'databases',
        subnet: { id: undefined, filters: [{ name: 'tag:tier', values: ['db'] }] },
        securityGroups: [{ id: 'sg-0123456789abcdef0' }],
        rootVolume: { size: 300, type: 'io2', iops: 9000, encrypted: true, encryptionKey: key },
        resourceTags: [
          { key: 'cost', value: '0123' },
          { key: 'karpenter.sh/discovery', value: 'databases' },
        ],
        placement: { capacityReservation: { id: 'cr-0123456789abcdef0' } },
      },
    ),
  );
  const { clusters, error } = await convert(dir, '--exact-types');
  assert.equal([error, clusters?.[0].noEquivalent.filter((text) => !/few-instance-types/.test(text))], [undefined, []]);
  const {
    clusters: [a],
    warnings,
  } = loadFleet(dir);
  const { metadata, spec } = a.nodePools[0].spec.template;
  assert.equal([warnings, metadata.labels.team, spec.taints, spec.terminationGracePeriod], [[], 'no', taints, '10m']);
  assert.equal(requirementsOf(a.nodePools[0]), [
    'arch In arm64',
    'capacity-type In reserved',
    'instance-type In r7g.large',
  ]);
  const own = named(a.nodeClasses, 'db').spec;
  assert.equal(
    [
      own.subnetSelectorTerms,
      own.securityGroupSelectorTerms.at(-1),
      [own.tags.cost, own.tags['karpenter.sh/discovery']],
      own.instanceProfile,
      own.capacityReservationSelectorTerms,
    ],
    [
      [{ tags: { tier: 'db' } }],
      { id: 'sg-0123456789abcdef0' },
      ['0123', 'databases'],
      'databases',
      [{ id: 'cr-0123456789abcdef0' }],
    ],
  );
  assert.match(JSON.stringify(own.securityGroupSelectorTerms), 'a-x1-default-sg');
  const { volumeSize, volumeType, iops, kmsKeyID } = own.blockDeviceMappings[0].ebs;
  assert.equal([volumeSize, volumeType, iops, kmsKeyID], ['300Gi', 'io2', 9000, key]);
  const [profile] = a.bootProfiles;
  assert.equal(
    [profile.release, profile.kubelet.podPidsLimit, profile.config, profile.tuningConfig],
    [release('4.17.9'), 8192, ['chrony'], ['huge']],
  );
});

test('names all that has no equivalent, also a field that it has never heard of, and the fleet stays strictly valid', async () => {
  const spec = {
    replicas: undefined,
    autoScaling: { min: 2, max: 9 },
    management: { upgradeType: 'InPlace', autoRepair: true },
    novelty: 1,
    config: [{ name: 'lost' }],
  };
  const dir = dirWith(
    fixed('odd', spec, { ami: 'ami-1', placement: { marketType: 'Spot', spot: { maxPrice: '0.1' }, tenancy: 'host' } }),
  );
  const {
    code,
    clusters: [{ noEquivalent, steps }],
  } = await convert(dir);
  for (const word of [
    'autoScaling.min',
    'in place',
    'autoRepair',
    'spec.novelty',
    'aws.ami',
    'placement.spot',
    'Dedicated Hosts',
    'ConfigMap lost',
    'spot-without-queue',
  ])
    assert.match(noEquivalent.join('\n'), word);
  assert.match(steps.join('\n'), '"autoScaling":null,"replicas":N');
  assert.equal([code, (await cli(['validate', dir, '--strict'])).code], [1, 0]);
});

test('writes nothing if the fleet would not be valid', async () => {
  const dir = fleetDir(fleet({ policy: { instanceTypes: ['m6i.*'] } }), CLUSTER, fixed('a-1'));
  const before = readTree(dir);
  assert.match((await convert(dir)).error, /nothing is written.*policy.instanceTypes/s);
  assert.equal([readTree(dir), (await convert(dir, '--exact-types')).error], [before, undefined]);
});

test.run();
