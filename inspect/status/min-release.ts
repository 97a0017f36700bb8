// Which nodes still lack a fix.
import { sumBy } from 'es-toolkit';
import { Failure } from '../../core/base/errors.ts';
import { listKeptNodes } from '../../core/contract/census.ts';
import { isNewerRelease } from '../../core/contract/release.ts';
import type { ClusterStatus } from '../../delivery/observe/rows.ts';
import { describeStandstill } from './nodes.ts';

export interface Behind {
  readonly id: string;
  /** Absent if the cluster's agent has not said what its nodes run. */
  readonly nodes?: number;
  readonly releases: readonly string[];
  readonly heldUpBy: string;
}

const minorOf = (version: string): string | undefined => /^(\d+\.\d+)\.\d+/.exec(version)?.[1];

/**
 * A minor that is not given lacks the fix, unless it is newer than all that are. So does a node whose release is not known.
 */
export function parseMinimums(given: readonly string[]): (release: string) => boolean {
  const minimums = given.map((each) => each.trim().replace(/^v/, ''));
  const odd = minimums.find((each) => !/^\d+\.\d+\.\d+$/.test(each));
  if (odd !== undefined) throw new Failure(`--min-release ${odd} is not a whole version such as 4.20.9.`);
  if (new Set(minimums.map(minorOf)).size < minimums.length)
    throw new Failure('Give --min-release once for each minor.');
  return (release) => {
    const own = minimums.find((each) => minorOf(each) === minorOf(release));
    return !minorOf(release) || (own ? [own] : minimums).some((each) => isNewerRelease(each, release));
  };
}

function explain(row: ClusterStatus, isOld: (release: string) => boolean, now: number): string {
  const { ready, reason, message, release = '', controlPlaneRelease = '', rollout, backlog } = row;
  const blockers = listKeptNodes(backlog).map(({ name, why }) => `${name}: ${why}`);
  const source = isOld(controlPlaneRelease)
    ? `Its control plane has ${controlPlaneRelease || 'no known release'}, and has to be upgraded first`
    : `In the rollout it ${rollout ?? 'has nothing to take: run import, or raise nodes.release'}`;
  const causes = isOld(release)
    ? [`New nodes get ${release} too. ${source}`]
    : [...blockers, describeStandstill(row, now)];
  return (
    [!ready && `${reason}: ${message}`, ...causes].filter(Boolean).join('; ') ||
    'Karpenter has yet to replace them, or their class pins a release'
  );
}

export const findBehind = (
  rows: readonly ClusterStatus[],
  isOld: (release: string) => boolean,
  now: number,
): Behind[] =>
  rows.flatMap((row): Behind[] => {
    const { id, census, agentAlive, reason, message } = row;
    if (!agentAlive || !census)
      return [{ id, releases: [], heldUpBy: `Its nodes are not known. ${reason}: ${message}` }];
    const old = census.releases.filter(({ name }) => isOld(name));
    return old.length
      ? [
          {
            id,
            nodes: sumBy(old, ({ nodes }) => nodes),
            releases: old.map(({ name }) => name),
            heldUpBy: explain(row, isOld, now),
          },
        ]
      : [];
  });
