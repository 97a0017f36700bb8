import { groupBy } from '../core/base/collections.ts';
import { Failure, messageOf } from '../core/base/errors.ts';
import { inParallel } from '../core/base/parallel.ts';
import { NAMES } from '../core/contract/names.ts';
import { toSelectable, type Cluster } from '../inventory/cluster.ts';
import { ClusterSnapshot } from '../inspect/doctor/cluster-snapshot.ts';
import { examine } from '../inspect/doctor/examine.ts';
import { fail, type Finding } from '../inspect/doctor/link.ts';
import { contextsFor, managementClients, type ContextOptions } from '../delivery/observe/management-clusters.ts';
import { renderExpected } from '../delivery/render/fleet.ts';
import { namesOfFleet, openFleet, pickClusters } from './fleet.ts';
import { print, printJson, progress, table } from './output.ts';

const rowsOf = ({ result, link, detail, remedy }: Finding): string[][] => [
  [result, link, detail],
  ...(remedy ? [['', '', `Remedy: ${remedy}`]] : []),
];

interface Options extends ContextOptions {
  readonly cluster?: string;
  readonly only?: string;
  readonly targetKubeconfig?: string;
  readonly json?: boolean;
}

const unanswered = (error: unknown): Finding[] => [
  {
    link: 'management-cluster',
    ...fail(messageOf(error), 'Check its context in gitops.contexts, and that you can reach it.'),
  },
];

export async function run(directory: string, options: Options): Promise<number> {
  const fleet = openFleet(directory);
  const clusters = pickClusters(fleet, options);
  if (options.targetKubeconfig && clusters.length > 1)
    throw new Failure("--target-kubeconfig is one guest's. Name its cluster with --cluster.");
  const names = namesOfFleet(fleet);
  const clientOf = managementClients(fleet.gitops?.contexts, options);
  const several = !!contextsFor(fleet.gitops?.contexts, options);
  const counter = progress('Examining', clusters.length);
  async function examineAll(name: string, own: readonly Cluster[]): Promise<{ id: string; links: Finding[] }[]> {
    const snapshots = own.map((cluster) => new ClusterSnapshot(cluster, clientOf(name), options.targetKubeconfig));
    // Without the management cluster there is nothing to report but that.
    const failure = await snapshots[0]?.deployment(NAMES.agent).then(
      () => undefined,
      (error: unknown) => {
        if (!several) throw error;
        return unanswered(error);
      },
    );
    return inParallel(snapshots, 4, async (snapshot) => {
      const links = failure ?? (await examine(snapshot, renderExpected(snapshot.cluster)));
      counter.tick();
      return { id: names.of(toSelectable(snapshot.cluster)), links };
    });
  }
  const groups = [...groupBy(clusters, ({ settings }) => (several ? settings.managementCluster : ''))];
  const reports = (await Promise.all(groups.map(([name, own]) => examineAll(name, own))).finally(counter.done)).flat();
  if (options.json) printJson({ clusters: reports });
  else
    print(reports.map(({ id, links }) => `${id}\n${table(links.flatMap(rowsOf)).replace(/^/gm, '  ')}`).join('\n\n'));
  return reports.some(({ links }) => links.some(({ result }) => result === 'fail')) ? 1 : 0;
}
