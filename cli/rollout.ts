import { Failure } from '../core/base/errors.ts';
import { once } from '../core/base/once.ts';
import { printable } from '../core/base/text.ts';
import { Forge } from '../clients/git/forge.ts';
import { Repository } from '../clients/git/repository.ts';
import { managementClients } from '../delivery/observe/management-clusters.ts';
import type { Reporter } from '../delivery/rollout/committer.ts';
import { forecastOf } from '../delivery/rollout/forecast.ts';
import { placesOf } from '../delivery/rollout/members.ts';
import { FleetObserver } from '../delivery/observe/observer.ts';
import { managementClustersOf, takeBearings } from '../delivery/rollout/position.ts';
import { policyOf, type Policy } from '../delivery/rollout/rings.ts';
import { RolloutRun, type RunOptions } from '../delivery/rollout/run.ts';
import { resolveCommitter, openJob, type CommitFlags, type GitJob } from './git.ts';
import { note, print, printJson } from './output.ts';
import { formatForecast } from './rollout-plan.ts';

interface Options extends CommitFlags {
  readonly plan?: boolean;
  readonly until?: string;
  readonly revert?: boolean;
  readonly retry?: boolean;
  readonly pullRequestIfProtected?: boolean;
}

/** A terminal gets one line that is rewritten while a wait lasts. A log gets a line when the wait is for something else. */
function newReporter(): Reporter & { clear(): void } {
  const { stderr } = process;
  let shown: string | undefined;
  const clear = (): void => {
    if (stderr.isTTY) stderr.write('\r\x1b[K');
    shown = undefined;
  };
  return {
    clear,
    say(text) {
      clear();
      note(text);
    },
    waiting({ what, detail }) {
      const line = `Waiting for ${what}${detail ? `: ${detail}` : ''}`;
      if (stderr.isTTY)
        stderr.write(
          `\r${printable(line)
            .replace(/\s+/g, ' ')
            .slice(0, (stderr.columns || 80) - 1)}\x1b[K`,
        );
      else if (what !== shown) note(`Waiting for ${what}`);
      shown = what;
    },
  };
}

function checkUntil({ rings }: Policy, until?: string): void {
  const names = rings.map(({ name }) => name);
  if (until !== undefined && !names.includes(until))
    throw new Failure(`--until ${until} is no ring. The fleet has: ${names.join(', ')}.`);
}

async function plan(
  repository: Repository,
  job: GitJob,
  observer: FleetObserver,
  { policy, json }: { policy: Policy; json?: boolean },
): Promise<number> {
  const bearings = await takeBearings(repository, job, policy, job.counter.tick).finally(job.counter.done);
  await observer.follow(managementClustersOf(bearings));
  const errors = new Set(bearings.members.flatMap(placesOf).flatMap((entry) => observer.observe(entry).error ?? []));
  for (const error of errors) note(`warning: the plan lacks the clusters' health, probes and counts. ${error}`);
  const forecast = forecastOf(bearings, policy, observer.observe, job.consent);
  if (json) printJson({ ...forecast, warnings: job.warnings });
  else print(formatForecast(forecast));
  return errors.size || forecast.refusals.length ? 1 : 0;
}

function choosePullRequestMode({ pullRequest, pullRequestIfProtected }: Options): RunOptions['pullRequests'] {
  if (pullRequest) return 'always';
  return pullRequestIfProtected ? 'if-protected' : 'never';
}

export async function run(directory: string, options: Options): Promise<number> {
  const job = openJob(directory, options);
  const policy = policyOf(job.rollout);
  checkUntil(policy, options.until);
  const observer = new FleetObserver(managementClients(job.contexts, options), !options.plan);
  if (options.plan)
    return Repository.use(job.remote, (repository) => plan(repository, job, observer, { policy, json: options.json }));

  const reporter = newReporter();
  const openForge = once(() => Forge.open(job.remote, options.forge, options.apiUrl));
  if (options.pullRequest) await openForge();
  const { until, revert, retry } = options;
  const { branch, path } = job;
  const settings = {
    ...(await resolveCommitter(directory, options)),
    branch,
    path,
    until,
    revert,
    retry,
    reporter,
    openForge,
    pullRequests: choosePullRequestMode(options),
    onCluster: job.counter.tick,
  };
  const result = await Repository.use(job.remote, (repository) =>
    new RolloutRun(repository, job, observer, settings).run(),
  ).finally(() => {
    observer.stop();
    reporter.clear();
  });
  if (options.json) printJson({ ...result, warnings: job.warnings });
  else print(result.message);
  return result.outcome === 'completed' || result.outcome === 'paused' ? 0 : 1;
}
