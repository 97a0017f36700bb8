// Whether the cost follows the size of the input, and what the largest inputs cost.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { run, scratch } from '../../test/rig/process.ts';
import { BIN, fleet, nodePool, picking, writeFiles, yaml } from '../../test/support/fleet.ts';
import { realisticFleet, withClusters } from '../../test/support/large-fleets.ts';
import { command, interleaved, mebibytes, NODE, REPORT_PEAK, row, seconds, timed, within } from './measure.ts';

const delaying = (i) => ({
  target: { kind: 'Deployment', name: 'hcp-karpenter' },
  merge: { spec: { minReadySeconds: i } },
});
const overriding = (settingsOf) => (clusters) => [
  fleet({}, { overrides: clusters.map((i) => ({ match: { name: `clusters/c${i}` }, settings: settingsOf(i) })) }),
  nodePool('general'),
];
const OWN = {
  override: overriding((i) => ({ labels: { own: `c${i}` } })),
  pool: (clusters) => [fleet(), ...clusters.map((i) => nodePool(`p${i}`, picking(`clusters/c${i}`)))],
  patch: overriding((i) => ({
    patches: [{ target: { group: 'karpenter.sh', kind: 'NodePool' }, merge: { spec: { weight: (i % 99) + 1 } } }],
  })),
};
const upTo = (length) => Array.from({ length }, (_, i) => i);
const load = (dir) => () => timed(() => command(['images', dir]));

// The cost of starting is taken off, since it would hide any growth.
const started = load(withClusters(1, fleet()));
for (const [what, documentsOf] of Object.entries(OWN)) {
  const [few, many] = [300, 3000].map((size) => load(withClusters(size, ...documentsOf(upTo(size)))));
  const times = await interleaved(5, { started, few, many });
  within(
    `Load 3,000 that each have their own ${what}`,
    times.many - times.started,
    '300',
    times.few - times.started,
    11,
  );
}

const validate = (dir) => () => timed(() => command(['validate', dir]));
const [none, few, many] = [0, 30, 300].map((length) =>
  validate(withClusters(1, fleet({ patches: upTo(length).map(delaying) }))),
);
const patched = await interleaved(9, { none, few, many });
within('`validate` with 300 patches on one cluster', patched.many - patched.none, '30', patched.few - patched.none, 10);

async function worstCase(work, dir, says, { ms = Infinity, mib }) {
  let job;
  const took = await timed(
    async () => (job = await run(NODE, [BIN, 'validate', dir], { env: { NODE_OPTIONS: REPORT_PEAK } })),
  );
  assert.match(job.stdout + job.stderr, says);
  const peak = Number(job.stdout.match(/^\d+$/m)) * 1024;
  const target = `under ${ms < Infinity ? `${seconds(ms)} and ` : ''}${mib} MiB`;
  row(work, `${seconds(took)}, ${mebibytes(peak)}`, '', '', target, took < ms && peak < mib * 2 ** 20);
}

const json = upTo(26).map((i) => ({ op: 'copy', from: '/spec', path: `/spec/copy${i}` }));
const doubling = withClusters(1, fleet({ patches: [{ target: { kind: 'Deployment' }, json }] }));
await worstCase('Refusing a JSON patch that doubles itself 26 times', doubling, 'limit of 1 MiB', {
  ms: 1000,
  mib: 200,
});

const SERVICE = `---\n${yaml({ apiVersion: 'v1', kind: 'Service', metadata: { name: 'a' }, spec: { type: 'ClusterIP' } })}`;
const withServices = (amount) => writeFiles({ 'other.yaml': SERVICE.repeat(amount) }, withClusters(1, fleet()));
await worstCase(
  'Refusing a file of 60 MiB of Services',
  withServices((60 * 2 ** 20) / SERVICE.length),
  'limit of 1,500,000',
  { mib: 1024 },
);
await worstCase('Ignoring a file of Services that is just under the limit', withServices(214_000), 'is valid', {
  mib: 1024,
});

const [dir, out, cache] = [realisticFleet(300), scratch(), scratch()];
const renders = async () => {
  await command(['synth', dir, '--out', out], { cache });
  return JSON.parse(readFileSync(join(cache, 'renders.json'), 'utf8')).length;
};
const before = await renders();
writeFiles({ 'fleet.yaml': `# A comment.\n${readFileSync(join(dir, 'fleet.yaml'), 'utf8')}` }, dir);
const misses = (await renders()) - before;
row('Cache misses after a comment in fleet.yaml', misses, `an empty cache: ${before}`, '', 'none', !misses);
