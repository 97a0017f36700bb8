import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { SHARED } from '../../rig/upstream.ts';
import {
  classRef,
  fleet,
  fleetDir,
  hostedCluster,
  infrastructure,
  lifecycle,
  nodeClass,
  nodePool,
  picking,
  release,
  ROLE,
  writeFiles,
  yaml,
} from '../../support/fleet.ts';
import { problemsOf, renderDir } from '../../support/render.ts';
import { suite } from '../../support/suite.ts';

const test = suite('bad input');
const a = hostedCluster('a');
const role = (arn) => hostedCluster('a', { metadata: { annotations: { [ROLE]: arn } } });
const region = (name) => hostedCluster('a', { spec: { platform: { aws: { region: name } } } });
const template = (spec) => nodePool('p', { spec: { template: { spec } } });
const ROLE_FIELD = `metadata.annotations["${ROLE}"]`;

/** [the documents, the field of the one problem, its message, its severity] */
const CASES = {
  'one infraID twice': [
    [fleet(), a, hostedCluster('b', { spec: { infraID: 'a-x1' } })],
    'spec.infraID',
    /clusters\/a .* same infraID/,
  ],
  'one control plane namespace twice': [
    [fleet(), hostedCluster('a-b'), hostedCluster('b', { metadata: { namespace: 'clusters-a' } })],
    'metadata.name',
    /same control plane namespace, clusters-a-b/,
  ],
  'one cluster twice': [[fleet(), a, a], undefined, /already describes/],
  'a malformed ARN': [[fleet(), role('arn:aws:iam::123:role/a')], ROLE_FIELD, /not the ARN of an IAM role/],
  'an ARN with a second line for the AWS config file': [
    [fleet(), role('arn:aws:iam::111122223333:role/a\ncredential_process = sh')],
    ROLE_FIELD,
    /not the ARN/,
  ],
  'an ARN of another partition': [[fleet(), region('cn-north-1')], ROLE_FIELD, /partition aws-cn/],
  'a zone for a region': [[fleet(), region('us-east-1a')], 'spec.platform.aws.region', /not a region/],
  'no infraID': [[fleet(), hostedCluster('a', { spec: { infraID: undefined } })], 'spec.infraID', /required/],
  'a name that leaves its directory': [[fleet(), hostedCluster('../a')], 'metadata.name', /lower-case/],
  'a missing class': [
    [fleet(), a, template({ nodeClassRef: classRef('gpu') })],
    'spec.template.spec.nodeClassRef.name',
    /no EC2NodeClass of this name.*use: default/,
  ],
  'a misspelt setting': [
    [fleet({ karpenter: { loglevel: 'debug' } }), a],
    'spec.defaults.karpenter.loglevel',
    /Did you mean logLevel/,
  ],
  'a misspelt field of a pool': [
    [fleet(), a, template({ expiresAfter: '1h' })],
    'spec.template.spec.expiresAfter',
    /Did you mean expireAfter/,
  ],
  'a misspelt kind': [[fleet(), a, { ...nodePool('p'), kind: 'Nodepool' }], 'kind', /Write NodePool/],
  'a typo in a kind': [[fleet(), { ...a, kind: 'HostedClustr' }], 'kind', /Write HostedCluster/],
  'a kind in full-width letters': [
    [fleet(), a, { ...nodePool('p'), kind: 'ＮｏｄｅＰｏｏｌ' }],
    'kind',
    /Write NodePool/,
  ],
  "a field of a newer Karpenter's": [
    [fleet({ karpenter: { version: '1.9.2' } }), a, nodeClass('c', { spec: { cpuOptions: {} } })],
    'spec.cpuOptions',
    /1.9.2 has no such key/,
  ],
  "a broken rule of Karpenter's": [
    [fleet(), a, nodeClass('c', { spec: { role: 'r' } })],
    'spec',
    /either role or instanceProfile/,
  ],
  "a field of the agent's": [
    [fleet(), a, nodeClass('c', { spec: { userData: 'x' } })],
    'spec.userData',
    /The agent sets userData/,
  ],
  'no agent image': [[fleet({ images: undefined }), a], 'spec.defaults.images.agent', /required/],
  'the token minter without its image': [
    [fleet({ karpenter: { credentials: 'tokenMinter' } }), a],
    'spec.defaults.karpenter.credentials',
    /images.controlPlaneOperator/,
  ],
  'an unknown release of Karpenter': [
    [fleet({ karpenter: { version: '1.15.0' } }), a],
    'spec.defaults.karpenter.version',
    /crdDir/,
  ],
  'a missing crdDir': [
    [fleet({ karpenter: { crdDir: 'none' } }), a],
    'spec.defaults.karpenter.crdDir',
    /no such directory/,
  ],
  'a token in the repository URL': [
    [fleet({}, { gitops: { repoURL: 'https://u:secret@git.example.com/a.git' } }), a],
    'spec.gitops.repoURL',
    /without credentials/,
  ],
  'a path that leaves the repository': [
    [fleet({}, { gitops: { path: '../a' } }), a],
    'spec.gitops.path',
    /relative path/,
  ],
  'a bad selector': [
    [fleet(), a, nodePool('p', picking('a=b=c'))],
    'metadata.annotations["hcp-karpenter.dev/clusters"]',
    /not a label selector/,
  ],
  'a lifecycle object of another name': [
    [fleet(), a, lifecycle({}, { name: 'mine' })],
    'metadata.name',
    /Name it default/,
  ],
  'two lifecycle objects for one cluster': [
    [fleet(), a, lifecycle(), lifecycle()],
    'metadata.name',
    /also picks clusters\/a/,
  ],
  'Karpenter 1.0.7 on a standalone cluster': [
    [
      fleet({ allow: ['ended-release'], karpenter: { version: '1.0.7' }, nodes: { amis: 'follow' } }),
      infrastructure('edge'),
      lifecycle(),
    ],
    'spec.defaults.karpenter.version',
    /registration taint/,
  ],
  'a release that is too new for Karpenter': [
    [
      fleet({ karpenter: { version: '1.9.2' } }),
      hostedCluster('a', { spec: { release: { image: release('4.23.0') } } }),
    ],
    'spec.defaults.karpenter.version',
    /up to 4.22/,
    'warning',
  ],
  'a release that is too old for Karpenter': [
    [fleet({ admissionPolicies: false }), hostedCluster('a', { spec: { release: { image: release('4.12.9') } } })],
    'spec.defaults.karpenter.version',
    /needs OpenShift 4.13/,
  ],
  'both a role and an instance profile': [
    [fleet({ nodes: { role: 'a', instanceProfile: 'b' } }), a],
    'spec.defaults.nodes.role',
    /not both/,
  ],
  'kubelet settings that Karpenter refuses': [
    [fleet({ nodes: { kubelet: { maxPods: -1 } } }), a],
    'spec.defaults.nodes.kubelet.maxPods',
    /at least 0/,
  ],
  'an engine without a repository': [[fleet({}, { gitops: { flux: {} } }), a], 'spec.gitops.repoURL', /need the URL/],
  'a control plane namespace of over 63 characters': [
    [fleet(), hostedCluster('n'.repeat(55))],
    'metadata.name',
    /would pass 63 characters/,
  ],
  'a HostedControlPlane outside its namespace': [
    [fleet(), { ...a, kind: 'HostedControlPlane' }],
    'metadata.namespace',
    /lives in the namespace/,
  ],
  'one interruption queue for two clusters': [
    [fleet({ karpenter: { interruptionQueue: 'all' } }), a, hostedCluster('b')],
    undefined,
    /shares the interruption queue all with clusters\/a/,
  ],
  'a selector that picks nothing': [
    [fleet(), a, nodePool('p', picking('ring=none'))],
    'metadata.annotations["hcp-karpenter.dev/clusters"]',
    /picks no cluster/,
    'warning',
  ],
  'a kubelet config for a standalone cluster': [
    [fleet({ nodes: { kubelet: { maxPods: 1 }, amis: 'follow' } }), infrastructure('edge'), lifecycle()],
    'spec.defaults.nodes.kubelet',
    /Standalone clusters ignore this/,
    'warning',
  ],
  'an override that matches nothing': [
    [fleet({}, { overrides: [{ match: { labels: { b: 'c' } }, settings: {} }] }), a],
    'spec.overrides[0].match',
    /matches no cluster/,
    'warning',
  ],
};

