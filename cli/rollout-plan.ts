// How `rollout --plan` prints its forecast.
import { count, listSome } from '../core/base/text.ts';
import type { NodeCounts } from '../delivery/plan/report.ts';
import type { Forecast, ForecastBatch, ForecastCluster } from '../delivery/rollout/forecast.ts';
import { table } from './output.ts';

function nodesText(nodes: NodeCounts | undefined): string {
  if (!nodes) return 'its nodes cannot be counted';
  const parts: string[] = [];
  if (nodes.replaced) parts.push(`${count(nodes.replaced, 'node')} replaced`);
  if (nodes.mayBeReplaced) parts.push(`up to ${count(nodes.mayBeReplaced, 'node')} replaced`);
  if (nodes.removed) parts.push(`${count(nodes.removed, 'node')} removed`);
  return parts.join(', ') || 'no node replaced or removed';
}

const clusterRow = ({ name, action, ready, nodes }: ForecastCluster): string[] => [
  { added: 'add', changed: 'change', removed: 'remove' }[action],
  name,
  nodesText(nodes) + (ready || action !== 'changed' ? '' : '; not Ready, so it proves nothing'),
];

function batchText(
  { ring, probes, clusters, soakSeconds, waitForNodes }: ForecastBatch,
  all: readonly ForecastBatch[],
  index: number,
): string {
  const inRing = (some: readonly ForecastBatch[]): number => some.filter((each) => each.ring === ring).length;
  const rows = [
    ...probes.map(({ cluster, trials }) => ['probe', cluster, trials.join('; ')]),
    ...clusters.map(clusterRow),
  ];
  const waits = [
    'Ready',
    ...(waitForNodes ? ['replaced nodes'] : []),
    ...(soakSeconds ? [`a soak of ${soakSeconds} s`] : []),
  ];
  return [
    `Ring ${ring}, batch ${inRing(all.slice(0, index + 1))} of ${inRing(all)}`,
    table(rows).replace(/^/gm, '  '),
    `  then wait for ${waits.join(', then ')}`,
  ].join('\n');
}

export function formatForecast({ batches, nodes, awaited, halted, refusals }: Forecast): string {
  const clusters = batches.flatMap((batch) => batch.clusters);
  const uncounted = clusters.filter((each) => !each.nodes).length;
  const without = uncounted ? `, without ${count(uncounted, 'cluster')} whose nodes cannot be counted` : '';
  return [
    ...(halted ? [`The rollout is halted. ${halted}`] : []),
    ...(awaited.length ? [`Published, and yet to pass the gate: ${listSome(awaited)}`] : []),
    ...batches.map((batch, index) => batchText(batch, batches, index)),
    clusters.length
      ? `In all: ${count(clusters.length, 'cluster')}, ${nodesText(nodes)}${without}.`
      : 'No cluster is left to change.',
    ...refusals.map((refusal) => `rollout will refuse this. ${refusal}`),
  ].join('\n');
}
