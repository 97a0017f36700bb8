// What a report says of a fleet, as plain tables. `html.ts` and `markdown.ts` lay them out.
import { sumBy } from 'es-toolkit';
import { isoTime } from '../../core/base/clock.ts';
import { groupBy } from '../../core/base/collections.ts';
import { byText, count, groupDigits, listSome } from '../../core/base/text.ts';
import { listKeptNodes, type Troubles } from '../../core/contract/census.ts';
import { describeHold } from '../../core/contract/hold.ts';
import { nextOpening } from '../../core/contract/windows.ts';
import type { ClusterStatus } from '../../delivery/observe/rows.ts';
import { countOldNodes } from '../../delivery/observe/health.ts';
import type { BuildHistory } from '../history/builds.ts';
import { formatAge } from '../status/activity.ts';
import { abbreviateCost, describeEstimate, sumFleet, type MonthlyCost, type PricedStatus } from '../status/cost.ts';
import { listCauses, type Cause } from './causes.ts';
import type { RolloutOverview } from '../status/rollout-overview.ts';

/** A table shows this many rows, and says how many more there are. */
const MAX_ROWS = 8;

export interface FleetFacts {
  readonly rows: readonly PricedStatus[];
  readonly rollout?: RolloutOverview;
  /** Why the rendered branch could not be read. */
  readonly branchError?: string;
  readonly history: readonly BuildHistory[];
  readonly now: number;
}

export interface Panel {
  readonly title: string;
  readonly text?: string;
  readonly head: readonly string[];
  readonly rows: readonly (readonly (string | number)[])[];
  /** What to say in place of an empty table. */
  readonly empty: string;
  readonly more: number;
  /** Whether the page shows the same in a picture, or with links, instead. */
  readonly isDrawn?: boolean;
}

export interface Overview {
  readonly isWell: boolean;
  readonly headline: string;
  readonly figures: readonly { readonly label: string; readonly value: string }[];
  readonly causes: readonly Cause[];
  readonly monthlyCost?: MonthlyCost;
  readonly panels: readonly Panel[];
}

const panel = (title: string, head: readonly string[], rows: Panel['rows'], empty: string): Panel => ({
  title,
  head,
  rows: rows.slice(0, MAX_ROWS),
  empty,
  more: Math.max(rows.length - MAX_ROWS, 0),
});

export const shortTime = (time: string): string => `${time.slice(0, 16).replace('T', ' ')} UTC`;
export const getRing = ({ ring = 'all' }: ClusterStatus): string => ring;

function listAttention(causes: readonly Cause[]): Panel {
  const rows = causes.map(({ reason, remedy, clusters }) => [reason, remedy, listSome(clusters)]);
  return {
    title: 'Needs attention',
    head: ['Cause', 'Remedy', 'Clusters'],
    rows,
    empty: 'Nothing.',
    more: 0,
    isDrawn: true,
  };
}

const describeSource = ({ source }: BuildHistory): string =>
  source?.subject ? `${source.subject} (${source.author})` : (source?.commit.slice(0, 12) ?? 'no source commit');

export const describeBuild = (build: BuildHistory): string => `Build ${build.build}: ${describeSource(build)}`;

/** What is rolling out, and what it waits for. */
export function describeRollout({ rollout, history, branchError }: FleetFacts): string {
  if (!rollout)
    return branchError ? `The rendered branch could not be read. ${branchError}` : 'Nothing has been published.';
  const open = history.filter(({ rings }) =>
    Object.values(rings).some((each) => ['under way', 'waiting', 'failed'].includes(each)),
  );
  return [...(rollout.state === 'idle' ? [] : open.slice(0, 3).map(describeBuild)), rollout.message].join('\n');
}

function listRings(facts: FleetFacts): Panel {
  const rows =
    facts.rollout?.rings.map(({ name, current, changing, waiting, failed }) => [
      name,
      current,
      changing,
      waiting,
      failed,
    ]) ?? [];
  return {
    title: 'Rollout',
    text: describeRollout(facts),
    head: ['Ring', 'Current', 'Changing', 'Waiting', 'Failed'],
    rows,
    empty: '',
    more: 0,
    isDrawn: true,
  };
}

function listCostliest(rows: readonly PricedStatus[], total?: MonthlyCost): Panel {
  const priced = rows
    .flatMap(({ id, monthlyCost }) => (monthlyCost ? { id, monthlyCost } : []))
    .sort((a, b) => b.monthlyCost.usd - a.monthlyCost.usd);
  const cells = priced.map(({ id, monthlyCost }) => [id, abbreviateCost(monthlyCost)]);
  return {
    ...panel('The costliest clusters', ['Cluster', 'A month'], cells, 'No cluster has a node.'),
    text: total && `In all: ${describeEstimate(total)}`,
    more: 0,
  };
}

function countReleases({ rows, rollout }: FleetFacts): Panel {
  const rings = [...new Set([...(rollout?.rings.map(({ name }) => name) ?? []), ...rows.map(getRing)])];
  const shares = rows.flatMap((row) => row.census?.releases.map((share) => ({ ...share, ring: getRing(row) })) ?? []);
  const sum = (some: typeof shares): number => some.reduce((total, { nodes }) => total + nodes, 0);
  const table = [...groupBy(shares, ({ name }) => name)]
    .sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true }))
    .map(([release, own]) => [
      release,
      ...rings.map((ring) => sum(own.filter((each) => each.ring === ring))),
      sum(own),
    ]);
  return {
    ...panel('Nodes by release and ring', ['Release', ...rings, 'In all'], [], 'No cluster has a node.'),
    rows: table,
    isDrawn: true,
  };
}

