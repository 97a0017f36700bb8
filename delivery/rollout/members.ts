// The clusters that a rollout has yet to change.
import { groupBy } from '../../core/base/collections.ts';
import { digest } from '../../core/base/json.ts';
import { byText } from '../../core/base/text.ts';
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import type { PublishedCluster } from '../../core/contract/rollout.ts';
import { clusterDir, type ClusterEntry } from '../../core/contract/tree.ts';
import type { Snapshot } from '../../clients/git/snapshot.ts';
import { findRing } from '../../inventory/rollout.ts';
import { guardedRemovals } from '../plan/guards.ts';
import { planNodes, type ClusterPlan } from '../plan/cluster-plan.ts';
import { isCluster, type UnitChange } from '../plan/unit-change.ts';
import type { Job } from '../publish/job.ts';
import { planChanges } from '../plan/changes.ts';
import type { ChangeAction } from '../plan/report.ts';
import { probeCandidates, type ProbeCandidate } from './trials.ts';

export interface Member {
  /** Its shortest name. */
  readonly name: string;
  /** As the fleet has it; for a cluster that has left the fleet, as the branch has. */
  readonly entry: ClusterEntry;
  readonly ring: string;
  readonly action: ChangeAction;
  /** The revision that it is to have. */
  readonly revision?: string;
  /** What the branch has of a cluster that leaves or moves, unless the user has let it go as it is. */
  readonly leaving?: ClusterEntry;
  readonly plan?: ClusterPlan;
  readonly probes: readonly ProbeCandidate[];
  /** How an earlier rollout left it, if that never saw it pass. */
  readonly unproved?: PublishedCluster;
}

export interface Survey {
  /** A digest of the rendered fleet. */
  readonly target: string;
  readonly changes: readonly UnitChange[];
  readonly assessed: readonly ClusterPlan[];
  /** By directory. */
  readonly revisions: ReadonlyMap<string, string | undefined>;
}

/** Compares the whole fleet with the branch. */
export async function surveyFleet(tree: Snapshot, job: Job, onCluster?: () => void): Promise<Survey> {
  const inScope = job.fleet.clusters.filter(({ entry }) => job.scope(entry));
  // In the fleet's order, since the digest depends on it.
  const revisions = new Map<string, string | undefined>(inScope.map(({ entry }) => [clusterDir(entry), undefined]));
  const changes = await planChanges(tree, job.fleet, job, (dir, revision) => {
    revisions.set(dir, revision);
    onCluster?.();
  });
  return { changes, assessed: await planNodes(tree, changes), revisions, target: digest([...revisions]) };
}

/** In order of name. A cluster that moves is one member, although it has two changes. */
export function membersOf(
  { assessed, revisions }: Survey,
  { job, unproved }: { job: Job; unproved: readonly PublishedCluster[] },
): Member[] {
  const carried = new Map(unproved.map((each) => [qualifiedName(each), each]));
  const common = (entry: ClusterEntry): Pick<Member, 'entry' | 'ring' | 'revision' | 'unproved'> => ({
    entry,
    ring: findRing(job.rollout, entry),
    revision: revisions.get(clusterDir(entry)),
    unproved: carried.get(qualifiedName(entry)),
  });
  const members = new Map<string, Member>();
  for (const [name, own] of groupBy(
    assessed.filter(({ change }) => isCluster(change)),
    ({ change }) => change.subject,
  )) {
    const main = own.find(({ change }) => change.after) ?? own[0];
    const { change } = main;
    const entry = change.after ?? change.before;
    const [leaving] = guardedRemovals(
      own.map((each) => each.change).filter(({ action }) => action === 'removed'),
      job.allowRemove,
    );
    if (entry)
      members.set(qualifiedName(entry), {
        name,
        ...common(entry),
        action: change.action,
        leaving,
        plan: main,
        probes: probeCandidates(main),
      });
  }
  for (const { entry } of job.fleet.clusters) {
    const earlier = carried.get(qualifiedName(entry));
    if (earlier && !members.has(qualifiedName(entry)))
      members.set(qualifiedName(entry), { name: earlier.name, ...common(entry), action: 'changed', probes: [] });
  }
  return [...members.values()].sort((a, b) => byText(a.name, b.name));
}

/** Where a member's status is looked for: in its place in the fleet, and in the one that it leaves. */
export const placesOf = ({ entry, leaving, action }: Member): ClusterEntry[] =>
  [action === 'removed' ? [] : entry, leaving ?? []].flat();
