import { cpSync } from 'node:fs';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { loadFleet } from '../../../../inventory/fleet.ts';
import { ROOT } from '../../../rig/process.ts';
import { SHARED } from '../../../rig/upstream.ts';
import {
  ACCOUNT,
  fleet,
  fleetDir,
  hostedCluster,
  infrastructure,
  lifecycle,
  nodeClass,
  nodePool,
  objectsIn,
  picking,
  readTree,
  release,
  ROLE,
  titles,
  writeFiles,
} from '../../../support/fleet.ts';
import { problemsOf, render, renderDir } from '../../../support/render.ts';
import { suite } from '../../../support/suite.ts';

const test = suite('rendering');
const arn = (name) => `arn:aws:iam::${ACCOUNT}:role/${name}`;
const podOf = (tree, part, name = 'hcp-karpenter') => objectsIn(tree, part).one('Deployment', name).spec.template;
const envOf = (...args) =>
  Object.fromEntries(podOf(...args).spec.containers[0].env.map(({ name, value }) => [name, value]));
const idsOf = (tree) => Object.keys(tree).flatMap((path) => /^clusters\/(.*)\/kustomization/.exec(path)?.[1] ?? []);
const noRole = { metadata: { annotations: undefined } };

test('a cluster gets every object, under names that HyperShift does not delete', () => {
  const tree = render(fleet(), hostedCluster('a'), nodePool('general'));
  const both = (kind) => [`${kind} hcp-karpenter`, `${kind} hcp-karpenter-operator`];
  assert.equal(titles(objectsIn(tree, '/management/')), [
    'ConfigMap a-karpenter-taint',
    'ConfigMap hcp-karpenter-operator',
    'ConfigMap hcp-karpenter-rollout',
    'ConfigMap hcp-karpenter-status',
    ...both('Deployment'),
    'NodePool a-karpenter',
    ...both('PodMonitor'),
    'PrometheusRule hcp-karpenter',
    'Role a-karpenter-boot-pools',
    'Role a-karpenter-operator',
    'Role hcp-karpenter-operator',
    'RoleBinding a-karpenter-boot-pools',
    'RoleBinding a-karpenter-operator',
    'RoleBinding hcp-karpenter-operator',
    'Secret hcp-karpenter-credentials',
    ...both('ServiceAccount'),
  ]);
  assert.equal(titles(objectsIn(tree, '/guest/')), [
    'ClusterRole hcp-karpenter',
    'ClusterRoleBinding hcp-karpenter',
    ...['ec2nodeclasses.karpenter.k8s.aws', 'nodeclaims.karpenter.sh', 'nodepools.karpenter.sh'].map(
      (name) => `CustomResourceDefinition ${name}`,
    ),
    'EC2NodeClass default',
    'NodePool general',
    'Role hcp-karpenter',
    'RoleBinding hcp-karpenter',
    'ServiceAccount karpenter',
    'ValidatingAdmissionPolicy hcp-karpenter-boot-data',
    'ValidatingAdmissionPolicy hcp-karpenter-tenant-ec2nodeclasses',
    'ValidatingAdmissionPolicyBinding hcp-karpenter-boot-data',
    'ValidatingAdmissionPolicyBinding hcp-karpenter-tenant-ec2nodeclasses',
  ]);
});

