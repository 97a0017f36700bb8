import { join } from 'node:path';
import { Failure } from '../core/base/errors.ts';
import { inParallel } from '../core/base/parallel.ts';
import { managementClients, type ContextOptions } from '../delivery/observe/management-clusters.ts';
import { convertCluster } from '../inspect/convert/convert.ts';
import { draftFiles, type Converted, type ConvertedFile } from '../inspect/convert/drafts.ts';
import { findFixed, readAllDocuments } from '../inspect/convert/sources.ts';
import { listSteps } from '../inspect/convert/steps.ts';
import { toSelectable } from '../inventory/cluster.ts';
import { replaceFile } from '../inventory/rewrite.ts';
import { namesOfFleet, openFleet, pickClusters, type Picks } from './fleet.ts';
import { note, print, printJson } from './output.ts';

interface Options extends ContextOptions, Picks {
  readonly exactTypes?: boolean;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

interface Result {
  readonly cluster: string;
  readonly pools: Readonly<Record<string, string>>;
  readonly noEquivalent: readonly string[];
  readonly notes: readonly string[];
  readonly steps: readonly string[];
}

function format({ cluster, pools, noEquivalent, notes, steps }: Result): string {
  const lines = [
    ...Object.entries(pools).map(([fixed, pool]) => `${fixed} becomes the pool ${pool}.`),
    ...noEquivalent.map((text) => `Will differ: ${text}`),
    ...notes.map((text) => `Note: ${text}`),
    ...steps.map((text, i) => `${i + 1}. ${text}`),
  ];
  return [cluster, ...lines].join('\n  ');
}

const describeDraft = ({ file, action }: ConvertedFile): string =>
  action === 'kept'
    ? `kept ${file}: it differs from what would be written. Compare it with --dry-run, or remove it.`
    : `${action} ${file}`;

async function convertAll(directory: string, options: Options): Promise<Converted[]> {
  const fleet = openFleet(directory);
  const names = namesOfFleet(fleet);
  const documents = readAllDocuments(directory);
  const getClient = managementClients(fleet.gitops?.contexts, options);
  const hosted = pickClusters(fleet, options).filter(({ platform }) => platform.type === 'hosted');
  const found = await inParallel(hosted, 4, (cluster) =>
    findFixed(cluster, documents, () => getClient(cluster.settings.managementCluster)),
  );
  const all = found.filter(({ pools }) => pools.length);
  if (!all.length)
    throw new Failure('No fixed NodePool of these clusters is in the fleet directory or on the management cluster.');
  return all.map((fixed) => {
    const name = names.of(toSelectable(fixed.cluster));
    return { name, fixed, conversion: convertCluster(fixed, name, !!options.exactTypes) };
  });
}

export async function run(directory: string, options: Options): Promise<number> {
  const all = await convertAll(directory, options);
  const files = draftFiles(directory, all);
  if (!options.dryRun)
    for (const { file, text, action } of files) if (action === 'written') replaceFile(join(directory, file), text);
  const clusters = all.map((each): Result => {
    const { successors, remarks } = each.conversion;
    return {
      cluster: each.name,
      pools: successors,
      noEquivalent: [...remarks.gaps],
      notes: [...remarks.notes],
      steps: listSteps(directory, each),
    };
  });
  if (options.json) printJson({ files, clusters });
  else if (options.dryRun) {
    process.stdout.write(files.map(({ file, text }) => `---\n# Source: ${file}\n${text}`).join(''));
    note(clusters.map(format).join('\n\n'));
  } else print([files.map(describeDraft).join('\n'), ...clusters.map(format)].join('\n\n'));
  return Number(
    clusters.some(({ noEquivalent }) => noEquivalent.length) || files.some(({ action }) => action === 'kept'),
  );
}
