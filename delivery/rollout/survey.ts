// Compares the whole fleet with the branch, once. A run then keeps the result up to date by itself, so that a step costs
// in proportion to its batch.
import { chunk } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { digest } from '../../core/base/json.ts';
import { byText } from '../../core/base/text.ts';
import { ClusterNames, qualifiedName } from '../../core/contract/cluster-names.ts';
import { ROLLOUT_FILE } from '../../core/contract/orders.ts';
import { clusterDir, type ClusterEntry } from '../../core/contract/tree.ts';
import type { Snapshot } from '../../clients/git/snapshot.ts';
import { findRing } from '../../inventory/rollout.ts';
import { planChanges } from '../plan/changes.ts';
import { planNodes, type ClusterPlan } from '../plan/cluster-plan.ts';
import { findNodeRemovals, guardedRemovals, refuseRemovals } from '../plan/guards.ts';
import { PartFinder } from '../plan/parts.ts';
import { findRefusals } from '../plan/refusals.ts';
import { isCluster, type UnitChange } from '../plan/unit-change.ts';
import type { Job } from '../publish/job.ts';
import type { Commit, FleetCluster, Pending } from './state.ts';
import { describeTrial, probeCandidates } from './trials.ts';

/** A plan holds both sides of its cluster's manifests, so only this many are in memory at a time. */
const PLANS_AT_A_TIME = 100;

export interface Survey {
  /** A digest of the rendered fleet. */
  readonly target: string;
  readonly clusters: readonly FleetCluster[];
  /** By the key of each cluster that has a change to come. */
  readonly changes: ReadonlyMap<string, UnitChange>;
  /** The changes to bootstraps, and to the files in which a rollout has left something. */
  readonly otherChanges: readonly UnitChange[];
  readonly refusals: readonly string[];
}

const isOnlyOfRollout = ({ edits, dir, revisions }: UnitChange): boolean =>
  revisions?.before === revisions?.after && edits.every(([path]) => path === `${dir}/${ROLLOUT_FILE}`);

/** `own` are all changes of one cluster: one that moves has two. */
function describePending(plan: ClusterPlan, own: readonly UnitChange[], job: Job): Omit<Pending, 'change'> {
  const { action, revisions, formerly } = plan.change;
  const [leaving] = guardedRemovals(
    own.filter((each) => each.action === 'removed'),
    job.allowRemove,
  );
  const isDrained = action === 'removed' && leaving?.state === 'active';
  return {
    action,
    revision: revisions?.after,
    probes: probeCandidates(plan).map(({ trials }) =>
      trials.map(({ trial, change }) => ({ label: describeTrial(trial), digest: change })),
    ),
    removal: isDrained ? 'it has left the fleet, and is drained first' : findNodeRemovals([plan])[0]?.cause,
    leaving,
    isKnown: own.length > 1 || !!formerly,
    replacement: plan.sides?.now.config?.replacement,
  };
}

export async function surveyFleet(tree: Snapshot, job: Job, onCluster?: () => void): Promise<Survey> {
  // In the fleet's order, since the digest depends on it.
  const revisions = new Map<string, string | undefined>(
    job.fleet.clusters.map(({ entry }) => [clusterDir(entry), undefined]),
  );
  const all = await planChanges(tree, job.fleet, { ...job, scope: () => true }, (dir, revision) => {
    revisions.set(dir, revision);
    onCluster?.();
  });
  const isPending = (change: UnitChange): boolean => isCluster(change) && !isOnlyOfRollout(change);
  const bySubject = groupBy(all.filter(isPending), ({ subject }) => subject);
  const main = [...bySubject.values()].map((own) => own.find(({ after }) => after) ?? own[0]);
  const names = new ClusterNames(job.fleet.clusters.map(({ entry }) => entry));
  const toCluster = (entry: ClusterEntry, revision?: string): FleetCluster => ({
    key: qualifiedName(entry),
    name: names.of(entry),
    ring: findRing(job.rollout, entry),
    entry,
    revision,
  });
  const clusters = new Map(
    job.fleet.clusters.map(({ entry }) => [qualifiedName(entry), toCluster(entry, revisions.get(clusterDir(entry)))]),
  );
  const changes = new Map<string, UnitChange>();
  const refusals = refuseRemovals(
    all.filter((change) => !isCluster(change) || change.action !== 'removed'),
    job.allowRemove,
  );
  const parts = new PartFinder(tree);
  for (const some of chunk(main, PLANS_AT_A_TIME)) {
    const plans = await planNodes(tree, some);
    refusals.push(...findRefusals(plans));
    for (const plan of plans) {
      const { change } = plan;
      const entry = (change.after ?? change.before) as ClusterEntry;
      const pending = {
        ...describePending(plan, bySubject.get(change.subject) ?? [], job),
        change: await parts.describe(plan),
      };
      const cluster = { ...toCluster(entry, change.revisions?.before), name: change.subject, pending };
      clusters.set(cluster.key, { ...cluster, entry: { ...entry, state: (change.before ?? entry).state } });
      changes.set(cluster.key, change);
    }
  }
  return {
    target: digest([...revisions]),
    clusters: [...clusters.values()].sort((a, b) => byText(a.name, b.name)),
    changes,
    otherChanges: all.filter((change) => !isPending(change)),
    refusals,
  };
}

/** The clusters once a commit that only publishes, probes or drains has landed. */
export function applyCommit(
  { clusters, changes }: Pick<Survey, 'clusters' | 'changes'>,
  { actions }: Commit,
): FleetCluster[] {
  const published = new Set(actions.flatMap(({ type, cluster }) => (type === 'publish' ? cluster.key : [])));
  return clusters.flatMap((cluster) => {
    const { key, pending, entry } = cluster;
    if (!pending || !published.has(key)) return [cluster];
    return pending.action === 'removed'
      ? []
      : [{ ...cluster, entry: changes.get(key)?.after ?? entry, revision: pending.revision, pending: undefined }];
  });
}