function listOldest({ rows, now }: FleetFacts): Panel {
  const oldest = rows
    .flatMap(({ id, census }) => (census?.oldestNode ? [{ id, ...census.oldestNode }] : []))
    .sort((a, b) => byText(a.since, b.since));
  return {
    ...panel(
      'The oldest nodes',
      ['Cluster', 'Node', 'Age'],
      oldest.map(({ id, name, since }) => [id, name, formatAge(since, now)]),
      'No cluster has a node.',
    ),
    more: 0,
  };
}

const countBlocked = (...all: (Troubles | undefined)[]): number => sumBy(all, (each) => each?.count ?? 0);

function listBlockers(rows: readonly ClusterStatus[]): Panel {
  const blocked = rows.flatMap(({ id, backlog, replacement }) => {
    const [example] = listKeptNodes(backlog).map(({ name, why }) => `${name}: ${why}`);
    const blocker = example ?? (replacement?.state === 'Blocked' && replacement.message);
    return blocker ? { id, nodes: countBlocked(backlog?.stuckNodes, backlog?.blockedNodes) || 1, blocker } : [];
  });
  const cells = blocked
    .sort((a, b) => b.nodes - a.nodes)
    .map(({ id, nodes, blocker }) => [id, count(nodes, 'node'), blocker]);
  const text = blocked.length
    ? `${count(
        sumBy(blocked, ({ nodes }) => nodes),
        'node',
      )} in ${count(blocked.length, 'cluster')} cannot go.`
    : undefined;
  return { ...panel('Who is blocking', ['Cluster', 'Blocked', 'For example'], cells, 'Nobody.'), text };
}

function listHoldsAndWindows({ rows, now }: FleetFacts): Panel {
  const holds = rows.flatMap(({ id, hold }) => (hold ? [[id, describeHold(hold)]] : []));
  const scheduled = rows.filter(({ schedule }) => schedule?.windows?.length ?? schedule?.freezes?.length);
  const windows = [...groupBy(scheduled, ({ schedule }) => JSON.stringify(schedule)).values()].map((own) => {
    const opensAt = nextOpening(own[0].schedule, now);
    const later = Number.isFinite(opensAt)
      ? `The next window opens ${shortTime(isoTime(opensAt))}`
      : 'No window within a year';
    return [
      listSome(
        own.map(({ id }) => id),
        2,
      ),
      opensAt <= now ? 'The window is open' : later,
    ];
  });
  return panel(
    'Holds and windows',
    ['Clusters', 'State'],
    [...holds, ...windows],
    'No cluster is on hold or has a window.',
  );
}

function listChanges({ history }: FleetFacts): Panel {
  const rows = history.map((each) => [
    each.build,
    shortTime(each.at),
    describeSource(each),
    Object.entries(each.rings)
      .map(([ring, position]) => `${ring}: ${position}`)
      .join(', '),
  ]);
  return { ...panel('Recent changes', ['Build', 'When', 'What', 'Rings'], rows, 'None.'), more: 0, isDrawn: true };
}

const PROGRESS = {
  idle: '',
  'under way': 'A rollout is under way.',
  paused: 'The rollout is paused.',
  halted: 'The rollout is halted.',
};

function describeReadiness(all: number, unready: number): string {
  if (!all) return 'No cluster was found.';
  if (all === 1) return `The cluster is ${unready ? 'not ' : ''}Ready.`;
  return unready
    ? `${groupDigits(unready)} of ${count(all, 'cluster')} ${unready === 1 ? 'is' : 'are'} not Ready.`
    : `All ${count(all, 'cluster')} are Ready.`;
}

const countPending = ({ backlog }: ClusterStatus): number => backlog?.pendingPods?.count ?? 0;

function writeHeadline({ rows, rollout, branchError }: FleetFacts): string {
  const pending = sumBy(rows, countPending);
  const sentences = [
    describeReadiness(rows.length, rows.filter(({ ready }) => !ready).length),
    pending && `${count(pending, 'pod')} ${pending === 1 ? 'has' : 'have'} no node.`,
    branchError && 'The rendered branch could not be read.',
    PROGRESS[rollout?.state ?? 'idle'],
  ];
  return sentences.filter(Boolean).join(' ');
}

export function summarizeFleet(facts: FleetFacts): Overview {
  const { rows, rollout, branchError } = facts;
  const total = (read: (row: ClusterStatus) => number | undefined): string =>
    groupDigits(sumBy(rows, (row) => read(row) ?? 0));
  const causes = listCauses(rows);
  const monthlyCost = sumFleet(rows);
  const fixed = total(({ fixedNodes = [] }) => sumBy(fixedNodes, ({ nodes }) => nodes));
  return {
    isWell: rows.length > 0 && rows.every(({ ready }) => ready) && rollout?.state !== 'halted' && !branchError,
    headline: writeHeadline(facts),
    figures: [
      { label: 'Clusters', value: total(() => 1) },
      { label: 'Nodes', value: total(({ nodes }) => nodes) },
      ...(fixed === '0' ? [] : [{ label: 'Fixed nodes', value: fixed }]),
      { label: 'vCPUs', value: total(({ vcpus }) => vcpus) },
      { label: 'Drifted nodes', value: total(countOldNodes) },
      { label: 'Pods without a node', value: total(countPending) },
      ...(monthlyCost ? [{ label: 'A month, estimated', value: abbreviateCost(monthlyCost) }] : []),
    ],
    causes,
    monthlyCost,
    panels: [
      listRings(facts),
      listAttention(causes),
      countReleases(facts),
      listBlockers(rows),
      listHoldsAndWindows(facts),
      listCostliest(rows, monthlyCost),
      listOldest(facts),
      listChanges(facts),
    ],
  };
}
