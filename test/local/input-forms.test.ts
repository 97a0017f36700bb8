// A fleet as people really save it gives the same bytes as a clean one, and a user's text stays text.
import { posix } from 'node:path';
import fc from 'fast-check';
import { dump, loadAll, YAML11_SCHEMA } from 'js-yaml';
import * as assert from 'uvu/assert';
import { toYaml } from '../../contract/yaml.ts';
import { fleet, fleetDir, hostedCluster, nodePool, objectsIn, ROLE, writeFiles, yaml } from '../support/fleet.ts';
import { problemsOf, render, renderDir } from '../support/render.ts';
import { suite } from '../support/suite.ts';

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
  'UTF-16, big-endian, with no mark': { 'fleet.yaml': utf16(text).swap16() },
  CRLF: { 'fleet.yaml': text.replaceAll('\n', '\r\n') },
  'empty documents and files': {
    'fleet.yaml': `---\n# nothing\n---\n${text}---\n`,
    'empty.yaml': '',
    'comment.yml': '# only\n',
    'empty.json': '',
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

const check = (numRuns, ...property) =>
  fc.assert(fc.property(...property), { seed: Number(process.env.SEED ?? 1), numRuns });
const TRICKY = [
  'on',
  'no',
  '0640',
  '0o17',
  '1e3',
  '1_000',
  '1:30',
  '=',
  '<<',
  '~',
  '2026-01-01',
  '---',
  '${a}',
  '+argocd:skip-file-rendering',
  'a\n---\nb',
  '\u001b[2J',
  '\u2028',
  '\u0085',
  '\u007f',
  '__proto__',
  ' a ',
  '#',
];
const anyText = fc.oneof(
  fc.constantFrom(...TRICKY),
  fc.string({ unit: 'binary' }),
  fc.string({ unit: fc.constantFrom(...TRICKY, '\n', ' ', '"', "'", '\\'), maxLength: 4 }),
);

test('the order of documents, files and keys changes nothing', () => {
  const shuffled = (value, rank) =>
    value?.constructor === Object
      ? Object.fromEntries(
          Object.entries(value)
            .map(([key, each]) => [key, shuffled(each, rank)])
            .sort(([x], [y]) => rank(x) - rank(y)),
        )
      : value;
  check(25, fc.shuffledSubarray(documents, { minLength: documents.length }), fc.func(fc.nat()), (order, rank) => {
    assert.equal(
      renderDir(
        writeFiles(
          Object.fromEntries(order.map((each, i) => [`${rank(i) % 3}/${i}.yaml`, yaml(shuffled(each, rank))])),
        ),
      ),
      clean,
    );
  });
});

test("a change to one cluster changes only that cluster's files", () => {
  check(15, fc.constantFrom('eu-west-1', 'ap-south-2'), anyText, (region, value) => {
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

test('any text comes back from our YAML as it went in, in YAML 1.1 and 1.2, as a key and as a value', () => {
  check(2000, anyText, anyText, (key, value) => {
    const document = { list: [value, Object.fromEntries([[key, value]])] };
    const written = toYaml([document, document]);
    assert.not.match(written, '+argocd:skip-file-rendering');
    for (const options of [{}, { schema: YAML11_SCHEMA }])
      assert.is(JSON.stringify(loadAll(written, options)), JSON.stringify([document, document]));
  });
});

test("our YAML is js-yaml's, byte for byte", () => {
  const scalar = fc.oneof(
    anyText,
    fc.stringMatching(/^[a-z][\w./-]{0,6}$/),
    fc.double(),
    fc.boolean(),
    fc.constant(null),
  );
  const { mapping } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 3 }, scalar, fc.array(tie('value'), { maxLength: 3 }), tie('mapping')),
    mapping: fc.dictionary(anyText, tie('value'), { maxKeys: 3, noNullPrototype: true }),
  }));
  check(5000, mapping, (document) => {
    fc.pre(!JSON.stringify(document).includes('+argocd'));
    assert.is(toYaml([document]), dump(document, { lineWidth: -1, noRefs: true, quoteStyle: 'double' }));
  });
});

test('a tag reaches the class as it was written', () => {
  check(60, anyText, (value) => {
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
  check(150, part, part, part, (name, namespace, managementCluster) => {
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
