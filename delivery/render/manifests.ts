// The second stage: charts to plain objects, grouped by the file that they go into.
import type { Chart } from 'cdk8s';
import type { Manifest } from '../../core/base/manifest.ts';
import { collectManifests } from '../../charts/api-objects.ts';
import { ManifestFile } from '../../charts/manifest-file.ts';
import type { ClusterCharts } from './charts.ts';

/** The documents of one file. Clusters may share the array, so a later stage must copy it rather than change it. */
export interface FileOf<Document = Manifest> {
  /** From the directory of the cluster or the bootstrap. */
  readonly path: string;
  readonly documents: readonly Document[];
}

export interface ClusterManifests {
  readonly management: readonly FileOf[];
  readonly guest: readonly FileOf[];
  readonly flux?: readonly Manifest[];
}

const MAX_SHARED_FILES = 64;
const shared = new Map<unknown, readonly Manifest[]>();

/** The content keys of the files that the next cluster's charts need not fill. */
export function knownContent(): Pick<Set<unknown>, 'has'> {
  if (shared.size > MAX_SHARED_FILES) shared.clear();
  return shared;
}

function getDocuments(file: ManifestFile, customized: boolean): readonly Manifest[] {
  if (file.contentKey === undefined || customized) return collectManifests(file);
  const documents = shared.get(file.contentKey) ?? collectManifests(file);
  shared.set(file.contentKey, documents);
  return documents;
}

/** If a user's code has had the chart, none of its files is like another cluster's, and it may have objects of its own. */
export function collectManifestFiles(chart: Chart, customized = false): FileOf[] {
  const makeFile = (name: string, documents: readonly Manifest[]): FileOf => ({
    path: `${chart.node.id}/${name}.yaml`,
    documents,
  });
  const files = chart.node.children.filter((child) => child instanceof ManifestFile);
  const added = chart.node.children.filter((child) => !(child instanceof ManifestFile)).flatMap(collectManifests);
  return [
    ...files.map((file) => makeFile(file.node.id, getDocuments(file, customized))),
    ...(added.length ? [makeFile('custom', added)] : []),
  ];
}

export function clusterManifests({ management, guest, flux }: ClusterCharts, customized = false): ClusterManifests {
  return {
    management: collectManifestFiles(management, customized),
    guest: collectManifestFiles(guest, customized),
    flux: flux && collectManifests(flux),
  };
}
