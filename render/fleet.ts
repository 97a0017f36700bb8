// Renders a fleet in four stages: charts, manifests, validation, text.
import { canonical, type StringMap } from '../base/json.ts';
import type { Manifest } from '../base/manifest.ts';
import { fitName, shortHash } from '../contract/names.ts';
import {
  bootstrapDir,
  clusterDir,
  fluxFile,
  withIndex,
  type ClusterEntry,
  type RenderedFleet,
  type Unit,
} from '../contract/tree.ts';
import type { Cluster, GitOps } from '../inventory/cluster.ts';
import type { Fleet } from '../inventory/fleet.ts';
import { bootstrapCharts, clusterCharts } from './charts.ts';
import { kustomizationOf } from './kustomization.ts';
import { clusterManifests, manifestFilesOf } from './manifests.ts';
import { textFiles, textOf } from './text.ts';
import { validateCluster } from './validate.ts';

function entryOf({ id, name, podNamespace, labels, platform, settings }: Cluster): ClusterEntry {
  const { managementCluster, state, monitoring } = settings;
  const application = fitName(`karpenter-${name.replaceAll('.', '-')}`, `-${shortHash(`${managementCluster}/${id}`)}`);
  return {
    id,
    managementCluster,
    application,
    namespace: podNamespace,
    type: platform.type,
    state,
    monitored: monitoring,
    labels: canonical(labels),
  };
}

function renderCluster(cluster: Cluster, entry: ClusterEntry, gitops?: GitOps): Unit {
  const charts = clusterCharts(cluster, entry, gitops);
  const manifests = clusterManifests(charts);
  validateCluster(cluster, manifests);
  const dir = clusterDir(entry);
  const { file: kustomization, revision } = kustomizationOf(cluster, manifests);
  const files = textFiles(dir, [kustomization, ...manifests.management, ...manifests.guest]);
  if (manifests.flux) files.set(fluxFile(entry), textOf(manifests.flux));
  return withIndex(dir, files, entry, revision);
}

function renderBootstrap(
  managementCluster: string,
  clusters: readonly ClusterEntry[],
  gitops?: GitOps,
): Unit | undefined {
  const manifests = bootstrapCharts(managementCluster, clusters, gitops).flatMap(manifestFilesOf);
  const dir = bootstrapDir(managementCluster);
  return manifests.length ? withIndex(dir, textFiles(dir, manifests)) : undefined;
}

export function renderFleet({ clusters, gitops }: Pick<Fleet, 'clusters' | 'gitops'>): RenderedFleet {
  return {
    clusters: clusters.map((cluster) => {
      const entry = entryOf(cluster);
      return { entry, render: () => renderCluster(cluster, entry, gitops) };
    }),
    bootstrap: (managementCluster, entries) => renderBootstrap(managementCluster, entries, gitops),
  };
}

/** What the management cluster should hold for a cluster: its objects, and the files of its guest bundle by name. */
export function expectedOf(cluster: Cluster): { manifests: Manifest[]; bundle: StringMap } {
  const { management, guest } = clusterManifests(clusterCharts(cluster, entryOf(cluster)));
  return {
    manifests: management.flatMap(({ documents }) => documents),
    bundle: Object.fromEntries(guest.map(({ path, documents }) => [path.replace('guest/', ''), textOf(documents)])),
  };
}
