// The builds, and where each stands in each ring. The ledger has all of it.
import { lastStop, type Build, type Ledger } from '../../core/contract/ledger.ts';
import type { FleetCluster } from '../../delivery/rollout/model/state.ts';

export interface BuildHistory extends Pick<Build, 'at' | 'source' | 'approvals'> {
  readonly build: number;
  /** By ring, in order. */
  readonly rings: Readonly<Record<string, RingPosition>>;
}

/** `published` is for a build that went through no gate, and `-` for one that never reached the ring, and never will. */
export type RingPosition = 'passed' | 'under way' | 'waiting' | 'failed' | 'superseded' | 'published' | '-';

function findPosition(
  ledger: Ledger,
  { number, kind, passed, end }: Build,
  ring: string,
  members: readonly FleetCluster[],
): RingPosition {
  const entries = members.flatMap(({ key }) => ledger.clusters[key] ?? []);
  if (entries.some(({ failure }) => failure && failure.first <= number && number <= failure.last)) return 'failed';
  if (kind === 'partial')
    return entries.some(({ stops }) => stops.some(({ build }) => build === number)) ? 'published' : '-';
  if (passed.includes(ring)) return 'passed';
  if (end) return end === 'failed' ? '-' : end;
  if (ledger.builds.some((later) => later.number > number && later.passed.includes(ring))) return 'superseded';
  return ledger.candidates[ring] === number || entries.some((entry) => lastStop(entry).build === number)
    ? 'under way'
    : 'waiting';
}

/** The newest first. */
export function listBuilds(
  ledger: Ledger,
  rings: readonly string[],
  clusters: readonly FleetCluster[],
): BuildHistory[] {
  const members = rings
    .map((ring) => [ring, clusters.filter((each) => each.ring === ring)] as const)
    .filter(([, own]) => own.length);
  return ledger.builds
    .toReversed()
    .map((build) => ({
      build: build.number,
      at: build.at,
      source: build.source,
      approvals: build.approvals,
      rings: Object.fromEntries(members.map(([ring, own]) => [ring, findPosition(ledger, build, ring, own)])),
    }));
}
