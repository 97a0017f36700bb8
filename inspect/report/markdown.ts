// The report for a CI job's summary.
import { escapeMarkdown } from '../../delivery/plan/comment.ts';
import { summarizeFleet, type FleetFacts, type Panel } from './overview.ts';

const line = (cells: readonly (string | number)[]): string =>
  `| ${cells.map((cell) => escapeMarkdown(String(cell)).replaceAll('\n', ' ')).join(' | ')} |`;

function formatPanel({ title, text, head, rows, empty, more }: Panel): string[] {
  const table = [line(head), `|${'---|'.repeat(head.length)}`, ...rows.map(line)].join('\n');
  return [
    `### ${title}`,
    ...(text ? [escapeMarkdown(text).replaceAll('\n', '<br>')] : []),
    rows.length ? table : empty,
    ...(more ? [`And ${more} more.`] : []),
  ];
}

export function formatReportMarkdown(facts: FleetFacts): string {
  const { headline, figures, panels } = summarizeFleet(facts);
  return [
    `## ${headline}`,
    figures.map(({ label, value }) => `${label}: **${value}**`).join(' · '),
    ...panels.flatMap(formatPanel),
  ].join('\n\n');
}
