import { findReason, type FaultReason, type WarningReason } from '../core/contract/reasons.ts';

/** What a reconciler found. It becomes a condition in the status. */
export interface Verdict {
  readonly status: 'True' | 'False' | 'Unknown';
  readonly reason: string;
  readonly message: string;
  readonly remedy?: string;
  readonly otherWarnings?: string[];
}

export const healthy = (reason: string, message: string): Verdict => ({ status: 'True', reason, message });

/** Without a more exact remedy, this and `bad` give that of the table of reasons. */
export const warning = (reason: WarningReason, message: string, remedy = findReason(reason)?.remedy): Verdict => ({
  status: 'True',
  reason,
  message,
  remedy,
});
export const bad = (reason: FaultReason, message: string, remedy = findReason(reason)?.remedy): Verdict => ({
  status: 'False',
  reason,
  message,
  remedy,
});
export const unknown = (reason: string, message: string): Verdict => ({ status: 'Unknown', reason, message });

/** The reason of a True verdict that is provisional, because a check is still under way. */
export const CHECKING = 'Checking';

export type TypedVerdict = Verdict & { readonly type: string };

/** One True verdict for several warnings: the first one's reason and remedy, and every message. */
export function joinWarnings(warnings: readonly Verdict[]): Verdict | undefined {
  const [first, ...others] = warnings;
  const otherWarnings = others.length ? others.map(({ reason }) => reason) : undefined;
  return first && { ...first, otherWarnings, message: warnings.map(({ message }) => message).join(' ') };
}

/** The first verdict that is False, else the first that is Unknown. */
export const gravest = <V extends Verdict>(verdicts: readonly V[]): V | undefined =>
  verdicts.find(({ status }) => status === 'False') ?? verdicts.find(({ status }) => status === 'Unknown');
