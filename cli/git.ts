// The options that diff, publish and rollout share.
import { readFileSync } from 'node:fs';
import { Failure, describeError } from '../core/base/errors.ts';
import type { ForgeName } from '../clients/git/forge.ts';
import type { CommitOptions } from '../clients/git/repository.ts';
import { toSelectable } from '../inventory/cluster.ts';
import { jobFor, type Job } from '../delivery/publish/job.ts';
import { readProvenance, type Provenance } from '../delivery/publish/provenance.ts';
import { parseScope, type ScopeOptions } from '../delivery/plan/scope.ts';
import { renderWithShortcuts } from '../delivery/publish/shortcuts.ts';
import type { Fleet } from '../inventory/resolved-fleet.ts';
import { expandIn, openFleet } from './fleet.ts';
import { note, progress } from './output.ts';

export interface GitOptions extends ScopeOptions {
  readonly repo?: string;
  readonly branch?: string;
  readonly tokenFile?: string;
  readonly username?: string;
  readonly caFile?: string;
  readonly timeout: number;
  readonly retrySeconds: number;
  readonly skip?: string;
  readonly allowRemove?: string[];
  readonly allowNodeRemoval?: string[];
  readonly json?: boolean;
  readonly strict?: boolean;
}

export function readOption(flag: string, file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch (error) {
    throw new Failure(`Cannot read the file of ${flag}: ${describeError(error).split(',')[0]}.`);
  }
}

export interface GitJob extends Job {
  readonly counter: ReturnType<typeof progress>;
  /** The values of --only and --skip. */
  readonly selectors: Pick<GitOptions, 'only' | 'skip'>;
}

/** The options with each cluster's short name written out. */
function expandNames(fleet: Fleet, options: GitOptions): GitOptions {
  const expand = (selector: string): string => expandIn(fleet, selector);
  const { only, skip, allowRemove, allowNodeRemoval } = options;
  return {
    ...options,
    only: only && expand(only),
    skip: skip && expand(skip),
    allowRemove: allowRemove?.map(expand),
    allowNodeRemoval: allowNodeRemoval?.map(expand),
  };
}

export function openJob(directory: string, options: GitOptions): GitJob {
  // Bad flags are reported before the fleet is read.
  parseScope(options);
  return jobOfFleet(openFleet(directory, options), options);
}

export function jobOfFleet(fleet: Fleet, given: GitOptions): GitJob {
  const options = expandNames(fleet, given);
  const scope = parseScope(options);
  const token = options.tokenFile ? readOption('--token-file', options.tokenFile) : process.env.GIT_TOKEN;
  const caFile = options.caFile ?? process.env.GIT_SSL_CAINFO;
  const job = jobFor(
    fleet,
    {
      ...options,
      token: token?.trim() || undefined,
      username: options.username ?? process.env.GIT_USERNAME,
      ca: caFile && readOption('--ca-file', caFile),
      timeoutSeconds: options.timeout,
    },
    renderWithShortcuts,
  );
  const picked = fleet.clusters.map(toSelectable).filter(scope).length;
  if (options.only && !picked) note(`warning: no cluster of the fleet matches --only ${options.only}.`);
  return { ...job, selectors: { only: options.only, skip: options.skip }, counter: progress('Comparing', picked) };
}

/** The flags of the commands that commit. */
export interface CommitFlags extends GitOptions {
  readonly pullRequest?: boolean;
  readonly forge?: ForgeName;
  readonly apiUrl?: string;
  readonly sign?: string | true;
  readonly sourceCommit?: string;
  readonly allowOlderSource?: boolean;
  readonly kubeconfig?: string;
  readonly context?: string;
}

async function loadSigner({ sign }: CommitFlags): Promise<CommitOptions['sign']> {
  if (!sign) return undefined;
  const key = sign === true ? process.env.GIT_SIGNING_KEY : readOption('--sign', sign);
  if (!key) throw new Failure('--sign needs an SSH private key. Name its file, or put the key in GIT_SIGNING_KEY.');
  return (await import('../clients/git/sign.ts')).sshSigner(key, process.env.GIT_SIGNING_PASSPHRASE);
}

/** The source commit, the author and the signer. */
export async function resolveCommitter(
  directory: string,
  flags: CommitFlags,
): Promise<Provenance & Omit<CommitOptions, 'message'>> {
  const author = { name: process.env.GIT_AUTHOR_NAME, email: process.env.GIT_AUTHOR_EMAIL };
  return { ...(await readProvenance(directory, { ...flags, author })), sign: await loadSigner(flags) };
}
