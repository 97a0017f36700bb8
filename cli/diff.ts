import { Failure } from '../core/base/errors.ts';
import type { ClusterPlan } from '../delivery/plan/cluster-plan.ts';
import { formatMarkdown } from '../delivery/plan/comment.ts';
import { formatText } from '../delivery/plan/diff-format.ts';
import type { ReadLive } from '../delivery/plan/summary.ts';
import { diffJob } from '../delivery/publish/job.ts';
import { openJob, type GitJob, type GitOptions } from './git.ts';
import { printJson } from './output.ts';

interface Options extends GitOptions {
  readonly format: string;
  readonly live?: boolean;
  readonly kubeconfig?: string;
  readonly context?: string;
}

/** The Kubernetes client is loaded only for --live, so that no other diff pays for it. */
async function observePlans(plans: readonly ClusterPlan[], job: GitJob, options: Options): Promise<ReadLive> {
  const { managementClients } = await import('../delivery/observe/management-clusters.ts');
  const { FleetObserver } = await import('../delivery/observe/observer.ts');
  const observer = new FleetObserver(managementClients(job.contexts, options), false);
  const entries = plans.flatMap(({ change }) => change.before ?? []);
  await observer.follow(entries);
  const error = entries.map((entry) => observer.observe(entry).error).find(Boolean);
  if (error) throw new Failure(`--live cannot read the clusters' statuses. ${error}`);
  return ({ change }) => change.before && observer.observe(change.before).row;
}

export async function run(directory: string, options: Options): Promise<number> {
  const job = openJob(directory, options);
  const observe = options.live ? (plans: readonly ClusterPlan[]) => observePlans(plans, job, options) : undefined;
  const report = await diffJob(job, job.counter.tick, observe).finally(job.counter.done);
  const colour = !process.env.NO_COLOR && (process.stdout.isTTY || !!process.env.FORCE_COLOR);
  if (options.json) printJson({ ...report, warnings: job.warnings });
  else
    process.stdout.write(
      options.format === 'markdown' ? formatMarkdown(report, job.warnings) : formatText(report, colour),
    );
  return report.groups.length ? 1 : 0;
}
