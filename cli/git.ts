// The options that diff and publish share.
import { readFileSync } from 'node:fs';
import { Failure, messageOf } from '../base/errors.ts';
import type { RenderedFleet } from '../contract/tree.ts';
import { isBranchName } from '../git/branch-name.ts';
import { openRemote, type Remote } from '../git/remote.ts';
import type { GitOps } from '../inventory/cluster.ts';
import type { Problem } from '../inventory/problems.ts';
import type { Target } from '../publish/plan.ts';
import { scopeOf, type ScopeOptions } from '../publish/scope.ts';
import { renderFleet } from '../render/fleet.ts';
import { openFleet } from './fleet.ts';
import { note, progress } from './output.ts';

export interface GitOptions extends ScopeOptions {
  readonly repo?: string;
  readonly branch?: string;
  readonly tokenFile?: string;
  readonly username?: string;
  readonly caFile?: string;
  readonly timeout: number;
  readonly allowRemove?: string[];
  readonly json?: boolean;
  readonly strict?: boolean;
}

export function readOption(flag: string, file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    throw new Failure(`Cannot read the file of ${flag}: ${messageOf(error).split(',')[0]}.`);
  }
}

export interface GitJob extends Target {
  readonly fleet: RenderedFleet;
  readonly warnings: readonly Problem[];
  readonly remote: Remote;
  readonly branch: string;
  readonly counter: ReturnType<typeof progress>;
}

function remoteOf(options: GitOptions, gitops?: GitOps): Remote {
  const repo = options.repo ?? gitops?.repoURL;
  if (!repo) throw new Failure('No repository is named. Set spec.gitops.repoURL in fleet.yaml, or pass --repo.');
  const token = options.tokenFile ? readOption('--token-file', options.tokenFile) : process.env.GIT_TOKEN;
  const caFile = options.caFile ?? process.env.GIT_SSL_CAINFO;
  return openRemote({
    repo,
    token: token?.trim() || undefined,
    username: options.username,
    ca: caFile && readOption('--ca-file', caFile),
    timeoutSeconds: options.timeout,
  });
}

export function openJob(directory: string, options: GitOptions): GitJob {
  const scope = scopeOf(options);
  const fleet = openFleet(directory, options);
  const remote = remoteOf(options, fleet.gitops);
  const branch = options.branch ?? fleet.gitops?.branch ?? 'rendered';
  if (!isBranchName(branch))
    throw new Failure(`${JSON.stringify(branch)} is not a branch name. Write one such as rendered.`);
  const picked = fleet.clusters.filter(scope).length;
  if (options.only && !picked) note(`warning: no cluster of the fleet matches --only ${options.only}.`);
  return {
    fleet: renderFleet(fleet),
    warnings: fleet.warnings,
    remote,
    branch,
    scope,
    path: fleet.gitops?.path ?? '',
    counter: progress('Comparing', picked),
  };
}
