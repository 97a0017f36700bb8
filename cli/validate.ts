// `validate`: all that `synth` checks, without writing anything.
import { Failure } from '../core/base/errors.ts';
import { count } from '../core/base/text.ts';
import { renderUnits } from '../delivery/publish/survey.ts';
import { renderFleet } from '../delivery/render/fleet.ts';
import { loadFleet } from '../inventory/fleet.ts';
import { InvalidFleetError, type Problem } from '../inventory/problems.ts';
import { type Fleet } from '../inventory/resolved-fleet.ts';
import { openFleet } from './fleet.ts';
import { print, printJson } from './output.ts';
import { toSarif, toWorkflowCommand } from './problem-formats.ts';

interface Options {
  readonly json?: boolean;
  readonly strict?: boolean;
  readonly format: 'text' | 'sarif' | 'github';
}

/** Patches of the management objects are checked only as those are rendered. */
function checkRender(fleet: Fleet): void {
  for (const unit of renderUnits(renderFleet(fleet))) void unit;
}

function findProblems(directory: string): readonly Problem[] {
  let warnings: readonly Problem[] = [];
  try {
    const fleet = loadFleet(directory);
    warnings = fleet.warnings;
    checkRender(fleet);
    return warnings;
  } catch (error) {
    if (!(error instanceof InvalidFleetError)) throw error;
    return [...warnings, ...error.problems];
  }
}

function annotate(directory: string, { format, strict, json }: Options): number {
  if (json) throw new Failure(`--format ${format} is a form of output already. Leave out --json and --output.`);
  const problems = findProblems(directory);
  if (format === 'sarif') printJson(toSarif(directory, problems));
  else for (const problem of problems) print(toWorkflowCommand(directory, problem));
  return problems.some(({ severity }) => strict || severity === 'error') ? 2 : 0;
}

export function run(directory: string, options: Options): number {
  if (options.format !== 'text') return annotate(directory, options);
  const fleet = openFleet(directory, options);
  checkRender(fleet);
  const { clusters, warnings, skipped } = fleet;
  if (options.json) printJson({ clusters: clusters.map(({ id }) => id), skipped, warnings });
  else print(`${directory} is valid: ${count(clusters.length, 'cluster')}, ${count(warnings.length, 'warning')}.`);
  return 0;
}
