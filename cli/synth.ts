import { resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Failure } from '../core/base/errors.ts';
import { runInterruptibly } from '../core/base/steps.ts';
import { count } from '../core/base/text.ts';
import type { RenderedFleet } from '../core/contract/tree.ts';
import { renderUnits } from '../delivery/publish/survey.ts';
import { toSelectable } from '../inventory/cluster.ts';
import { compareDirectory, copyRendered, writeDirectory, type FileChange } from '../delivery/publish/disk.ts';
import { prepareWholeRender, renderWithShortcuts } from '../delivery/publish/shortcuts.ts';
import type { Fleet } from '../inventory/resolved-fleet.ts';
import { namesOfFleet, openFleet } from './fleet.ts';
import { print, printJson, progress } from './output.ts';

function staleReport(out: string, changes: readonly FileChange[]): string {
  const verdict = changes.length ? `${out} is stale. Run synth without --check.` : `${out} is up to date.`;
  return [...changes.map(({ action, path }) => `${action} ${path}`), verdict].join('\n');
}

async function write(rendered: RenderedFleet, out: string): Promise<FileChange[]> {
  const counter = progress('Rendering', rendered.clusters.length);
  const changes = await runInterruptibly(writeDirectory(rendered, out), counter.tick);
  counter.done();
  // `cdk8s synth` looks for the manifests in a directory of its own.
  const cdk8sOut = process.env.CDK8S_OUTDIR;
  if (cdk8sOut && resolve(cdk8sOut) !== resolve(out)) copyRendered(out, cdk8sOut);
  return changes;
}

interface Options {
  readonly out?: string;
  readonly check?: boolean;
  readonly json?: boolean;
  readonly strict?: boolean;
}

/** Every object as one stream, for policy checkers. Kustomize's own files are left out, since no cluster gets them. */
function printManifests(rendered: RenderedFleet, { check, json }: Options): number {
  if (check || json) throw new Failure('--out - prints YAML and compares nothing. Leave out --check, --json and -o.');
  for (const { files } of renderUnits(rendered))
    for (const [path, text] of files)
      if (path.endsWith('.yaml') && !path.endsWith('/kustomization.yaml') && text)
        process.stdout.write(`---\n# Source: ${path}\n${text}`);
  return 0;
}

export function run(directory: string, options: Options): number | Promise<number> {
  const out = options.out ?? process.env.CDK8S_OUTDIR;
  if (!out) throw new Failure('Name the output directory with --out.');
  // By default V8 lets the heap grow to four times what is live, and 10,000 clusters would take more than 500 MiB.
  setFlagsFromString('--heap-growing-percent=50');
  prepareWholeRender(directory);
  const fleet = openFleet(directory, options);
  const rendered = renderWithShortcuts(fleet);
  return out === '-' ? printManifests(rendered, options) : writeOrCheck(fleet, rendered, out, options);
}

async function writeOrCheck(fleet: Fleet, rendered: RenderedFleet, out: string, options: Options): Promise<number> {
  const changes = options.check ? compareDirectory(rendered, out) : await write(rendered, out);
  const names = namesOfFleet(fleet);
  const clusters = fleet.clusters.map((each) => names.of(toSelectable(each)));
  if (options.json) printJson({ clusters, skipped: fleet.skipped, warnings: fleet.warnings, changes });
  else if (options.check) print(staleReport(out, changes));
  else print(`Rendered ${count(clusters.length, 'cluster')} into ${out}: ${count(changes.length, 'file')} changed.`);
  return options.check && changes.length ? 1 : 0;
}
