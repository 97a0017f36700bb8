import { resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { count, Failure } from '../contract/failure.ts';
import { compareDirectory, writeDirectory } from '../publish/disk.ts';
import { renderFleet } from '../render/fleet.ts';
import { openFleet } from './fleet.ts';
import { print, printJson, progress } from './output.ts';

export function run(directory: string, options: { out?: string; check?: boolean; json?: boolean }): number {
  const cdk8sOut = process.env.CDK8S_OUTDIR;
  const out = options.out ?? cdk8sOut;
  if (!out) throw new Failure('Name the output directory with --out.');
  // By default V8 lets the heap grow to four times what is live, which for 10,000 clusters comes to 400 MiB.
  setFlagsFromString('--heap-growing-percent=130');
  const fleet = openFleet(directory);
  const rendered = renderFleet(fleet);
  const counter = progress('Rendering', fleet.clusters.length);
  const changes = options.check ? compareDirectory(rendered, out) : writeDirectory(rendered, out, counter.tick);
  counter.done();
  if (cdk8sOut && !options.check && resolve(cdk8sOut) !== resolve(out)) writeDirectory(rendered, cdk8sOut);
  const clusters = fleet.clusters.map(({ id }) => id);
  if (options.json) printJson({ clusters, skipped: fleet.skipped, warnings: fleet.warnings, changes });
  else if (!options.check)
    print(`Rendered ${count(clusters.length, 'cluster')} into ${out}: ${count(changes.length, 'file')} changed.`);
  else
    print(
      [
        ...changes.map(({ action, path }) => `${action} ${path}`),
        changes.length ? `${out} is stale. Run synth without --check.` : `${out} is up to date.`,
      ].join('\n'),
    );
  return options.check && changes.length ? 1 : 0;
}
