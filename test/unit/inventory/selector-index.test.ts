import fc from 'fast-check';
import * as assert from 'uvu/assert';
import { matchConditions, matches } from '../../../inventory/match.ts';
import { SelectorIndex } from '../../../inventory/selector-index.ts';
import { checkProperty } from '../../support/properties.ts';
import { suite } from '../../support/suite.ts';

const test = suite('the index of selectors');

const name = fc.constantFrom('a', 'b', 'ns/a', 'other/a', 'm/ns/a', 'ns/b');
const labels = fc.dictionary(fc.constantFrom('ring', 'a', 'ns/a'), fc.constantFrom('x', 'y', ''), { maxKeys: 2 });
const term = fc.oneof(
  name,
  fc.constantFrom('ring', '!ring', '!ns/a', 'ring=x', 'ring=', 'ring!=x', 'ring in (x, y)', 'ns/a notin (y)'),
);
const selector = fc.array(term, { minLength: 1, maxLength: 2 }).map((terms) => terms.join());
const match = fc.record(
  { name, names: fc.array(name, { minLength: 1, maxLength: 2 }), labels, selector },
  { requiredKeys: [] },
);
const cluster = fc.record({
  id: fc.constantFrom('ns/a', 'ns/b', 'other/a'),
  managementCluster: fc.constantFrom('m', 'n'),
  labels,
});

test('it loses no match that picks a cluster, and keeps their order', () =>
  checkProperty(1000, fc.array(match, { maxLength: 12 }), cluster, (all, one) => {
    const picks = (i) => matches(all[i], one);
    assert.equal(
      new SelectorIndex(all.map(matchConditions)).candidatesFor(one).filter(picks),
      [...all.keys()].filter(picks),
    );
  }));

test("a cluster's own override is its only candidate, although all share a label", () => {
  const all = Array.from({ length: 50 }, (_, i) => ({ labels: { ring: 'x' }, selector: `ns/c${i}` }));
  assert.equal(new SelectorIndex(all.map(matchConditions)).candidatesFor({ id: 'ns/c7', labels: { ring: 'x' } }), [7]);
});

test.run();
