// What the command line and the library share of comparing a fleet with its branch, and of publishing it.
import { Failure } from '../../core/base/errors.ts';
import type { StringMap } from '../../core/base/json.ts';
import { parseSelector, type Selector } from '../../core/contract/selector.ts';
import type { RenderedFleet } from '../../core/contract/tree.ts';
import { isBranchName } from '../../clients/git/branch-name.ts';
import type { Remote, RemoteOptions } from '../../clients/git/connection.ts';
import { openRemote } from '../../clients/git/remote.ts';
import { Repository } from '../../clients/git/repository.ts';
import type { GitOps, RolloutSettings } from '../../inventory/cluster.ts';
import type { Fleet } from '../../inventory/resolved-fleet.ts';
import type { Problem } from '../../inventory/problems.ts';
import type { Customizer } from '../render/customize.ts';
import { renderFleet } from '../render/fleet.ts';
import { describeChanges, type ReportOptions } from '../plan/diff.ts';
import { fetchRendered, planChanges, type Target } from '../plan/changes.ts';
import { prepareHoldNotices } from './hold-notices.ts';
import { readProvenance, type ProvenanceOptions } from './provenance.ts';
import { publish, type Published, type PublishOptions } from './publish.ts';
import type { Report } from '../plan/report.ts';
import { parseScope, type ScopeOptions } from '../plan/scope.ts';

export interface JobOptions extends ScopeOptions, Omit<RemoteOptions, 'repo'> {
  readonly repo?: string;
  readonly branch?: string;
  readonly allowRemove?: readonly string[];
  readonly allowNodeRemoval?: readonly string[];
  readonly skip?: readonly string[];
  readonly customize?: Customizer;
}

export interface Job extends Target {
  readonly fleet: RenderedFleet;
  readonly rollout?: RolloutSettings;
  readonly prices?: Fleet['prices'];
  readonly warnings: readonly Problem[];
  readonly remote: Remote;
  readonly branch: string;
  /** The clusters that may go although they are not drained. */
  readonly allowRemove: Selector;
  /** The clusters whose nodes may be removed. */
  readonly consent: Selector;
  readonly contexts?: StringMap;
}

/** The rendered branch, as the flags and `spec.gitops` name it. */
export function locateBranch(
  given: GitOps | undefined,
  options: JobOptions,
): Pick<Job, 'remote' | 'branch' | 'path' | 'contexts'> {
  const gitops = given ?? { branch: 'rendered', path: '' };
  const { repo = gitops.repoURL, branch = gitops.branch } = options;
  if (!repo) throw new Failure('No repository is named. Set spec.gitops.repoURL in fleet.yaml, or pass --repo.');
  const remote = openRemote({ ...options, repo });
  if (!isBranchName(branch))
    throw new Failure(`${JSON.stringify(branch)} is not a branch name. Write one such as rendered.`);
  return { remote, branch, path: gitops.path, contexts: gitops.contexts };
}

export function jobFor(
  fleet: Fleet,
  options: JobOptions,
  render: (fleet: Fleet) => RenderedFleet = (its) => renderFleet(its, options.customize),
): Job {
  // An empty value, as from a variable that is not set, agrees to nothing.
  const [allowRemove = [], allowNodeRemoval = []] = [options.allowRemove, options.allowNodeRemoval].map((values) =>
    values?.filter((each) => each.trim()),
  );
  return {
    scope: parseScope(options),
    ...locateBranch(fleet.gitops, options),
    fleet: render(fleet),
    rollout: fleet.rollout,
    prices: fleet.prices,
    warnings: fleet.warnings,
    allowRemove: parseSelector(allowRemove),
    consent: parseSelector(allowNodeRemoval),
    selections: {
      '--only': options.only === undefined ? undefined : [options.only].flat(),
      '--skip': options.skip,
      '--allow-remove': allowRemove,
      '--allow-node-removal': allowNodeRemoval,
    },
  };
}

export function diffJob(job: Job, onCluster?: () => void, observe?: ReportOptions['observe']): Promise<Report> {
  return Repository.use(job.remote, async (repository) => {
    const { tree, commit } = await fetchRendered(repository, job.branch, job.path);
    const changes = await planChanges(tree, job.fleet, job, onCluster);
    const findHolds = changes.length ? await prepareHoldNotices(tree, job.path) : undefined;
    const report = await describeChanges(tree, changes, { ...job, observe, findHolds });
    return commit ? report : { missingBranch: job.branch, ...report };
  });
}

/** Publishes straight to the branch. `directory` is the fleet's, whose commit goes into a trailer. */
export async function publishJob(
  job: Job,
  directory: string,
  options: ProvenanceOptions &
    Pick<
      PublishOptions,
      'sign' | 'keepNodes' | 'allAtOnce' | 'shard' | 'endRollout' | 'requireDrained' | 'kubeconfig' | 'context'
    >,
): Promise<Published> {
  const settings = { ...options, ...job, ...(await readProvenance(directory, options)) };
  return Repository.use(job.remote, (repository) => publish(repository, job.fleet, settings));
}
