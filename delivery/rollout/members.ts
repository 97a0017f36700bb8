// The clusters that a rollout has yet to change.
import { groupBy } from '../../core/base/collections.ts';
import { digest } from '../../core/base/json.ts';
import { byText } from '../../core/base/text.ts';
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import { hasProbeRights } from '../../core/contract/config.ts';
import type { PublishedCluster } from '../../core/contract/rollout.ts';
import { clusterDir, type ClusterEntry } from '../../core/contract/tree.ts';
import type { Snapshot } from '../../clients/git/snapshot.ts';
import { ringAmong } from '../../inventory/rollout.ts';
import { guardedRemovals } from '../plan/guards.ts';
import { consequencesOf, effectsOnClass } from '../plan/impact/impacts.ts';
import { ConsequenceReader } from '../plan/impact/of-change.ts';
import type { Job } from '../publish/job.ts';
import { isCluster, planChanges, type UnitChange } from '../plan/changes.ts';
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
  /** Whether the branch has given its agent the rights to carry a probe out. */
  readonly canProbe: boolean;
  /** How an earlier rollout left it, if that never saw it pass. */
  readonly unproved?: PublishedCluster;
}

export interface Survey {
  /** A digest of the rendered fleet. */
  readonly target: string;
  readonly changes: readonly UnitChange[];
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
  return { changes, revisions, target: digest([...revisions]) };
}

type Effects = Pick<Member, 'impacts' | 'changedClasses' | 'probes' | 'canProbe'>;

const NO_EFFECTS: Effects = { impacts: [], changedClasses: [], probes: [], canProbe: false };

async function effectsOf(reader: ConsequenceReader, change: UnitChange): Promise<Effects> {
  const sides = await reader.sidesOf(change);
  if (!sides) return NO_EFFECTS;
  const { old, now } = sides;
  const { impacts } = consequencesOf(old, now);
  return {
    impacts,
    changedClasses: impacts.length ? [...now.classes.keys()].filter((name) => effectsOnClass(sides, name).length) : [],
    probes: probeCandidates(sides, impacts),
    canProbe: !!old.config && hasProbeRights(old.config),
  };
}

/** In order of name. A cluster that moves is one member, although it has two changes. */
export async function membersOf(
  tree: Snapshot,
  { changes, revisions }: Survey,
  { job, policy, unproved }: { job: Job; policy: Policy; unproved: readonly PublishedCluster[] },
): Promise<Member[]> {
  const reader = new ConsequenceReader(tree);
  const carried = new Map(unproved.map((each) => [qualifiedName(each), each]));
  const common = (entry: ClusterEntry): Pick<Member, 'entry' | 'ring' | 'revision' | 'unproved'> => ({
    entry,
    ring: ringAmong(policy.rings, entry),
    revision: revisions.get(clusterDir(entry)),
    unproved: carried.get(qualifiedName(entry)),
  });
  const members = new Map<string, Member>();
  for (const [name, own] of groupBy(changes.filter(isCluster), ({ subject }) => subject)) {
    const change = own.find(({ after }) => after) ?? own[0];
    const entry = change.after ?? change.before;
    const [leaving] = guardedRemovals(
      own.filter(({ action }) => action === 'removed'),
      job.allowRemove,
    );
    if (entry)
      members.set(qualifiedName(entry), {
        name,
        ...common(entry),
        action: change.action,
        leaving,
        ...(await effectsOf(reader, change)),
      });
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
