// A fleet as people really save it gives the same bytes as a clean one, and a user's text stays text.
import { posix } from 'node:path';
import fc from 'fast-check';
import * as assert from 'uvu/assert';
import { seconds } from '../../../cli/program.ts';
import { loadFleet } from '../../../inventory/fleet.ts';
import {
  ACCOUNT,
  fleet,
  fleetDir,
  hostedCluster,
  nodePool,
  objectsIn,
  ROLE,
  writeFiles,
  yaml,
} from '../../support/fleet.ts';
import { anyText, checkProperty } from '../../support/properties.ts';
import { problemsOf, render, renderDir } from '../../support/render.ts';
import { suite } from '../../support/suite.ts';

const test = suite('forms of input');
const documents = [
  fleet({}, { gitops: { repoURL: 'https://git.example.com/a.git', argocd: {}, flux: {} } }),
  hostedCluster('a'),
  hostedCluster('b'),
  nodePool('p', { metadata: { annotations: { note: 'naïve\nlines\n' } } }),
];
const [text, clean] = [yaml(...documents), render(...documents)];
const utf16 = (value) => Buffer.from(value, 'utf16le');
const junk = 'not: [yaml';
const anchored = yaml(documents[0], documents[3], { kind: 'List', items: [documents[1]] })
  .replace('- apiVersion: hyper', '- &first\n    apiVersion: hyper')
  .replace(/ {4}spec:\n {6}infraID/, '    spec: &spec\n      infraID');

const FORMS = {
  'a byte order mark': { 'fleet.yaml': `\ufeff${text}` },
  'UTF-16, little-endian': { 'fleet.yaml': utf16(`\ufeff${text}`) },
  'UTF-16, big-endian': { 'fleet.yaml': utf16(`\ufeff${text}`).swap16() },
  CRLF: { 'fleet.yaml': text.replaceAll('\n', '\r\n') },
  'empty documents, and a file of comments,': {
    'fleet.yaml': `---\n# nothing\n---\n${text}---\n`,
    'comment.yml': '# only\n',
  },
  'a List': { 'fleet.yaml': yaml({ apiVersion: 'v1', kind: 'List', items: documents }) },
  'JSON, with tabs and upper-case extensions': Object.fromEntries(
    documents.map((each, i) => [
      `deep/${i}/file.${['JSON', 'json', 'YAML', 'Yml'][i]}`,
      JSON.stringify(each, null, '\t'),
    ]),
  ),
  'anchors and merge keys': {
    'fleet.yaml': `${anchored}  - <<: *first\n    metadata: ${JSON.stringify(documents[2].metadata)}\n    spec: {<<: *spec, infraID: b-x1}\n`,
  },
  'directories of other tools': {
    'fleet.yaml': text,
    '.git/a.yaml': junk,
    '.github/workflows/a.yml': junk,
    'node_modules/a/b.json': junk,
    'package.json': '{"name":"fleet"}',
    'README.md': junk,
  },
  'its own output inside it': {
    'fleet.yaml': text,
    ...Object.fromEntries(Object.entries(clean).map(([path, content]) => [`dist/${path}`, content])),
  },
};

for (const [name, files] of Object.entries(FORMS))
  test(`${name} gives the same bytes`, () => assert.equal(renderDir(writeFiles(files)), clean));

test('UTF-16 without a byte order mark is refused with its cause', () => {
  for (const bytes of [utf16(yaml(fleet())), utf16(yaml(fleet())).swap16(), utf16(text)])
    assert.match(problemsOf(writeFiles({ 'fleet.yaml': bytes }))[0].message, /UTF-16 with(out)? a byte order mark/);
});

test('every setting in seconds also takes a duration', () => {
  const written = (hour, minutes) => {
    const teardown = { gracefulSeconds: hour, deadlineSeconds: hour, retireSeconds: hour };
    const spec = {
      gitops: { repoURL: 'https://git.example.com/a.git', argocd: { retrySeconds: minutes } },
      rollout: { soakSeconds: minutes, timeoutSeconds: hour },
    };
    const dir = fleetDir(fleet({ teardown, rotation: { maxWaitSeconds: minutes } }, spec), hostedCluster('a'));
    return [renderDir(dir), loadFleet(dir).rollout];
  };
  assert.equal(written('48h', '10m'), written(172_800, 600));
  assert.match(problemsOf(fleetDir(fleet({ teardown: { retireSeconds: 'soon' } })))[0].message, 'such as 10m');
  assert.equal(['90', '1h30m'].map(seconds), [90, 5400]);
});

test('a quantity may be written with a decimal point', () => {
  const withCpu = (one, half) => {
    const settings = {
      karpenter: { resources: { requests: { cpu: 'ONE' } } },
      nodes: { kubelet: { systemReserved: { cpu: 'HALF' } } },
    };
    const pools = [
      nodePool('p', { spec: { limits: { cpu: 'ONE' } } }),
      nodePool('q', { spec: { limits: { cpu: 'HALF' } } }),
    ];
    const source = yaml(fleet(settings), hostedCluster('a'), ...pools);
    return renderDir(writeFiles({ 'fleet.yaml': source.replaceAll('ONE', one).replaceAll('HALF', half) }));
  };
  assert.equal(withCpu('1.0', '0.50'), withCpu('1', '"0.5"'));
});

