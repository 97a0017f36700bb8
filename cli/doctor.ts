import { groupBy } from '../core/base/collections.ts';
import { Failure, describeError } from '../core/base/errors.ts';
import { inParallel } from '../core/base/parallel.ts';
import { parseConfig } from '../core/contract/config.ts';
import { CONFIG_KEY, NAMES } from '../core/contract/names.ts';
import { listSources } from '../delivery/observe/sources.ts';
import { subjectFromConfig } from '../inspect/doctor/subject.ts';
import { toSelectable, type Cluster } from '../inventory/cluster.ts';
import { ClusterSnapshot } from '../inspect/doctor/cluster-snapshot.ts';
import { examine } from '../inspect/doctor/examine.ts';
import { fail, type Finding } from '../inspect/doctor/link.ts';
import { contextsFor, managementClients, type ContextOptions } from '../delivery/observe/management-clusters.ts';
import { renderExpected } from '../delivery/render/fleet.ts';
import { InvalidFleetError } from '../inventory/problems.ts';
import type { Fleet } from '../inventory/resolved-fleet.ts';
import { namesOfFleet, openFleet, pickAmong, pickClusters, type Picks } from './fleet.ts';
import { note, print, printJson, progress, table } from './output.ts';

const toRows = ({ result, link, detail, remedy }: Finding): string[][] => [
  [result, link, detail],
  ...(remedy ? [['', '', `Remedy: ${remedy}`]] : []),
];

interface Options extends ContextOptions, Picks {
  readonly targetKubeconfig?: string;
  readonly json?: boolean;
}

const unanswered = (error: unknown): Finding[] => [
  {
    link: 'management-cluster',
    ...fail(describeError(error), 'Check its context in gitops.contexts, and that you can reach it.'),
  },
];

interface Examined {
  readonly id: string;
  readonly links: Finding[];
}

function requireOneGuest({ targetKubeconfig }: Options, clusters: readonly unknown[]): void {
  if (targetKubeconfig && clusters.length > 1)
    throw new Failure("--target-kubeconfig is one guest's. Name its cluster with --cluster.");
}

/** Without a fleet directory, each agent's config says what its cluster is. */
async function examineRunning(options: Options): Promise<Examined[]> {
  const client = managementClients(undefined, options)('');
  const running = (await listSources(client)).configs.flatMap(({ metadata, data }) => {
    const config = parseConfig(data?.[CONFIG_KEY]);
    return config ? [{ ...subjectFromConfig(config, metadata.namespace ?? ''), labels: config.labels ?? {} }] : [];
  });
  const subjects = pickAmong(running, 'The management cluster', options);
  requireOneGuest(options, subjects);
  return inParallel(subjects, 4, async (subject) => ({
    id: subject.id,
    links: await examine(new ClusterSnapshot(subject, client, options.targetKubeconfig)),
  }));
}

async function examineFleet(fleet: Fleet, options: Options): Promise<Examined[]> {
  const clusters = pickClusters(fleet, options);
  requireOneGuest(options, clusters);
  const names = namesOfFleet(fleet);
  const getClient = managementClients(fleet.gitops?.contexts, options);
  const several = !!contextsFor(fleet.gitops?.contexts, options);
  const counter = progress('Examining', clusters.length);
  async function examineAll(name: string, own: readonly Cluster[]): Promise<Examined[]> {
    const takeSnapshot = (cluster: Cluster): ClusterSnapshot =>
      new ClusterSnapshot(cluster, getClient(name), options.targetKubeconfig);
    const snapshots = own.slice(0, 1).map(takeSnapshot);
    // Without the management cluster there is nothing to report but that.
    const failure = await snapshots[0]?.deployment(NAMES.agent).then(
      () => undefined,
      (error: unknown) => {
        if (!several) throw error;
        return unanswered(error);
      },
    );
    return inParallel(own, 4, async (cluster) => {
      const links = failure ?? (await examine(takeSnapshot(cluster), renderExpected(cluster)));
      counter.tick();
      return { id: names.of(toSelectable(cluster)), links };
    });
  }
  const groups = [...groupBy(clusters, ({ settings }) => (several ? settings.managementCluster : ''))];
  return (await Promise.all(groups.map(([name, own]) => examineAll(name, own))).finally(counter.done)).flat();
}

/** A mistake in the fleet directory must not keep anyone from finding out what is wrong with a cluster. */
function openFleetIfValid(directory: string): Fleet | undefined {
  try {
    return openFleet(directory);
  } catch (error) {
    if (!(error instanceof InvalidFleetError)) throw error;
    note(`${error.message}\nwarning: so the clusters are examined as they run, and not compared with the fleet.`);
    return undefined;
  }
}

export async function run(directory: string | undefined, options: Options): Promise<number> {
  const fleet = directory === undefined ? undefined : openFleetIfValid(directory);
  const reports = await (fleet ? examineFleet(fleet, options) : examineRunning(options));
  if (options.json) printJson({ clusters: reports });
  else
    print(reports.map(({ id, links }) => `${id}\n${table(links.flatMap(toRows)).replace(/^/gm, '  ')}`).join('\n\n'));
  return reports.some(({ links }) => links.some(({ result }) => result === 'fail')) ? 1 : 0;
}
