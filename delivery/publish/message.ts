import { groupBy } from '../../core/base/collections.ts';
import { count, listSome, oneLine, printable } from '../../core/base/text.ts';
import { VERSION } from '../../core/contract/names.ts';
import type { Build } from '../../core/contract/ledger.ts';
import { LEDGER_TRAILER } from '../builds/ledger-store.ts';
import { isCluster, type UnitChange } from '../plan/unit-change.ts';

const VERBS = { added: 'add', changed: 'change', removed: 'remove' };
const capital = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export function writeSubject(changes: readonly UnitChange[]): string {
  const groups = [...groupBy(changes.filter(isCluster), ({ action }) => action).values()];
  const say = (name: (ids: string[]) => string): string =>
    capital(groups.map((its) => `${VERBS[its[0].action]} ${name(its.map(({ subject }) => subject))}`).join('; '));
  const named = say((ids) => listSome(ids, Infinity));
  return (named.length <= 72 ? named : say((ids) => count(ids.length, 'cluster'))) || 'Change the bootstrap';
}

export const changeLists = (changes: readonly UnitChange[]): string[] =>
  [...groupBy(changes, ({ action }) => action)].map(([action, its]) =>
    [`${capital(action)}:`, ...its.map(({ subject }) => `- ${subject}`)].join('\n'),
  );

export const SOURCE_TRAILER = 'Source-Commit';

/** The commit of the fleet directory that was rendered. */
export interface Source {
  readonly source?: string;
  readonly sourceQuote?: { readonly subject: string; readonly author: string };
}

export const toBuildSource = ({ source, sourceQuote }: Source): Build['source'] =>
  source
    ? {
        commit: oneLine(source, 64),
        subject: sourceQuote && oneLine(sourceQuote.subject, 200),
        author: sourceQuote && oneLine(sourceQuote.author, 100),
      }
    : undefined;

export function commitMessage(
  subject: string,
  paragraphs: readonly string[],
  { source, sourceQuote }: Source,
  ledger?: string,
): string {
  const quote = sourceQuote
    ? [`From "${oneLine(sourceQuote.subject, 200)}" by ${oneLine(sourceQuote.author, 100)}.`]
    : [];
  const trailers = [
    ...(source ? [`${SOURCE_TRAILER}: ${source.replace(/\s+/g, ' ')}`] : []),
    ...(ledger ? [`${LEDGER_TRAILER}: ${ledger}`] : []),
    `Rendered-By: hcp-karpenter ${VERSION}`,
  ];
  return printable(`${[subject, ...paragraphs, ...quote, trailers.join('\n')].join('\n\n')}\n`);
}

/** The quote that `commitMessage` has written. It is the paragraph before the trailers. */
export function readSourceQuote(message: string): Source['sourceQuote'] {
  const [, subject, author] = /^From "(.*)" by (.*)\.$/.exec(message.trim().split('\n\n').at(-2) ?? '') ?? [];
  return subject === undefined ? undefined : { subject: oneLine(subject, 200), author: oneLine(author ?? '', 100) };
}
