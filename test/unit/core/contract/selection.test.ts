import * as assert from 'uvu/assert';
import { extendHold } from '../../../../core/contract/hold.ts';
import { Roster } from '../../../../core/contract/roster.ts';
import { suite } from '../../../support/suite.ts';

const test = suite('picking clusters');
const cluster = (id, labels = {}) => ({ id, managementCluster: 'hub', labels });
const ALL = [
  cluster('clusters/shop', { ring: 'canary', gpu: 'true' }),
  cluster('clusters/search', { ring: 'stable', gpu: 'true', ssd: 'true' }),
  cluster('clusters/blog', { ring: 'stable' }),
  cluster('other/blog'),
];
const pick = (values, all = ALL) =>
  all.filter(new Roster(all, 'The fleet').select('--skip', values)).map(({ id }) => id);

test('values add up, and so do names', () => {
  for (const [values, ids] of [
    [['shop', 'search'], 'clusters/shop clusters/search'],
    [['shop,search'], 'clusters/shop clusters/search'],
    [['hub/other/blog, clusters/shop'], 'clusters/shop other/blog'],
    [['ring=canary', 'other/blog'], 'clusters/shop other/blog'],
    [['shop,search,ring=stable'], 'clusters/search'],
    [['gpu,ssd'], 'clusters/search'],
    [['*'], 'clusters/shop clusters/search clusters/blog other/blog'],
    [['shop,!legacy'], 'clusters/shop'],
    [['*,!shop,!other/blog'], 'clusters/search clusters/blog'],
  ])
    assert.is(pick(values).join(' '), ids, values.join(' '));
});

test('a slip is an error that names what is nearest', () => {
  for (const [value, says] of [
    ['shpo', /no cluster shpo\. Did you mean clusters\/shop\?/],
    ['shop,serch', /no cluster serch\. Did you mean clusters\/search\?/],
    ['!shpo', /Did you mean clusters\/shop\?/],
    ['ring=canry', /Did you mean ring=canary\?/],
    ['blog', /Write clusters\/blog or other\/blog/],
    ['shop,ssd', /the label ssd needs a value/],
    [' ', /is empty/],
  ])
    assert.throws(() => pick(['shop', value]), says, value);
  assert.throws(() => pick(['gpu'], [...ALL, cluster('clusters/gpu')]), /both a label and a cluster/);
});

test('a new hold never shortens one that is there, and keeps its reason', () => {
  const [early, late] = ['2027-01-01T00:00:00.000Z', '2027-02-01T00:00:00.000Z'];
  for (const [first, second, until] of [
    [undefined, early, undefined],
    [early, undefined, undefined],
    [late, early, late],
    [early, late, late],
  ])
    assert.equal(extendHold({ by: 'a', reason: 'One', until: first }, { by: 'b', reason: 'Two', until: second }), {
      by: 'a',
      reason: 'One; Two (b)',
      until,
    });
});

test.run();
