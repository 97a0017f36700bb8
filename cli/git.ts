// The options that diff, publish and rollout share.
import { setFlagsFromString } from 'node:v8';
import { readFileSync } from 'node:fs';
import { Failure, describeError } from '../core/base/errors.ts';
import type { ForgeName } from '../clients/git/forge.ts';
import type { CommitOptions } from '../clients/git/repository.ts';
import { toSelectable } from '../inventory/cluster.ts';
import { jobFor, type Job, type JobOptions } from '../delivery/publish/job.ts';
import { readProvenance, type Provenance } from '../delivery/publish/provenance.ts';
import { parseScope, type ScopeOptions } from '../delivery/plan/scope.ts';
import { renderWithShortcuts } from '../delivery/publish/shortcuts.ts';
import type { Fleet } from '../inventory/resolved-fleet.ts';
import { openFleet } from './fleet.ts';
import { progress } from './output.ts';

export interface GitOptions extends ScopeOptions {
  readonly repo?: string;
  readonly branch?: string;
  readonly tokenFile?: string;
  readonly username?: string;
  readonly caFile?: string;
  readonly timeout: number;
  readonly retrySeconds: number;
  readonly skip?: string[];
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
}

/** By default V8 lets the heap grow to four times what is live, and on Node 24 its young generation to 128 MiB. */
const SMALL_HEAP = ['--heap-growing-percent=30', '--semi-space-growth-factor=1'];

export function openJob(directory: string, options: GitOptions): GitJob {
  // Bad flags are reported before the fleet is read.
  parseScope(options);
  for (const flag of SMALL_HEAP) setFlagsFromString(flag);
  return jobOfFleet(openFleet(directory, options), options);
}

/** Adds what the environment and the files of the flags say of the repository. */
export function withCredentials(options: GitOptions): JobOptions {
  const token = options.tokenFile ? readOption('--token-file', options.tokenFile) : process.env.GIT_TOKEN;
  const caFile = options.caFile ?? process.env.GIT_SSL_CAINFO;
  return {
    ...options,
    token: token?.trim() || undefined,
    username: options.username ?? process.env.GIT_USERNAME,
    ca: caFile && readOption('--ca-file', caFile),
    timeoutSeconds: options.timeout,
  };
}

export function jobOfFleet(fleet: Fleet, options: GitOptions): GitJob {
  const job = jobFor(fleet, withCredentials(options), renderWithShortcuts);
  const picked = fleet.clusters.map(toSelectable).filter(job.scope).length;
  return { ...job, counter: progress('Comparing', picked) };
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
