import { Failure } from '../core/base/errors.ts';
import { Repository } from '../clients/git/repository.ts';
import { planCluster } from '../delivery/builds/change.ts';
import { RenderedBranch } from '../delivery/plan/branch.ts';
import { formatText } from '../delivery/plan/diff-format.ts';
import { describeChanges } from '../delivery/plan/diff.ts';
import type { Report } from '../delivery/plan/report.ts';
import { Draft } from '../delivery/rollout/model/draft.ts';
import type { Request } from '../delivery/rollout/model/state.ts';
import { BranchLoader } from '../delivery/rollout/run/load.ts';
import { findBuildToApprove } from '../delivery/rollout/schedule/requests.ts';
import { resolvePolicy } from '../inventory/rollout.ts';
import type { GitJob } from './git.ts';
import { print, printJson } from './output.ts';
import { commitRequest, openRollout, printResult, requireRing, whoAmI, type RolloutFlags } from './rollout.ts';

interface Options extends RolloutFlags {
  readonly ring: string;
  readonly build?: number;
}

/** What a build does to a ring, from what the branch has now. */
async function describeBuild(
  loader: BranchLoader,
  request: Request,
  { ring, build: given }: Options,
): Promise<{ build: number; report: Report }> {
  const branch = await loader.load();
  const { build, keys } = await loader.facts.resolve(
    loader.toState(branch, request, () => ({})),
    (state) => {
      const draft = new Draft(state);
      const number = given ?? findBuildToApprove(draft, ring);
      return {
        build: number,
        keys: draft.members.filter((each) => each.ring === ring && draft.isBehind(each, number)).map(({ key }) => key),
      };
    },
  );
  const onBranch = new RenderedBranch(branch.tip.tree, loader.job.path);
  const changes = [];
  for (const key of keys)
    changes.push((await planCluster(key, onBranch, await loader.shelf.openFiles(branch.ledger.builds, build))).change);
  return { build, report: await describeChanges(branch.tip.tree, changes, loader.job) };
}

function requireApproval(job: GitJob, ring: string): void {
  requireRing(job, '--ring', ring);
  if (!resolvePolicy(job.rollout).rings.some(({ name, approval }) => name === ring && approval))
    throw new Failure(
      `The ring ${ring} waits for no approval. To make it, set approval: true on it in spec.rollout.rings.`,
    );
}

export async function run(directory: string, options: Options): Promise<number> {
  const { ring, json, plan } = options;
  const { job, request } = openRollout(directory, options, { goal: 'record' });
  requireApproval(job, ring);
  const { build, report } = await Repository.use(job.remote, (repository) =>
    describeBuild(new BranchLoader(repository, job, { withSource: false }), request, options),
  );
  if (!json) print(`Build ${build} in the ring ${ring}:\n${formatText(report, false)}`);
  if (plan) {
    if (json) printJson({ build, ring, report });
    return 0;
  }
  // The build that was shown is the one that is approved, also if a newer one has come meanwhile.
  const by = whoAmI();
  const result = await commitRequest(directory, options, job, {
    ...request,
    act: { type: 'approve', ring, build, by },
  });
  const needless = report.groups.length
    ? `Build ${build} is approved for the ring ${ring} already.`
    : `Build ${build} changes nothing in the ring ${ring}, so it needs no approval.`;
  const message = result.commits.length
    ? `${by} has approved build ${build} for the ring ${ring}. The next run of rollout goes on.`
    : needless;
  const approved = {
    ...result,
    message: result.outcome === 'completed' ? message : result.message,
    putOff: undefined,
    build,
    ring,
    report,
  };
  return printResult(approved, job, json);
}
