import * as assert from 'uvu/assert';
import { once } from '../../core/base/once.ts';
import { cli, cliJson, fleet, hostedCluster, nodeClass, nodePool } from '../support/fleet.ts';
import { Repo } from '../support/git.ts';
import { suite } from '../support/suite.ts';

const test = suite('diff', ['git']);
const BASE = { fleet: fleet(), a: hostedCluster('a'), b: hostedCluster('b'), gpu: nodeClass('gpu') };
const documents = (changes) => Object.values({ ...BASE, ...changes }).filter(Boolean);
const published = once(async () => {
  const repo = await Repo.local();
  await repo.publish(documents());
  return repo;
});
const report = async (changes) => cliJson((await published()).args('diff', documents(changes)));
const gpu = (spec) => ({ gpu: nodeClass('gpu', { spec }) });

test('a change is exit 1, with its impacts in the JSON', async () => {
  const { code, nodeImpacts } = await report(gpu({ detailedMonitoring: true }));
  assert.equal([code, nodeImpacts.map(({ nodes }) => nodes)], [1, ['replaced']]);
});

test('no change is exit 0, and an unsafe removal is named', async () => {
  const [same, removed] = [await report(), await report({ b: undefined })];
  assert.equal(
    [same.code, same.groups, removed.unsafeRemovals, await (await published()).commits()],
    [0, [], ['clusters/b'], 1],
  );
});

test('warnings reach the JSON and the Markdown, and fail it with --strict', async () => {
  const repo = await Repo.local();
  const firstEdition = documents({ fleet: fleet({ nodes: { edition: 1 } }) });
  await repo.publish(firstEdition);
  const args = repo.args('diff', firstEdition);
  const [json, markdown, strict] = await Promise.all([
    cliJson(args),
    cli([...args, '--format', 'markdown']),
    cli([...args, '--strict']),
  ]);
  assert.equal(
    [json.code, json.warnings.map(({ field }) => field), strict.code],
    [0, ['spec.blockDeviceMappings', 'spec.kubelet'], 2],
  );
  assert.match(
    markdown.stdout,
    /^No changes\.\n\n\*\*The fleet directory has 2 warnings\.\*\*\n\n```\nwarning: fleet.yaml:\d+/,
  );
  assert.match(strict.stderr, '--strict allows none');
});

test('says first whose nodes are replaced, shows a like change once, and colours only when asked', async () => {
  const args = (await published()).args('diff', documents(gpu({ detailedMonitoring: true })));
  const [plain, coloured] = [await cli(args), await cli(args, { env: { FORCE_COLOR: '1' } })];
  assert.match(
    plain.stdout,
    /^A change of spec.detailedMonitoring may replace tenants' nodes in 2 clusters.\n[^]*\nNodes will be replaced in clusters\/a, clusters\/b\n {2}because of guest EC2NodeClass gpu: spec.detailedMonitoring, from none to true\n/,
  );
  assert.match(
    (await cli([...args, '--format', 'markdown'])).stdout,
    /^\*\*A change of spec.detailedMonitoring may [^]*\n- \*\*Nodes will be replaced\*\*/,
  );
  assert.is(plain.stdout.split('+  detailedMonitoring: true').length, 2);
  assert.equal(
    [plain, coloured].map(({ stdout }) => stdout.includes('\u001b[32m+')),
    [false, true],
  );
});

test('says when a change raises the most that a pool can cost, and not when it lowers that', async () => {
  const requirements = [{ key: 'node.kubernetes.io/instance-type', operator: 'In', values: ['m5.large'] }];
  const limited = (cpu) =>
    documents({ pool: nodePool('general', { spec: { limits: { cpu }, template: { spec: { requirements } } } }) });
  const repo = await Repo.local();
  await repo.publish(limited('100'));
  const [raised, lowered] = await Promise.all(['20000', '50'].map((cpu) => cli(repo.args('diff', limited(cpu)))));
  // Fifty nodes at $0.096 for 730 hours.
  assert.match(raised.stdout, /general: at most \$3,500 → \$701,000 a month.*estimate/);
  assert.not.match(lowered.stdout, 'at most');
});

test('names a move to another operating system, whose boot pool is a new one so that there is a way back', async () => {
  const repo = await Repo.local();
  const withStream = (osImageStream) => [fleet({ nodes: { osImageStream } }), BASE.a, nodePool('general')];
  await repo.publish(withStream('rhel-9'));
  const { stdout } = await cli(repo.args('diff', withStream('rhel-10')));
  assert.match(stdout, /Nodes will be replaced[^]*a-karpenter-rhel-10: spec.osImageStream/);
});

test.run();
