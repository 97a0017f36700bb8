import { unicodeEscape } from './json.ts';

/**
 * Shows control and direction characters as escapes, so that foreign text cannot steer a terminal. Nor can it hold a
 * command for GitHub's runner, which looks for `##[` anywhere in a line.
 */
export function printable(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, unicodeEscape).replaceAll('##[', '## [');
}

/**
 * Text that a stranger wrote, as one printable line of bounded length. It can then start no line of a commit message
 * or a CI log.
 */
export function oneLine(text: string, maxLength: number): string {
  const line = printable(text.slice(0, maxLength).replace(/\s+/g, ' '));
  // A slice would keep the whole of the original in memory, so this makes a copy.
  return Buffer.from(line.slice(0, maxLength)).toString();
}

/** The first few names, and how many more there are. */
export function listSome(names: readonly string[], most = 5): string {
  const more = names.length - most;
  return names.slice(0, most).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

/** Such as 12,500. It does without Intl, whose data the agent would have to load. */
export const groupDigits = (amount: number): string =>
  String(amount).replace(/^\d{4,}/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ','));

/** A number with its noun, such as "1 class" or "2 classes". */
export function count(amount: number, noun: string): string {
  if (amount === 1) return `1 ${noun}`;
  return `${groupDigits(amount)} ${noun}${noun.endsWith('s') ? 'es' : 's'}`;
}

/** Compares by code unit, so that the order is the same in every locale. */
export function byText(a: string, b: string): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}

/** Names that are parted by commas or white space, or written as a YAML or JSON list. */
export const namesIn = (text: string): string[] => text.split(/[\s,"'[\]]+/).filter((name) => name && name !== '-');
