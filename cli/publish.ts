import { PRODUCT, shortHash } from '../core/contract/names.ts';
import { Forge, type Proposal } from '../clients/git/forge.ts';
import { Repository } from '../clients/git/repository.ts';
import { describeChanges } from '../delivery/plan/diff.ts';
import { formatMarkdown } from '../delivery/plan/comment.ts';
import { formatImpact, NO_IMPACT } from '../delivery/plan/diff-format.ts';
import type { Job } from '../delivery/publish/job.ts';
import { writeSubject } from '../delivery/publish/message.ts';
import { publish, type Published } from '../delivery/publish/publish.ts';
import { resolveCommitter, openJob, type CommitFlags, type GitJob } from './git.ts';
import { note, print, printJson } from './output.ts';

interface Options extends CommitFlags {
  readonly requireDrained?: boolean;
  readonly keepNodes?: boolean;
  readonly allAtOnce?: boolean;
  readonly endRollout?: boolean;
}

/** The branch of a pull request. Each path, ring and shard has its own. */
function proposalBranch({ branch, path }: GitJob, { only, shard }: Options): string {
  const suffix =
    only || shard || path ? `-${shortHash(JSON.stringify([path, only && [only].flat().join(' '), shard]))}` : '';
  return `${PRODUCT}/${branch}${suffix}`;
}

/** Opens or updates the pull request, and gives its address. Closes it if the fleet no longer has any change. */
async function updatePullRequest(
  forge: Forge,
  proposal: Proposal,
  { base, changes }: Published,
  job: Job,
): Promise<string | undefined> {
  if (changes.length) {
    const body = formatMarkdown(await describeChanges(base.tree, changes, job), job.warnings);
    return forge.propose(proposal, writeSubject(changes), body);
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
  { changes, nodeImpacts, branch, commit, pullRequest, message }: Result,
  { branch: baseBranch, warnings }: GitJob,
  json?: boolean,
): void {
  if (json) {
    const summary = changes.map(({ subject, action }) => ({ subject, action }));
    return printJson({
      changed: changes.length > 0,
      branch,
      commit,
      pullRequest,
      changes: summary,
      nodeImpacts,
      warnings,
    });
  }
  if (!changes.length && !commit) print(`No changes: ${baseBranch} is up to date, and nothing was committed.`);
  if (changes.length) print(nodeImpacts.map(formatImpact).join('\n') || NO_IMPACT);
  if (commit) print(`Pushed ${commit.slice(0, 12)} to ${branch}: ${message.split('\n')[0]}`);
  if (pullRequest) print(`Pull request: ${pullRequest}`);
}

export async function run(directory: string, options: Options): Promise<number> {
  const job = openJob(directory, options);
  const committer = await resolveCommitter(directory, options);
  const forge = options.pullRequest ? await Forge.open(job.remote, options.forge, options.apiUrl) : undefined;
  const head = proposalBranch(job, options);
  const settings = {
    ...job,
    ...committer,
    keepNodes: options.keepNodes,
    allAtOnce: options.allAtOnce,
    shard: options.shard,
    endRollout: options.endRollout,
    requireDrained: options.requireDrained,
    kubeconfig: options.kubeconfig,
    context: options.context,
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
  if (!options.json && result.commit && !result.base.commit)
    print(
      `Next, once for each management cluster: ${PRODUCT} bootstrap ${directory} | kubectl apply --server-side -f -`,
    );
  return 0;
}
