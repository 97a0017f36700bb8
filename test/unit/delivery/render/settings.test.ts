// The settings that fit a cluster to a platform team's rules, and `explain`.
import * as assert from 'uvu/assert';
import { explainCluster } from '../../../../inventory/explain.ts';
import { resolveFleet } from '../../../../inventory/resolve.ts';
import { patchTargets } from '../../../../delivery/render/fleet.ts';
import { kustomized } from '../../../support/cluster.ts';
import {
  ACCOUNT,
  fleet,
  fleetDir,
  hostedCluster,
  nodePool,
  picking,
  ROLE,
  writeFiles,
  yaml,
} from '../../../support/fleet.ts';
import { problemsOf, render } from '../../../support/render.ts';
import { suite } from '../../../support/suite.ts';

const test = suite("a platform team's settings");
const DIR = 'clusters/local/clusters/a';
const built = (settings) => kustomized(render(fleet(settings), hostedCluster('a')), DIR);
const podsIn = (objects) => objects.filter(({ kind }) => kind === 'Deployment').map(({ spec }) => spec.template);
const envOf = ({ spec }) => Object.fromEntries(spec.containers[0].env.map(({ name, value }) => [name, value]));
const messages = (settings) =>
  problemsOf(fleetDir(fleet(settings), hostedCluster('a')))
    .map(({ message }) => message)
    .join();

test('labels and annotations reach every management object and pod, and no selector', () => {
  const objects = built({ labels: { cost: '2026-1-5', constructor: 'a' }, annotations: { owner: 'us' } });
  for (const { metadata } of [...objects, ...podsIn(objects)])
    assert.equal(
      [metadata.labels.cost, metadata.labels.constructor, metadata.annotations.owner],
      ['2026-1-5', 'a', 'us'],
      metadata.name,
    );
  const selectors = (all) => all.map(({ spec }) => spec?.selector);
  assert.equal(selectors(objects), selectors(built()));
  assert.match(messages({ labels: { 'app.kubernetes.io/name': 'mine' } }), 'Use other keys');
});

test("pull secrets go on the pods, beside the control plane's own", () => {
  for (const { spec } of podsIn(built({ imagePullSecrets: ['mirror', { name: 'other' }] })))
    assert.equal(
      spec.imagePullSecrets.map(({ name }) => name),
      ['mirror', 'other', 'pull-secret'],
    );
});

test("the agent's resources and log level, and Karpenter's settings and variables", () => {
  const karpenter = {
    env: [{ name: 'GOGC', value: 50 }],
    settings: { batchMaxDuration: '30s', vmMemoryOverheadPercent: 0.05, reservedENIs: '1', isolatedVPC: false },
  };
  const [agent, controller] = podsIn(
    built({ karpenter, agent: { logLevel: 'warn', resources: { limits: { memory: '300Mi' } } } }),
  );
  assert.equal(
    [agent.spec.containers[0].resources, envOf(agent).LOG_LEVEL],
    [{ limits: { memory: '300Mi' }, requests: { cpu: '10m', memory: '64Mi' } }, 'warn'],
  );
  const { GOGC, BATCH_MAX_DURATION, VM_MEMORY_OVERHEAD_PERCENT, RESERVED_ENIS, ISOLATED_VPC } = envOf(controller);
  assert.equal(
    [GOGC, BATCH_MAX_DURATION, VM_MEMORY_OVERHEAD_PERCENT, RESERVED_ENIS, ISOLATED_VPC],
    ['50', '30s', '0.05', '1', 'false'],
  );
});

test('those that cannot work say what to write', () => {
  const cases = [
    [{ version: '1.0.7', settings: { preferencePolicy: 'Ignore' } }, 'Karpenter 1.0.7 has no such setting'],
    [{ settings: { batchMaxDurtion: '1s' } }, 'Did you mean batchMaxDuration'],
    [{ settings: { vmMemoryOverheadPercent: 7.5 } }, '0.075'],
    [{ settings: { interruptionQueue: 'a' } }, 'karpenter.interruptionQueue'],
    [{ env: { CLUSTER_NAME: 'a' } }, 'hcp-karpenter sets this variable'],
    [{ env: [{ name: 'AWS_REGION', value: 'a' }] }, 'hcp-karpenter sets this variable'],
    [{ roleARN: null }, 'enabled: false'],
  ];
  for (const [karpenter, remedy] of cases) assert.match(messages({ karpenter }), remedy);
});

