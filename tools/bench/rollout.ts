// What the commands around a rollout cost with 1,000 clusters, each as a multiple of one full render.
import { cpSync, rmSync } from 'node:fs';
import * as assert from 'uvu/assert';
import { scratch } from '../../test/rig/process.ts';
import { fleet, fleetDir, manyClusters, nodePool, release, writeFiles } from '../../test/support/fleet.ts';
import { Repo } from '../../test/support/git.ts';
import { command, interleaved, mebibytes, REPORT_PEAK, row, timed, within } from './measure.ts';

const day = (month, date) => `2030-${String(month).padStart(2, '0')}-${date}`;
const freezes = Array.from({ length: 30 }, (_, i) => ({
  from: day(1 + (i % 12), 10 + Math.floor(i / 12) * 5),
  until: day(1 + (i % 12), 12 + Math.floor(i / 12) * 5),
  timeZone: 'Europe/Berlin',
}));
const repo = await Repo.local();
const ROUNDS = 5;
const clusters = manyClusters(1000);
const dirWith = (version) =>
  fleetDir(
    fleet({ nodes: { release: release(version) }, replacement: { freezes } }, { gitops: { repoURL: repo.url } }),
    ...clusters,
    nodePool('general'),
  );
const [first, second, third] = ['4.18.0', '4.18.1', '4.18.2'].map(dirWith);
// No management cluster answers, so a run takes the step that needs none. The gate's benchmark has those that do.
const nowhere = {
  clusters: [{ name: 'x', cluster: { server: 'https://127.0.0.1:1' } }],
  contexts: [{ name: 'x', context: { cluster: 'x' } }],
  'current-context': 'x',
};
const kubeconfig = `${writeFiles({ config: JSON.stringify(nowhere) })}/config`;

let peak = 0;
const measure = (args, expected, env) =>
  timed(async () => {
    const said = await command(args, { env: { NODE_OPTIONS: REPORT_PEAK, ...env } });
    assert.match(said, expected);
    peak = Math.max(peak, ...said.split('\n').map((line) => Number(line) * 1024 || 0));
  });

const step = (...flags) => ['rollout', third, '--kubeconfig', kubeconfig, '--max-seconds', '1', ...flags];
const plan = () =>
  measure(['rollout', third, '--plan'], /In all: 1,?000 clusters/, { KUBECONFIG: `${scratch()}/none` });
await command(['publish', first]);
const start = scratch();
cpSync(repo.url, start, { recursive: true });

/** By title: the most renders that it may cost, and how to run it. Each round goes through them in this order. */
const WORK = {
  '`publish` of a release to 1,000 clusters': [3, () => measure(['publish', second, '--all-at-once'], 'Pushed')],
  '`rollout --plan` with 30 freezes, of a release that has yet to be rendered': [1, plan],
  'The run that renders it, and makes the build': [3, () => measure(step(), 'Waiting')],
  '`rollout --plan` with 30 freezes': [1, plan],
  'A run that takes the next step': [1, () => measure(step('--skip', 'clusters/c1'), 'Waiting')],
  '`history`': [1, () => measure(['history', third], 'BUILD')],
};
const times = await interleaved(ROUNDS, {
  render() {
    rmSync(repo.url, { recursive: true });
    cpSync(start, repo.url, { recursive: true });
    return timed(() => command(['synth', first, '--out', scratch()]));
  },
  ...Object.fromEntries(Object.entries(WORK).map(([work, [, run]]) => [work, run])),
});
for (const [work, [factor]] of Object.entries(WORK)) within(work, times[work], 'a full render', times.render, factor);
row('The most memory of these', mebibytes(peak), '', '', 'under 400 MiB', peak < 400 * 2 ** 20);
