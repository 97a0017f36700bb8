// Cuts time into stretches in which the same disruption budgets are in force.
import { range } from 'es-toolkit';
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../core/base/clock.ts';
import { durationSeconds } from '../../core/base/duration.ts';
import { periodStart, type Budget } from '../../core/karpenter/budgets.ts';

export const WEEK_MS = 168 * HOUR_MS;
/** The Monday that begins a leap year. It is fixed, so that a fleet's verdict does not change with the date. */
export const FIRST_WEEK = Date.UTC(2024, 0, 1);
const WHOLE_YEAR = range(53);
/** Budgets that repeat every week need no more than these. Windows follow their time zone's clocks, which differ in them. */
const WINTER_AND_SUMMER = [0, 28];

export interface Stretch<Each extends Budget> {
  /** The number of the week that it lies in. */
  readonly week: number;
  readonly start: number;
  readonly end: number;
  readonly inForce: readonly Each[];
}

/** Whether its schedule names no day of the month and no month. */
const repeatsWeekly = ({ schedule = '@weekly' }: Budget): boolean =>
  /^(@(weekly|daily|midnight|hourly)|(\S+\s+){2}[*?]\s+[*?]\s+\S+)$/.test(schedule.trim());

/** Whether a budget is in force at a moment, and until when that holds at least. */
function findState(budget: Budget, now: number): { isInForce: boolean; until: number } {
  if (!budget.schedule) return { isInForce: true, until: Infinity };
  const length = durationSeconds(budget.duration) * SECOND_MS;
  // Periods may overlap. If one begins just now, it is the one that ends last.
  const start = periodStart(budget, now + length - MINUTE_MS) === now ? now : periodStart(budget, now);
  return start <= now && length > 0
    ? { isInForce: true, until: start + length }
    : { isInForce: false, until: length > 0 ? start : Infinity };
}

function listStretchesOfWeek<Each extends Budget>(budgets: readonly Each[], week: number): Stretch<Each>[] {
  const stretches: Stretch<Each>[] = [];
  const weekEnd = FIRST_WEEK + (week + 1) * WEEK_MS;
  const states = budgets.map((budget) => ({ budget, isInForce: false, until: -Infinity }));
  for (let start = weekEnd - WEEK_MS; start < weekEnd;) {
    for (const state of states) if (state.until <= start) Object.assign(state, findState(state.budget, start));
    const end = Math.min(weekEnd, ...states.map(({ until }) => until));
    stretches.push({ week, start, end, inForce: states.flatMap(({ budget, isInForce }) => (isInForce ? budget : [])) });
    start = end;
  }
  return stretches;
}

export const listStretches = <Each extends Budget>(budgets: readonly Each[]): Stretch<Each>[] =>
  (budgets.every(repeatsWeekly) ? WINTER_AND_SUMMER : WHOLE_YEAR).flatMap((week) => listStretchesOfWeek(budgets, week));
