import { userInfo } from 'node:os';
import { SECOND_MS } from '../core/base/clock.ts';
import { Failure } from '../core/base/errors.ts';
import { once } from '../core/base/once.ts';
import { oneLine, printable } from '../core/base/text.ts';
import { parseSelector } from '../core/contract/selector.ts';
import { Forge } from '../clients/git/forge.ts';
import { Repository } from '../clients/git/repository.ts';
import { managementClients } from '../delivery/observe/management-clusters.ts';
import type { Reporter } from '../delivery/rollout/run/committer.ts';
import { FleetObserver } from '../delivery/observe/observer.ts';
import type { Act, Request } from '../delivery/rollout/model/state.ts';
import { createChecker } from '../delivery/rollout/run/checks.ts';
import { BranchLoader } from '../delivery/rollout/run/load.ts';
import { RolloutRun, type RolloutResult, type RunOptions } from '../delivery/rollout/run/run.ts';
import { resolvePolicy } from '../inventory/rollout.ts';
import { resolveCommitter, openJob, type CommitFlags, type GitJob } from './git.ts';
import { note, print, printJson } from './output.ts';
import { printPlan } from './rollout-plan.ts';

export interface RolloutFlags extends CommitFlags {
  readonly plan?: boolean;
  readonly until?: string;
  readonly urgent?: boolean;
  readonly retry?: boolean;
  readonly pause?: boolean;
  readonly resume?: boolean;
  readonly reason?: string;
  readonly maxSeconds?: number;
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
    waiting({ what, why }) {
      const line = `Waiting for ${what}${why && `: ${why}`}`;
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

export function requireRing(job: GitJob, flag: string, ring?: string): void {
  const names = resolvePolicy(job.rollout).rings.map(({ name }) => name);
  if (ring !== undefined && !names.includes(ring))
    throw new Failure(`${flag} ${ring} is no ring. The fleet has: ${names.join(', ')}.`);
}

/** Who runs this command, as CI or Git knows them. It is a record, and proves nothing. */
export function whoAmI(): string {
  const { GITHUB_ACTOR, GITLAB_USER_LOGIN, GIT_AUTHOR_NAME } = process.env;
  return oneLine(GITHUB_ACTOR || GITLAB_USER_LOGIN || GIT_AUTHOR_NAME || userInfo().username, 100);
}

/** What a command asks for, apart from its flags. */
export type Asked = Pick<Request, 'goal' | 'act'>;

const NO_SKIP = 'none';

export function openRollout(directory: string, options: RolloutFlags, asked: Asked): { job: GitJob; request: Request } {
  const { until, urgent, only } = options;
  const skip = options.skip?.filter((each) => each.trim() !== NO_SKIP);
  const job = openJob(directory, { ...options, skip });
  requireRing(job, '--until', until);
  const { consent, allowRemove } = job;
  return {
    job,
    request: {
      ...asked,
      until,
      urgent,
      skip,
      consent,
      allowRemove,
      only: only === undefined ? undefined : parseSelector(only),
    },
  };
}

function choosePullRequestMode({ pullRequest, pullRequestIfProtected }: RolloutFlags): RunOptions['pullRequests'] {
  if (pullRequest) return 'always';
  return pullRequestIfProtected ? 'if-protected' : 'never';
}

/** Makes the commits that a request needs. Only a rollout renders the fleet directory, and so names a source commit. */
export async function commitRequest(
  directory: string,
  options: RolloutFlags,
  job: GitJob,
  request: Request,
): Promise<RolloutResult> {
  const deadline = Date.now() - process.uptime() * SECOND_MS + (options.maxSeconds ?? Infinity) * SECOND_MS;
  const isForward = request.goal === 'forward';
  const observer = new FleetObserver(managementClients(job.contexts, options), true);
  const reporter = newReporter();
  const openForge = once(() => Forge.open(job.remote, options.forge, options.apiUrl));
  if (options.pullRequest) await openForge();
  const settings = {
    ...(await resolveCommitter(directory, options)),
    ...(!isForward && { source: undefined, sourceQuote: undefined }),
    branch: job.branch,
    path: job.path,
    isByHand: !isForward,
    request,
    deadline,
    reporter,
    openForge,
    pullRequests: choosePullRequestMode(options),
  };
  const loading = {
    ...settings,
    withSource: isForward,
    checker: isForward ? createChecker(job, directory) : undefined,
    onCluster: job.counter.tick,
  };
  return Repository.use(job.remote, (repository) =>
    new RolloutRun(new BranchLoader(repository, job, loading), observer, settings).run(),
  ).finally(() => {
    observer.stop();
    reporter.clear();
  });
}

export function printResult(result: RolloutResult, job: GitJob, json?: boolean): number {
  if (json) printJson({ ...result, warnings: job.warnings });
  else print(result.message);
  return result.outcome === 'halted' || result.outcome === 'stopped' ? 1 : 0;
}

/** `rollout` and `rollback`, which differ only in what they ask for. */
export async function runRollout(directory: string, options: RolloutFlags, asked: Asked): Promise<number> {
  const { job, request } = openRollout(directory, options, asked);
  if (!options.plan) return printResult(await commitRequest(directory, options, job, request), job, options.json);
  const observer = new FleetObserver(managementClients(job.contexts, options), false);
  return Repository.use(job.remote, (repository) =>
    printPlan(repository, job, observer, { request, json: options.json }),
  );
}

async function switchPause(directory: string, options: RolloutFlags, act: Act): Promise<number> {
  const { job, request } = openRollout(directory, options, { goal: 'record', act });
  const result = await commitRequest(directory, options, job, request);
  const paused = {
    outcome: 'paused',
    message:
      'The rollout is paused. Failures are still rolled back, and windows, freezes and higher limits still pass. To go on, run rollout with --resume.',
  } as const;
  const resumed = {
    message: result.commits.length ? 'The rollout goes on with its next run.' : 'The rollout was not paused.',
  };
  const own = act.type === 'pause' ? paused : resumed;
  return printResult(
    result.outcome === 'completed' ? { ...result, ...own, putOff: undefined } : result,
    job,
    options.json,
  );
}

export function run(directory: string, options: RolloutFlags): Promise<number> {
  const { pause, resume, reason, retry } = options;
  if (!pause !== !reason)
    throw new Failure('--pause and --reason go together. Say why, for whoever looks at the status.');
  if (reason) return switchPause(directory, options, { type: 'pause', reason: oneLine(reason, 500), by: whoAmI() });
  if (resume) return switchPause(directory, options, { type: 'resume' });
  return runRollout(directory, options, { goal: 'forward', act: retry ? { type: 'retry' } : undefined });
}
