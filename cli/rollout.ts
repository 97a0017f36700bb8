import { setFlagsFromString } from 'node:v8';
import { SECOND_MS } from '../core/base/clock.ts';
import { Failure } from '../core/base/errors.ts';
import { once } from '../core/base/once.ts';
import { printable } from '../core/base/text.ts';
import { parseSelector, type Selector } from '../core/contract/selector.ts';
import { Forge } from '../clients/git/forge.ts';
import { Repository } from '../clients/git/repository.ts';
import { managementClients } from '../delivery/observe/management-clusters.ts';
import type { Reporter } from '../delivery/rollout/committer.ts';
import { FleetObserver } from '../delivery/observe/observer.ts';
import { RolloutRun, type RunOptions } from '../delivery/rollout/run.ts';
import type { Request } from '../delivery/rollout/state.ts';
import { resolvePolicy } from '../inventory/rollout.ts';
import { resolveCommitter, openJob, type CommitFlags, type GitJob } from './git.ts';
import { note, print, printJson } from './output.ts';
import { printPlan } from './rollout-plan.ts';

export interface RolloutFlags extends CommitFlags {
  readonly plan?: boolean;
  readonly until?: string;
  readonly urgent?: boolean;
  readonly retry?: boolean;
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

function readRequest(job: GitJob, { until, urgent, retry, only, skip }: RolloutFlags): Request {
  const names = resolvePolicy(job.rollout).rings.map(({ name }) => name);
  if (until !== undefined && !names.includes(until))
    throw new Failure(`--until ${until} is no ring. The fleet has: ${names.join(', ')}.`);
  const parse = (selector?: string | readonly string[]): Selector | undefined =>
    selector === undefined ? undefined : parseSelector(selector);
  return { until, only: parse(only), skip: parse(skip), urgent, retry, consent: job.consent };
}

function choosePullRequestMode({ pullRequest, pullRequestIfProtected }: RolloutFlags): RunOptions['pullRequests'] {
  if (pullRequest) return 'always';
  return pullRequestIfProtected ? 'if-protected' : 'never';
}

/** `rollout` and `rollback`, which differ only in what they ask for. */
export async function runRollout(
  directory: string,
  options: RolloutFlags,
  asked: Partial<Request> = {},
): Promise<number> {
  const deadline = Date.now() + (options.maxSeconds ?? Infinity) * SECOND_MS;
  // By default V8 lets the heap grow to four times what is live.
  setFlagsFromString('--heap-growing-percent=30');
  const job = openJob(directory, options);
  const request = { ...readRequest(job, options), ...asked };
  const observer = new FleetObserver(managementClients(job.contexts, options), !options.plan);
  if (options.plan)
    return Repository.use(job.remote, (repository) =>
      printPlan(repository, job, observer, { request, json: options.json }),
    );

  const reporter = newReporter();
  const openForge = once(() => Forge.open(job.remote, options.forge, options.apiUrl));
  if (options.pullRequest) await openForge();
  const committer = await resolveCommitter(directory, options);
  const settings = {
    ...committer,
    // A rollback renders nothing, so it names no source commit.
    ...(request.onlyBack && { source: undefined, sourceQuote: undefined }),
    branch: job.branch,
    path: job.path,
    request,
    deadline,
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
  return result.outcome === 'halted' || result.outcome === 'stopped' ? 1 : 0;
}

export const run = (directory: string, options: RolloutFlags): Promise<number> => runRollout(directory, options);
