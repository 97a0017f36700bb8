// The report's pictures. Each links into the list, and has a sign or words beside every colour.
import { sumBy } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { count } from '../../core/base/text.ts';
import type { RingPosition } from '../history/builds.ts';
import type { Stage } from '../status/rollout-overview.ts';
import { getState, STATES, type State } from './causes.ts';
import { href, link, section, soft, text } from './markup.ts';
import { describeBuild, describeRollout, getRing, shortTime, type FleetFacts } from './overview.ts';

const MAX_BUILDS = 6;
/** Above this many clusters the map's cells are small. */
const MANY = 150;

type Look = readonly [tone: string, sign: string];

export const LOOKS: Record<State, Look> = {
  'Not Ready': ['bad', '✕'],
  Warning: ['warn', '!'],
  Changing: ['busy', '↻'],
  Ready: ['good', '✓'],
};

const POSITIONS: Record<RingPosition, Look> = {
  passed: LOOKS.Ready,
  published: LOOKS.Ready,
  'under way': LOOKS.Changing,
  failed: LOOKS['Not Ready'],
  waiting: ['soft', '…'],
  superseded: ['soft', '»'],
  '-': ['soft', ''],
};

const STAGES: Record<Stage, string> = { current: 'good', changing: 'busy', failed: 'bad', waiting: 'idle' };

/** The words beside it say the same. */
function drawBar(parts: readonly (readonly [tone: string, amount: number])[], whole: number): string {
  const shapes = parts.map(
    ([tone, amount], i) =>
      `<rect class="${tone}" x="${sumBy(parts.slice(0, i), ([, each]) => each)}" width="${amount}" height="1"/>`,
  );
  return `<svg viewBox="0 0 ${whole || 1} 1" preserveAspectRatio="none" aria-hidden="true">${shapes.join('')}</svg>`;
}

export function drawRollout(facts: FleetFacts): string {
  const bars = facts.rollout?.rings.map((ring) => {
    const stages = (Object.keys(STAGES) as Stage[]).filter((stage) => ring[stage]);
    const bar = drawBar(
      stages.map((stage) => [STAGES[stage], ring[stage]]),
      sumBy(stages, (stage) => ring[stage]),
    );
    return `<li>${link({ ring: ring.name }, ring.name)}${bar}<span${ring.failed ? ' class="bad"' : ''}>${stages.map((stage) => `${text(ring[stage])} ${stage}`).join(', ')}</span>`;
  });
  return section(
    'Rollout',
    `<p>${text(describeRollout(facts), 3000)}</p>${bars ? `<ul class="bars">${bars.join('')}</ul>` : ''}`,
  );
}

export function drawMap({ rows, rollout }: FleetFacts): string {
  const order = rollout?.rings.map(({ name }) => name) ?? [];
  const rings = [...groupBy(rows, getRing)].sort(([a], [b]) => order.indexOf(a) - order.indexOf(b));
  const groups = rings.map(([ring, own]) => {
    const cells = own.map((row) => {
      const state = getState(row);
      const [tone, sign] = LOOKS[state];
      // The list has every cluster, so the keyboard stops only at those that are not Ready.
      return `<a class="${tone}" ${href({ open: row.id })} title="${text(row.id)}: ${state}"${row.ready ? ' tabindex="-1"' : ''}>${sign}</a>`;
    });
    return `<div><h3>${link({ ring }, ring)} <span class="soft">${count(own.length, 'cluster')}</span></h3><div class="cells">${cells.join('')}</div></div>`;
  });
  const legend = STATES.map(
    (state) =>
      `<a class="${LOOKS[state][0]}" ${href({ state })}>${LOOKS[state][1]} ${state}: ${text(rows.filter((row) => getState(row) === state).length)}</a>`,
  );
  return section(
    'The fleet',
    `<p class="legend">${legend.join('')}</p><div class="map${rows.length > MANY ? ' many' : ''}">${groups.join('')}</div>`,
    rows.length > MANY,
  );
}

export function drawBuilds({ history }: FleetFacts): string {
  const builds = history.slice(0, MAX_BUILDS).map((build) => {
    const steps = Object.entries(build.rings).map(
      ([ring, position]) =>
        `<a class="${POSITIONS[position][0]}" ${href({ ring })}>${POSITIONS[position][1]} ${text(ring)}<br>${position}</a>`,
    );
    return `<li><p>${text(describeBuild(build))} <span class="soft">${text(shortTime(build.at))}</span></p><div class="steps">${steps.join('')}</div>`;
  });
  return section(
    'Builds and rings',
    builds.length ? `<ol class="builds">${builds.join('')}</ol>` : soft('No build yet.'),
  );
}

export function drawReleases({ rows }: FleetFacts): string {
  const releases = [
    ...groupBy(
      rows.flatMap(({ census }) => census?.releases ?? []),
      ({ name }) => name,
    ),
  ]
    .map(([release, own]) => ({ release, nodes: sumBy(own, ({ nodes }) => nodes), clusters: own.length }))
    .sort((a, b) => b.nodes - a.nodes)
    .slice(0, 20)
    .sort((a, b) => b.release.localeCompare(a.release, 'en', { numeric: true }));
  const most = Math.max(...releases.map(({ nodes }) => nodes));
  const bars = releases.map(
    ({ release, nodes, clusters }) =>
      `<li>${link({ release }, release)}${drawBar([['busy', nodes]], most)}<span>${count(nodes, 'node')} in ${count(clusters, 'cluster')}</span>`,
  );
  return section(
    'Nodes by release',
    bars.length ? `<ul class="bars">${bars.join('')}</ul>` : soft('No cluster has a node.'),
  );
}
