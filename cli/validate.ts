// `validate`: all that `synth` checks, without writing anything.
import { count } from '../core/base/text.ts';
import { renderFleet } from '../delivery/render/fleet.ts';
import { renderUnits } from '../delivery/publish/survey.ts';
import { openFleet } from './fleet.ts';
import { print, printJson } from './output.ts';

export function run(directory: string, options: { json?: boolean; strict?: boolean }): number {
  const fleet = openFleet(directory, options);
  // Patches of the management objects are checked only as those are rendered.
  for (const unit of renderUnits(renderFleet(fleet))) void unit;
  const { clusters, warnings, skipped } = fleet;
  if (options.json) printJson({ clusters: clusters.map(({ id }) => id), skipped, warnings });
  else print(`${directory} is valid: ${count(clusters.length, 'cluster')}, ${count(warnings.length, 'warning')}.`);
  return 0;
}
