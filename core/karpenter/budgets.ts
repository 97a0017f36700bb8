// How many of a pool's nodes its disruption budgets let go at once.
import { Cron } from 'croner';
import { SECOND_MS } from '../base/clock.ts';
import { durationSeconds } from '../base/duration.ts';
import { valueAt } from '../base/json.ts';

interface Budget {
  readonly nodes?: string;
  readonly reasons?: readonly string[];
  readonly schedule?: string;
  readonly duration?: string;
}

/** What the API server gives a pool that names no budget. */
const DEFAULT_BUDGETS: Budget[] = [{ nodes: '10%' }];

/** Karpenter reads schedules in UTC. One that cannot be read counts as in force, which is the careful reading. */
function isInForce({ schedule, duration }: Budget, now: number): boolean {
  if (!schedule) return true;
  try {
    const windowStart = new Date(now - durationSeconds(duration) * SECOND_MS);
    const began = new Cron(schedule, { utcOffset: 0 }).nextRun(windowStart);
    return !!began && began.getTime() <= now;
  } catch {
    return true;
  }
}

/** Of a pool's `budgets`, those that allow no node to go while they are in force. */
export const closingBudgets = (budgets: unknown): Budget[] =>
  (Array.isArray(budgets) ? (budgets as Budget[]) : []).filter(({ nodes = '' }) => parseInt(nodes) === 0);

/** Whether a pool with this spec lets no drifted node go, at any time. */
export const isAlwaysClosed = (spec: unknown): boolean =>
  closingBudgets(valueAt(spec, ['disruption', 'budgets'])).some(
    ({ schedule, reasons }) => !schedule && (reasons?.includes('Drifted') ?? true),
  );

/** For the reason Drifted, in a pool with this spec and this many nodes. */
export function allowedDisruptions(spec: unknown, nodes: number, now: number): number {
  const budgets = (valueAt(spec, ['disruption', 'budgets']) ?? DEFAULT_BUDGETS) as Budget[];
  const limits = budgets
    .filter((budget) => (budget.reasons?.includes('Drifted') ?? true) && isInForce(budget, now))
    .map(({ nodes: limit = '10%' }) =>
      limit.endsWith('%') ? Math.ceil((nodes * parseInt(limit)) / 100) : Number(limit),
    );
  return Math.min(nodes, ...limits);
}