test('what decides whether nodes are replaced, and the selectors, stay exactly as they are', () => {
  const resourceTags = [
    { key: 'team', value: 'a' },
    { key: 'kubernetes.io/cluster/a-x1', value: 'owned' },
    { key: 'karpenter.sh/nodepool', value: 'x' },
  ];
  const tree = render(
    fleet({ nodes: { edition: 1 } }),
    hostedCluster('a', { spec: { platform: { aws: { resourceTags } } } }),
  );
  const all = objectsIn(tree, 'clusters/');
  const discovery = { tags: { 'karpenter.sh/discovery': 'a-x1' } };
  assert.equal(all.one('EC2NodeClass').spec, {
    instanceProfile: 'a-x1-worker',
    subnetSelectorTerms: [
      discovery,
      { tags: { 'kubernetes.io/role/internal-elb': '1', 'kubernetes.io/cluster/a-x1': '*' } },
    ],
    securityGroupSelectorTerms: [discovery, { name: 'a-x1-default-sg' }],
    blockDeviceMappings: [
      { deviceName: '/dev/xvda', rootVolume: true, ebs: { volumeSize: '120Gi', volumeType: 'gp3', encrypted: true } },
    ],
    tags: { team: 'a' },
  });
  assert.is(
    all.one('ConfigMap', 'a-karpenter-taint').data.config,
    'apiVersion: machineconfiguration.openshift.io/v1\nkind: KubeletConfig\nmetadata:\n  name: hcp-karpenter-taint\nspec:\n  kubeletConfig:\n    registerWithTaints:\n      - effect: NoExecute\n        key: karpenter.sh/unregistered\n        value: "true"\n',
  );
  const { replicas, management, platform } = all.one('NodePool').spec;
  assert.equal(
    [replicas, management, Object.keys(platform.aws.subnet), envOf(tree, 'clusters/').CLUSTER_CA_BUNDLE],
    [0, { upgradeType: 'Replace' }, ['filters'], 'dW51c2Vk'],
  );
  for (const name of ['hcp-karpenter', 'hcp-karpenter-operator'])
    assert.equal(all.one('Deployment', name).spec.selector, { matchLabels: { 'app.kubernetes.io/name': name } });
});

test('a cluster opts in by setting, annotation or autoNode, in that order; others are skipped with the reason', () => {
  const autoNode = { provisionerConfig: { name: 'Karpenter', karpenter: { aws: { roleARN: arn('auto') } } } };
  const dir = fleetDir(
    fleet(
      {},
      { overrides: [{ match: { name: 'set' }, settings: { karpenter: { roleARN: arn('${CLUSTER_NAME}') } } }] },
    ),
    hostedCluster('set', { spec: { autoNode } }),
    hostedCluster('annotated', { spec: { autoNode } }),
    hostedCluster('auto', { ...noRole, spec: { autoNode } }),
    hostedCluster('none', noRole),
    hostedCluster('azure', { spec: { platform: { type: 'Azure', aws: undefined } } }),
  );
  const { clusters, skipped, warnings } = loadFleet(dir);
  assert.equal(
    clusters.map(({ roleARN }) => roleARN),
    [arn('annotated-karpenter'), arn('auto'), arn('set-x1')],
  );
  assert.match(JSON.stringify(skipped), /clusters\/azure.*Azure, not AWS.*clusters\/none.*no role ARN/);
  assert.equal(
    warnings.map(({ field }) => field),
    Array(3).fill('spec.autoNode'),
  );
});

test('a HostedControlPlane alone, or with its HostedCluster, is the same cluster', () => {
  const cluster = hostedCluster('a.b', { spec: { infraID: 'ab-x1' } });
  const { release, ...spec } = cluster.spec;
  const plane = {
    ...cluster,
    kind: 'HostedControlPlane',
    metadata: { ...cluster.metadata, namespace: 'clusters-a-b' },
    spec: { ...spec, releaseImage: release.image },
  };
  const tree = render(fleet(), cluster);
  assert.equal(idsOf(tree), ['local/clusters/a.b']);
  assert.equal([render(fleet(), plane), render(fleet(), plane, cluster)], [tree, tree]);
});

test("Karpenter gets its cluster's name, region and role, and the settings of its release", () => {
  const overrides = [{ match: { name: 'old' }, settings: { karpenter: { version: '1.0.7' } } }];
  const settings = {
    karpenter: { featureGates: { SpotToSpotConsolidation: true } },
    proxy: { httpsProxy: 'http://proxy.example.com:3128', noProxy: '.internal' },
  };
  const tree = render(
    fleet(settings, { overrides }),
    hostedCluster('new', { spec: { platform: { aws: { region: 'eu-west-2' } } } }),
    hostedCluster('old'),
  );
  const [now, old] = [envOf(tree, '/new/'), envOf(tree, '/old/')];
  assert.equal(
    [now.CLUSTER_NAME, now.AWS_REGION, now.LEADER_ELECTION_NAMESPACE, now.FEATURE_GATES, now.NO_PROXY],
    ['new-x1', 'eu-west-2', 'kube-system', 'SpotToSpotConsolidation=true', '.internal,kube-apiserver'],
  );
  assert.equal(
    [old.SYSTEM_NAMESPACE, old.DISABLE_WEBHOOK, podOf(tree, '/old/').spec.containers[0].image],
    ['kube-system', 'true', 'public.ecr.aws/karpenter/controller:1.0.7'],
  );
  assert.is(
    objectsIn(tree, '/new/').one('Secret').stringData.credentials,
    `[default]\nrole_arn = ${arn('new-karpenter')}\nweb_identity_token_file = /var/run/secrets/openshift/serviceaccount/token\nsts_regional_endpoints = regional\nregion = eu-west-2\n`,
  );
});

