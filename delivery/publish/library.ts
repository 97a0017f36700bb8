// `synth`, `diff` and `publish` as functions. Git's code is loaded only by the two that need it.
import { runSteps } from '../../core/base/steps.ts';
import { loadFleet, strictly } from '../../inventory/fleet.ts';
import type { Problem } from '../../inventory/problems.ts';
import type { Customizer } from '../render/customize.ts';
import { renderFleet } from '../render/fleet.ts';
import { formatMarkdown } from '../plan/comment.ts';
import { compareDirectory, writeDirectory } from './disk.ts';
import type { Job } from './job.ts';
import type { ChangeAction, Report } from '../plan/report.ts';

export interface FleetOptions {
  /** Changes each cluster's charts before patches apply. */
  readonly customize?: Customizer;
  /** Whether a warning fails the call. */
  readonly strict?: boolean;
}

export interface SynthOptions extends FleetOptions {
  readonly out: string;
  /** Writes nothing, and only gives the changes. */
  readonly check?: boolean;
}

export interface SynthResult {
  readonly changes: readonly { readonly path: string; readonly action: ChangeAction }[];
  readonly warnings: readonly Problem[];
}

/** Each has the meaning of the command's flag of that name. */
export interface DiffOptions extends FleetOptions {
  readonly repo?: string;
  readonly branch?: string;
  readonly only?: string | readonly string[];
  readonly shard?: string;
  readonly allowRemove?: readonly string[];
  /** @default the value of GIT_TOKEN */
  readonly token?: string;
  readonly username?: string;
  /** A private CA to trust, in PEM. */
  readonly ca?: string;
  /** @default 120 */
  readonly timeoutSeconds?: number;
  /** @default 30 */
  readonly retrySeconds?: number;
}

export interface DiffResult extends Report {
  readonly warnings: readonly Problem[];
  /** The report as `diff --format markdown` prints it. */
  readonly markdown: string;
}

export interface PublishFleetOptions extends DiffOptions {
  readonly author?: { readonly name: string; readonly email: string };
  /** An SSH private key to sign the commit with. */
  readonly signingKey?: { readonly key: string; readonly passphrase?: string };
  readonly sourceCommit?: string;
  readonly allowOlderSource?: boolean;
  /** Selectors of the clusters whose nodes may be removed, or `*` for all. */
  readonly allowNodeRemoval?: readonly string[];
  /**
   * Whether a cluster is removed only once its management cluster shows it as drained or detached.
   *
   * @default true
   */
  readonly requireDrained?: boolean;
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly keepNodes?: boolean;
  readonly allAtOnce?: boolean;
  readonly endRollout?: boolean;
}

export interface PublishResult extends Pick<Report, 'nodeImpacts'> {
  /** Absent if the branch was up to date. */
  readonly commit?: string;
  readonly changes: readonly { readonly subject: string; readonly action: ChangeAction }[];
  readonly warnings: readonly Problem[];
}

/** Renders a fleet directory to disk. */
export function synthFleet(directory: string, options: SynthOptions): SynthResult {
  const fleet = strictly(loadFleet(directory), options.strict);
  const rendered = renderFleet(fleet, options.customize);
  const changes = options.check
    ? compareDirectory(rendered, options.out)
    : runSteps(writeDirectory(rendered, options.out));
  return { changes, warnings: fleet.warnings };
}

async function openLibraryJob(directory: string, options: DiffOptions): Promise<Job> {
  const { token = process.env.GIT_TOKEN?.trim(), timeoutSeconds = 120 } = options;
  const { jobFor } = await import('./job.ts');
  return jobFor(strictly(loadFleet(directory), options.strict), {
    ...options,
    token: token || undefined,
    timeoutSeconds,
  });
}

/** Compares a fleet directory with its rendered branch. */
export async function diffFleet(directory: string, options: DiffOptions = {}): Promise<DiffResult> {
  const job = await openLibraryJob(directory, options);
  const report = await (await import('./job.ts')).diffJob(job);
  return { ...report, warnings: job.warnings, markdown: formatMarkdown(report, job.warnings) };
}

/** Commits and pushes what differs. It has the guards of the command, and so removes no node without `allowNodeRemoval`. */
export async function publishFleet(directory: string, options: PublishFleetOptions = {}): Promise<PublishResult> {
  const job = await openLibraryJob(directory, options);
  const { signingKey } = options;
  const sign =
    signingKey && (await import('../../clients/git/sign.ts')).sshSigner(signingKey.key, signingKey.passphrase);
  const { commit, changes, nodeImpacts } = await (
    await import('./job.ts')
  ).publishJob(job, directory, { ...options, sign });
  return {
    commit,
    nodeImpacts,
    changes: changes.map(({ subject, action }) => ({ subject, action })),
    warnings: job.warnings,
  };
}