test('a number where a duration or a version belongs gets the form to write, and not the advice to add quotes', () => {
  const messages = [
    [fleet({ karpenter: { settings: { batchMaxDuration: 10 } } })],
    [fleet({ karpenter: { version: 1.14 } })],
    [fleet(), nodePool('p', { spec: { template: { spec: { expireAfter: 720 } } } })],
  ].map((own) => problemsOf(fleetDir(hostedCluster('a'), ...own)).map(({ message }) => message));
  assert.equal(
    messages.map((own) => own.length),
    [1, 1, 1],
  );
  assert.match(messages.join(), /such as 10s.*such as 1\.14\.1.*must match the pattern/);
});

test('an error in the Fleet brings none about pools and selectors', () => {
  const arm = {
    template: { spec: { requirements: [{ key: 'kubernetes.io/arch', operator: 'In', values: ['arm64'] }] } },
  };
  const dir = fleetDir(
    fleet({ nodes: { architectures: ['arm64'] }, monitorin: true }),
    hostedCluster('a'),
    nodePool('p', { spec: arm }),
  );
  assert.equal(
    problemsOf(dir).map(({ field }) => field),
    ['spec.defaults.monitorin'],
  );
});

test('a patch that makes a pool invalid is blamed, also where it changes another field than the faulty one', () => {
  const taint = { key: 'a', effect: 'NoSchedule' };
  const patches = [
    { target: { kind: 'NodePool' }, merge: { spec: { template: { spec: { taints: [taint] } } } } },
    { target: { kind: 'NodePool' }, merge: { spec: { weight: 3 } } },
  ];
  const pool = nodePool('p', { spec: { template: { spec: { startupTaints: [taint] } } } });
  assert.equal(
    problemsOf(fleetDir(fleet({ patches }), hostedCluster('a'), pool)).map(({ field }) => field),
    ['spec.defaults.patches[0]'],
  );
});

test('two clusters that share a role are refused', () => {
  const sharing = (role) =>
    problemsOf(
      fleetDir(fleet({ karpenter: { roleARN: `arn:aws:iam::${ACCOUNT}:role/${role}` } }), ...documents.slice(1)),
    );
  assert.equal([sharing('karpenter').map(({ severity }) => severity), sharing('${CLUSTER_NAME}')], [['error'], []]);
});

test('the order of documents, files and keys changes nothing', () => {
  const shuffled = (value, rank) =>
    value?.constructor === Object
      ? Object.fromEntries(
          Object.entries(value)
            .map(([key, each]) => [key, shuffled(each, rank)])
            .sort(([x], [y]) => rank(x) - rank(y)),
        )
      : value;
  checkProperty(
    25,
    fc.shuffledSubarray(documents, { minLength: documents.length }),
    fc.func(fc.nat()),
    (order, rank) => {
      assert.equal(
        renderDir(
          writeFiles(
            Object.fromEntries(order.map((each, i) => [`${rank(i) % 3}/${i}.yaml`, yaml(shuffled(each, rank))])),
          ),
        ),
        clean,
      );
    },
  );
});

test("a change to one cluster changes only that cluster's files", () => {
  checkProperty(15, fc.constantFrom('eu-west-1', 'ap-south-2'), anyText, (region, value) => {
    const tree = render(
      ...documents.with(
        2,
        hostedCluster('b', { spec: { platform: { aws: { region, resourceTags: [{ key: 'k', value }] } } } }),
      ),
    );
    const changed = Object.keys({ ...tree, ...clean }).filter((path) => tree[path] !== clean[path]);
    assert.ok(changed.length && changed.every((path) => path.startsWith('clusters/local/clusters/b/')));
  });
});

test('a tag reaches the class as it was written', () => {
  checkProperty(60, anyText, (value) => {
    const cluster = hostedCluster('a', { spec: { platform: { aws: { resourceTags: [{ key: 'k', value }] } } } });
    const tree = renderDir(writeFiles({ 'fleet.json': JSON.stringify([fleet(), cluster]) }));
    assert.is(objectsIn(tree, 'node-classes').one('EC2NodeClass').spec.tags.k, value);
  });
});

test('a name is refused, or gives plain paths inside its own directory', () => {
  const part = fc.oneof(
    { weight: 3, arbitrary: fc.stringMatching(/^[a-z]{1,5}$/) },
    fc.string({ unit: fc.constantFrom('a', '.', '..', '/', '\\', '\0', '\n', '-', '.git', '*'), maxLength: 4 }),
  );
  const outcomes = new Set();
  checkProperty(150, part, part, part, (name, namespace, managementCluster) => {
    const cluster = hostedCluster('a', {
      metadata: { name, namespace, annotations: { [ROLE]: 'arn:aws:iam::111122223333:role/a' } },
    });
    const dir = fleetDir(fleet({ managementCluster }, { gitops: documents[0].spec.gitops }), cluster);
    const refused = problemsOf(dir).length > 0;
    outcomes.add(refused);
    for (const path of refused ? [] : Object.keys(renderDir(dir))) {
      assert.is(posix.normalize(path), path);
      assert.match(path, /^(clusters|bootstrap)(\/[a-z0-9][a-z0-9.-]*)+$/);
    }
  });
  assert.is(outcomes.size, 2);
});

test.run();
