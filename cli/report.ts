import { writeFileSync } from 'node:fs';
import { Failure, describeError } from '../core/base/errors.ts';
import { formatReportHtml } from '../inspect/report/html.ts';
import { formatReportMarkdown } from '../inspect/report/markdown.ts';
import { summarizeFleet } from '../inspect/report/overview.ts';
import { FleetView } from '../inspect/status/view.ts';
import { note, printJson } from './output.ts';
import { openFleetStatus, type FleetStatusOptions } from './status-fleet.ts';

export async function run(
  directory: string,
  options: FleetStatusOptions & { out?: string; format: string },
): Promise<number> {
  const { parts, prices, overview, history, branchError } = await openFleetStatus(directory, options);
  const rows = await new FleetView(parts, prices).list();
  const facts = { rows, rollout: await overview(rows), history, branchError, now: Date.now() };
  const page = options.format === 'markdown' ? `${formatReportMarkdown(facts)}\n` : formatReportHtml(facts);
  const summary = summarizeFleet(facts);
  const toFile = options.out !== undefined && options.out !== '-';
  try {
    if (toFile) writeFileSync(options.out ?? '', page);
  } catch (error) {
    throw new Failure(`Cannot write ${options.out}: ${describeError(error).split(',')[0]}.`);
  }
  if (options.json) printJson(summary);
  else if (toFile) note(`${summary.headline} Wrote ${options.out}.`);
  else process.stdout.write(page);
  return summary.isWell ? 0 : 1;
}