for (const [name, [documents, field, message, severity = 'error']] of Object.entries(CASES))
  test(`${name} is one ${severity}, with its place and remedy`, () => {
    const problems = problemsOf(fleetDir(...documents));
    assert.equal(
      problems.map((each) => [each.severity, each.file, each.field, each.line > 0]),
      [[severity, 'fleet.yaml', field, true]],
    );
    assert.match(problems[0].message, message);
    assert.not.match(JSON.stringify(problems), 'secret@');
  });

const POOL = 'apiVersion: karpenter.sh/v1\nkind: NodePool\n';
const TAGS = 'apiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {name: default}\nspec:\n  tags:\n';
const bomb = Array.from({ length: 12 }, (_, i) => `k${i}: &k${i} [${Array(9).fill(i ? `*k${i - 1}` : 'x')}]`).join(
  '\n',
);

/** [the text of a file, the line, the cause] */
const TEXTS = {
  'a tab': ['a:\n\tb: 1\n', 2, /tab/],
  'a duplicate key': ['a: 1\nb: 2\na: 3\n', 3, /appears twice/],
  'an unquoted account number': [`${TAGS}    account: 012345678901\n`, 6, /Write "012345678901"/],
  'an unquoted 1.10': [`${TAGS}    version: 1.10\n`, 6, /Write "1.10"/],
  'a Helm block': [`${POOL}{{- if .Values.on }}\nmetadata: {}\n{{- end }}\n`, 3, /template/],
  'a Helm value': [`${POOL}metadata:\n  name: {{ .Values.name }}\n`, 4, /template/],
  'a merge conflict': ['<<<<<<< ours\na: 1\n=======\na: 2\n>>>>>>> theirs\n', 2, /conflict/],
  'aliases that multiply': [bomb, 7, /limit of 1,000,000/],
  'an alias that holds itself': ['a: &a [*a]\n', 1, /refer to themselves/],
  'deep nesting': ['['.repeat(100_000), 1, /limit of 64 levels/],
  'Latin-1 text': [Buffer.from('a: caf\xe9\n', 'latin1'), undefined, /Save it as UTF-8/],
  'too many lines': ['a: 1\n'.repeat(1_500_001), undefined, /limit of 1,500,000/],
  'too many values on one line': [`[${'1,'.repeat(1_500_001)}]`, undefined, /limit of 1,500,000/],
  'a file over 64 MiB': [Buffer.alloc(64 * 2 ** 20 + 1, '#'), undefined, /limit of 64 MiB/],
};

