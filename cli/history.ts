import { Roster } from '../core/contract/roster.ts';
import type { Selectable, Selector } from '../core/contract/selector.ts';
import { Repository } from '../clients/git/repository.ts';
import { BranchLoader } from '../delivery/rollout/run/load.ts';
import { listBuilds, type BuildHistory } from '../inspect/history/builds.ts';
import { readHistory, type HistoryEvent } from '../inspect/history/history.ts';
import { resolvePolicy } from '../inventory/rollout.ts';
import { openJob, type GitJob, type GitOptions } from './git.ts';
import { print, printJson, table } from './output.ts';

interface Options extends GitOptions {
  readonly cluster?: string[];
  readonly limit: number;
}

const EVENT_HEAD = ['WHEN', 'CLUSTER', 'BUILD', 'OUTCOME', 'NODES', 'SOURCE', 'AUTHOR', 'CHANGE'];

const eventCells = ({ at, cluster, build, action, outcome, nodes, source, changes }: HistoryEvent): string[] => [
  `${at.slice(0, 19)}Z`,
  cluster,
  String(build ?? '-'),
  outcome,
  nodes,
  source?.commit.slice(0, 12) ?? '-',
  source?.author ?? '-',
  [source?.subject, changes[0] ?? action].filter(Boolean).join(': '),
];

const buildCells = ({ build, at, source, rings, approvals = {} }: BuildHistory): string[] => [
  String(build),
  `${at.slice(0, 19)}Z`,
  ...Object.entries(rings).map(([ring, position]) =>
    Object.hasOwn(approvals, ring) ? `${position}, approved by ${approvals[ring]?.by}` : position,
  ),
  source?.commit.slice(0, 12) ?? '-',
  source?.author ?? '-',
  source?.subject ?? '-',
];

async function printEvents(
  repository: Repository,
  { branch, path }: GitJob,
  { cluster, limit, json }: Options,
): Promise<void> {
  const choose = (entries: readonly Selectable[]): Selector =>
    new Roster(entries, 'The branch').select('--cluster', cluster);
  const events = await readHistory(repository, { branch, path, limit, choose });
  if (json) printJson({ events });
  else
    print(
      events.length
        ? table([EVENT_HEAD, ...events.map(eventCells)])
        : `The last ${limit} commits of ${branch} change no such cluster.`,
    );
}

async function printBuilds(repository: Repository, job: GitJob, { limit, json }: Options): Promise<void> {
  const { ledger, clusters } = await new BranchLoader(repository, job, { withSource: false }).load();
  const builds = listBuilds(
    ledger,
    resolvePolicy(job.rollout).rings.map(({ name }) => name),
    clusters,
  ).slice(0, limit);
  const head = [
    'BUILD',
    'WHEN',
    ...Object.keys(builds[0]?.rings ?? {}).map((ring) => ring.toUpperCase()),
    'SOURCE',
    'AUTHOR',
    'CHANGE',
  ];
  if (json) printJson({ builds });
  else print(builds.length ? table([head, ...builds.map(buildCells)]) : `${job.branch} has no build yet.`);
}

export async function run(directory: string, options: Options): Promise<number> {
  const job = openJob(directory, options);
  await Repository.use(job.remote, (repository) =>
    (options.cluster ? printEvents : printBuilds)(repository, job, options),
  );
  return 0;
}
