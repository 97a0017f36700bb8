const SECONDS_IN: Record<string, number> = { ns: 1e-9, us: 1e-6, µs: 1e-6, ms: 1e-3, s: 1, m: 60, h: 3600 };
// One character beyond ASCII in a bundle makes Node keep all its source at two bytes each, so the µ is escaped.
const PART = /(\d+\.?\d*|\.\d+)(ns|us|\u00b5s|ms|s|m|h)/g;
/** Go counts nanoseconds in 64 bits, which is some 292 years. */
const MAX_SECONDS = 2 ** 63 / 1e9;

/** A duration as Go writes it, such as `1h30m`, in seconds; NaN if Go would refuse it. */
export function durationSeconds(value: unknown): number {
  if (value === '0') return 0;
  if (typeof value !== 'string' || !value || value.replace(PART, '')) return NaN;
  const parts = [...value.matchAll(PART)].map(([, amount, unit = '']) => Number(amount) * (SECONDS_IN[unit] ?? NaN));
  const seconds = parts.reduce((sum, part) => sum + part, 0);
  return seconds < MAX_SECONDS ? seconds : NaN;
}

/** A duration in one of our own settings or flags, which may also begin with days, as in `2d` or `1d12h`. */
export const ownDurationSeconds = (text: string): number =>
  durationSeconds(text.replace(/^(\d+(?:\.\d+)?)d/, (_, days: string) => `${Number(days) * 24}h`));
