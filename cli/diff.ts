import { Repository } from '../git/repository.ts';
import { describeChanges } from '../publish/diff.ts';
import { formatMarkdown, formatText } from '../publish/diff-format.ts';
import { fetchRendered, planChanges } from '../publish/plan.ts';
import { openJob, type GitOptions } from './git.ts';
import { printJson } from './output.ts';

export async function run(directory: string, options: GitOptions & { format: string }): Promise<number> {
  const job = openJob(directory, options);
  const report = await Repository.use(job.remote, async (repository) => {
    const { tree } = await fetchRendered(repository, job.branch, job.path);
    return describeChanges(tree, await planChanges(tree, job.fleet, job, job.counter.tick), options.allowRemove);
  }).finally(job.counter.done);
  const colour = !process.env.NO_COLOR && (process.stdout.isTTY || !!process.env.FORCE_COLOR);
  if (options.json) printJson({ ...report, warnings: job.warnings });
  else
    process.stdout.write(
      options.format === 'markdown' ? formatMarkdown(report, job.warnings) : formatText(report, colour),
    );
  return report.groups.length ? 1 : 0;
}
