import * as assert from 'uvu/assert';
import { diffOf } from '../../../support/branch.ts';
import { fleet, fleetDir, hostedCluster, merged, nodePool, objectsIn } from '../../../support/fleet.ts';
import { problemsOf, renderDir } from '../../../support/render.ts';
import { suite } from '../../../support/suite.ts';

const test = suite('patches');
const [a, b] = [hostedCluster('a', { metadata: { labels: { tier: 'gold' } } }), hostedCluster('b')];
const POOL = { group: 'karpenter.sh', kind: 'NodePool', name: 'general' };
const KARPENTER = { kind: 'Deployment', name: 'hcp-karpenter' };
const GITOPS = { repoURL: 'https://git.example.com/fleet.git', argocd: {}, flux: {} };
const forGold = (...patches) => ({
  overrides: [{ match: { selector: 'tier in (gold, silver)' }, settings: { patches } }],
});
const dirOf = (defaults, spec) => fleetDir(fleet(defaults, spec), a, b, nodePool('general'));
const podOf = (...containers) => ({ spec: { template: { spec: { containers } } } });

function errorsOf(...patches) {
  try {
    renderDir(dirOf({ patches }));
    return [];
  } catch (error) {
    return error.problems.filter(({ severity }) => severity === 'error');
  }
}

test('copies that keep doubling an object are refused, in one patch or over many', () => {
  const copies = Array.from({ length: 26 }, (_, i) => ({ op: 'copy', from: '/spec', path: `/spec/copy${i}` }));
  const target = { kind: 'Deployment' };
  for (const patches of [[{ target, json: copies }], copies.map((copy) => ({ target, json: [copy] }))])
    assert.match(errorsOf(...patches)[0].message, 'limit of 1 MiB');
});

test("they accumulate through the layers, and one cluster's never shows in another's output", () => {
  const everywhere = [{ target: POOL, merge: { spec: { weight: 5, limits: { cpu: '100' } } } }];
  const gold = forGold(
    { target: POOL, merge: { spec: { limits: { cpu: '800' } } } },
    { target: { kind: 'ClusterRole' }, json: [{ op: 'add', path: '/metadata/labels/of', value: '${CLUSTER_NAME}' }] },
    { target: { kind: 'CustomResourceDefinition' }, merge: { metadata: { labels: { of: 'gold' } } } },
  );
  const tree = renderDir(dirOf({ patches: everywhere }, gold));
  const { weight, limits } = objectsIn(tree, '/a/guest/').one('NodePool').spec;
  assert.equal(
    [weight, limits, objectsIn(tree, '/a/guest/').one('ClusterRole').metadata.labels.of],
    [5, { cpu: '800' }, 'a-x1'],
  );
  const ofB = (files) => Object.entries(files).filter(([path]) => path.includes('/b/'));
  assert.equal(ofB(tree), ofB(renderDir(dirOf({ patches: everywhere }))));
});

test('containers, env and volumes match by name, null removes a field, and $patch an item', () => {
  const env = [
    { name: 'LOG_LEVEL', value: 'debug' },
    { name: 'NEW', value: '1' },
    { name: 'AWS_SDK_LOAD_CONFIG', $patch: 'delete' },
  ];
  const merge = merged(podOf({ name: 'karpenter', env, startupProbe: null }, { name: 'proxy', image: 'proxy:1' }), {
    spec: { template: { spec: { volumes: [{ name: 'tmp', emptyDir: { sizeLimit: '1Gi' } }] } } },
  });
  const podIn = (tree) => objectsIn(tree, '/a/management/').one('Deployment', 'hcp-karpenter').spec.template.spec;
  const before = podIn(renderDir(dirOf()));
  const {
    containers: [main, proxy],
    volumes,
  } = podIn(renderDir(dirOf({ patches: [{ target: KARPENTER, merge }] })));
  const values = Object.fromEntries(main.env.map(({ name, value }) => [name, value]));
  assert.equal([main.image, main.startupProbe, proxy.image], [before.containers[0].image, undefined, 'proxy:1']);
  assert.equal(
    [values.LOG_LEVEL, values.NEW, values.AWS_SDK_LOAD_CONFIG, values.CLUSTER_NAME],
    ['debug', '1', undefined, 'a-x1'],
  );
  assert.equal(volumes, before.volumes.with(-1, { name: 'tmp', emptyDir: { sizeLimit: '1Gi' } }));
});

