import { output, scratch } from '../../test/rig/process.ts';
import { BIN } from '../../test/support/fleet.ts';

export const row = (work, ours, baseline, result, target, met) =>
  console.log(`| ${[work, ours, baseline, result, target, met ? 'yes' : '**no**'].join(' | ')} |`);
export const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
export const seconds = (ms) => `${(ms / 1000).toFixed(2)} s`;
export const mebibytes = (bytes) => `${Math.round(bytes / 2 ** 20)} MiB`;

export function faster(work, ours, name, theirs, factor) {
  row(
    work,
    seconds(ours),
    `${name}: ${seconds(theirs)}`,
    `${(theirs / ours).toFixed(1)}x faster`,
    factor === 1 ? 'faster' : `${factor}x`,
    theirs / ours >= factor,
  );
}

export async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

export async function median(runs, measure) {
  const values = [];
  for (let i = 0; i < runs; i++) values.push(await measure());
  return quantile(values, 0.5);
}

/** Runs each way in turn, several times over, and gives the median of each. A way gives its own time. */
export async function interleaved(rounds, ways) {
  const times = Object.keys(ways).map(() => []);
  for (let round = 0; round < rounds; round++)
    for (const [i, way] of Object.values(ways).entries()) times[i].push(await way());
  return Object.fromEntries(Object.keys(ways).map((name, i) => [name, quantile(times[i], 0.5)]));
}

export function within(work, ours, name, theirs, factor) {
  const result = `${(ours / theirs).toFixed(2)}x`;
  row(work, seconds(ours), `${name}: ${seconds(theirs)}`, result, `at most ${factor}x`, ours <= theirs * factor);
}

/** The workflows that `init` writes run on Node 24. BENCH_NODE=node20 measures the oldest that works. */
export const NODE = process.env.BENCH_NODE ?? 'node24';

/** Without a `cache`, the command starts with an empty one, as on a new machine. */
export const command = (args, { cache = scratch(), env, bin = BIN } = {}) =>
  output(NODE, [bin, ...args], { env: { ...env, HCP_KARPENTER_CACHE: cache } });

/** In NODE_OPTIONS, this has a command print its peak memory in KiB. */
export const REPORT_PEAK = `--import=data:text/javascript,process.on('exit',()=>console.log(process.resourceUsage().maxRSS))`;
