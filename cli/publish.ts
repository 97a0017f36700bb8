import { Failure } from '../contract/failure.ts';
import { PRODUCT, shortHash } from '../contract/names.ts';
import { formatMarkdown } from '../publish/diff-format.ts';
import { describeChanges } from '../publish/diff.ts';
import { Forge, type ForgeName } from '../publish/forge.ts';
import { subjectOf } from '../publish/message.ts';
import { publish, type PublishOptions } from '../publish/publish.ts';
import { Repository, sourceCommit } from '../publish/repository.ts';
import { openJob, readOption, type GitOptions } from './git.ts';
import { note, print, printJson } from './output.ts';

interface Options extends GitOptions {
  readonly pullRequest?: boolean;
  readonly forge?: ForgeName;
  readonly apiUrl?: string;
  readonly sign?: string | true;
  readonly sourceCommit?: string;
}

async function signerOf({ sign }: Options): Promise<PublishOptions['sign']> {
  if (!sign) return undefined;
  const key = sign === true ? process.env.GIT_SIGNING_KEY : readOption('--sign', sign);
  if (!key) throw new Failure('--sign needs an SSH private key. Name its file, or put the key in GIT_SIGNING_KEY.');
  return (await import('../publish/sign.ts')).sshSigner(key, process.env.GIT_SIGNING_PASSPHRASE);
}

function authorOf({ GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email }: NodeJS.ProcessEnv): PublishOptions['author'] {
  const clean = (text = ''): string => text.replace(/[<>\p{Cc}]/gu, '').trim();
  return { name: clean(name) || PRODUCT, email: clean(email) || `${PRODUCT}@localhost` };
}

export async function run(directory: string, options: Options): Promise<number> {
  const job = openJob(directory, options);
  const { branch, remote } = job;
  const { allowRemove = [], only, shard } = options;
  const sign = await signerOf(options);
  const forge = options.pullRequest ? await Forge.open(remote, options.forge, options.apiUrl) : undefined;
  // Each ring or shard has its own pull request.
  const head = `${PRODUCT}/${branch}${only || shard || job.path ? `-${shortHash(JSON.stringify([job.path, only, shard]))}` : ''}`;
  const source = options.sourceCommit ?? (await sourceCommit(directory));
  const settings = {
    ...job,
    sign,
    source,
    allowRemove,
    author: authorOf(process.env),
    proposal: forge && head,
    onCluster: job.counter.tick,
  };
  const { changes, commit, pullRequest } = await Repository.use(remote, async (repository) => {
    const published = await publish(repository, job.fleet, settings).finally(job.counter.done);
    const proposal = { head, base: branch };
    if (forge && !published.changes.length && (await forge.withdraw(proposal)))
      note('Closed the open pull request: its change is no longer wanted.');
    if (!forge || !published.changes.length) return { ...published, pullRequest: undefined };
    const body = formatMarkdown(await describeChanges(published.base.tree, published.changes, allowRemove));
    return { ...published, pullRequest: await forge.propose(proposal, subjectOf(published.changes), body) };
  });
  if (options.json) {
    printJson({
      changed: changes.length > 0,
      branch: forge ? head : branch,
      commit,
      pullRequest,
      changes: changes.map(({ subject, action }) => ({ subject, action })),
    });
  } else if (!changes.length) print(`No changes: ${branch} is up to date, and nothing was committed.`);
  else {
    if (commit) print(`Pushed ${commit.slice(0, 12)} to ${forge ? head : branch}: ${subjectOf(changes)}`);
    if (pullRequest) print(`Pull request: ${pullRequest}`);
  }
  return 0;
}
