// The settings `replacement`: how nodes are replaced, and when.
import { Cron } from 'croner';
import { memoize } from 'es-toolkit';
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

/** By window: its next start after one time. That is also the next after every time up to it. */
const nextStarts = new Map<string, { after: number; start: number }[]>();
const REMEMBERED_STARTS = 64;

/** The first moment from `time` on at which the window is open. Time zones are slow, and most clusters have the same windows. */
function findOpening({ days, start, duration, timeZone }: Window, time: number): number {
  const [hour, minute] = start.split(':').map(Number);
  const pattern = `${minute} ${hour} * * ${days.join(',')}`;
  const after = time - duration * SECOND_MS;
  const known = nextStarts.get(pattern + timeZone) ?? [];
  let next = known.find((each) => each.after <= after && after < each.start);
  if (!next) {
    next = { after, start: new Cron(pattern, { timezone: timeZone }).nextRun(new Date(after))?.getTime() ?? Infinity };
    nextStarts.set(pattern + timeZone, [next, ...known].slice(0, REMEMBERED_STARTS));
  }
  return Math.max(next.start, time);
}

const midnightsIn = memoize((timezone: string) =>
  memoize((day: string) => new Cron(`${day}T00:00:00`, { timezone }).nextRun(new Date(0))?.getTime() ?? NaN),
);
const findMidnight = (day: string, timeZone: string): number => midnightsIn(timeZone)(day);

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
