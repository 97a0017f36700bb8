import { text } from 'node:stream/consumers';
import * as assert from 'uvu/assert';
import { SERVER_PROGRAMS } from '../rig/servers.ts';
import { AWS_KEYS, ec2, newVpc, privateTags, refuse } from '../support/aws.ts';
import { cli, cliJson, fleet, fleetDir, hostedCluster } from '../support/fleet.ts';
import { faultyProxy } from '../support/proxy.ts';
import { suite } from '../support/suite.ts';

const test = suite('aws tag', SERVER_PROGRAMS);
const TAG = 'karpenter.sh/discovery';
const valuesOn = (ids) =>
  Promise.all(
    ids.map(
      async (id) =>
        (await ec2('DescribeTags', { Filters: [{ Name: 'resource-id', Values: [id] }] })).Tags.find(
          ({ Key }) => Key === TAG,
        )?.Value,
    ),
  );

async function open(...names) {
  const [aws, vpc] = [await faultyProxy(process.env.AWS_ENDPOINT_URL), await newVpc()];
  const args = ['aws', 'tag', fleetDir(fleet(), ...names.map((name) => hostedCluster(name)))];
  const options = { env: { ...AWS_KEYS, AWS_ENDPOINT_URL: aws.url } };
  const groups = await Promise.all(names.map((name) => vpc.group(`${name}-x1-default-sg`)));
  return { aws, vpc, groups, args, options, tag: (...flags) => cliJson([...args, ...flags], options) };
}

test("plans, applies, spares another cluster's value, and then does nothing", async () => {
  const { aws, vpc, groups, tag } = await open('tag-a', 'tag-b');
  const [a, b] = [privateTags('tag-a-x1'), privateTags('tag-b-x1')];
  const subnets = await Promise.all(
    [
      a,
      { ...a, ...b },
      { ...b, [TAG]: 'elsewhere' },
      { 'kubernetes.io/cluster/tag-a-x1': 'owned', 'kubernetes.io/role/elb': '1' },
    ].map(vpc.subnet),
  );
  const writes = () => aws.requests.splice(0).filter(({ body }) => body.includes('CreateTags')).length;
  const plan = await tag();
  assert.equal([plan.code, plan.changes, writes()], [1, 4, 0]);
  assert.equal([(await tag('--apply')).code, writes()], [0, 2]);
  assert.equal(await valuesOn([...subnets, ...groups]), [
    'tag-a-x1',
    'tag-a-x1',
    'elsewhere',
    undefined,
    'tag-a-x1',
    'tag-b-x1',
  ]);
  const again = await tag('--apply');
  assert.equal([again.code, again.changes, writes()], [0, 0, 0]);
});

test('follows pages, an empty one too, and waits out throttling', async () => {
  const { aws, vpc, tag } = await open('tag-c');
  const subnet = await vpc.subnet(privateTags('tag-c-x1'));
  let calls = 0;
  aws.intercept = async (request, response) => {
    if (++calls % 3 === 1) return refuse(response, 503, 'RequestLimitExceeded');
    if (!request.body.includes('DescribeSubnets') || request.body.includes('NextToken=more')) return false;
    const page = await text(await request.forward());
    return !!response.end(page.replace(/<subnetSet>[^]*<\/subnetSet>/, '<subnetSet/><nextToken>more</nextToken>'));
  };
  assert.equal([(await tag('--apply')).code, await valuesOn([subnet])], [0, ['tag-c-x1']]);
  assert.ok(aws.requests.some(({ body }) => body.includes('NextToken=more')));
});

test('a cluster with no subnets is a finding; no credentials or a denied call is one line and exit 2', async () => {
  const { aws, args, options, tag } = await open('tag-d');
  assert.equal(await tag('--apply').then(({ code, steps }) => [code, steps.at(-1).action]), [1, 'missing']);
  aws.intercept = (_, response) => refuse(response, 403, 'UnauthorizedOperation');
  const results = await Promise.all([cli(args), cli(args, options)]);
  assert.equal(
    results.map(({ code }) => code),
    [2, 2],
  );
  assert.match(results[0].stderr, /^error: AWS DescribeSubnets failed: .* Set AWS_PROFILE, or log in to AWS.\n$/);
  assert.match(results[1].stderr, /^error: AWS DescribeSubnets failed: UnauthorizedOperation.*permissions.\n$/);
});

test.run();
