import { output } from '../test/rig/process.ts';
import { BIN, fleet, manyClusters, nodePool, writeFiles, yaml } from '../test/support/fleet.ts';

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

export const command = (args, options) => output(process.execPath, [BIN, ...args], options);

/** A fleet directory with a file for each cluster, as import writes it, and one NodePool for all. */
export function largeFleet(size) {
  const gitops = { repoURL: 'https://git.example.com/fleet.git', argocd: {} };
  const files = manyClusters(size).map((cluster) => [`clusters/${cluster.metadata.name}.yaml`, yaml(cluster)]);
  return writeFiles({ 'fleet.yaml': yaml(fleet({}, { gitops }), nodePool('general')), ...Object.fromEntries(files) });
}
