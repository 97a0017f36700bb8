// `rollout --plan` and `rollback --plan`.
import { describeError } from '../core/base/errors.ts';
import { count, listSome } from '../core/base/text.ts';
import { EVERY } from '../core/contract/selector.ts';
import type { Repository } from '../clients/git/repository.ts';
import type { FleetObserver } from '../delivery/observe/observer.ts';
import { formatText } from '../delivery/plan/diff-format.ts';
import type { NodeCounts } from '../delivery/plan/report.ts';
import { describeChanges } from '../delivery/plan/diff.ts';
import { describeRefusals } from '../delivery/rollout/report/endings.ts';
import { CommitBuilder } from '../delivery/rollout/run/edits.ts';
import { BranchLoader, type BranchState } from '../delivery/rollout/run/load.ts';
import { decide } from '../delivery/rollout/schedule/decide.ts';
import {
  assumeReady,
  forecastRollout,
  type Forecast,
  type ForecastBatch,
  type ForecastCluster,
} from '../delivery/rollout/run/forecast.ts';
import { followClusters } from '../delivery/rollout/run/run.ts';
import type { Request } from '../delivery/rollout/model/state.ts';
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
  { ring, probes, clusters, soakSeconds, waitForNodes, checks, notBefore, needsApproval }: ForecastBatch,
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
    ...(checks ? [`the checks ${checks.join(', ')}`] : []),
  ];
  return [
    `Ring ${ring}, batch ${inRing(all.slice(0, index + 1))} of ${inRing(all)}${notBefore ? `, not before ${notBefore}` : ''}${needsApproval ? ', once it is approved' : ''}`,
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
  loader: BranchLoader,
  branch: BranchState,
  { request, json }: PlanOptions,
): Promise<number> {
  const { job, facts } = loader;
  const asked = loader.toState(branch, request, () => ({}));
  const refusals = await facts.resolve(asked, (state) => {
    const decision = decide(state);
    return decision.type === 'refused' ? describeRefusals(decision.refusals, state) : [];
  });
  // The changes are shown also if they lack consent.
  const known = { ...asked, request: { ...request, consent: EVERY } };
  const decision = await facts.resolve(known, decide);
  const step =
    decision.type === 'commit' ? await new CommitBuilder(loader, branch, known, decision).build() : undefined;
  const report = { ...(await describeChanges(branch.tip.tree, step?.changes ?? [], job)), refusals };
  if (json) printJson({ ...report, warnings: job.warnings });
  else
    print(
      step?.changes.length
        ? `${step.subject}\n${formatText(report, false)}`
        : ['Nothing would be rolled back.', ...refusals].join(' '),
    );
  return refusals.length ? 1 : 0;
}

export async function printPlan(
  repository: Repository,
  job: GitJob,
  observer: FleetObserver,
  options: PlanOptions,
): Promise<number> {
  const { request, json } = options;
  const loader = new BranchLoader(repository, job, {
    withSource: request.goal === 'forward',
    onCluster: job.counter.tick,
  });
  const branch = await loader.load().finally(job.counter.done);
  loader.checkSelections(branch);
  if (request.goal === 'back') return printRollbackPlan(loader, branch, options);
  const { clusters, ledger } = branch;
  const unconnected = await followClusters(observer, branch).catch(describeError);
  const unanswered = unconnected ? undefined : clusters.map(({ entry }) => observer.observe(entry).error).find(Boolean);
  const isLive = !unconnected && !unanswered;
  if (!isLive)
    note(`warning: this plan takes every cluster for Ready, and counts no nodes. ${unconnected ?? unanswered}`);
  const state = loader.toState(branch, request, isLive ? observer.observe : assumeReady(ledger));
  const forecast = await forecastRollout(loader, state, ({ entry }) =>
    isLive ? observer.observe(entry).row : undefined,
  );
  if (json) printJson({ ...forecast, warnings: job.warnings });
  else print(formatForecast(forecast));
  return unanswered || forecast.refusals.length ? 1 : 0;
}
