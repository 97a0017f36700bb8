// A report as a pull request's comment: one sentence, a table by ring, what needs a person, and the manifests folded away.
import { count, listSome, printable } from '../../core/base/text.ts';
import { formatProblem, type Problem } from '../../inventory/problems.ts';
import { describeImpact, headline, listConcerns, NO_CHANGES, ringTable, totals, type Finding } from './diff-format.ts';
import type { ChangeGroup, Report } from './report.ts';

/** GitHub's limit for a comment is 65,536 characters, the lowest of the three forges. */
const MARKDOWN_LIMIT = 60_000;

/** More backticks than any run in the text. */
const fenceFor = (text: string, least: number): string =>
  '`'.repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));

function code(text: string): string {
  const fence = fenceFor(text, 1);
  const pad = fence.length > 1 ? ' ' : '';
  return `${fence}${pad}${printable(text).replaceAll('\n', ' ')}${pad}${fence}`;
}

const names = (ids: readonly string[]): string => listSome(ids.map(code), 30);

function groupBlocks({ action, subjects, objects }: ChangeGroup): string[] {
  const blocks = objects.map((each) => {
    const more = each.patch.length - 200;
    const patch = printable(
      [
        ...each.patch.slice(0, 200).map((line) => line.slice(0, 500)),
        ...(more > 0 ? [`@@ ${count(more, 'more line')}`] : []),
      ].join('\n'),
    );
    const fence = fenceFor(patch, 3);
    return `${code(each.object)} (${each.action})\n\n${fence}diff\n${patch}\n${fence}`;
  });
  return [`#### ${action}: ${names(subjects)}`, ...blocks];
}

/** Text as the command line prints it. */
export function fencedBlock(text: string): string {
  const fence = fenceFor(text, 3);
  return `${fence}\n${text}\n${fence}`;
}

const MAX_WARNINGS = 30;

function warningBlocks(warnings: readonly string[]): string[] {
  const shown = warnings.slice(0, MAX_WARNINGS).map((text) => fencedBlock(text.slice(0, 1000)));
  return warnings.length ? [`**The fleet directory has ${count(warnings.length, 'warning')}.**`, ...shown] : [];
}

/** A word that a forge would turn into a link: an address of the web or of mail, or a mention. */
const LINKED_WORD = /(\S*(?::\/\/|www\.|@)\S*)/i;

/** For sentences that may quote a user's or a tenant's value. Only as code is an address sure to stay text. */
export const escapeMarkdown = (text: string): string =>
  printable(text)
    .split(LINKED_WORD)
    .map((part, i) =>
      i % 2
        ? code(part.replace(/[|\\`]/g, encodeURIComponent))
        : part.replace(/[\\`*_[\]<>&|~#]/g, (character) => `&#${character.charCodeAt(0)};`),
    )
    .join('');

const listItem = ({ title, clusters, details }: Finding): string =>
  `- **${title}**${clusters ? ` in ${names(clusters)}` : ''}${details.map((line) => `<br>${line}`).join('')}`;

function tableBlock(report: Report): string[] {
  const [header = [], ...rows] = ringTable(report);
  const rule = header.map((_, i) => (i ? '--:' : '---'));
  return rows.length ? [[header, rule, ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n')] : [];
}

const section = (title: string, findings: readonly Finding[]): string[] =>
  findings.length ? [`### ${title}`, ...findings.map(listItem)] : [];

function leadingBlocks(report: Report): string[] {
  if (!report.groups.length && !report.missingBranch) return [NO_CHANGES];
  return [
    report.missingBranch ? headline(report, code) : `**${escapeMarkdown(report.summary)}**`,
    ...tableBlock(report),
    ...section('Needs a person', listConcerns(report, code)),
    ...section(
      'What happens to nodes',
      report.nodeImpacts.map((impact) => describeImpact(impact, code)),
    ),
  ];
}

export function formatMarkdown(report: Report, warnings: readonly Problem[] = []): string {
  let room = MARKDOWN_LIMIT;
  let leftOut = 0;
  const fits = (block: string): boolean => {
    room -= Buffer.byteLength(block) + 2;
    if (room < 0) leftOut++;
    return room >= 0;
  };
  const blocks = [...leadingBlocks(report), ...warningBlocks(warnings.map(formatProblem))].filter(fits);
  const manifests = report.groups.flatMap(groupBlocks).filter(fits);
  if (manifests.length)
    blocks.push(`<details><summary>Manifests. ${totals(report)}</summary>`, ...manifests, '</details>');
  if (leftOut)
    blocks.push(`This comment is truncated: ${count(leftOut, 'more section')}. Run \`hcp-karpenter diff\` to see all.`);
  return `${blocks.join('\n\n')}\n`;
}
