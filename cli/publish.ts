import { Failure } from '../base/errors.ts';
import { PRODUCT, shortHash } from '../contract/names.ts';
import { Forge, type ForgeName, type Proposal } from '../git/forge.ts';
import { Repository, sourceCommit } from '../git/repository.ts';
import { describeChanges } from '../publish/diff.ts';
import { formatMarkdown } from '../publish/diff-format.ts';
import { authorOf, type Job } from '../publish/job.ts';
import { subjectOf } from '../publish/message.ts';
import { publish, type Published, type PublishOptions } from '../publish/publish.ts';
import { openJob, readOption, type GitJob, type GitOptions } from './git.ts';
import { note, print, printJson } from './output.ts';

interface Options extends GitOptions {
  readonly pullRequest?: boolean;
  readonly forge?: ForgeName;
  readonly apiUrl?: string;
  readonly sign?: string | true;
  readonly sourceCommit?: string;
  readonly requireDrained?: boolean;
  readonly kubeconfig?: string;
  readonly context?: string;
}

async function signerOf({ sign }: Options): Promise<PublishOptions['sign']> {
  if (!sign) return undefined;
  const key = sign === true ? process.env.GIT_SIGNING_KEY : readOption('--sign', sign);
  if (!key) throw new Failure('--sign needs an SSH private key. Name its file, or put the key in GIT_SIGNING_KEY.');
  return (await import('../git/sign.ts')).sshSigner(key, process.env.GIT_SIGNING_PASSPHRASE);
}

function drainCheckOf(options: Options, { contexts }: GitJob): PublishOptions['checkRemovals'] {
  if (!options.requireDrained) return undefined;
  // Loaded only when there is a removal, so that no other publish pays for the Kubernetes client.
  return async (clusters) => {
    const { managementClients } = await import('../live/management-clusters.ts');
    await (await import('../live/drained.ts')).requireDrained(managementClients(contexts, options), clusters);
  };
}

/** The branch of a pull request. Each path, ring and shard has its own. */
function proposalBranch({ branch, path }: GitJob, { only, shard }: Options): string {
  const suffix = only || shard || path ? `-${shortHash(JSON.stringify([path, only, shard]))}` : '';
  return `${PRODUCT}/${branch}${suffix}`;
}

/** Opens or updates the pull request, and gives its address. Closes it if the fleet no longer has any change. */
async function updatePullRequest(
  forge: Forge,
  proposal: Proposal,
  { base, changes }: Published,
  { allowRemove, warnings }: Job,
): Promise<string | undefined> {
  if (changes.length) {
    const body = formatMarkdown(await describeChanges(base.tree, changes, allowRemove), warnings);
    return forge.propose(proposal, subjectOf(changes), body);
  }
  if (await forge.withdraw(proposal)) note('Closed the open pull request: its change is no longer wanted.');
  return undefined;
}

interface Result extends Published {
  /** The branch that was pushed to. */
  readonly branch: string;
  readonly pullRequest?: string;
}

function printResult(
  { changes, branch, commit, pullRequest }: Result,
  { branch: baseBranch, warnings }: GitJob,
  json?: boolean,
): void {
  if (json) {
    const summary = changes.map(({ subject, action }) => ({ subject, action }));
    return printJson({ changed: changes.length > 0, branch, commit, pullRequest, changes: summary, warnings });
  }
  if (!changes.length) print(`No changes: ${baseBranch} is up to date, and nothing was committed.`);
  if (commit) print(`Pushed ${commit.slice(0, 12)} to ${branch}: ${subjectOf(changes)}`);
  if (pullRequest) print(`Pull request: ${pullRequest}`);
}

export async function run(directory: string, options: Options): Promise<number> {
  const job = openJob(directory, options);
  const sign = await signerOf(options);
  const forge = options.pullRequest ? await Forge.open(job.remote, options.forge, options.apiUrl) : undefined;
  const head = proposalBranch(job, options);
  const settings = {
    ...job,
    sign,
    source: options.sourceCommit ?? (await sourceCommit(directory)),
    checkRemovals: drainCheckOf(options, job),
    author: authorOf(process.env.GIT_AUTHOR_NAME, process.env.GIT_AUTHOR_EMAIL),
    proposal: forge && head,
    onCluster: job.counter.tick,
  };
  const result = await Repository.use(job.remote, async (repository): Promise<Result> => {
    const published = await publish(repository, job.fleet, settings).finally(job.counter.done);
    if (!forge) return { ...published, branch: job.branch };
    const pullRequest = await updatePullRequest(forge, { head, base: job.branch }, published, settings);
    return { ...published, branch: head, pullRequest };
  });
  printResult(result, job, options.json);
  return 0;
}
