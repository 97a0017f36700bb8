import { Roster } from '../core/contract/roster.ts';
import type { Selectable, Selector } from '../core/contract/selector.ts';
import { Repository } from '../clients/git/repository.ts';
import { readHistory, type HistoryEvent } from '../inspect/history/history.ts';
import { openJob, type GitOptions } from './git.ts';
import { print, printJson, table } from './output.ts';

const HEAD = ['WHEN', 'CLUSTER', 'OUTCOME', 'NODES', 'SOURCE', 'AUTHOR', 'CHANGE'];

const cells = ({ at, cluster, action, outcome, nodes, source, changes }: HistoryEvent): string[] => [
  `${at.slice(0, 19)}Z`,
  cluster,
  outcome,
  nodes,
  source?.commit.slice(0, 12) ?? '-',
  source?.author ?? '-',
  [source?.subject, changes[0] ?? action].filter(Boolean).join(': '),
];

export async function run(
  directory: string,
  options: GitOptions & { cluster?: string[]; limit: number },
): Promise<number> {
  const { cluster, limit } = options;
  const { remote, branch, path } = openJob(directory, options);
  const choose = (entries: readonly Selectable[]): Selector =>
    new Roster(entries, 'The branch').select('--cluster', cluster);
  const events = await Repository.use(remote, (repository) =>
    readHistory(repository, { branch, path, limit, choose: cluster ? choose : undefined }),
  );
  if (options.json) printJson({ events });
  else
    print(
      events.length ? table([HEAD, ...events.map(cells)]) : `The last ${limit} commits of ${branch} change no cluster.`,
    );
  return 0;
}