test('each credential mode mounts its own Secret, and the token minter is a sidecar behind the prober', () => {
  const secrets = ({ spec }) => [...new Set(spec.volumes.flatMap(({ secret }) => secret?.secretName ?? []))];
  assert.equal(secrets(podOf(render(fleet(), hostedCluster('a')), '')), [
    'hcp-karpenter-credentials',
    'hcp-karpenter-access',
  ]);
  const pod = podOf(
    render(
      fleet({ karpenter: { credentials: 'tokenMinter' }, images: { controlPlaneOperator: 'cpo:1' } }),
      hostedCluster('a'),
    ),
    '',
  );
  assert.equal(secrets(pod), ['hcp-karpenter-credentials', 'a-x1-kubeconfig']);
  assert.equal(
    pod.spec.initContainers.map(({ name, image, restartPolicy, startupProbe }) => [
      name,
      image,
      restartPolicy,
      !!startupProbe,
    ]),
    [
      ['availability-prober', 'cpo:1', undefined, false],
      ['token-minter', 'cpo:1', 'Always', true],
    ],
  );
});

test("both pods follow HyperShift's conventions", () => {
  const annotations = {
    'hypershift.openshift.io/control-plane-priority-class': 'high',
    'hypershift.openshift.io/debug-deployments': 'other, hcp-karpenter',
    'resource-request-override.hypershift.openshift.io/hcp-karpenter.karpenter': 'cpu=2,memory=lots',
  };
  const spec = {
    labels: { tier: 'gold' },
    nodeSelector: { pool: 'planes' },
    tolerations: [{ key: 'own', operator: 'Exists' }],
  };
  const tree = render(fleet(), hostedCluster('a', { metadata: { annotations }, spec }));
  for (const name of ['hcp-karpenter', 'hcp-karpenter-operator']) {
    const { metadata, spec: pod } = podOf(tree, '', name);
    assert.equal(
      [
        metadata.labels.tier,
        metadata.labels['hypershift.openshift.io/need-management-kas-access'],
        pod.priorityClassName,
        pod.nodeSelector,
        pod.tolerations.map(({ key }) => key),
      ],
      [
        'gold',
        'true',
        'high',
        { pool: 'planes' },
        ['hypershift.openshift.io/control-plane', 'hypershift.openshift.io/cluster', 'own'],
      ],
    );
  }
  assert.equal(
    [
      objectsIn(tree, '').one('Deployment', 'hcp-karpenter').spec.replicas,
      podOf(tree, '').spec.containers[0].resources.requests,
    ],
    [0, { cpu: '2', memory: '512Mi' }],
  );
});

test('nodes stay on the last completed release during an upgrade, and keep its tag after it, although the history has digests', () => {
  const entry = (state, version, digit) => ({
    state,
    version,
    image: `quay.io/openshift-release-dev/ocp-release@sha256:${digit.repeat(64)}`,
  });
  const nodeRelease = (...history) =>
    objectsIn(render(fleet(), hostedCluster('a', { status: { version: { history } } })), '').one('NodePool').spec
      .release.image;
  const earlier = entry('Completed', '4.18.1', '1');
  assert.equal(
    [nodeRelease(entry('Partial', '4.18.3', '3'), earlier), nodeRelease(entry('Completed', '4.18.3', '3'), earlier)],
    [earlier.image, release('4.18.3')],
  );
});