for (const [name, [text, line, cause]] of Object.entries(TEXTS))
  test(`${name} gets its file, line and cause`, () => {
    const problems = problemsOf(writeFiles({ 'fleet.yaml': yaml(fleet(), a), 'sub/bad.yaml': text }));
    assert.equal(
      problems.map((each) => [each.file, each.line]),
      [['sub/bad.yaml', line]],
      JSON.stringify(problems),
    );
    assert.match(problems[0].message, cause);
  });

test("each of Karpenter's examples works once the fields that the errors name are removed", ['upstream'], () => {
  const examples = join(SHARED, 'upstream/karpenter/examples');
  for (const name of readdirSync(examples)) {
    const text = readFileSync(join(examples, name), 'utf8');
    const dir = writeFiles({
      'fleet.yaml': yaml(fleet({ nodes: { architectures: ['amd64', 'arm64'] } }), a),
      [name]: text,
    });
    const problems = problemsOf(dir);
    assert.equal(
      problems.filter(({ message }) => !/^The agent sets \w+ on every class.*Remove it\.$/.test(message)),
      [],
      name,
    );
    const fields = problems.map(({ field }) => field.replace('spec.', '')).join('|');
    writeFiles({ [name]: text.replace(new RegExp(`^  (${fields}):.*\n?(^(   .*|)\n?)*`, 'gm'), '') }, dir);
    assert.match(
      renderDir(dir)['clusters/local/clusters/a/guest/node-classes.yaml'],
      'karpenter.sh/discovery: a-x1',
      name,
    );
  }
});

test(
  "the output of HyperShift's create cluster --render is skipped without a role, and renders with one",
  ['upstream'],
  () => {
    const text = readFileSync(join(SHARED, 'upstream/hypershift/samples/create-cluster-render.yaml'), 'utf8');
    const dirWith = (settings, sample = text) =>
      writeFiles({ 'fleet.yaml': yaml(fleet(settings)), 'sample.yaml': sample });
    assert.equal(renderDir(dirWith({})), {});
    const settings = { karpenter: { roleARN: 'arn:aws:iam::111122223333:role/a' } };
    assert.equal(
      problemsOf(dirWith(settings)).map(({ severity, field }) => [severity, field]),
      [
        ['warning', 'spec.issuerURL'],
        ['warning', 'spec'],
      ],
    );
    assert.ok(renderDir(dirWith(settings))['clusters/local/clusters/cesar/kustomization.yaml']);
  },
);

test.run();
