// What needs attention in a fleet: each cause once, with its remedy and its clusters.
import { groupBy } from '../../core/base/collections.ts';
import { byText } from '../../core/base/text.ts';
import { findReason } from '../../core/contract/reasons.ts';
import { listWarnings } from '../../core/contract/status.ts';
import type { ClusterStatus } from '../../delivery/observe/rows.ts';

export const STATES = ['Not Ready', 'Warning', 'Changing', 'Ready'] as const;
export type State = (typeof STATES)[number];

export interface Cause {
  readonly reason: string;
  readonly isFault: boolean;
  /** What the first of its clusters says. */
  readonly example: string;
  readonly remedy: string;
  readonly clusters: readonly string[];
}

const ASK_DOCTOR = 'Run hcp-karpenter doctor DIR --cluster NAME, which names the step that fails.';

/** A cluster's fault, and its warnings. Those of an agent that is down may be out of date. */
export function listTroubles({
  ready,
  reason,
  message,
  agentAlive,
  conditions = [],
}: ClusterStatus): Omit<Cause, 'clusters'>[] {
  const remedy =
    conditions.find((each) => each.reason === reason && each.remedy)?.remedy ??
    findReason(reason)?.remedy ??
    ASK_DOCTOR;
  const warnings = (agentAlive ? conditions : []).flatMap((each) =>
    listWarnings(each).map((name) => ({
      reason: name,
      isFault: false,
      example: each.message,
      remedy: findReason(name)?.remedy ?? each.remedy ?? ASK_DOCTOR,
    })),
  );
  return ready
    ? warnings
    : [{ reason, isFault: true, example: message, remedy }, ...warnings.filter((each) => each.reason !== reason)];
}

export function getState(row: ClusterStatus): State {
  if (!row.ready) return 'Not Ready';
  if (listTroubles(row).length) return 'Warning';
  return row.pools?.some(({ drifted }) => drifted) ? 'Changing' : 'Ready';
}

export function listCauses(rows: readonly ClusterStatus[]): Cause[] {
  const all = rows.flatMap((row) => listTroubles(row).map((trouble) => ({ id: row.id, trouble })));
  return [...groupBy(all, ({ trouble }) => trouble.reason).values()]
    .map((own) => ({ ...own[0].trouble, clusters: own.map(({ id }) => id) }))
    .sort(
      (a, b) =>
        Number(b.isFault) - Number(a.isFault) || b.clusters.length - a.clusters.length || byText(a.reason, b.reason),
    );
}
