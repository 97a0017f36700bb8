// `rollout --plan` and `rollback --plan`.
import { describeError } from '../core/base/errors.ts';
import { count, listSome } from '../core/base/text.ts';
import { Repository } from '../clients/git/repository.ts';
import { FleetObserver } from '../delivery/observe/observer.ts';
import { formatText } from '../delivery/plan/diff-format.ts';
import type { NodeCounts } from '../delivery/plan/report.ts';
import { describeChanges } from '../delivery/plan/diff.ts';
import { CommitBuilder, type BranchState } from '../delivery/rollout/commits.ts';
import { decide } from '../delivery/rollout/decide.ts';
import {
  assumeReady,
  forecastRollout,
  type Forecast,
  type ForecastBatch,
  type ForecastCluster,
} from '../delivery/rollout/forecast.ts';
import { followClusters, loadState, toRolloutState } from '../delivery/rollout/run.ts';
import type { Request } from '../delivery/rollout/state.ts';
import type { GitJob } from './git.ts';
import { note, print, printJson, table } from './output.ts';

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
  { ring, probes, clusters, soakSeconds, waitForNodes, notBefore }: ForecastBatch,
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
    `Ring ${ring}, batch ${inRing(all.slice(0, index + 1))} of ${inRing(all)}${notBefore ? `, not before ${notBefore}` : ''}`,
    table(rows).replace(/^/gm, '  '),
    ...(clusters[0]?.action === 'changed' ? [`  then wait for ${waits.join(', then ')}`] : []),
  ].join('\n');
}

function formatForecast({ batches, nodes, awaited, putOff, halted, refusals }: Forecast): string {
  const clusters = batches.flatMap((batch) => batch.clusters);
  const uncounted = clusters.filter((each) => !each.nodes).length;
  const without = uncounted ? `, without ${count(uncounted, 'cluster')} whose nodes cannot be counted` : '';
  return [
    ...(awaited.length ? [`Published, and yet to pass the gate: ${listSome(awaited)}`] : []),
    ...batches.map((batch, index) => batchText(batch, batches, index)),
    clusters.length
      ? `In all: ${count(clusters.length, 'cluster')}, ${nodesText(nodes)}${without}.`
      : 'No cluster is left to change.',
    ...(putOff.length ? [`Put off: ${listSome(putOff, 20)}`] : []),
    ...(halted ? [halted] : []),
    ...refusals.map((refusal) => `rollout will refuse this. ${refusal}`),
  ].join('\n');
}

interface PlanOptions {
  readonly request: Request;
  readonly json?: boolean;
}

async function printRollbackPlan(
  repository: Repository,
  job: GitJob,
  branch: BranchState,
  { request, json }: PlanOptions,
): Promise<number> {
  const decision = decide(toRolloutState(branch, job, request, () => ({})));
  const step =
    decision.type === 'commit' ? await new CommitBuilder(repository, job, branch).build(decision) : undefined;
  const report = await describeChanges(branch.tip.tree, step?.changes ?? [], job);
  if (json) printJson({ ...report, warnings: job.warnings });
  else print(step?.changes.length ? `${step.subject}\n${formatText(report, false)}` : 'Nothing would be rolled back.');
  return 0;
}

export async function printPlan(
  repository: Repository,
  job: GitJob,
  observer: FleetObserver,
  options: PlanOptions,
): Promise<number> {
  const { request, json } = options;
  const branch = await loadState(repository, job, job.counter.tick).finally(job.counter.done);
  if (request.onlyBack) return printRollbackPlan(repository, job, branch, options);
  const { clusters } = branch.survey;
  const unconnected = await followClusters(observer, branch).catch(describeError);
  const unanswered = unconnected ? undefined : clusters.map(({ entry }) => observer.observe(entry).error).find(Boolean);
  const isLive = !unconnected && !unanswered;
  if (!isLive)
    note(`warning: this plan takes every cluster for Ready, and counts no nodes. ${unconnected ?? unanswered}`);
  const state = toRolloutState(branch, job, request, isLive ? observer.observe : assumeReady(clusters));
  const forecast = await forecastRollout(state, branch, ({ entry }) =>
    isLive ? observer.observe(entry).row : undefined,
  );
  if (json) printJson({ ...forecast, warnings: job.warnings });
  else print(formatForecast(forecast));
  return unanswered || forecast.refusals.length ? 1 : 0;
}
