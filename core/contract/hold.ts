// A hold is the ConfigMap `hcp-karpenter-hold` beside a cluster's agent. No engine tracks it, so it works when Git does not.
import * as z from 'zod/mini';
import type { StringMap } from '../base/json.ts';
import { oneLine } from '../base/text.ts';

export const holdSchema = z.object({
  by: z.string(),
  reason: z.string(),
  since: z.string(),
  until: z.optional(z.string()),
});

export type Hold = z.infer<typeof holdSchema>;

/** Every key may be missing. A hold whose `until` is no time has no end, which is the careful reading. */
export function parseHold(
  { by = 'someone', reason = 'no reason given', until = '' }: StringMap = {},
  since = '',
): Hold {
  const end = /^\d{4}-\d\d-\d\dT.*(Z|[+-]\d\d:\d\d)$/.test(until.trim()) ? Date.parse(until.trim()) : NaN;
  return {
    by: oneLine(by, 100),
    reason: oneLine(reason, 300),
    since,
    until: Number.isNaN(end) ? undefined : new Date(end).toISOString(),
  };
}

export const describeHold = ({ by, reason, until }: Hold): string =>
  `On hold by ${by} ${until ? `until ${until}` : 'until it is resumed'}: ${reason}`;

/** The data of a hold that is put on top of one in force. It ends when the later of the two does, and has both reasons. */
export function extendHold(held: Hold, added: Omit<Hold, 'since'>): Omit<Hold, 'since'> {
  const isLater = Date.parse(added.until ?? '') > Date.parse(held.until ?? '');
  const note = `${added.reason} (${added.by})`;
  const isKnown = held.reason === added.reason || held.reason.includes(note);
  return {
    by: held.by,
    reason: isKnown ? held.reason : `${held.reason}; ${note}`,
    until: added.until && (isLater ? added.until : held.until),
  };
}
