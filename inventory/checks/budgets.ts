// Disruption budgets that do not bound what they seem to. They are evaluated for each reason, hour by hour.
import { chunk, memoize, range } from 'es-toolkit';
import { HOUR_MS, SECOND_MS } from '../../core/base/clock.ts';
import { durationSeconds } from '../../core/base/duration.ts';
import { valueAt, type JsonObject, type Path } from '../../core/base/json.ts';
import { nextOpening } from '../../core/contract/windows.ts';
import {
  allowedDisruptions,
  consolidatesUnderused,
  isAlwaysClosed,
  isForReason,
  periodStart,
  type Budget,
} from '../../core/karpenter/budgets.ts';
import { itemsAt, warningAt, type CheckContext, type Fault } from './fault.ts';

const BUDGETS = ['disruption', 'budgets'];
const REASONS = ['Drifted', 'Underutilized', 'Empty'];
const HOURS_IN_WEEK = 168;
const FIRST_WEEK = Date.UTC(2024, 0, 1);
/** Fixed weeks, so that a fleet's verdict does not change with the date. The first has the first day of a month and a year. */
const WEEKS = [FIRST_WEEK, Date.UTC(2024, 6, 15)];
const MINUTES_IN_HOUR = 60;
/** A schedule and a duration are in whole minutes, so nothing lies between these. */
const MOMENTS = WEEKS.flatMap((start) => range(start, start + HOURS_IN_WEEK * HOUR_MS, 60 * SECOND_MS));

const USE_WINDOWS = 'To replace nodes only at certain times, use the setting replacement.windows.';

/** For each of the moments, whether a budget is in force. */
const buildTimetable = memoize(
  (budget: Budget): boolean[] => {
    if (!budget.schedule) return MOMENTS.map(() => true);
    const length = durationSeconds(budget.duration) * SECOND_MS;
    let start = -Infinity;
    return MOMENTS.map((moment) => {
      if (start + length <= moment) start = periodStart(budget, moment);
      return start <= moment;
    });
  },
  { getCacheKey: ({ schedule, duration }) => `${schedule} ${duration}` },
);

interface Timed extends Budget {
  readonly path: Path;
  readonly timetable: readonly boolean[];
}

const parseAmount = ({ nodes = '10%' }: Budget): number => parseInt(nodes);
const isShare = ({ nodes = '10%' }: Budget): boolean => nodes.endsWith('%');

/** Whether one budget allows fewer nodes than another, in a pool of any size. */
const isLower = (one: Budget, other: Budget): boolean =>
  parseAmount(one) < parseAmount(other) && (parseAmount(one) === 0 || isShare(one) === isShare(other));

/** For each of the moments, whether any of these budgets is in force for a reason. */
function findCoverage(budgets: readonly Timed[], reason: string): boolean[] {
  const own = budgets.filter((budget) => isForReason(budget, reason));
  return MOMENTS.map((_, i) => own.some(({ timetable }) => timetable[i]));
}

/** Of the worse week. */
function countOpenHours(coverage: readonly boolean[]): number {
  const hours = chunk(coverage, MINUTES_IN_HOUR).map((hour) => hour.includes(false));
  return Math.max(...chunk(hours, HOURS_IN_WEEK).map((week) => week.filter(Boolean).length));
}

function unboundedFaults(spec: JsonObject, budgets: readonly Timed[]): Fault[] {
  const harmful = consolidatesUnderused(spec) ? ['Drifted', 'Underutilized'] : ['Drifted'];
  const open = harmful
    .map((reason) => ({ reason, hours: countOpenHours(findCoverage(budgets, reason)) }))
    .filter(({ hours }) => hours);
  if (!open.length) return [];
  const when = (hours: number): string =>
    hours === HOURS_IN_WEEK ? 'at any time' : `during ${hours} hours of the week`;
  const gaps = open.map(({ reason, hours }) => `the reason ${reason} ${when(hours)}`).join(', or ');
  const consequence = `No budget covers ${gaps}, and Karpenter may then disrupt all nodes at once.`;
  const window = budgets.find(
    (budget) => budget.schedule && parseAmount(budget) > 0 && open.some(({ reason }) => isForReason(budget, reason)),
  );
  if (window) {
    const message = `A schedule says when a limit applies, and not when nodes may go. ${consequence} ${USE_WINDOWS}`;
    return [warningAt('budget-as-window', [...window.path, 'schedule'], message)];
  }
  const message = `This list replaces the default budget. ${consequence} Add {nodes: "10%"}, without a schedule.`;
  return [warningAt('budget-unbounded', BUDGETS, message)];
}