test('pools and classes go where their selector says, a default class merges over ours, and other documents stay out', () => {
  const lender = {
    apiVersion: 'hypershift.openshift.io/v1beta1',
    kind: 'NodePool',
    metadata: { name: 'w', namespace: 'clusters' },
    spec: { clusterName: 'a', platform: { aws: { instanceProfile: 'lent' } } },
  };
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' }, stringData: { key: 'hunter2' } };
  const own = { ...nodeClass('default', picking('ring=canary')), spec: { role: 'nodes', tags: { a: 'b' } } };
  const tree = render(
    fleet(),
    hostedCluster('a'),
    hostedCluster('b', { metadata: { labels: { ring: 'canary' } } }),
    nodePool('all'),
    nodePool('some', picking('ring in (canary)')),
    own,
    lender,
    secret,
  );
  const [a, b] = ['/a/guest/node', '/b/guest/node'].map((part) => objectsIn(tree, part));
  assert.equal(
    [titles(a), titles(b)],
    [
      ['EC2NodeClass default', 'NodePool all'],
      ['EC2NodeClass default', 'NodePool all', 'NodePool some'],
    ],
  );
  assert.equal(
    [a[0].spec.instanceProfile, b[0].spec.instanceProfile, b[0].spec.role, b[0].spec.blockDeviceMappings.length],
    ['lent', undefined, 'nodes', 1],
  );
  assert.not.match(JSON.stringify(tree), 'hunter2');
});

test('a long name is shortened with a hash, and two long names stay apart', () => {
  const tree = render(
    fleet(),
    ...['a', 'b'].map((end) =>
      hostedCluster('n'.repeat(55) + end, { metadata: { namespace: 'c', annotations: { [ROLE]: arn(end) } } }),
    ),
  );
  const names = objectsIn(tree, 'management/node-pools')
    .filter(({ kind }) => kind === 'NodePool')
    .map(({ metadata }) => metadata.name);
  assert.equal([new Set(names).size, names.map(({ length }) => length)], [2, [63, 63]]);
});

test('the lifecycle object sits over the defaults and under the overrides, and alone brings a standalone cluster in', () => {
  const base = [
    fleet(
      { karpenter: { logLevel: 'error' } },
      { overrides: [{ match: { name: 'b' }, settings: { karpenter: { logLevel: 'info' } } }] },
    ),
    hostedCluster('a'),
    hostedCluster('b'),
    infrastructure('edge'),
  ];
  assert.equal(idsOf(render(...base)), ['local/clusters/a', 'local/clusters/b']);
  const spec = { logLevel: 'debug', interruptionQueue: '${CLUSTER_NAME}' };
  const tree = render(...base, lifecycle(spec));
  assert.equal(render(...base, lifecycle(spec, { namespace: 'any' })), tree);
  assert.is(idsOf(tree)[2], 'edge/openshift-karpenter/edge');
  assert.equal(
    ['/a/', '/b/', '/edge/'].map((part) => [envOf(tree, part).LOG_LEVEL, envOf(tree, part).INTERRUPTION_QUEUE]),
    [
      ['debug', 'a-x1'],
      ['info', 'b-x1'],
      ['debug', 'edge'],
    ],
  );
  assert.not.match(JSON.stringify(objectsIn(tree, '/edge/')), 'KubeletConfig');
  for (const name of ['hcp-karpenter', 'hcp-karpenter-operator'])
    assert.match(
      JSON.stringify(podOf(tree, '/edge/', name).spec),
      /"karpenter.sh\/nodepool","operator":"DoesNotExist".*"audience":"openshift"/,
    );
});

test("Argo CD's project allows every kind that a cluster's directory holds, and shows pods", () => {
  const tree = render(
    fleet({ karpenter: { replicas: 2 } }, { gitops: { repoURL: 'https://git.example.com/a.git', argocd: {} } }),
    hostedCluster('a'),
    infrastructure('edge'),
    lifecycle(),
  );
  const allowed = (name) => {
    const { spec } = objectsIn(tree, `bootstrap/${name}/`).one('AppProject');
    return [...spec.namespaceResourceWhitelist, ...spec.clusterResourceWhitelist].map(({ kind }) => kind).sort();
  };
  const held = (part) => [...new Set(objectsIn(tree, part).map(({ kind }) => kind))].sort();
  assert.equal(allowed('local'), [...held('/a/management/'), 'Pod', 'ReplicaSet'].sort());
  assert.equal(
    allowed('edge'),
    [...held('/edge/management/'), 'NodePool', 'Pod', 'ReplicaSet', 'ValidatingWebhookConfiguration'].sort(),
  );
});

