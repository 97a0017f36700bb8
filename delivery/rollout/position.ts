// Reads where a rollout stands.
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import { parseRollout, rolloutFile, type PublishedCluster, type RolloutRecord } from '../../core/contract/rollout.ts';
import type { Repository } from '../../clients/git/repository.ts';
import type { Job } from '../publish/job.ts';
import { fetchRendered } from '../plan/changes.ts';
import type { Position } from './commits.ts';
import { membersOf, placesOf, surveyFleet, type Member } from './members.ts';
import { newRecord } from './next-step.ts';
import type { Policy } from './rings.ts';

export interface Bearings extends Position {
  /** The stored record if it is this rollout's, else the one with which this rollout would begin. */
  readonly record: RolloutRecord;
  readonly members: readonly Member[];
}

export async function takeBearings(
  repository: Repository,
  job: Job,
  _policy: Policy,
  onCluster?: () => void,
): Promise<Bearings> {
  const base = await fetchRendered(repository, job.branch, job.path);
  const stored = parseRollout(await base.tree.text(rolloutFile(job.path)));
  const survey = await surveyFleet(base.tree, job, onCluster);
  const record = stored?.target === survey.target ? stored : newRecord(survey.target, stored);
  const members = membersOf(survey, { job, unproved: record.unproved });
  return { base, stored, survey, members, record: withoutMembers(record, members) };
}

/** A cluster that was published, and that someone has changed on the branch since, has to go through the gates again. */
function withoutMembers(record: RolloutRecord, members: readonly Member[]): RolloutRecord {
  const pending = new Set(members.map(({ entry }) => qualifiedName(entry)));
  const settled = (clusters: readonly PublishedCluster[]): PublishedCluster[] =>
    clusters.filter((each) => !pending.has(qualifiedName(each)));
  const { batch, passed } = record;
  return {
    ...record,
    passed: settled(passed),
    batch: batch?.purpose === 'publish' ? { ...batch, clusters: settled(batch.clusters) } : batch,
  };
}

/** The management clusters that a rollout has to ask. */
export function managementClustersOf({ record, members }: Bearings): Set<string> {
  const clusters = [...record.passed, ...(record.batch?.clusters ?? []), ...members.flatMap(placesOf)];
  return new Set(clusters.map(({ managementCluster }) => managementCluster));
}
