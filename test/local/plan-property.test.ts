// Edits any field of a class, a pool or a boot pool, and holds the plan against Karpenter's own rules.
import fc from 'fast-check';
import * as assert from 'uvu/assert';
import { diffOf } from '../support/branch.ts';
import { fleet, fleetDir, hostedCluster, merged, nodePool, objectsIn, release } from '../support/fleet.ts';
import { classHash, digest, meetsRequirements, poolHash } from '../support/karpenter-rules.ts';
import { render } from '../support/render.ts';
import { suite } from '../support/suite.ts';

const test = suite('the plan against Karpenter');
const CPU = 'karpenter.k8s.aws/instance-cpu';
const ARCH = 'kubernetes.io/arch';
const template = (spec, metadata) => ({ template: { spec, metadata } });
const needs = (key, operator, ...values) => template({ requirements: [{ key, operator, values }] });

const CLASS_EDITS = [
  ...[1, 2].flatMap((n) => [
    { tags: { team: `t${n}` } },
    { instanceProfile: `profile-${n}` },
    { context: `context-${n}` },
    { ipPrefixCount: n },
    { metadataOptions: { httpPutResponseHopLimit: n + 1 } },
    { subnetSelectorTerms: [{ id: `subnet-${n}` }] },
    { securityGroupSelectorTerms: [{ id: `sg-${n}` }] },
    { placementGroupSelector: { name: `group-${n}` } },
    { blockDeviceMappings: [{ deviceName: '/dev/xvda', ebs: { volumeSize: `${n}50Gi`, encrypted: true } }] },
  ]),
  ...[true, false].flatMap((on) => [{ detailedMonitoring: on }, { associatePublicIPAddress: on }]),
  { instanceStorePolicy: 'RAID0' },
  { cpuOptions: { nestedVirtualization: 'enabled' } },
];

const POOL_EDITS = [
  ...['1', '2'].flatMap((n) => [
    template({ expireAfter: `${n}00h` }),
    template({ terminationGracePeriod: `${n}h` }),
    template({ taints: [{ key: `t${n}`, effect: 'NoSchedule' }] }),
    template({ startupTaints: [{ key: `s${n}`, effect: 'NoSchedule' }] }),
    template({}, { labels: { team: `t${n}` } }),
    template({}, { annotations: { note: `n${n}` } }),
    { limits: { cpu: `${n}00` } },
    { weight: Number(n) },
  ]),
  ...['4', '8'].flatMap((n) => ['In', 'NotIn', 'Gt', 'Lt'].map((operator) => needs(CPU, operator, n))),
  needs(ARCH, 'In', 'arm64'),
  needs(ARCH, 'In', 'amd64', 'arm64'),
];

const BOOT_EDITS = [
  ...['1', '2'].flatMap((n) => [
    { release: { image: release(`4.18.${n}`) } },
    { platform: { aws: { ami: `ami-${n.repeat(8)}` } } },
    { platform: { aws: { instanceType: `m${n}.large` } } },
    { nodeDrainTimeout: `${n}m` },
  ]),
  { platform: { aws: { imageType: 'Windows' } } },
];

const patchesOf = (target, edits) => edits.map((spec) => ({ target, merge: { spec } }));
const bootPool = (name) => ({ kind: 'NodePool', group: 'hypershift.openshift.io', name });
const PATCHES = [
  ...patchesOf({ kind: 'EC2NodeClass' }, CLASS_EDITS),
  ...patchesOf({ kind: 'NodePool', group: 'karpenter.sh' }, POOL_EDITS),
  ...['a-karpenter', 'a-karpenter-arm64'].flatMap((name) => patchesOf(bootPool(name), BOOT_EDITS)),
];

const documents = (patches) => [
  fleet({ patches, nodes: { architectures: ['amd64', 'arm64'] } }),
  hostedCluster('a'),
  nodePool('p', { spec: template({ requirements: [] }) }),
];

const readObjects = (tree) => ({
  guest: objectsIn(tree, '/guest/node-'),
  boot: objectsIn(tree, '/management/node-pools'),
});

/** All that Karpenter compares of a node with these labels, as HyperShift and the agent would complete the class. */
function launchedFrom({ guest, boot }, labels) {
  const bootOf = (suffix) => boot.one('NodePool', `a-karpenter${suffix}`).spec;
  const own = bootOf(labels[ARCH] === 'arm64' ? '-arm64' : '');
  const nodeClass = merged(guest.one('EC2NodeClass'), {
    spec: { userData: digest([bootOf('').release, bootOf('').config]) },
  });
  const { subnetSelectorTerms, securityGroupSelectorTerms } = nodeClass.spec;
  return digest({
    fits: meetsRequirements(labels, guest.one('NodePool')),
    hashes: [classHash(nodeClass), poolHash(guest.one('NodePool'))],
    ami: own.platform.aws.ami ?? [own.release.image, own.platform.aws.imageType ?? 'Linux'],
    network: { subnetSelectorTerms, securityGroupSelectorTerms },
  });
}

const NODES = ['amd64', 'arm64'].flatMap((arch) =>
  ['2', '4', '8', '16'].map((cpus) => ({ [ARCH]: arch, [CPU]: cpus })),
);

/** False if the fleet is refused, as for a field that no patch may change. */
function tryRender(patches) {
  try {
    return render(...documents(patches));
  } catch {
    return false;
  }
}

test('no replacement is missed, and what is called certain is', async () => {
  const seen = new Set();
  const check = async (base, edit) => {
    const [before, after] = [base, [...base, edit]].map(tryRender);
    if (!before || !after) return;
    const [old, now] = [before, after].map(readObjects);
    const nodes = NODES.filter((labels) => meetsRequirements(labels, old.guest.one('NodePool')));
    const drifted = nodes.filter((labels) => launchedFrom(old, labels) !== launchedFrom(now, labels));
    const { nodeImpacts } = await diffOf(before, fleetDir(...documents([...base, edit])));
    const fates = nodeImpacts.filter(({ pools }) => pools.includes('p')).map(({ nodes: fate }) => fate);
    if (drifted.length) assert.ok(fates.length, 'a replacement is missed');
    if (fates.includes('replaced')) assert.is(drifted.length, nodes.length, 'some nodes are kept');
    seen.add(`${drifted.length > 0} ${fates[0]}`);
  };
  for (const edit of PATCHES) await check([], edit);
  const anyPatch = fc.constantFrom(...PATCHES);
  await fc.assert(fc.asyncProperty(fc.array(anyPatch, { maxLength: 3 }), anyPatch, check), { seed: 24, numRuns: 30 });
  for (const outcome of ['true replaced', 'true may be replaced', 'false undefined'])
    assert.ok(seen.has(outcome), outcome);
});

test.run();
