// Every value reaches the page through these, so that a tenant's words stay words.
import { escape } from 'es-toolkit';
import { groupDigits, printable } from '../../core/base/text.ts';

export function text(value: string | number, maxBytes = 600): string {
  const escaped = escape(typeof value === 'number' ? groupDigits(value) : printable(value));
  if (Buffer.byteLength(escaped) <= maxBytes) return escaped;
  return `${Buffer.from(escaped)
    .toString('utf8', 0, maxBytes)
    .replace(/&[^;]*$|\uFFFD$/, '')}…`;
}

/** What the list of clusters shows. The page's address holds it after the `#`. */
export type View = Partial<Record<'state' | 'ring' | 'release' | 'on' | 'cause' | 'open', string>>;

export const href = (view: View): string =>
  `href="#${escape(new URLSearchParams(view).toString().replaceAll('%2F', '/'))}"`;

export const link = (view: View, label: string): string => `<a ${href(view)}>${text(label)}</a>`;

export const section = (title: string, content: string, isWide = false): string =>
  `<section aria-label="${title}"${isWide ? ' class="wide"' : ''}><h2>${title}</h2>${content}</section>`;

export const soft = (words: string): string => `<p class="soft">${text(words)}</p>`;
