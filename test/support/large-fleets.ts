// Large fleets, for benchmarks and tests. Each has a file for each cluster, as import writes it.
import { classRef, fleet, hostedCluster, nodeClass, nodePool, writeFiles, yaml } from './fleet.ts';

const gitops = { repoURL: 'https://git.example.com/fleet.git', argocd: {} };
/** Only what earlier versions know too, so that the benchmark can compare with them. */
const allow = ['spot-without-queue', 'unused-selector'];

function ringOf(i) {
  if (i % 50 === 0) return 'canary';
  return i % 5 === 0 ? 'early' : 'stable';
}

/** The file of one cluster. Each `change` gives it another tag, which reaches its classes. */
export function clusterFile(i, change) {
  const metadata = { labels: { ring: ringOf(i), tier: i % 3 ? 'silver' : 'gold' } };
  const spec = change ? { platform: { aws: { resourceTags: [{ key: 'change', value: change }] } } } : {};
  return { [`clusters/c${i}.yaml`]: yaml(hostedCluster(`c${i}`, { metadata, spec })) };
}

export const withClusters = (size, ...documents) =>
  writeFiles(
    Object.assign({ 'fleet.yaml': yaml(...documents) }, ...Array.from({ length: size }, (_, i) => clusterFile(i))),
  );

/** One NodePool for all clusters. */
export const plainFleet = (size) =>
  withClusters(size, fleet({ allow }, { gitops }), nodePool('general', { spec: { limits: { cpu: '1000' } } }));

const pool = (name, className, cpu) =>
  nodePool(name, {
    spec: {
      limits: { cpu },
      disruption: { consolidateAfter: '5m', budgets: [{ nodes: '10%' }] },
      template: { metadata: { labels: { workload: name } }, spec: { nodeClassRef: classRef(className) } },
    },
  });

const disk = (volumeSize) => ({
  spec: { blockDeviceMappings: [{ deviceName: '/dev/xvda', ebs: { volumeSize, volumeType: 'gp3', encrypted: true } }] },
});

/** Three rings, five pools, three classes, patches and two releases of Karpenter. */
export function realisticFleet(size) {
  const patches = [
    {
      target: { group: 'karpenter.sh', kind: 'NodePool', name: 'general' },
      merge: { spec: { limits: { cpu: '800' } } },
    },
    { target: { kind: 'Deployment', name: 'hcp-karpenter' }, merge: { spec: { minReadySeconds: 10 } } },
  ];
  const overrides = [
    { match: { selector: 'ring in (canary, early)' }, settings: { karpenter: { version: '1.14.1' } } },
    { match: { labels: { tier: 'gold' } }, settings: { patches } },
  ];
  const rings = ['canary', 'early', 'stable'].map((name) => ({ name, match: { selector: `ring=${name}` } }));
  return withClusters(
    size,
    fleet({ allow, karpenter: { version: '1.9.2' }, nodes: { edition: 2 } }, { gitops, overrides, rollout: { rings } }),
    nodeClass('data', disk('500Gi')),
    nodeClass('build', disk('200Gi')),
    pool('general', 'default', '200'),
    pool('web', 'default', '100'),
    pool('batch', 'default', '400'),
    pool('database', 'data', '64'),
    pool('ci', 'build', '128'),
  );
}

export const FLEETS = { plain: plainFleet, realistic: realisticFleet };
