// A cluster's status in the words of `status` and of the report.
import { count } from '../../core/base/text.ts';
import { describeDrift, UNKNOWN_RELEASE, type Share } from '../../core/contract/census.ts';
import { listWarnings } from '../../core/contract/status.ts';
import type { ClusterStatus } from '../../delivery/observe/rows.ts';
import { countOldNodes } from '../../delivery/observe/health.ts';

export function formatAge(time: string | undefined, now: number): string {
  const minutes = Math.max(0, Math.floor((now - Date.parse(time ?? '')) / 60_000));
  if (Number.isNaN(minutes)) return '-';
  if (minutes < 60) return `${minutes}m`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)}h${minutes % 60}m` : `${Math.floor(minutes / 1440)}d`;
}

/** The releases that its nodes run; without nodes, the one that they would. */
export function listReleases({ census, release }: ClusterStatus): string {
  const names = census?.releases.map(({ name }) => name).filter((name) => name !== UNKNOWN_RELEASE) ?? [];
  return names.join(',') || (release ?? '-');
}

export const describeShares = (shares: readonly Share[] = []): string =>
  shares.map(({ name, nodes, vcpus }) => `${name}: ${count(nodes, 'node')}, ${vcpus} vCPUs`).join('; ');

export function describeReplacing(row: ClusterStatus, now: number): string | undefined {
  const { drift } = row;
  const old = countOldNodes(row);
  return drift && old
    ? `${count(old, 'node')} drifted for ${formatAge(drift.since, now)}, by ${describeDrift(drift)}`
    : undefined;
}

/** Why a cluster is not ready; or, for one that is, what goes on in it. */
export function describeActivity(row: ClusterStatus, now: number): string {
  const { ready, reason, message, conditions = [], rollout } = row;
  if (!ready) return `${reason}: ${message}`;
  const warnings = conditions.flatMap(listWarnings);
  return [rollout, describeReplacing(row, now), warnings.length && `warning: ${warnings.join(', ')}`]
    .filter(Boolean)
    .join('; ');
}
