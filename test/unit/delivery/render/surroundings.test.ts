// What the systems around us need of the rendered objects.
import { evaluate } from '@marcbachmann/cel-js';
import * as assert from 'uvu/assert';
import { formatMarkdown } from '../../../../delivery/plan/comment.ts';
import { formatText } from '../../../../delivery/plan/diff-format.ts';
import { synthFleet } from '../../../../delivery/publish/library.ts';
import { workerSettings } from '../../../../sync/standalone/machine-sets.ts';
import { scratch } from '../../../rig/process.ts';
import { diffOf } from '../../../support/branch.ts';
import {
  fleet,
  fleetDir,
  hostedCluster,
  infrastructure,
  lifecycle,
  manyClusters,
  objectsIn,
  readTree,
  release,
} from '../../../support/fleet.ts';
import { PaperRollout } from '../../../support/paper-rollout.ts';
import { problemsOf, render, withoutLedger } from '../../../support/render.ts';
import { suite } from '../../../support/suite.ts';

const test = suite('rendering for the real systems');
const a = hostedCluster('a');
const edge = [infrastructure('edge'), lifecycle()];
const podsOf = (tree) =>
  objectsIn(tree, '/management/')
    .filter(({ kind }) => kind === 'Deployment')
    .map(({ spec }) => spec.template.spec);
const withGitOps = (gitops, ...clusters) => [
  fleet({}, { gitops: { repoURL: 'git@git.example.com:platform/fleet.git', ...gitops } }),
  ...clusters,
];
const warnings = (...documents) => problemsOf(fleetDir(...documents)).map(({ field }) => field);

test('our Deployments do not count toward Degraded, and the pods and not the accounts name the pull secret', () => {
  const tree = render(fleet({ runAsUser: 1234 }), a);
  assert.not.match(JSON.stringify(objectsIn(tree, '/management/')), 'hypershift.openshift.io/managed-by');
  assert.equal(
    objectsIn(tree, '/management/').flatMap(({ imagePullSecrets = [] }) => imagePullSecrets),
    [],
  );
  for (const { imagePullSecrets, securityContext } of podsOf(tree))
    assert.equal(
      [imagePullSecrets, securityContext.runAsUser, securityContext.fsGroup],
      [[{ name: 'pull-secret' }], 1234, 1234],
    );
});

test("the alerts are in the cluster's own namespace, or in the bootstrap, and never in both", () => {
  const places = (settings) =>
    objectsIn(render(fleet(settings), a), '').flatMap(({ kind, metadata }) =>
      kind === 'PrometheusRule' ? metadata.namespace : [],
    );
  assert.equal(
    [places({}), places({ alerts: 'fleet' }), places({ monitoring: false })],
    [['clusters-a'], ['hypershift'], []],
  );
});

test("both pods get the cluster's service endpoints, and behind a proxy its CA", () => {
  const serviceEndpoints = [
    { name: 'ec2', url: 'https://ec2.internal.example.com' },
    { name: 's3', url: 'https://s3.internal.example.com' },
  ];
  const cluster = hostedCluster('a', {
    spec: { platform: { aws: { serviceEndpoints } }, configuration: { proxy: { trustedCA: { name: 'proxy-ca' } } } },
  });
  for (const { containers, volumes } of podsOf(
    render(fleet({ proxy: { httpsProxy: 'http://proxy.example.com' } }), cluster),
  )) {
    const env = Object.fromEntries(containers[0].env.map(({ name, value }) => [name, value]));
    const { mountPath } = containers[0].volumeMounts.find(({ name }) => name === 'trusted-ca');
    assert.equal(
      [
        Object.keys(env).filter((name) => name.includes('ENDPOINT_URL')),
        env.SSL_CERT_DIR,
        env.NODE_EXTRA_CA_CERTS,
        volumes.find(({ configMap }) => configMap).configMap.name,
      ],
      [['AWS_ENDPOINT_URL_EC2'], mountPath, `${mountPath}/ca-bundle.crt`, 'proxy-ca'],
    );
  }
  assert.equal(warnings(fleet({ allow: ['ended-release'], karpenter: { version: '1.0.7' } }), cluster), [
    'spec.defaults.karpenter.version',
  ]);
});

test('a cluster before 4.17 gets a warning, and without admission policies a standalone one drains by a webhook', () => {
  const old = hostedCluster('a', { spec: { release: { image: release('4.16.9') } } });
  assert.equal(
    [warnings(fleet(), old), warnings(fleet({ admissionPolicies: false }), old)],
    [['spec.defaults.admissionPolicies'], []],
  );
  const admission = (state) =>
    objectsIn(render(fleet({ admissionPolicies: false, state }), old, ...edge), '').flatMap(({ kind }) =>
      kind.startsWith('Validating') ? kind : [],
    );
  assert.equal([admission('active'), admission('draining')], [[], ['ValidatingWebhookConfiguration']]);
});

