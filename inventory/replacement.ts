// The settings `replacement`, as they are written.
import * as z from 'zod';
import { DAYS } from '../core/contract/windows.ts';
import * as field from './fields.ts';

/** An abbreviation such as BST has several meanings, and an offset such as Etc/GMT+1 has its sign reversed. */
function isTimeZone(timeZone: string): boolean {
  if (!/^(UTC|\w+\/[\w/-]+)$/i.test(timeZone)) return false;
  try {
    return !new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone.startsWith('Etc/');
  } catch {
    return false;
  }
}

const timeZone = z.string().refine(isTimeZone, 'Write UTC, or a time zone as Area/City, such as Europe/London.');
const day = z.iso.date('Write a day as YYYY-MM-DD.');

const window = z.strictObject({
  days: z
    .array(z.enum(DAYS))
    .min(1)
    .default([...DAYS])
    .describe('The days on which it opens. Without this, every day.'),
  start: z
    .string('Write the time in quotes, such as "02:00".')
    .regex(/^([01]?\d|2[0-3]):[0-5]\d$/, 'Write a time such as "02:00".')
    .describe('When it opens, on the clocks of its time zone.'),
  duration: field.seconds(60, 7 * 86_400).describe('How long it stays open.'),
  timeZone: timeZone.describe('Such as Europe/Berlin.'),
});

const freeze = z
  .strictObject({
    from: day.describe('Its first day.'),
    until: day.describe('Its last day.'),
    timeZone: timeZone.default('UTC').describe('The time zone of those days. Without it, UTC.'),
    reason: z.string().max(200).optional().describe('Why, for the status and the tenants.'),
  })
  .refine(({ from, until }) => from <= until, 'This freeze ends before it begins. Swap from and until.');

export const replacementFields = {
  guard: z
    .boolean()
    .describe('Whether nodes are replaced one at first, and more only while workloads run on the new ones.'),
  readySeconds: field.seconds(1, 86_400).describe('How long a pod has to become Ready on a new node.'),
  settleSeconds: field.seconds(0, 86_400).describe('How long a pod has to stay Ready on a new node to count as tried.'),
  notBefore: z.iso
    .datetime({ offset: true, error: 'Write a time with its zone, such as 2027-01-09T06:00:00Z.' })
    .transform((time) => new Date(time).toISOString())
    .describe('Every node that was launched before this time is replaced.'),
  windows: z.array(window).max(50).describe('When nodes may be replaced. Without any, always.'),
  freezes: z.array(freeze).max(50).describe('Days on which no node is replaced. They accumulate through the layers.'),
};
