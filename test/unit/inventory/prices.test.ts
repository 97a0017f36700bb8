import * as assert from 'uvu/assert';
import { Prices } from '../../../core/ec2/prices.ts';
import { describeEstimate, withCost } from '../../../inspect/status/cost.ts';
import { loadFleet } from '../../../inventory/fleet.ts';
import { fleet, hostedCluster, writeFiles, yaml } from '../../support/fleet.ts';
import { problemsOf } from '../../support/render.ts';
import { suite } from '../../support/suite.ts';

const test = suite('prices');
const dirWith = (text) =>
  writeFiles({ 'fleet.yaml': yaml(fleet({}, { prices: 'prices.csv' }), hostedCluster('a')), 'prices.csv': text });
const CLEAN =
  'instanceType,usdPerHour,region,capacityType\nm5.large,0.2,,\nm5.large,0.3,eu-west-1,\nm5.large,0.1,,spot\n';

test("a user's own prices come first, however a spreadsheet saved them", () => {
  const saved = [
    CLEAN,
    `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}\r\n,,,\r\n`,
    CLEAN.replaceAll(',', ';'),
    CLEAN.replace('instanceType,usdPerHour', '"Instance Type",USD per hour').replace('0.2', ' $0.20 '),
  ];
  for (const text of saved) {
    const prices = new Prices(loadFleet(dirWith(text)).prices);
    const hourly = (...what) => Number((prices.monthly(...what) / 730).toFixed(3));
    assert.equal(
      [
        hourly('m5.large', 'us-east-1'),
        hourly('m5.large', 'eu-west-1'),
        hourly('m5.large', 'us-east-1', 'spot'),
        hourly('m5.xlarge', 'us-east-1', 'spot'),
      ],
      [0.2, 0.3, 0.1, 0.192],
    );
  }
});

test('a file that is ambiguous is refused with its line', () => {
  const cases = [
    ['instanceType;usdPerHour\nm5.large;0,2', /Line 2: "0,2" is not a price/],
    [`${CLEAN}m5.large,0.5,,`, /Line 5: m5.large has another price/],
    ['type,cost\nm5.large,1', /has to name the columns/],
  ];
  for (const [text, pattern] of cases)
    assert.match(JSON.stringify(problemsOf(dirWith(text))).replaceAll('\\"', '"'), pattern);
});

test('a node without a price is counted as such, and spot as on-demand', () => {
  const of = (instanceType, capacityType, nodes) => ({ pool: 'general', instanceType, capacityType, nodes });
  const instances = [of('m5.large', 'on-demand', 3), of('m5.large', 'spot', 1), of('z99.huge', 'spot', 1)];
  const { monthlyCost } = withCost({ nodes: 6, census: { instances } }, new Prices());
  assert.equal([monthlyCost.usd, monthlyCost.spotUsd, monthlyCost.unpricedNodes], [280.32, 70.08, 2]);
  assert.match(
    describeEstimate(monthlyCost),
    /^about \$280 a month, 25% of it spot, and 2 nodes of unknown price. That is an estimate, from on-demand list/,
  );
});

test.run();