test("a standalone cluster's AMI can be pinned, and then no MachineSet changes it", async () => {
  const pinned = fleet({ nodes: { amis: { amd64: 'ami-0123456789abcdef0' } } });
  assert.equal([warnings(fleet(), ...edge), warnings(pinned, ...edge)], [['spec.defaults.nodes.amis'], []]);
  const { platform } = JSON.parse(objectsIn(render(pinned, ...edge), 'operator').one('ConfigMap').data['config.json']);
  const sets = ['ami-01', 'ami-02'].map((id) => ({
    metadata: { name: id },
    worker: true,
    ami: { id },
    userDataSecret: { name: 'data' },
  }));
  assert.equal(workerSettings(sets, platform).amis, { amd64: 'ami-0123456789abcdef0' });
  assert.is((await diffOf(render(fleet(), ...edge), fleetDir(pinned, ...edge))).nodeImpacts[0].field, 'nodes.amis');
});

test("Argo CD's options reach its Applications, and a user's text is no template", () => {
  const argocd = {
    project: 'platform',
    destination: { name: 'hub-${MANAGEMENT_CLUSTER}' },
    labels: { team: 'a' },
    annotations: { note: '{{ .x }}' },
    autoSync: false,
  };
  const objects = objectsIn(render(...withGitOps({ argocd }, a)), '/argocd/');
  const { metadata, spec } = objects.one('ApplicationSet').spec.template;
  assert.equal(
    [
      objects.length,
      spec.project,
      spec.destination.name,
      spec.syncPolicy.automated,
      metadata.labels.team,
      metadata.annotations.note,
    ],
    [1, 'platform', 'hub-local', undefined, 'a', '{{ "{{" }} .x }}'],
  );
});

test('the project keeps a namespace after its last cluster, on a branch and on disk', async () => {
  const other = hostedCluster('b', { metadata: { namespace: 'team' } });
  const [before, after] = [[a, other], [a]].map((clusters) => withGitOps({ argocd: {} }, ...clusters));
  const rollout = new PaperRollout(before).aim(after);
  rollout.job.allowRemove = ({ id }) => id === 'team/b';
  await rollout.run();
  const out = scratch();
  for (const documents of [before, after, after]) synthFleet(fleetDir(...documents), { out });
  assert.equal(withoutLedger(rollout.files), readTree(out));
  assert.equal(
    objectsIn(rollout.files, 'app-project')[0].spec.destinations.map(({ namespace }) => namespace),
    ['clusters', 'clusters-*', 'team', 'team-*'],
  );
});

test('a management cluster with too many clusters for one Flux source is told how many it needs', () => {
  const found = (flux) =>
    problemsOf(fleetDir(...withGitOps({ flux }, ...manyClusters(201)))).map(({ message }) => message);
  assert.match(found({}).join(), 'Set this to 3');
  assert.equal(found({ sources: 3 }), []);
});

test("Flux's options reach its objects, and its health check follows Ready", () => {
  const objects = objectsIn(
    render(...withGitOps({ flux: { interval: '1h', serviceAccountName: 'fleet', verify: { secretRef: 'keys' } } }, a)),
    '/flux/',
  );
  const { url, verify } = objects.one('GitRepository').spec;
  const {
    interval,
    serviceAccountName,
    healthChecks,
    healthCheckExprs: [{ current, failed }],
  } = objects.one('Kustomization').spec;
  assert.equal(
    [url, verify.secretRef.name, interval, serviceAccountName, healthChecks[0].namespace],
    ['ssh://git@git.example.com/platform/fleet.git', 'keys', '1h', 'fleet', 'clusters-a'],
  );
  const health = (ready, reason) =>
    [current, failed].map((expression) => evaluate(expression, { data: { ready, reason } }));
  assert.equal(
    [health('True', 'Ready'), health('False', 'LeaseStale'), health('Unknown', 'Starting'), health('False', 'Drained')],
    [
      [true, false],
      [false, true],
      [false, false],
      [true, false],
    ],
  );
});

test('diff says first that the branch does not exist', async () => {
  const report = { missingBranch: 'rendred', ...(await diffOf({}, fleetDir(fleet(), a))) };
  for (const text of [formatText(report, false), formatMarkdown(report)])
    assert.equal([/^The branch `?rendred`? does not exist/.test(text), text.includes('No nodes')], [true, false]);
});

test.run();
