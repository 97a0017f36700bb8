import picocolors from 'picocolors';
import { count, listSome, printable } from '../../core/base/text.ts';
import { formatProblem, type Problem } from '../../inventory/problems.ts';
import type { ChangeGroup, Impact, Report } from './report.ts';

/** GitHub's limit for a comment is 65,536 characters, the lowest of the three forges. */
const MARKDOWN_LIMIT = 60_000;
export const NO_IMPACT = 'No nodes will be replaced.';
const NO_CHANGES = 'No changes.';

/** What to say in place of impacts if there are none. Without the branch nothing has been compared. */
const noImpact = ({ missingBranch }: Report, show: (name: string) => string): string =>
  missingBranch
    ? `The branch ${show(missingBranch)} does not exist, so nothing can be compared, and publish would create it. If it should exist, check its name.`
    : NO_IMPACT;

const UNSAFE =
  'Removed, or dropped by their GitOps engine, while active, which would strand their nodes. publish refuses this until they are draining or detached';
const DETACHED = 'Nodes are left running without a Karpenter in';
const DOWNGRADE_RISK =
  'A cluster keeps its newer CRDs, and is not Ready, while a class or pool uses a field that the older ones lack.';

const HEADINGS = {
  replaced: 'Nodes will be replaced',
  'may be replaced': 'Nodes may be replaced',
  removed: 'Nodes will be removed',
};

const totals = ({ clusters }: Report): string =>
  `Clusters: ${clusters.added.length} added, ${clusters.changed.length} changed, ${clusters.removed.length} removed.`;

const REFUSED = 'publish and rollout will refuse this change.';
const REJECTED = 'The API server will refuse this change';

const poolsOf = ({ pools }: Impact, show: (name: string) => string): string =>
  pools.length ? `Pools: ${listSome(pools.map(show), 30)}` : "No pool of the fleet has such nodes, but a tenant's may";

export const formatImpact = (impact: Report['nodeImpacts'][number]): string =>
  printable(
    `${HEADINGS[impact.nodes]} in ${impact.clusters.join(', ')}\n  because of ${impact.object}: ${impact.field}\n  ${poolsOf(impact, String)}`,
  );

function textHeadlines(report: Report, colour: boolean): string[] {
  const { red, yellow } = picocolors.createColors(colour);
  const lines = report.nodeImpacts.map((each) => yellow(formatImpact(each)));
  if (!lines.length) lines.push(noImpact(report, String));
  if (report.unsafeRemovals.length) lines.push(red(printable(`${UNSAFE}: ${report.unsafeRemovals.join(', ')}`)));
  if (report.withoutKarpenter.length)
    lines.push(yellow(printable(`${DETACHED} ${report.withoutKarpenter.join(', ')}`)));
  for (const refusal of report.refusals) lines.push(red(printable(`${REFUSED}\n  ${refusal}`)));
  for (const { from, to, clusters } of report.downgrades)
    lines.push(
      yellow(printable(`Karpenter goes back from ${from} to ${to} in ${clusters.join(', ')}\n  ${DOWNGRADE_RISK}`)),
    );
  for (const { object, reason, clusters } of report.rejections)
    lines.push(red(printable(`${REJECTED} to ${object} in ${clusters.join(', ')}\n  ${reason}`)));
  return lines;
}

export function formatText(report: Report, colour: boolean): string {
  if (!report.groups.length && !report.missingBranch) return `${NO_CHANGES}\n`;
  const { bold, red, green, dim } = picocolors.createColors(colour);
  const colours: Record<string, (text: string) => string> = { '+': green, '-': red, '@': dim };
  const paint = (line: string): string => colours[line.charAt(0)]?.(printable(line)) ?? printable(line);
  const lines = [...textHeadlines(report, colour), totals(report)];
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

function markdownHeadlines(report: Report): string[] {
  const { nodeImpacts, unsafeRemovals, withoutKarpenter, refusals, rejections, downgrades } = report;
  const impacts = nodeImpacts.map(
    (each) =>
      `**${HEADINGS[each.nodes]}** in ${names(each.clusters)}, because of ${code(each.object)}: ${code(each.field)}. ${poolsOf(each, code)}.`,
  );
  return [
    ...(impacts.length ? impacts : [noImpact(report, code)]),
    ...(unsafeRemovals.length ? [`**${UNSAFE}:** ${names(unsafeRemovals)}`] : []),
    ...(withoutKarpenter.length ? [`**${DETACHED}** ${names(withoutKarpenter)}.`] : []),
    ...refusals.map((refusal) => `**${REFUSED}**\n\n${fencedBlock(printable(refusal))}`),
    ...rejections.map(
      ({ object, reason, clusters }) => `**${REJECTED}** to ${code(object)} in ${names(clusters)}. ${reason}`,
    ),
    ...downgrades.map(
      ({ from, to, clusters }) =>
        `**Karpenter goes back** from ${code(from)} to ${code(to)} in ${names(clusters)}. ${DOWNGRADE_RISK}`,
    ),
  ];
}

export function formatMarkdown(report: Report, warnings: readonly Problem[] = []): string {
  const blocks = [
    ...(report.groups.length || report.missingBranch ? [...markdownHeadlines(report), totals(report)] : [NO_CHANGES]),
    ...warningBlocks(warnings.map(formatProblem)),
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
