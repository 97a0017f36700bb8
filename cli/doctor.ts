import { loadAll } from 'js-yaml';
import { Failure } from '../contract/failure.ts';
import { isManifest } from '../contract/json.ts';
import { NAMES } from '../contract/names.ts';
import { inParallel } from '../contract/parallel.ts';
import { examine, type Expected, type Finding } from '../inspect/doctor.ts';
import { Patient } from '../inspect/patient.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { KubeClient } from '../kube/client.ts';
import { fromEnvironment } from '../kube/kubeconfig.ts';
import { renderFleet } from '../render/fleet.ts';
import { openFleet, pickClusters } from './fleet.ts';
import { print, printJson, progress, table } from './output.ts';

function expectedOf(cluster: Cluster): Expected {
  const files = renderFleet({ clusters: [cluster], skipped: [], warnings: [] }).clusters.flatMap((each) => [
    ...each.render().files,
  ]);
  const under = (dir: string): [string, string][] =>
    files.filter(([path]) => path.split('/').at(-2) === dir && path.split('/').length === 6);
  return {
    manifests: under('management').flatMap(([, text]) => loadAll(text).filter(isManifest)),
    bundle: Object.fromEntries(under('guest').map(([path, text]) => [path.slice(path.lastIndexOf('/') + 1), text])),
  };
}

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
  const patients = clusters.map((cluster) => new Patient(cluster, management, options.targetKubeconfig));
  // Without the management cluster there is nothing to report but that.
  await patients[0]?.deployment(NAMES.agent);
  const counter = progress('Examining', clusters.length);
  const reports = await inParallel(patients, 4, async (patient) => {
    const links = await examine(patient, expectedOf(patient.cluster));
    counter.tick();
    return { id: patient.cluster.id, links };
  }).finally(counter.done);
  if (options.json) printJson({ clusters: reports });
  else
    print(reports.map(({ id, links }) => `${id}\n${table(links.flatMap(rowsOf)).replace(/^/gm, '  ')}`).join('\n\n'));
  return reports.some(({ links }) => links.some(({ result }) => result === 'fail')) ? 1 : 0;
}