const REFUSED = {
  'matches nothing': [{ target: { kind: 'Deployment', name: 'karpenter' }, merge: { spec: {} } }, /matches no object/],
  'selects no label': [{ target: { ...POOL, labelSelector: 'a=b' }, merge: { spec: {} } }, /matches no object/],
  'changes a name': [{ target: POOL, merge: { metadata: { name: 'other' } } }, /metadata.name/],
  'removes the object': [{ target: KARPENTER, merge: { $patch: 'delete' } }, /cannot be removed/],
  'changes a selector': [
    { target: KARPENTER, merge: { spec: { selector: { matchLabels: { a: 'b' } } } } },
    /spec.selector/,
  ],
  'drops the labels that it picks': [
    { target: KARPENTER, json: [{ op: 'remove', path: '/spec/template/metadata/labels' }] },
    /selector is immutable/,
  ],
  "changes the agent's config": [
    { target: { kind: 'ConfigMap', name: 'hcp-karpenter-operator' }, merge: { data: { 'config.json': '{}' } } },
    /agent's config/,
  ],
  "sets a field of the agent's": [
    { target: { kind: 'EC2NodeClass' }, merge: { spec: { userData: 'x' } } },
    /spec.userData/,
  ],
  'sets the replicas': [{ target: KARPENTER, merge: { spec: { replicas: 2 } } }, /karpenter.replicas/],
  "changes Karpenter's cluster": [
    { target: KARPENTER, merge: podOf({ name: 'karpenter', env: [{ name: 'CLUSTER_NAME', value: 'x' }] }) },
    /CLUSTER_NAME/,
  ],
  'has a path that is not there': [
    { target: POOL, json: [{ op: 'replace', path: '/spec/limits/cpu', value: 1 }] },
    /fails on NodePool general.*\/spec\/limits\/cpu/,
  ],
  'has an item without its key': [{ target: KARPENTER, merge: podOf({ image: 'x' }) }, /needs its name/],
  'makes a label a number': [
    { target: KARPENTER, merge: { metadata: { labels: { cost: 7 } } } },
    /metadata.labels.cost/,
  ],
  "breaks a pool's schema": [
    { target: POOL, merge: { spec: { wieght: 1 } } },
    /After this patch, spec.wieght of NodePool general.*weight/,
  ],
  'makes the built-in class unusable': [
    { target: { kind: 'EC2NodeClass' }, merge: { spec: { instanceProfile: null } } },
    /role or instanceProfile/,
  ],
  'has both forms': [{ target: POOL, merge: {}, json: [{ op: 'remove', path: '/a' }] }, /either merge or json/],
};

for (const [name, [patch, pattern]] of Object.entries(REFUSED))
  test(`one that ${name} is one error, at its line`, () => {
    const errors = errorsOf(patch);
    assert.equal(
      errors.map(({ file, line, field }) => [file, line > 1, field]),
      [['fleet.yaml', true, 'spec.defaults.patches[0]']],
    );
    assert.match(errors[0].message, pattern);
  });

test('a patch can complete a document that would not do alone', () => {
  const pool = nodePool('general', { spec: { limits: { cpu: '${LIMIT}' } } });
  const patches = [{ target: POOL, merge: { spec: { limits: { cpu: '8' } } } }];
  assert.equal(problemsOf(fleetDir(fleet({ patches }), a, pool)), []);
});

test('diff sees the result', async () => {
  const patch = { target: POOL, merge: { spec: { template: { spec: { expireAfter: '1h' } } } } };
  const { nodeImpacts } = await diffOf(renderDir(dirOf()), dirOf({}, forGold(patch)));
  assert.equal(
    nodeImpacts.map(({ clusters, nodes, pools }) => [clusters, nodes, pools]),
    [[['clusters/a'], 'replaced', ['general']]],
  );
});

test("gitops.patches reach the bootstrap and each cluster's Kustomization, and have to match too", () => {
  const patches = [
    { target: { kind: 'AppProject' }, merge: { spec: { description: 'Ours' } } },
    { target: { kind: 'Kustomization' }, merge: { spec: { interval: '7m' } } },
  ];
  const objects = objectsIn(renderDir(dirOf({}, { gitops: { ...GITOPS, patches } })), 'bootstrap/');
  assert.equal(
    [objects.one('AppProject').spec.description, objects.one('Kustomization').spec.interval],
    ['Ours', '7m'],
  );
  assert.throws(
    () => renderDir(dirOf({}, { gitops: { ...GITOPS, flux: undefined, patches } })),
    /gitops.patches\[1\]\n.*matches no object/,
  );
});

test.run();
