// Renders the fleet directory as a build.
import { chunk } from 'es-toolkit';
import { qualifiedName } from '../../../core/contract/cluster-names.ts';
import { filesOf, lastStop, type Ledger } from '../../../core/contract/ledger.ts';
import { EVERY } from '../../../core/contract/selector.ts';
import type { Snapshot } from '../../../clients/git/snapshot.ts';
import { ChangeFinder } from '../../builds/change.ts';
import { toKnownChangesFile, type KnownChanges } from '../../builds/known-changes.ts';
import type { OpenBuild, Shelf } from '../../builds/shelf.ts';
import { readVersions, type Versions } from '../../builds/versions.ts';
import { RenderedBranch } from '../../plan/branch.ts';
import { planChanges } from '../../plan/changes.ts';
import { planNodes } from '../../plan/cluster-plan.ts';
import { refuseRemovals } from '../../plan/guards.ts';
import { findRefusals } from '../../plan/refusals.ts';
import { isCluster } from '../../plan/unit-change.ts';
import type { Job } from '../../publish/job.ts';

/** A plan holds both sides of its cluster's manifests, so only this many are in memory at a time. */
const PLANS_AT_A_TIME = 100;

export interface RenderedSource {
  readonly versions: Versions;
  readonly differsFromBranch: boolean;
  /** Plans each cluster's change, which is the costly part. */
  toBuild(shelf: Shelf, ledger: Ledger): Promise<{ build: OpenBuild; refusals: string[] }>;
}

export async function renderSource(tree: Snapshot, job: Job, onCluster?: () => void): Promise<RenderedSource> {
  const all = await planChanges(tree, job.fleet, { path: job.path, scope: EVERY }, onCluster);
  const rendered = new RenderedBranch(await tree.edited(all.flatMap(({ edits }) => edits)), job.path);
  const kept = all.filter((change) => !isCluster(change) || change.action !== 'removed');

  async function toBuild(shelf: Shelf, { clusters, builds }: Ledger): ReturnType<RenderedSource['toBuild']> {
    const refusals = refuseRemovals(kept, job.allowRemove);
    const finder = new ChangeFinder();
    const known: KnownChanges = {};
    for (const some of chunk(kept.filter(isCluster), PLANS_AT_A_TIME)) {
      const plans = await planNodes(tree, some);
      refusals.push(...findRefusals(plans));
      for (const plan of plans) {
        const key = qualifiedName(plan.change.after ?? { id: '' });
        const entry = clusters[key];
        // With brakes on the branch, this plan does not begin from the cluster's own build.
        if (entry?.brakes) continue;
        const from = entry && builds.find(({ number }) => number === filesOf(lastStop(entry)));
        known[key] = [from?.id ?? '', await finder.describe(tree, plan)];
      }
    }
    return { refusals, build: await shelf.make(rendered, [toKnownChangesFile(known)]) };
  }

  return { versions: await readVersions(rendered), differsFromBranch: all.length > 0, toBuild };
}
