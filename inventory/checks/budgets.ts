// Disruption budgets that do not bound what they seem to. They are evaluated for each reason, at every moment.
import { sumBy } from 'es-toolkit';
import { HOUR_MS } from '../../core/base/clock.ts';
import { groupBy } from '../../core/base/collections.ts';
import { valueAt, type JsonObject, type Path } from '../../core/base/json.ts';
import { nextOpening } from '../../core/contract/windows.ts';
import {
  consolidatesUnderused,
  isAlwaysClosed,
  isForReason,
  periodStart,
  type Budget,
} from '../../core/karpenter/budgets.ts';
import { itemsAt, warningAt, type CheckContext, type Fault } from './fault.ts';
import { FIRST_WEEK, listStretches, WEEK_MS, type Stretch } from './timetable.ts';

const BUDGETS = ['disruption', 'budgets'];
const REASONS = ['Drifted', 'Underutilized', 'Empty'];

const USE_WINDOWS = 'To replace nodes only at certain times, use the setting replacement.windows.';

interface Written extends Budget {
  readonly path: Path;
}

type Timetable = readonly Stretch<Written>[];

const parseAmount = ({ nodes = '10%' }: Budget): number => parseInt(nodes);
const isShare = ({ nodes = '10%' }: Budget): boolean => nodes.endsWith('%');

/** Whether one budget allows fewer nodes than another, in a pool of any size. */
const isLower = (one: Budget, other: Budget): boolean =>
  parseAmount(one) < parseAmount(other) && (parseAmount(one) === 0 || isShare(one) === isShare(other));

/** In the worst week. */
function countOpenHours(timetable: Timetable, reason: string): number {
  const open = timetable.filter(({ inForce }) => !inForce.some((budget) => isForReason(budget, reason)));
  const weeks = [...groupBy(open, ({ week }) => String(week)).values()];
  return Math.ceil(Math.max(0, ...weeks.map((own) => sumBy(own, ({ start, end }) => end - start))) / HOUR_MS);
}

function unboundedFaults(spec: JsonObject, budgets: readonly Written[], timetable: Timetable): Fault[] {
  const harmful = consolidatesUnderused(spec) ? ['Drifted', 'Underutilized'] : ['Drifted'];
  const open = harmful
    .map((reason) => ({ reason, hours: countOpenHours(timetable, reason) }))
    .filter(({ hours }) => hours);
  if (!open.length) return [];
  const when = (hours: number): string =>
    hours * HOUR_MS === WEEK_MS ? 'at any time of a week' : `during ${hours} hours of a week`;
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

function isOverruled(budget: Written, timetable: Timetable): boolean {
  const own = timetable.filter(({ inForce }) => inForce.includes(budget));
  const hasLower = ({ inForce }: Stretch<Written>, reason: string): boolean =>
    inForce.some((other) => isLower(other, budget) && isForReason(other, reason));
  const reasons = budget.reasons ?? [...REASONS, 'any other'];
  return own.length > 0 && own.every((stretch) => reasons.every((reason) => hasLower(stretch, reason)));
}

function overruledFaults(budgets: readonly Written[], timetable: Timetable): Fault[] {
  const cause = 'A lower budget applies whenever this one does, and the lowest wins.';
  return budgets
    .filter((budget) => isOverruled(budget, timetable))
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

/** A budget of 0 without a schedule is meant, and so is not reported. */
function neverOpenFaults(spec: JsonObject, timetable: Timetable, { windows }: CheckContext): Fault[] {
  const closes = (budget: Budget): boolean => parseAmount(budget) === 0 && isForReason(budget, 'Drifted');
  const open = timetable.filter(({ inForce }) => !inForce.some(closes));
  if (isAlwaysClosed(spec) || open.length === timetable.length) return [];
  const warn = (when: string): Fault[] => [
    warningAt(
      'budget-never-opens',
      BUDGETS,
      `A budget of 0 is in force ${when}, so no drifted node ever goes. Shorten its duration, which counts from each time that its schedule names.`,
    ),
  ];
  if (!open.length) return warn('in every hour of the week');
  const opensInWindow = open.some(({ start, end }) => nextOpening({ windows }, start) < end);
  return opensInWindow ? [] : warn('whenever one of replacement.windows is open');
}

function findBudgetFaults(spec: JsonObject, context: CheckContext): Fault[] {
  const written = itemsAt<Budget>(spec, BUDGETS);
  const isUnreadable = (budget: Budget): boolean => !!budget.schedule && Number.isNaN(periodStart(budget, FIRST_WEEK));
  if (!valueAt(spec, BUDGETS) || written.some(({ item }) => isUnreadable(item))) return [];
  const budgets = written.map(({ item, path }) => ({ ...item, path }));
  const timetable = listStretches(budgets);
  return [
    ...unboundedFaults(spec, budgets, timetable),
    ...overruledFaults(budgets, timetable),
    ...neverOpenFaults(spec, timetable, context),
  ];
}

const faultsByBudgets = new Map<string, Fault[]>();

/** The pool's schedules and durations must be valid. Most pools of a fleet have the same budgets. */
export function budgetFaults(spec: JsonObject, context: CheckContext): Fault[] {
  const key = JSON.stringify([spec.disruption, spec.replicas, context.windows]);
  const faults = faultsByBudgets.get(key) ?? findBudgetFaults(spec, context);
  faultsByBudgets.set(key, faults);
  return faults;
}
