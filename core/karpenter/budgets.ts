// How many of a pool's nodes its disruption budgets let go at once.
import { Cron } from 'croner';
import { memoize } from 'es-toolkit';
import { SECOND_MS } from '../base/clock.ts';
import { durationSeconds } from '../base/duration.ts';
import { valueAt } from '../base/json.ts';

export interface Budget {
  readonly nodes?: string;
  readonly reasons?: readonly string[];
  readonly schedule?: string;
  readonly duration?: string;
}

/** What the API server gives a pool that names no budget. */
const DEFAULT_BUDGETS: Budget[] = [{ nodes: '10%' }];

export const isForReason = ({ reasons }: Budget, reason: string): boolean => reasons?.includes(reason) ?? true;

const parseSchedule = memoize((schedule: string) => new Cron(schedule, { utcOffset: 0, sloppyRanges: true }));

/**
 * When a scheduled budget's first period that has not ended by `now` begins. Karpenter reads schedules in UTC. NaN for the
 * few forms that only Karpenter's parser takes, such as a step that is longer than its field.
 */
export function periodStart({ schedule = '', duration }: Budget, now: number): number {
  const earliest = new Date(now - durationSeconds(duration) * SECOND_MS);
  try {
    return parseSchedule(schedule).nextRun(earliest)?.getTime() ?? Infinity;
  } catch {
    return NaN;
  }
}

/** A schedule that cannot be read counts as in force, which is the careful reading. */
const isInForce = (budget: Budget, now: number): boolean => !budget.schedule || !(periodStart(budget, now) > now);

/** Of a pool's `budgets`, those that allow no node to go while they are in force. */
export const closingBudgets = (budgets: unknown): Budget[] =>
  (Array.isArray(budgets) ? (budgets as Budget[]) : []).filter(({ nodes = '' }) => parseInt(nodes) === 0);

/** Whether a pool with this spec lets no drifted node go, at any time. */
export const isAlwaysClosed = (spec: unknown): boolean =>
  closingBudgets(valueAt(spec, ['disruption', 'budgets'])).some(
    (budget) => !budget.schedule && isForReason(budget, 'Drifted'),
  );

/** For the reason Drifted, in a pool with this spec and this many nodes. */
export function allowedDisruptions(spec: unknown, nodes: number, now: number): number {
  const budgets = (valueAt(spec, ['disruption', 'budgets']) ?? DEFAULT_BUDGETS) as Budget[];
  const limits = budgets
    .filter((budget) => isForReason(budget, 'Drifted') && isInForce(budget, now))
    .map(({ nodes: limit = '10%' }) =>
      limit.endsWith('%') ? Math.ceil((nodes * parseInt(limit)) / 100) : Number(limit),
    );
  return Math.min(nodes, ...limits);
}

/** Whether Karpenter replaces or removes a pool's nodes that still have pods, to save money. */
export function consolidatesUnderused(spec: unknown): boolean {
  const at = (key: string): unknown => valueAt(spec, ['disruption', key]);
  const isStatic = valueAt(spec, ['replicas']) !== undefined;
  return !isStatic && at('consolidationPolicy') !== 'WhenEmpty' && at('consolidateAfter') !== 'Never';
}
