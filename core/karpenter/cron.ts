// The schedules that Karpenter's parser takes. Cron libraries for Node take more, such as 7 for Sunday, L and seconds.

const DESCRIPTORS = ['@yearly', '@annually', '@monthly', '@weekly', '@daily', '@midnight', '@hourly'];

interface Field {
  readonly title: string;
  readonly low: number;
  readonly high: number;
  /** The names of the values, from `low` on. */
  readonly names?: readonly string[];
}

const FIELDS: Field[] = [
  { title: 'minute', low: 0, high: 59 },
  { title: 'hour', low: 0, high: 23 },
  { title: 'day of the month', low: 1, high: 31 },
  { title: 'month', low: 1, high: 12, names: 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ') },
  { title: 'day of the week', low: 0, high: 6, names: 'sun mon tue wed thu fri sat'.split(' ') },
];

function parseNumber(text: string, { low, names = [] }: Field): number {
  if (names.includes(text.toLowerCase())) return low + names.indexOf(text.toLowerCase());
  return /^\d+$/.test(text) ? Number(text) : NaN;
}

function isValidRange(text: string, field: Field): boolean {
  const [, first, last = first, step = '1'] = /^(?:[*?]|(\w+)(?:-(\w+))?)(?:\/(\d+))?$/.exec(text) ?? [];
  if (!Number(step)) return false;
  if (!first || !last) return /^[*?](\/\d+)?$/.test(text);
  const start = parseNumber(first, field);
  const end = parseNumber(last, field);
  return field.low <= start && start <= end && end <= field.high;
}

/** Why Karpenter cannot parse a budget's schedule, if it cannot. */
export function cronFault(schedule: string): string | undefined {
  if (DESCRIPTORS.includes(schedule.trim())) return undefined;
  const parts = schedule.trim().split(/\s+/);
  if (parts.length !== FIELDS.length)
    return 'Write five fields, from minute to day of the week, in UTC and with no time zone.';
  for (const [i, field] of FIELDS.entries()) {
    const wrong = parts[i]?.split(',').find((range) => range && !isValidRange(range, field));
    if (wrong)
      return `Its ${field.title} is ${wrong}. Write values and rising ranges from ${field.low} to ${field.high}.`;
  }
  return undefined;
}
