import { formatMarkdown, formatText } from '../delivery/plan/diff-format.ts';
import { diffJob } from '../delivery/publish/job.ts';
import { openJob, type GitOptions } from './git.ts';
import { printJson } from './output.ts';

export async function run(directory: string, options: GitOptions & { format: string }): Promise<number> {
  const job = openJob(directory, options);
  const report = await diffJob(job, job.counter.tick).finally(job.counter.done);
  const colour = !process.env.NO_COLOR && (process.stdout.isTTY || !!process.env.FORCE_COLOR);
  if (options.json) printJson({ ...report, warnings: job.warnings });
  else
    process.stdout.write(
      options.format === 'markdown' ? formatMarkdown(report, job.warnings) : formatText(report, colour),
    );
  return report.groups.length ? 1 : 0;
}