function isOverruled(budget: Timed, all: readonly Timed[]): boolean {
  const lower = all.filter((other) => isLower(other, budget));
  if (!lower.length || !budget.timetable.includes(true)) return false;
  return (budget.reasons ?? [...REASONS, 'any other']).every((reason) =>
    findCoverage(lower, reason).every((isCovered, i) => isCovered || !budget.timetable[i]),
  );
}

function overruledFaults(budgets: readonly Timed[]): Fault[] {
  const cause = 'A lower budget applies whenever this one does, and the lowest wins.';
  return budgets
    .filter((budget) => isOverruled(budget, budgets))
    .map(({ schedule, path }) =>
      schedule
        ? warningAt(
            'budget-as-window',
            [...path, 'schedule'],
            `${cause} So this schedule opens nothing. ${USE_WINDOWS}`,
          )
        : warningAt('budget-overruled', path, `${cause} Give the lower one its own reasons, or remove this one.`),
    );
}

function opensInWindow(spec: JsonObject, closed: readonly boolean[], windows: CheckContext['windows']): boolean {
  let opening = -Infinity;
  return MOMENTS.some((moment, i) => {
    if (closed[i] || moment < opening) return false;
    opening = nextOpening({ windows }, moment);
    return allowedDisruptions(spec, 1, opening) > 0;
  });
}

/** Goes from the end of one closed period to the next, since a schedule may leave only one day of a month or a year open. */
function opensInYear(budgets: readonly Budget[]): boolean {
  const closing = budgets.filter((budget) => parseAmount(budget) === 0 && isForReason(budget, 'Drifted'));
  for (let now = FIRST_WEEK; now < FIRST_WEEK + 53 * HOURS_IN_WEEK * HOUR_MS;) {
    const ends = closing.flatMap((budget) => {
      const start = periodStart(budget, now);
      return start <= now ? start + durationSeconds(budget.duration) * SECOND_MS : [];
    });
    if (!ends.length) return true;
    now = Math.max(...ends);
  }
  return false;
}

/** A budget of 0 without a schedule is meant, and so is not reported. */
function neverOpenFaults(spec: JsonObject, budgets: readonly Timed[], { windows }: CheckContext): Fault[] {
  const closed = findCoverage(
    budgets.filter((budget) => parseAmount(budget) === 0),
    'Drifted',
  );
  if (isAlwaysClosed(spec) || !closed.includes(true)) return [];
  const warn = (when: string): Fault[] => [
    warningAt(
      'budget-never-opens',
      BUDGETS,
      `A budget of 0 is in force ${when}, so no drifted node ever goes. Shorten its duration, which counts from each time that its schedule names.`,
    ),
  ];
  if (!closed.includes(false)) return opensInYear(budgets) ? [] : warn('in every hour of the week');
  return opensInWindow(spec, closed, windows) ? [] : warn('whenever one of replacement.windows is open');
}

function findBudgetFaults(spec: JsonObject, context: CheckContext): Fault[] {
  const written = itemsAt<Budget>(spec, BUDGETS);
  const isUnreadable = (budget: Budget): boolean => !!budget.schedule && Number.isNaN(periodStart(budget, FIRST_WEEK));
  if (!valueAt(spec, BUDGETS) || written.some(({ item }) => isUnreadable(item))) return [];
  const budgets = written.map(({ item, path }) => ({ ...item, path, timetable: buildTimetable(item) }));
  return [...unboundedFaults(spec, budgets), ...overruledFaults(budgets), ...neverOpenFaults(spec, budgets, context)];
}

const faultsByBudgets = new Map<string, Fault[]>();

/** The pool's schedules and durations must be valid. Most pools of a fleet have the same budgets. */
export function budgetFaults(spec: JsonObject, context: CheckContext): Fault[] {
  const key = JSON.stringify([spec.disruption, spec.replicas, context.windows]);
  const faults = faultsByBudgets.get(key) ?? findBudgetFaults(spec, context);
  faultsByBudgets.set(key, faults);
  return faults;
}
