import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { pauseEnd } from '../../../sync/hosted/control-plane.ts';
import { allows, decideMode, WRITES } from '../../../sync/mode/modes.ts';
import { ROOT } from '../../rig/process.ts';
import { suite } from '../../support/suite.ts';

const test = suite("the agent's modes");
const NOW = 1000;
const mode = (facts) =>
  decideMode({ loaded: true, builtInRuns: false, deleting: false, pausedUntil: 0, state: 'active', ...facts }, NOW);

test('each fact outranks those after it', () => {
  const ranked = [
    [{ loaded: false }, 'waiting'],
    [{ builtInRuns: true }, 'standing-down'],
    [{ handOver: 'begun' }, 'blocked'],
    [{ deleting: true }, 'deleting'],
    [{ pausedUntil: Infinity }, 'paused'],
    [{ state: 'draining' }, 'draining'],
    [{}, 'active'],
  ];
  for (const [i, [, expected]] of ranked.entries())
    assert.is(mode(Object.assign({}, ...ranked.slice(i).map(([facts]) => facts))), expected);
});

test('a detached cluster is left alone, whatever else happens to it', () => {
  assert.is(mode({ state: 'detached', deleting: true, builtInRuns: true, handOver: 'due' }), 'detached');
  assert.equal(
    Object.keys(WRITES).filter((write) => allows('detached', write)),
    ['liftMarks', 'standDown'],
  );
});

test('a pause ends at its time, and is spelt as HyperShift reads it', () => {
  assert.equal([mode({ pausedUntil: NOW + 1 }), mode({ pausedUntil: NOW })], ['paused', 'active']);
  assert.equal(['true', 'T', 'yes', 'false', undefined, '1970-01-01T01:00:01+01:00', '1970-01-02'].map(pauseEnd), [
    Infinity,
    Infinity,
    0,
    0,
    0,
    1000,
    0,
  ]);
});

test('an agent that is waiting writes nothing, and one that stands down only gets out of the way', () => {
  const allowed = (name) => Object.keys(WRITES).filter((write) => allows(name, write));
  assert.equal([allowed('waiting'), allowed('standing-down')], [[], ['liftMarks', 'allowClaims', 'standDown']]);
});

test("only a deletion may delete a tenant's objects", () => {
  assert.equal(WRITES.deleteTenantObjects.modes, ['deleting']);
});

test('the manual shows the table of writes as the code has it', () => {
  const page = readFileSync(join(ROOT, 'docs/architecture.md'), 'utf8');
  const rows = /^\| Modes \|.*\n.*\n((?:\|.*\n)+)/m.exec(page)[1].matchAll(/^\| (.*) \| (.*) \|$/gm);
  const shown = [...rows].flatMap(([, modes, writes]) => writes.split('. ').map((what) => [what, modes.split(', ')]));
  assert.equal(
    Object.fromEntries(shown),
    Object.fromEntries(Object.values(WRITES).map(({ what, modes }) => [what, modes])),
  );
});

test.run();
