// Prints what is applied by hand, once, to a management cluster.
import { Failure } from '../core/base/errors.ts';
import { PRODUCT } from '../core/contract/names.ts';
import { bootstrapDir } from '../core/contract/tree.ts';
import { renderFleet } from '../delivery/render/fleet.ts';
import { openFleet } from './fleet.ts';
import { note } from './output.ts';

interface Options {
  readonly part?: string;
  readonly managementCluster?: string;
}

function chooseOne(wanted: string | undefined, choices: readonly string[], flag: string): string {
  const chosen = wanted ?? (choices.length === 1 ? choices[0] : undefined);
  if (chosen && choices.includes(chosen)) return chosen;
  throw new Failure(
    choices.length
      ? `Pass ${flag} with one of: ${choices.join(', ')}.`
      : 'The fleet needs a cluster, and gitops.argocd or gitops.flux.',
  );
}

export function run(directory: string, options: Options): number {
  const rendered = renderFleet(openFleet(directory));
  const entries = rendered.clusters.map(({ entry }) => entry);
  const name = chooseOne(
    options.managementCluster,
    [...new Set(entries.map(({ managementCluster }) => managementCluster))],
    '--management-cluster',
  );
  const unit = rendered.bootstrap(
    name,
    entries.filter(({ managementCluster }) => managementCluster === name),
  );
  const files = [...(unit?.files ?? [])].flatMap(([path, text]) => {
    const [, part] = /^\/(\w+)\/(?!kustomization).*\.yaml$/.exec(path.slice(bootstrapDir(name).length)) ?? [];
    return part ? { part, text } : [];
  });
  const parts = [...new Set(files.map(({ part }) => part))];
  const chosen = chooseOne(
    options.part,
    options.part ? parts : parts.filter((each) => ['argocd', 'flux'].includes(each)),
    '--part',
  );
  process.stdout.write(files.flatMap(({ part, text }) => (part === chosen ? `---\n${text}` : [])).join(''));
  if (!options.part) note(`Next, once this is applied: ${PRODUCT} status --wait 10m`);
  return 0;
}
