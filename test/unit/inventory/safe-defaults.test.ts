import * as assert from 'uvu/assert';
import { escapeMarkdown } from '../../../delivery/plan/comment.ts';
import { loadFleet } from '../../../inventory/fleet.ts';
import { formatProblem } from '../../../inventory/problems.ts';
import { fleet, fleetDir, hostedCluster, nodePool, picking, writeFiles, yaml } from '../../support/fleet.ts';
import { problemsOf } from '../../support/render.ts';
import { suite } from '../../support/suite.ts';

const test = suite('safe defaults');
const CLUSTERS = [hostedCluster('good', { metadata: { labels: { ring: 'stable' } } }), hostedCluster('shop')];
const verdicts = (dir) => problemsOf(dir).map(({ severity, check }) => `${severity} ${check}`);
const messages = (dir) => problemsOf(dir).map(formatProblem).join('\n');
const dirOf = (...documents) => fleetDir(...documents, ...CLUSTERS);
const WINDOW = { start: '02:00', duration: '4h', timeZone: 'UTC' };
const withWindow = (fields) => dirOf(fleet({ replacement: { windows: [{ ...WINDOW, ...fields }] } }));
const ring = (name, match) => ({ name, match });

test('a name that no cluster has stops the command, wherever it is written', () => {
  for (const documents of [
    [fleet({}, { overrides: [{ match: { names: ['good', 'shpo'] }, settings: {} }] })],
    [fleet({}, { rollout: { rings: [ring('canary', { selector: 'good,shpo' })] } })],
    [fleet(), nodePool('general', picking('!shpo'))],
  ]) {
    assert.equal(verdicts(dirOf(...documents)), ['error unknown-cluster']);
    assert.match(messages(dirOf(...documents)), 'Did you mean clusters/shop?');
  }
});

test("a document's annotation takes names and * as a flag does", () => {
  for (const [selector, counts] of [
    ['good,shop', [1, 1]],
    ['shop', [0, 1]],
    ['*', [1, 1]],
  ]) {
    const { clusters } = loadFleet(dirOf(fleet(), nodePool('general', picking(selector))));
    assert.equal(
      clusters.map(({ nodePools }) => nodePools.length),
      counts,
    );
  }
});

test('a gate that does nothing stops the command, unless it is waived', () => {
  const typo = { labels: { ring: 'canry' } };
  for (const spec of [
    { rollout: { rings: [ring('canary', typo)] } },
    { rollout: { rings: [ring('wide', { selector: '*' }), ring('shadowed', { name: 'shop' })] } },
    { overrides: [{ match: typo, settings: { replacement: { windows: [WINDOW] } } }] },
  ]) {
    assert.equal(verdicts(dirOf(fleet({}, spec))), ['error unused-selector']);
    assert.equal(verdicts(dirOf(fleet({ allow: ['unused-selector'] }, spec))), []);
  }
});

test('a time zone is UTC or Area/City', () => {
  for (const timeZone of ['BST', 'CET', 'EST5EDT', 'Etc/GMT+1', '+01:00', 'Europe/Atlantis'])
    assert.match(messages(withWindow({ timeZone })), 'Area/City', timeZone);
  for (const timeZone of ['UTC', 'Europe/London', 'America/Argentina/Buenos_Aires', 'America/Port-au-Prince'])
    assert.equal(verdicts(withWindow({ timeZone })), [], timeZone);
});

test('a blank key of a window or a freeze is an error', () => {
  assert.match(messages(withWindow({ days: null })), /days\n.*no value/);
  const freezes = [{ from: '2027-01-01', until: '2027-01-02', timeZone: null }];
  assert.match(messages(dirOf(fleet({ replacement: { freezes } }))), /timeZone\n.*no value/);
});

test('freezes add up, and days work in a duration', () => {
  const [sale, audit] = ['01', '02'].map((month) => ({ from: `2027-${month}-01`, until: `2027-${month}-02` }));
  const overrides = [{ match: { name: 'shop' }, settings: { replacement: { freezes: [audit, sale] } } }];
  const defaults = { replacement: { freezes: [sale] }, teardown: { retireSeconds: '1d12h' } };
  const { clusters } = loadFleet(dirOf(fleet(defaults, { overrides })));
  assert.equal(
    clusters.map(({ settings }) => [
      settings.replacement.freezes.map(({ from }) => from),
      settings.teardown.retireSeconds,
    ]),
    [
      [['2027-01-01'], 129_600],
      [['2027-01-01', '2027-02-01'], 129_600],
    ],
  );
});

test('a file with nothing in it is an error, and one with only comments is not', () => {
  const withFile = (text) => verdicts(writeFiles({ 'class.yaml': text }, dirOf(fleet())));
  for (const text of ['', '\ufeff', ' \r\n', '---\n', '{}', '[]', 'null'])
    assert.equal(withFile(text), ['error empty-file'], JSON.stringify(text));
  assert.equal(withFile('# Moved to pools.yaml\n'), []);
  assert.equal(withFile('[null]'), []);
});

test('messages name the cause', () => {
  assert.match(messages(dirOf(fleet({ nodes: { edition: '3' } }))), 'Remove them, and write 3.');
  assert.match(messages(dirOf(fleet({ monitoring: 'false' }))), 'Remove them, and write false.');
  assert.match(messages(dirOf({ ...fleet(), kind: 'FLEET' })), /kind = "FLEET"\n.*Write Fleet\./);
  assert.match(messages(writeFiles({ 'fleet.yaml': '', 'a.yaml': yaml(...CLUSTERS) })), /fleet.yaml\n.*is empty/);
});

test("a file's name stays text in a log, and an address in Markdown", () => {
  const printed = messages(writeFiles({ 'a\n##[error]b\n::error::c.yaml': '' }, dirOf(fleet())));
  assert.equal([printed.split('\n').length, printed.includes('##[')], [2, false]);
  assert.is(
    escapeMarkdown('See https://a.example/x|y, www.b.example or me@c.example *now*'),
    'See `https://a.example/x%7Cy,` `www.b.example` or `me@c.example` &#42;now&#42;',
  );
});

test.run();
