import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { ERROR_CHECKS, WARNING_CHECKS } from '../../../inventory/checks/ids.ts';
import { ROOT } from '../../rig/process.ts';
import { fleet, fleetDir, hostedCluster, nodePool, writeFiles, yaml } from '../../support/fleet.ts';
import { problemsOf, render } from '../../support/render.ts';
import { suite } from '../../support/suite.ts';

const test = suite('waiving a warning');
const ID = 'spot-without-queue';
const waiving = (ids) => ({ metadata: { annotations: { 'hcp-karpenter.dev/allow': ids } } });
const STRICT = fleet({ allow: ['no-limit'] });
const [A, B] = ['a', 'b'].map((name) => hostedCluster(name));
const found = (...documents) =>
  problemsOf(fleetDir(...documents)).map(({ check, document }) => `${check} ${document.replace(/.*\(|\)/g, '')}`);

test("a document's annotation waives its own warnings of those checks alone, and is not delivered", () => {
  const tiny = { spec: { limits: { cpu: '500m' } } };
  const pools = [nodePool('p', { ...waiving(`no-effect, ${ID}`), ...tiny }), nodePool('q')];
  assert.equal(found(STRICT, A, ...pools), ['limit-admits-no-node NodePool p', `${ID} NodePool q`]);
  assert.equal(render(STRICT, A, nodePool('p', waiving(ID))), render(fleet(), A, nodePool('p')));
});

test('a waiver for one cluster leaves the warning of another, whichever comes first', () => {
  for (const name of ['a', 'b']) {
    const overridden = fleet({ allow: ['no-limit'] }, { overrides: [{ match: { name }, settings: { allow: [ID] } }] });
    const own = hostedCluster(name, waiving(ID));
    assert.equal(found(overridden, A, B, nodePool('p')), [`${ID} NodePool p`]);
    assert.equal(found(overridden, hostedCluster(name), nodePool('p')), []);
    assert.equal(found(STRICT, own, nodePool('p')), []);
  }
});

test("an override's waivers add to the defaults', and the defaults' also hold for files", () => {
  const overrides = [{ match: { name: 'a' }, settings: { allow: ['no-effect'] } }];
  const text = yaml(fleet({ allow: [ID, 'empty-file', 'no-limit'] }, { overrides }), A, nodePool('p'));
  assert.equal(problemsOf(writeFiles({ 'fleet.yaml': text, 'empty.yaml': '' })), []);
});

test('an error cannot be waived, and an id that is misspelt is an error', () => {
  const messages = (...documents) =>
    problemsOf(fleetDir(A, ...documents))
      .map(({ message }) => message)
      .join();
  assert.match(messages(fleet({ allow: ['volume-refused'] })), 'only a warning');
  assert.match(messages(fleet(), nodePool('p', waiving('spot-without-que'))), `Did you mean ${ID}?`);
  assert.equal(found(fleet({ allow: ['feature-gate'] }), A, nodePool('p', { spec: { replicas: 1 } })), [
    'feature-gate NodePool p',
  ]);
});

test('the manual lists every check with its reason', () => {
  const rows = [...readFileSync(join(ROOT, 'docs/checks.md'), 'utf8').matchAll(/^\| `([a-z-]+)` \| (.*) \|$/gm)];
  assert.equal(Object.fromEntries(rows.map(([, id, reason]) => [id, reason])), { ...WARNING_CHECKS, ...ERROR_CHECKS });
});

test.run();
