// The report's list of clusters, with its filters and each cluster's detail.
import { countOldNodes } from '../../delivery/observe/health.ts';
import { describeActivity, listReleases } from '../status/activity.ts';
import { abbreviateCost, type PricedStatus } from '../status/cost.ts';
import { describeCluster } from '../status/describe.ts';
import { getState, listTroubles, STATES } from './causes.ts';
import { section, text } from './markup.ts';
import { getRing, type FleetFacts } from './overview.ts';
import { LOOKS } from './pictures.ts';

/** All details together have this many bytes, so that no tenant can make the page large. */
const DETAIL_BUDGET = 950_000;
const MAX_DETAIL = 30_000;
const MAX_SUMMARY = 120;
const LEAST_SECTION = 60;

/** The last to be dropped from a cluster's detail. */
const URGENT = ['Ready', 'To mend', 'Nodes that stay', 'Pending pods', 'Unready nodes', 'Replacement', 'Hold'];

const COLUMNS = ['Cluster', 'State', 'Ring', 'Release', 'Nodes', 'Drifted', 'A month', 'What is going on'];

/** By its name in the page's address: a filter's label, and a cluster's values. */
const FILTERS: Record<string, readonly [string, (row: PricedStatus) => readonly string[]]> = {
  state: ['State', (row) => [getState(row)]],
  ring: ['Ring', (row) => [getRing(row)]],
  release: [
    'Release',
    (row) => [...listReleases(row).split(','), ...(row.census?.releases.map(({ name }) => name) ?? [])],
  ],
  on: ['Management cluster', ({ managementCluster = 'local' }) => [managementCluster]],
  cause: ['Cause', (row) => listTroubles(row).map(({ reason }) => reason)],
};

interface Piece {
  readonly title: string;
  readonly words: string;
  /** Lower ones get room first: by the cluster's state, and then by how urgent the section is. */
  readonly rank: number;
  html: string;
}

function listPieces(row: PricedStatus, now: number): Piece[] {
  const state = STATES.indexOf(getState(row));
  return describeCluster(row, now)
    .filter(({ title, lines }) => title !== 'Ring' && lines[0] !== 'none' && lines[0] !== 'True')
    .map(({ title, lines }) => {
      const words = lines.join('\n');
      return {
        title,
        words,
        rank: state + (URGENT.includes(title) ? 0 : STATES.length),
        html: `<dt>${title}<dd>${text(words, MAX_DETAIL)}`,
      };
    })
    .sort((a, b) => a.rank - b.rank);
}

/** Within a rank the shortest are kept whole, and the others share what is left. */
function fitDetails(pieces: readonly Piece[]): void {
  let left = DETAIL_BUDGET;
  for (const rank of new Set(pieces.map((each) => each.rank).sort())) {
    const own = pieces.filter((each) => each.rank === rank).sort((a, b) => a.html.length - b.html.length);
    const isDropped = left / own.length < LEAST_SECTION;
    for (const [index, piece] of own.entries()) {
      const share = Math.floor(left / (own.length - index));
      if (isDropped) piece.html = '';
      else if (Buffer.byteLength(piece.html) > share)
        piece.html = `<dt>${piece.title}<dd>${text(piece.words, share - 30)}`;
      left -= Buffer.byteLength(piece.html);
    }
  }
}

function formatCluster(row: PricedStatus, pieces: readonly Piece[], now: number): string {
  const { id, nodes = 0, monthlyCost } = row;
  const state = getState(row);
  const values = Object.entries(FILTERS).map(
    ([name, [, read]]) => ` data-${name}="${text([...new Set(read(row))].join())}"`,
  );
  const dropped = pieces.some(({ html }) => !html) ? '<dt>More<dd>Run status with its name.' : '';
  return [
    `<tr${values.join('')}><td>${text(id)}<td class="${LOOKS[state][0]}">${LOOKS[state][1]} ${state}`,
    ...[
      getRing(row),
      listReleases(row).replaceAll(',', ', '),
      nodes,
      countOldNodes(row),
      monthlyCost ? abbreviateCost(monthlyCost) : '-',
    ].map((value) => `<td>${text(value, 100)}`),
    `<td><details><summary>${text(describeActivity(row, now) || 'Nothing', MAX_SUMMARY)}</summary><dl>${pieces.map(({ html }) => html).join('')}${dropped}</dl></details>`,
  ].join('');
}

function formatFilters(rows: readonly PricedStatus[]): string {
  const selects = Object.entries(FILTERS).map(([name, [label, read]]) => {
    const values =
      name === 'state'
        ? STATES
        : [...new Set(rows.flatMap(read))].sort((a, b) => a.localeCompare(b, 'en', { numeric: true }));
    return `<label>${label} <select name="${name}"><option value="">all${values.map((each) => `<option>${text(each)}`).join('')}</select></label>`;
  });
  return `<form id="filters" autocomplete="off"><label>Search <input name="text" type="search"></label>${selects.join('')}<output id="shown" class="soft"></output></form>`;
}

export function formatClusterList({ rows, now }: FleetFacts): string {
  const listed = rows
    .map((row) => ({ row, state: STATES.indexOf(getState(row)), pieces: listPieces(row, now) }))
    .sort((a, b) => a.state - b.state);
  fitDetails(listed.flatMap(({ pieces }) => pieces));
  const headings = COLUMNS.map((name) => `<th scope="col"><button>${name}</button>`).join('');
  const body = listed.map(({ row, pieces }) => formatCluster(row, pieces, now)).join('\n');
  return section(
    'Clusters',
    `${formatFilters(rows)}<table id="clusters"><thead><tr>${headings}<tbody>\n${body}</table>`,
    true,
  );
}
