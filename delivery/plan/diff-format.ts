// A report in words, and as text for a terminal.
import picocolors from 'picocolors';
import { listSome, printable } from '../../core/base/text.ts';
import type { Notice, Report } from './report.ts';

export const NO_IMPACT = 'No nodes will be replaced.';
export const NO_CHANGES = 'No changes.';

export type Show = (name: string) => string;

/** Without the branch nothing has been compared, so nothing is said of nodes. */
export const headline = ({ missingBranch, summary }: Report, show: Show): string =>
  missingBranch
    ? `The branch ${show(missingBranch)} does not exist, so nothing can be compared, and publish would create it. If it should exist, check its name.`
    : summary;

const HEADINGS = {
  replaced: 'Nodes will be replaced',
  'may be replaced': 'Nodes may be replaced',
  removed: 'Nodes will be removed',
};

export const totals = ({ clusters }: Report): string =>
  `Clusters: ${clusters.added.length} added, ${clusters.changed.length} changed, ${clusters.removed.length} removed.`;

/** One thing to read, in three parts. */
export interface Finding {
  readonly title: string;
  readonly clusters?: readonly string[];
  readonly details: readonly string[];
}

export function describeImpact(impact: Report['nodeImpacts'][number], show: Show): Finding {
  const { nodes, clusters, object, field, from, to, pools, tenantPools } = impact;
  const values = from && to ? `, from ${show(from)} to ${show(to)}` : '';
  const own = pools.length ? `Pools: ${listSome(pools.map(show), 30)}` : 'No pool of the fleet has such nodes';
  const tenants = tenantPools ? [`Tenants' pools go too: ${tenantPools}`] : [];
  return {
    title: HEADINGS[nodes],
    clusters,
    details: [`because of ${show(object)}: ${show(field)}${values}`, own, ...tenants],
  };
}

/** What needs a person before the change is merged. */
export function listConcerns(report: Report, show: Show): Finding[] {
  const about = (title: string, clusters: readonly string[], detail: string): Finding[] =>
    clusters.length ? [{ title, clusters, details: [detail] }] : [];
  const removing = [
    ...new Set(report.nodeImpacts.flatMap(({ nodes, clusters }) => (nodes === 'removed' ? clusters : []))),
  ];
  return [
    ...report.refusals.map((refusal) => ({
      title: 'publish and rollout will refuse this change',
      details: [show(refusal)],
    })),
    ...about(
      'Removing nodes needs consent',
      removing,
      `Pass ${show('--allow-node-removal')} with a selector for these clusters.`,
    ),
    ...about(
      'Karpenter is removed, or dropped by its GitOps engine, while active',
      report.unsafeRemovals,
      'That would strand their nodes. publish refuses this until they are draining or detached.',
    ),
    ...about(
      'Nodes are left running without a Karpenter',
      report.withoutKarpenter,
      'Nothing launches or removes nodes there.',
    ),
    ...report.rejections.flatMap(({ object, reason, clusters }) =>
      about(`The API server will refuse this change to ${show(object)}`, clusters, reason),
    ),
    ...report.downgrades.flatMap(({ from, to, clusters }) =>
      about(
        `Karpenter goes back from ${show(from)} to ${show(to)}`,
        clusters,
        'A cluster keeps its newer CRDs, and is not Ready, while a class or pool uses a field that the older ones lack.',
      ),
    ),
    ...report.notices.flatMap(({ kind, message, clusters }) => about(NOTICE_TITLES[kind], clusters, message)),
  ];
}

const NOTICE_TITLES: Record<Notice['kind'], string> = {
  'iam-policy': 'The IAM policy has to change first',
  'feature-gate': 'A feature gate turns on',
  'release-goes-back': 'Nodes go back a release',
  'nodes-stay-behind': 'Nodes stay behind their control plane',
  'closed-budget': 'A budget holds the nodes back',
  'class-stays': 'A class may stay',
  'name-taken': "A pool's name is taken",
  'instance-types': 'The instance types change',
  accelerators: 'A pool gains accelerators',
  'cost-rises': 'It can cost more',
  'limit-dropped': 'A pool loses a limit',
  'rollout-settings': 'The rollout settings are weakened',
  'will-wait': 'The rollout will wait',
  'begins-in-later-ring': 'No earlier ring tries this first',
};

/** The table by ring, with its header. A live report counts nodes, and any other the fleet's pools. */
export function ringTable({ rings }: Report): string[][] {
  const isLive = rings.some(({ nodes }) => nodes);
  const unit = isLive ? 'Nodes' : 'Pools';
  const header = ['Ring', 'Clusters', `${unit} replaced`, 'May be replaced', 'Removed', ...(isLive ? ['vCPUs'] : [])];
  const rows = rings.map(({ name, clusters, pools, nodes, uncounted }) => {
    const { replaced, mayBeReplaced, removed } = nodes ?? pools;
    const unseen = uncounted ? ` (${uncounted} without a status)` : '';
    return [
      name,
      `${clusters}${unseen}`,
      ...[replaced, mayBeReplaced, removed, ...(nodes ? [nodes.vcpus] : [])].map(String),
    ];
  });
  return [header, ...rows];
}

const asText = ({ title, clusters, details }: Finding): string =>
  printable([`${title}${clusters ? ` in ${clusters.join(', ')}` : ''}`, ...details].join('\n  '));

export const formatImpact = (impact: Report['nodeImpacts'][number]): string => asText(describeImpact(impact, String));

function textHeadlines(report: Report, colour: boolean): string[] {
  const { red, yellow } = picocolors.createColors(colour);
  const [header = [], ...rows] = report.nodeImpacts.length ? ringTable(report) : [];
  const align = (row: readonly string[]): string =>
    row
      .map((cell, i) => cell.padEnd(Math.max(...[header, ...rows].map((each) => each[i]?.length ?? 0))))
      .join('  ')
      .trimEnd();
  return [
    printable(headline(report, String)),
    ...(rows.length ? [header, ...rows].map((row) => `  ${align(row)}`) : []),
    ...report.nodeImpacts.map((each) => yellow(formatImpact(each))),
    ...listConcerns(report, String).map((each) => red(asText(each))),
  ];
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
