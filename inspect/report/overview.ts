// What a report says of a fleet, as plain tables. `html.ts` and `markdown.ts` lay them out.
import { isoTime } from '../../core/base/clock.ts';
import { groupBy } from '../../core/base/collections.ts';
import { byText, count, listSome } from '../../core/base/text.ts';
import { describeHold } from '../../core/contract/hold.ts';
import { listWarnings } from '../../core/contract/status.ts';
import { nextOpening } from '../../core/contract/windows.ts';
import type { ClusterStatus } from '../../delivery/observe/rows.ts';
import { countOldNodes } from '../../delivery/observe/health.ts';
import type { BuildHistory } from '../history/builds.ts';
import { formatAge } from '../status/activity.ts';
import type { RolloutOverview } from '../status/rollout-overview.ts';

/** A table shows this many rows, and says how many more there are. */
const MAX_ROWS = 8;

export interface FleetFacts {
  readonly rows: readonly ClusterStatus[];
  readonly rollout?: RolloutOverview;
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
}

export interface Overview {
  readonly isWell: boolean;
  readonly headline: string;
  readonly figures: readonly { readonly label: string; readonly value: string }[];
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
const getRing = ({ ring = 'all' }: ClusterStatus): string => ring;

function listAttention(rows: readonly ClusterStatus[]): Panel {
  const unready = rows.filter(({ ready }) => !ready).map(({ id, reason, message }) => [id, reason, message]);
  const warned = rows.flatMap(({ id, ready, conditions = [] }) =>
    conditions.flatMap((each) => (ready && each.remedy ? [[id, listWarnings(each).join(', '), each.message]] : [])),
  );
  return panel('Needs attention', ['Cluster', 'Reason', 'Detail'], [...unready, ...warned], 'Nothing.');
}

function listRings({ rollout }: FleetFacts): Panel {
  const rows =
    rollout?.rings.map(({ name, current, changing, waiting, failed }) => [name, current, changing, waiting, failed]) ??
    [];
  return {
    ...panel(
      'Rollout',
      ['Ring', 'Current', 'Changing', 'Waiting', 'Failed'],
      rows,
      'The rendered branch could not be read.',
    ),
    text: rollout?.message,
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

function listBlockers(rows: readonly ClusterStatus[]): Panel {
  const blocked = rows.flatMap(({ id, backlog: { stuckNodes, blockedNodes } = {}, replacement }) => [
    ...[stuckNodes, blockedNodes].flatMap(
      (troubles) => troubles?.examples.map(({ name, why }) => [id, `${name}: ${why}`]) ?? [],
    ),
    ...(replacement?.state === 'Blocked' ? [[id, replacement.message]] : []),
  ]);
  return panel('Who is blocking', ['Cluster', 'Blocker'], blocked, 'Nobody.');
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
  const rows = history.map(({ build, at, source, rings }) => [
    build,
    shortTime(at),
    source?.subject ? `${source.subject} (${source.author})` : (source?.commit.slice(0, 12) ?? '-'),
    Object.entries(rings)
      .map(([ring, position]) => `${ring}: ${position}`)
      .join(', '),
  ]);
  return { ...panel('Recent changes', ['Build', 'When', 'What', 'Rings'], rows, 'None.'), more: 0 };
}

export function summarizeFleet(facts: FleetFacts): Overview {
  const { rows, rollout } = facts;
  const unready = rows.filter(({ ready }) => !ready).length;
  const total = (read: (row: ClusterStatus) => number | undefined): string =>
    rows.reduce((sum, row) => sum + (read(row) ?? 0), 0).toLocaleString('en');
  const readiness = unready
    ? `${unready} of ${count(rows.length, 'cluster')} ${unready === 1 ? 'is' : 'are'} not Ready.`
    : `All ${count(rows.length, 'cluster')} are Ready.`;
  const progress = {
    idle: '',
    'under way': ' A rollout is under way.',
    paused: ' The rollout is paused.',
    halted: ' The rollout is halted.',
  }[rollout?.state ?? 'idle'];
  return {
    isWell: rows.length > 0 && !unready && rollout?.state !== 'halted',
    headline: rows.length ? readiness + progress : 'No cluster was found.',
    figures: [
      { label: 'Clusters', value: total(() => 1) },
      { label: 'Nodes', value: total(({ nodes }) => nodes) },
      { label: 'vCPUs', value: total(({ vcpus }) => vcpus) },
      { label: 'Old nodes', value: total(countOldNodes) },
      { label: 'Pods without a node', value: total(({ backlog }) => backlog?.pendingPods?.count) },
    ],
    panels: [
      listAttention(rows),
      listRings(facts),
      countReleases(facts),
      listBlockers(rows),
      listHoldsAndWindows(facts),
      listOldest(facts),
      listChanges(facts),
    ],
  };
}
