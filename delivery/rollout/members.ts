// The clusters that a rollout has yet to change.
import { groupBy } from '../../core/base/collections.ts';
import { digest } from '../../core/base/json.ts';
import { byText } from '../../core/base/text.ts';
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import type { PublishedCluster } from '../../core/contract/rollout.ts';
import { clusterDir, type ClusterEntry } from '../../core/contract/tree.ts';
import type { Snapshot } from '../../clients/git/snapshot.ts';
import { ringAmong } from '../../inventory/rollout.ts';
import { guardedRemovals } from '../plan/guards.ts';
import { effectsOnClass } from '../plan/impact/impacts.ts';
import { assessChanges, type AssessedChange } from '../plan/impact/of-change.ts';
import { isCluster, type UnitChange } from '../plan/unit-change.ts';
import type { Job } from '../publish/job.ts';
import { planChanges } from '../plan/changes.ts';
import type { ChangeAction, Impact } from '../plan/report.ts';
import type { Policy } from './rings.ts';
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
  readonly impacts: readonly Impact[];
  /** The classes whose nodes are replaced, in a tenant's pools too. */
  readonly changedClasses: readonly string[];
  readonly probes: readonly ProbeCandidate[];
  /** How an earlier rollout left it, if that never saw it pass. */
  readonly unproved?: PublishedCluster;
}

export interface Survey {
  /** A digest of the rendered fleet. */
  readonly target: string;
  readonly changes: readonly UnitChange[];
  readonly assessed: readonly AssessedChange[];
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
  return { changes, assessed: await assessChanges(tree, changes), revisions, target: digest([...revisions]) };
}

type Effects = Pick<Member, 'impacts' | 'changedClasses' | 'probes'>;

const NO_EFFECTS: Effects = { impacts: [], changedClasses: [], probes: [] };

function effectsOf({ sides, impacts, change }: AssessedChange): Effects {
  if (!sides) return NO_EFFECTS;
  const { now } = sides;
  return {
    impacts,
    changedClasses: impacts.length ? [...now.classes.keys()].filter((name) => effectsOnClass(sides, name).length) : [],
    // A cluster that moves has no agent in its new place yet, which could carry a probe out.
    probes: change.formerly ? [] : probeCandidates(sides, impacts),
  };
}

/** In order of name. A cluster that moves is one member, although it has two changes. */
export function membersOf(
  { assessed, revisions }: Survey,
  { job, policy, unproved }: { job: Job; policy: Policy; unproved: readonly PublishedCluster[] },
): Member[] {
  const carried = new Map(unproved.map((each) => [qualifiedName(each), each]));
  const common = (entry: ClusterEntry): Pick<Member, 'entry' | 'ring' | 'revision' | 'unproved'> => ({
    entry,
    ring: ringAmong(policy.rings, entry),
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
      members.set(qualifiedName(entry), { name, ...common(entry), action: change.action, leaving, ...effectsOf(main) });
  }
  for (const { entry } of job.fleet.clusters) {
    const earlier = carried.get(qualifiedName(entry));
    if (earlier && !members.has(qualifiedName(entry)))
      members.set(qualifiedName(entry), { name: earlier.name, ...common(entry), action: 'changed', ...NO_EFFECTS });
  }
  return [...members.values()].sort((a, b) => byText(a.name, b.name));
}

/** Where a member's status is looked for: in its place in the fleet, and in the one that it leaves. */
export const placesOf = ({ entry, leaving, action }: Member): ClusterEntry[] =>
  [action === 'removed' ? [] : entry, leaving ?? []].flat();