test('a guest bundle over the size of a ConfigMap is refused, with the cluster and the limit', () => {
  const large = (name) =>
    nodePool(name, { spec: { template: { metadata: { annotations: { note: 'x'.repeat(200_000) } } } } });
  assert.throws(
    () => render(fleet(), hostedCluster('a'), ...['a', 'b', 'c', 'd', 'e'].map(large)),
    /clusters\/a take \d+ bytes.*1 MiB/,
  );
});

test('the example fleet renders to the committed dist/', () => {
  assert.equal(renderDir(join(ROOT, 'examples/fleet')), readTree(join(ROOT, 'dist')));
});

test('the sample fleet renders', ['upstream'], () => {
  assert.equal(idsOf(renderDir(join(SHARED, 'samples/fleet'))), ['local/clusters/payments', 'local/clusters/search']);
});

const rulesIn = (tree, path) => objectsIn(tree, path).one('ClusterRole', 'hcp-karpenter').rules;

test('only a Karpenter that heeds resource claims may read them', () => {
  const overrides = [{ match: { name: 'b' }, settings: { karpenter: { settings: { ignoreDRARequests: false } } } }];
  const tree = render(fleet({}, { overrides }), hostedCluster('a'), hostedCluster('b'));
  const reads = (name) =>
    rulesIn(tree, `/${name}/guest/access`).find(({ apiGroups }) => apiGroups[0] === 'resource.k8s.io')?.resources;
  assert.equal([reads('a'), reads('b')], [undefined, ['resourceclaims', 'resourceslices', 'deviceclasses']]);
});

test("1.15 gets its gates, settings and rights on OpenShift 5.1, with the user's CRD files", () => {
  const karpenter = {
    version: '1.15.0',
    crdDir: 'crds',
    featureGates: { podDeletionCostManagement: true, rebootForRepair: true },
    settings: { legacyNodeRepair: true },
  };
  const dir = fleetDir(fleet({ karpenter }), hostedCluster('a', { spec: { release: { image: release('5.1.0') } } }));
  // Any CRD files will do, since only the release's number decides the rest.
  writeFiles(
    { 'crds/all.yaml': render(fleet(), hostedCluster('a'))['clusters/local/clusters/a/guest/crds.yaml'] },
    dir,
  );
  const tree = renderDir(dir);
  const { env } = objectsIn(tree, 'management/karpenter').one('Deployment').spec.template.spec.containers[0];
  assert.equal(problemsOf(dir), []);
  assert.equal(
    ['FEATURE_GATES', 'AWS_FEATURE_GATES', 'LEGACY_NODE_REPAIR'].map(
      (wanted) => env.find(({ name }) => name === wanted)?.value,
    ),
    ['PodDeletionCostManagement=true', 'RebootForRepair=true', 'true'],
  );
  assert.ok(
    rulesIn(tree, 'guest/access').some(({ resources, verbs }) => resources.includes('pods') && verbs.includes('patch')),
  );
});

test("karpenter.crdDir takes a release's own files, less the webhook and old versions", ['upstream'], () => {
  const dir = fleetDir(
    fleet({ karpenter: { version: '1.0.14', crdDir: 'crds' } }),
    hostedCluster('a'),
    nodePool('general'),
    nodeClass('other'),
  );
  cpSync(join(SHARED, 'upstream/karpenter/1.0.7'), join(dir, 'crds'), { recursive: true });
  const crds = objectsIn(renderDir(dir), 'guest/crds');
  assert.equal(
    crds.map(({ spec }) => [spec.conversion, spec.versions.map(({ name }) => name)]),
    Array(3).fill([undefined, ['v1']]),
  );
});

test.run();
