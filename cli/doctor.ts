import { Failure } from '../base/errors.ts';
import { inParallel } from '../base/parallel.ts';
import { NAMES } from '../contract/names.ts';
import { KubeClient } from '../kube/client.ts';
import { fromEnvironment } from '../kube/kubeconfig.ts';
import { ClusterSnapshot } from '../live/doctor/cluster-snapshot.ts';
import { examine } from '../live/doctor/examine.ts';
import type { Finding } from '../live/doctor/link.ts';
import { expectedOf } from '../render/fleet.ts';
import { openFleet, pickClusters } from './fleet.ts';
import { print, printJson, progress, table } from './output.ts';

const rowsOf = ({ result, link, detail, remedy }: Finding): string[][] => [
  [result, link, detail],
  ...(remedy ? [['', '', `Remedy: ${remedy}`]] : []),
];

export async function run(
  directory: string,
  options: {
    kubeconfig?: string;
    context?: string;
    cluster?: string;
    only?: string;
    targetKubeconfig?: string;
    json?: boolean;
  },
): Promise<number> {
  const clusters = pickClusters(openFleet(directory), options);
  if (options.targetKubeconfig && clusters.length > 1)
    throw new Failure("--target-kubeconfig is one guest's. Name its cluster with --cluster.");
  const management = new KubeClient(fromEnvironment(options));
  const snapshots = clusters.map((cluster) => new ClusterSnapshot(cluster, management, options.targetKubeconfig));
  // Without the management cluster there is nothing to report but that.
  await snapshots[0]?.deployment(NAMES.agent);
  const counter = progress('Examining', clusters.length);
  const reports = await inParallel(snapshots, 4, async (snapshot) => {
    const links = await examine(snapshot, expectedOf(snapshot.cluster));
    counter.tick();
    return { id: snapshot.cluster.id, links };
  }).finally(counter.done);
  if (options.json) printJson({ clusters: reports });
  else
    print(reports.map(({ id, links }) => `${id}\n${table(links.flatMap(rowsOf)).replace(/^/gm, '  ')}`).join('\n\n'));
  return reports.some(({ links }) => links.some(({ result }) => result === 'fail')) ? 1 : 0;
}
