import { rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import * as assert from 'uvu/assert';
import { output, scratch } from '../test/rig/process.ts';
import { objectsIn, readTree, writeFiles } from '../test/support/fleet.ts';
import { renderDir } from '../test/support/render.ts';
import { command, faster, largeFleet, mebibytes, median, row, seconds, timed } from './measure.ts';

const REPORT_PEAK = `--import=data:text/javascript,process.on('exit',()=>console.log(process.resourceUsage().maxRSS))`;

/** Times work into a new directory. `check` may look at what it wrote. */
async function intoScratch(work, check) {
  const out = scratch();
  await output('sync', []);
  const ms = await timed(() => work(out));
  check?.(out);
  rmSync(out, { recursive: true });
  return ms;
}

let peak = 0;
async function synth(dir, out) {
  const said = await command(['synth', dir, '--out', out], { env: { NODE_OPTIONS: REPORT_PEAK } });
  peak = Math.max(peak, said.split('\n').at(-1) * 1024);
}

const sample = renderDir(largeFleet(1));
const objects = (tree, part) => objectsIn(tree, part).filter((each) => each && each.kind !== 'Kustomization');
const sameObjects = (dir) => assert.is(objects(readTree(dir), '').length, objects(sample, 'clusters/local').length);

/** One cluster's files, with its name as a value. The CRDs go into crds/, which Helm copies without parsing. */
function helmChart() {
  const files = Object.entries(sample).flatMap(([path, text]) => {
    const name = /\/((management|guest)\/.*)/.exec(path)?.[1];
    return name
      ? [
          [
            `${name.endsWith('crds.yaml') ? 'crds' : 'templates'}/${name}`,
            text.replace(/\bc0\b/g, '{{ .Values.name }}'),
          ],
        ]
      : [];
  });
  return writeFiles({
    'Chart.yaml': 'apiVersion: v2\nname: karpenter\nversion: 1.0.0\n',
    ...Object.fromEntries(files),
  });
}

const [thousand, chart] = [largeFleet(1000), helmChart()];
const ours = await median(5, () => intoScratch((out) => synth(thousand, out)));

const input = Array.from({ length: 1000 }, (_, i) => `c${i}`).join('\n');
const helm = await intoScratch(
  (out) =>
    output(
      'xargs',
      [
        `-P${availableParallelism()}`,
        '-I%',
        'helm',
        'template',
        chart,
        '--include-crds',
        '--set',
        'name=%',
        '--output-dir',
        `${out}/%`,
      ],
      { input },
    ),
  (out) => sameObjects(join(out, 'c999')),
);
faster('Render 1,000 clusters', ours, '`helm template`', helm, 10);

const stock = await intoScratch(
  (out) => output(process.execPath, [join(import.meta.dirname, 'stock-synth.js'), thousand, out]),
  (out) => sameObjects(join(out, 'clusters/c999')),
);
faster('Render 1,000 clusters', ours, '`App.synth()`', stock, 2);

const tenThousand = largeFleet(10_000);
const large = await median(3, () => intoScratch((out) => synth(tenThousand, out)));
row(
  'Render 10,000, time',
  seconds(large),
  `1,000: ${seconds(ours)}`,
  `${(large / ours).toFixed(1)}x`,
  'at most 11x',
  large / ours <= 11,
);
row('Render 10,000, peak memory', mebibytes(peak), '', '', 'under 400 MiB', peak < 400 * 2 ** 20);
