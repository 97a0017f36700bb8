// The settings `replacement`: how nodes are replaced, and when.
import { Cron } from 'croner';
import { HOUR_MS, SECOND_MS } from '../base/clock.ts';

export const DAYS = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'] as const;

interface Window {
  readonly days: (typeof DAYS)[number][];
  /** HH:MM on the clocks of `timeZone`. */
  readonly start: string;
  /** In seconds that really pass. */
  readonly duration: number;
  readonly timeZone: string;
}

/** `from` and `until` are days as YYYY-MM-DD, and both belong to the freeze. */
interface Freeze {
  readonly from: string;
  readonly until: string;
  readonly timeZone: string;
  readonly reason?: string | undefined;
}

export interface Replacement {
  readonly guard: boolean;
  readonly readySeconds: number;
  readonly settleSeconds: number;
  /** Every node that was launched before this time is replaced. */
  readonly notBefore?: string | undefined;
  readonly windows?: Window[] | undefined;
  readonly freezes?: Freeze[] | undefined;
}

export const DEFAULT_REPLACEMENT: Replacement = { guard: true, readySeconds: 300, settleSeconds: 60 };

const DAY_MS = 24 * HOUR_MS;
const HORIZON_MS = 366 * DAY_MS;

/** The first moment from `time` on at which the window is open. */
function findOpening({ days, start, duration, timeZone }: Window, time: number): number {
  const [hour, minute] = start.split(':').map(Number);
  const starts = new Cron(`${minute} ${hour} * * ${days.join(',')}`, { timezone: timeZone });
  return Math.max(starts.nextRun(new Date(time - duration * SECOND_MS))?.getTime() ?? Infinity, time);
}

const findMidnight = (day: string, timezone: string): number =>
  new Cron(`${day}T00:00:00`, { timezone }).nextRun(new Date(0))?.getTime() ?? NaN;

const dayAfter = (day: string): string => new Date(Date.parse(day) + DAY_MS).toISOString().slice(0, 10);
const findFreezeEnd = ({ until, timeZone }: Freeze): number => findMidnight(dayAfter(until), timeZone);

export const findFreeze = ({ freezes = [] }: Partial<Replacement> = {}, time: number): Freeze | undefined =>
  freezes.find((freeze) => findMidnight(freeze.from, freeze.timeZone) <= time && time < findFreezeEnd(freeze));

/** The first moment from `now` on at which nodes may be replaced, or Infinity if a year has none. */
export function nextOpening(replacement: Partial<Replacement> = {}, now: number): number {
  const { windows = [] } = replacement;
  let time = now;
  while (time < now + HORIZON_MS) {
    const from = time;
    const opening = windows.length ? Math.min(...windows.map((window) => findOpening(window, from))) : time;
    const freeze = findFreeze(replacement, opening);
    if (!freeze) return opening;
    time = findFreezeEnd(freeze);
  }
  return Infinity;
}
