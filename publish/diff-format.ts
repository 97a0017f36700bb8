import picocolors from 'picocolors';
import { count, listSome, printable } from '../base/text.ts';
import type { ChangeGroup, Report } from './diff.ts';

/** GitHub's limit for a comment is 65,536 characters, the lowest of the three forges. */
const MARKDOWN_LIMIT = 60_000;
const NO_CHANGES = 'No changes.';
const NO_IMPACT = 'No nodes will be replaced.';
const UNSAFE =
  'Removed, or dropped by their GitOps engine, while active, which would strand their nodes. publish refuses this until they are draining';
const DOWNGRADE_RISK =
  'A cluster keeps its newer CRDs, and is not Ready, while a class or pool uses a field that the older ones lack.';
const HEADINGS = {
  replaced: 'Nodes will be replaced',
  'may be replaced': 'Nodes may be replaced',
  removed: 'Nodes will be removed',
};

const totals = ({ clusters }: Report): string =>
  `Clusters: ${clusters.added.length} added, ${clusters.changed.length} changed, ${clusters.removed.length} removed.`;

export function formatText(report: Report, colour: boolean): string {
  if (!report.groups.length) return `${NO_CHANGES}\n`;
  const { bold, red, green, yellow, dim } = picocolors.createColors(colour);
  const colours: Record<string, (text: string) => string> = { '+': green, '-': red, '@': dim };
  const paint = (line: string): string => colours[line.charAt(0)]?.(printable(line)) ?? printable(line);
  const lines = report.nodeImpacts.map(({ nodes, clusters, object, field }) =>
    yellow(printable(`${HEADINGS[nodes]} in ${clusters.join(', ')}\n  because of ${object}: ${field}`)),
  );
  if (!lines.length) lines.push(NO_IMPACT);
  if (report.unsafeRemovals.length) lines.push(red(printable(`${UNSAFE}: ${report.unsafeRemovals.join(', ')}`)));
  for (const { from, to, clusters } of report.downgrades)
    lines.push(
      yellow(printable(`Karpenter goes back from ${from} to ${to} in ${clusters.join(', ')}\n  ${DOWNGRADE_RISK}`)),
    );
  lines.push(totals(report));
  for (const { action, subjects, objects } of report.groups) {
    lines.push('', bold(printable(`${action}: ${subjects.join(', ')}`)));
    for (const each of objects)
      lines.push(`  ${printable(each.object)} (${each.action})`, ...each.patch.map((line) => `    ${paint(line)}`));
  }
  return `${lines.join('\n')}\n`;
}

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
  return [`### ${action}: ${names(subjects)}`, ...blocks];
}

export function formatMarkdown(report: Report): string {
  if (!report.groups.length) return `${NO_CHANGES}\n`;
  const impacts = report.nodeImpacts.map(
    ({ nodes, clusters, object, field }) =>
      `**${HEADINGS[nodes]}** in ${names(clusters)}, because of ${code(object)}: ${code(field)}`,
  );
  const unsafe = report.unsafeRemovals.length ? [`**${UNSAFE}:** ${names(report.unsafeRemovals)}`] : [];
  const blocks = [
    ...(impacts.length ? impacts : [NO_IMPACT]),
    ...unsafe,
    ...report.downgrades.map(
      ({ from, to, clusters }) =>
        `**Karpenter goes back** from ${code(from)} to ${code(to)} in ${names(clusters)}. ${DOWNGRADE_RISK}`,
    ),
    totals(report),
    ...report.groups.flatMap(groupBlocks),
  ];
  let room = MARKDOWN_LIMIT;
  const shown = blocks.filter((block) => (room -= Buffer.byteLength(block) + 2) >= 0);
  const left = blocks.length - shown.length;
  if (left)
    shown.push(
      `${totals(report)} This comment is truncated: ${count(left, 'more section')}. Run \`hcp-karpenter diff\` to see all.`,
    );
  return `${shown.join('\n\n')}\n`;
}
