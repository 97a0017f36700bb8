import { rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { output, scratch } from '../../test/rig/process.ts';
import { objectsIn, readTree, writeFiles } from '../../test/support/fleet.ts';
import { clusterFile, FLEETS, plainFleet } from '../../test/support/large-fleets.ts';
import { renderDir } from '../../test/support/render.ts';
import { command, faster, interleaved, mebibytes, NODE, REPORT_PEAK, row, timed, within } from './measure.ts';

/** BENCH_AGAINST names a built checkout of another version, which then renders in turns with this one. */
const OTHER_BIN = process.env.BENCH_AGAINST && join(process.env.BENCH_AGAINST, 'lib/bin/hcp-karpenter.js');
/** Two versions differ by less than one run does from the next, so it takes many runs to tell which is faster. */
const ROUNDS_TO_COMPARE = 21;

/** Times work into a new directory. `check` may look at what it wrote. */
async function intoScratch(work, check) {
  const out = scratch();
  await output('sync', []);
  const ms = await timed(() => work(out));
  check?.(out);
  rmSync(out, { recursive: true });
  return ms;
}

const synth = (dir, out, options) => command(['synth', dir, '--out', out], options);
const objects = (tree, part) => objectsIn(tree, part).filter((each) => each && each.kind !== 'Kustomization');

/** One cluster's files, with its name as a value. The CRDs go into crds/, which Helm copies without parsing. */
function helmChart(sample) {
  const files = Object.entries(sample).flatMap(([path, text]) => {
    const name = /\/((management|guest)\/.*)/.exec(path)?.[1];
    if (!name) return [];
    if (name.endsWith('crds.yaml')) return [[`crds/${name}`, text]];
    return [[`templates/${name}`, text.replaceAll('{{', '{{ "{{" }}').replace(/\bc0\b/g, '{{ .Values.name }}')]];
  });
  return writeFiles({
    'Chart.yaml': 'apiVersion: v2\nname: karpenter\nversion: 1.0.0\n',
    ...Object.fromEntries(files),
  });
}

function helm(chart, out) {
  const input = Array.from({ length: 1000 }, (_, i) => `c${i}`).join('\n');
  const template = ['template', chart, '--include-crds', '--set', 'name=%', '--output-dir', `${out}/%`];
  return output('xargs', [`-P${availableParallelism()}`, '-I%', 'helm', ...template], { input });
}

for (const [kind, fleetOf] of Object.entries(FLEETS)) {
  const dir = fleetOf(1000);
  const sample = renderDir(fleetOf(1));
  const chart = helmChart(sample);
  const [tree, cache] = [scratch(), scratch()];
  const hasAll = (out) =>
    assert.is(objects(readTree(join(out, 'c999')), '').length, objects(sample, 'clusters/local').length);
  await synth(dir, tree, { cache });
  let changes = 0;
  const helmMs = await intoScratch((out) => helm(chart, out), hasAll);
  const times = await interleaved(OTHER_BIN ? ROUNDS_TO_COMPARE : 9, {
    full: () => intoScratch((out) => synth(dir, out)),
    ...(OTHER_BIN && { other: () => intoScratch((out) => synth(dir, out, { bin: OTHER_BIN })) }),
    oneChanged() {
      writeFiles(clusterFile(500, `change-${changes++}`), dir);
      return timed(async () => assert.match(await synth(dir, tree, { cache }), /: [1-9] files changed/));
    },
  });
  faster(`Render 1,000, ${kind}`, times.full, '`helm template`', helmMs, 20);
  if (OTHER_BIN) within('The same', times.full, 'BENCH_AGAINST', times.other, 1);
  within(`Render with 1 of 1,000 changed, ${kind}`, times.oneChanged, 'all', times.full, 0.33);
}

const [one, thousand, tenThousand] = [1, 1000, 10_000].map(plainFleet);
let peak = 0;
async function synthWithPeak(dir, out) {
  const said = await synth(dir, out, { env: { NODE_OPTIONS: REPORT_PEAK } });
  peak = Math.max(peak, ...said.match(/^\d+$/gm).map((kibibytes) => kibibytes * 1024));
}
const sizes = await interleaved(3, {
  thousand: () => intoScratch((out) => synthWithPeak(thousand, out)),
  tenThousand: () => intoScratch((out) => synthWithPeak(tenThousand, out)),
});
within('Render 10,000', sizes.tenThousand, '1,000', sizes.thousand, 11);
row('Render 10,000, peak memory', mebibytes(peak), '', '', 'under 500 MiB', peak < 500 * 2 ** 20);

const starts = await interleaved(11, {
  node: () => timed(() => output(NODE, ['-e', '0'])),
  synth: () => intoScratch((out) => synth(one, out)),
  explain: () => timed(() => command(['explain', one, 'clusters/c0'])),
});
for (const name of ['synth', 'explain'])
  within(`One cluster, \`${name}\``, starts[name], '`node -e 0`', starts.node, 5);