test('several replicas are spread, and have a disruption budget', () => {
  const objects = built({ karpenter: { replicas: 2 } });
  const { spec } = objects.find(({ kind, metadata }) => kind === 'Deployment' && metadata.name === 'hcp-karpenter');
  assert.equal([spec.replicas, spec.template.spec.topologySpreadConstraints[0].labelSelector], [2, spec.selector]);
  assert.equal(objects.find(({ kind }) => kind === 'PodDisruptionBudget').spec, {
    maxUnavailable: 1,
    selector: spec.selector,
  });
});

test('a short name that two management clusters have is an error, and so is one cluster twice', () => {
  const on = (name) =>
    hostedCluster('prod', {
      metadata: {
        annotations: { 'hcp-karpenter.dev/management-cluster': name, [ROLE]: `arn:aws:iam::${ACCOUNT}:role/${name}` },
      },
      spec: { infraID: name },
    });
  const problems = (spec, ...more) =>
    problemsOf(fleetDir(fleet({}, spec), on('east'), on('west'), ...more))
      .map(({ message }) => message)
      .join();
  assert.is(problems({}, nodePool('p', picking('west/clusters/prod'))), '');
  assert.match(problems({}, nodePool('p', picking('clusters/prod'))), 'Write east/clusters/prod or west/clusters/prod');
  assert.match(
    problems({ overrides: [{ match: { names: ['clusters/prod'] }, settings: {} }] }),
    'Write east/clusters/prod',
  );
  assert.match(problems({}, on('east')), 'already describes the cluster');
});

const EXPLAINED = `apiVersion: hcp-karpenter.dev/v1alpha1
kind: Fleet
spec:
  defaults:
    images: { agent: registry.example.com/agent:1 }
    karpenter: { logLevel: error }
  overrides:
    - match: { names: [a] }
      settings:
        karpenter: { logLevel: debug }
        patches:
          - { target: { kind: Deployment }, merge: { spec: { minReadySeconds: 5 } } }
    - match: { selector: "!none", name: b }
      settings: { enabled: false }
    - match: { name: c }
      settings:
        patches:
          - { target: { kind: EC2NodeClass }, merge: { spec: { detailedMonitoring: true } } }
`;

test('explain gives the file and line of each setting, and why each object and patch does or does not reach the cluster', () => {
  const documents = yaml(
    ...['a', 'b', 'c'].map((name) => hostedCluster(name)),
    nodePool('all'),
    nodePool('some', picking('clusters/c')),
  );
  const dir = writeFiles({ 'fleet.yaml': EXPLAINED, 'rest.yaml': documents });
  const { settings, objects, patches } = explainCluster(resolveFleet(dir), 'clusters/a', patchTargets);
  const place = (name) =>
    settings.filter(({ setting }) => setting === name).map(({ value, file, line }) => [value, file, line])[0];
  assert.equal(['karpenter.logLevel', 'state'].map(place), [
    ['debug', 'fleet.yaml', 10],
    ['active', undefined, undefined],
  ]);
  assert.equal(place('karpenter.roleARN').slice(1), ['rest.yaml', 7]);
  assert.equal(
    [...objects, ...patches].map(({ name, reaches, why }) => `${name} ${reaches}: ${why}`),
    [
      'default true: it is built in',
      'all true: it has no selector, so it goes to every cluster',
      'some false: its selector "clusters/c" does not pick the cluster',
      '* true: spec.overrides[0] gives it to the cluster, and it patches Deployment hcp-karpenter-operator, Deployment hcp-karpenter',
      '* false: the match of spec.overrides[2] does not pick the cluster',
    ],
  );
  assert.is(
    explainCluster(resolveFleet(dir), 'local/clusters/b', patchTargets).skipped,
    'its settings have enabled: false',
  );
});

test.run();
