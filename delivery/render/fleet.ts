// Renders a fleet in five stages: charts, manifests, patches, validation, text.
import { argoCdHealthPatch } from '../../charts/health-checks.ts';
import { groupBy } from '../../core/base/collections.ts';
import { canonical, type StringMap } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { byText } from '../../core/base/text.ts';
import { fitName, shortHash, VERSION } from '../../core/contract/names.ts';
import {
  bootstrapDir,
  clusterDir,
  toDestination,
  fluxFile,
  withIndex,
  type ClusterEntry,
  type Destination,
  type RenderedFleet,
  type Unit,
} from '../../core/contract/tree.ts';
import type { Cluster, GitOps, Patch } from '../../inventory/cluster.ts';
import { keyOfPatch } from '../../inventory/patches/apply.ts';
import { InvalidFleetError } from '../../inventory/problems.ts';
import type { Fleet } from '../../inventory/resolved-fleet.ts';
import { resolvePolicy } from '../../inventory/rollout.ts';
import { bootstrapCharts, clusterCharts, type Bootstrap } from './charts.ts';
import { customizeCharts, type Customizer } from './customize.ts';
import { buildKustomization } from './kustomization.ts';
import {
  clusterManifests,
  collectManifestFiles,
  knownContent,
  type ClusterManifests,
  type FileOf,
} from './manifests.ts';
import { findTargets, patchCluster, patchFiles, unmatched } from './patches.ts';
import { textFiles, renderText } from './text.ts';
import { validateCluster } from './validate.ts';

type Renderable = Pick<Fleet, 'clusters' | 'gitops' | 'patches' | 'rollout'>;

function buildEntry({ id, name, podNamespace, labels, platform, settings }: Cluster): ClusterEntry {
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
    fleetAlerts: settings.alerts === 'fleet' || undefined,
    labels: canonical(labels),
    edition: settings.nodes.edition,
    karpenterVersion: settings.karpenter.version,
    packageVersion: VERSION,
  };
}

function unpatchedManifests(
  cluster: Cluster,
  gitops?: GitOps,
  customize?: Customizer,
): ClusterManifests & Pick<Unit, 'customized'> {
  const charts = clusterCharts(cluster, buildEntry(cluster), gitops, customize ? undefined : knownContent());
  const customized =
    customize && customizeCharts({ cluster, management: charts.management, guest: charts.guest }, customize);
  return { ...clusterManifests(charts, !!customize), customized };
}

export function renderCluster(cluster: Cluster, gitops?: GitOps, customize?: Customizer): Unit {
  const entry = buildEntry(cluster);
  const { customized, ...unpatched } = unpatchedManifests(cluster, gitops, customize);
  const manifests = patchCluster(unpatched, cluster, gitops);
  validateCluster(cluster, manifests);
  const dir = clusterDir(entry);
  const { file: kustomization, revision } = buildKustomization(cluster, manifests);
  const files = textFiles(dir, [kustomization, ...manifests.management, ...manifests.guest]);
  if (manifests.flux) files.set(fluxFile(entry), renderText(manifests.flux));
  return withIndex(dir, files, { cluster: entry, revision, customized });
}

const bootstrapFiles = (bootstrap: Bootstrap, gitops?: GitOps): FileOf[] =>
  bootstrapCharts(bootstrap, gitops).flatMap((chart) => collectManifestFiles(chart));

/** Argo CD deletes nothing in a namespace that its project no longer allows, so the project keeps these. */
function formerDestinations(clusters: readonly ClusterEntry[], earlier: readonly Destination[]): Destination[] {
  const toDestinationKey = ({ namespace, type }: Destination): string => `${namespace} ${type}`;
  const former = new Map(earlier.map((each) => [toDestinationKey(each), each]));
  for (const cluster of clusters) former.delete(toDestinationKey(toDestination(cluster)));
  return [...former.values()].sort((a, b) => byText(toDestinationKey(a), toDestinationKey(b)));
}

function renderBootstrap(
  managementCluster: string,
  clusters: readonly ClusterEntry[],
  earlier: readonly Destination[],
  { gitops, rollout }: Renderable,
): Unit | undefined {
  const former = gitops?.argocd ? formerDestinations(clusters, earlier) : [];
  const manifests = patchFiles(bootstrapFiles({ managementCluster, clusters, former }, gitops), gitops?.patches);
  // Its name keeps kubectl and Argo CD from applying it with the manifests beside it.
  const health = gitops?.argocd
    ? [{ path: 'argocd/health-check.patch', documents: [argoCdHealthPatch(gitops.argocd)] }]
    : [];
  const dir = bootstrapDir(managementCluster);
  return manifests.length
    ? withIndex(dir, textFiles(dir, [...manifests, ...health]), {
        formerDestinations: former.length ? former : undefined,
        rollout: resolvePolicy(rollout),
      })
    : undefined;
}

const documentsIn = (files: readonly FileOf[]): Manifest[] => files.flatMap(({ documents }) => documents);

/** By the key of each of a cluster's patches: the titles of the objects that it is applied to. */
export function patchTargets(cluster: Cluster, customize?: Customizer): Map<string, string[]> {
  const { management, guest } = unpatchedManifests(cluster, undefined, customize);
  const targets = findTargets(documentsIn([...management, ...guest]), cluster.patches);
  for (const [key, titles] of Object.entries(cluster.patchedEarly ?? {}))
    targets.set(key, [...titles, ...(targets.get(key) ?? [])]);
  return targets;
}

/** Renders only the clusters that have a patch which has matched nothing so far. Usually the first that has it matches it. */
function unmatchedPatches({ clusters, patches = [] }: Renderable, customize?: Customizer): Patch[] {
  const matched = new Set(clusters.flatMap(({ patchedEarly = {} }) => Object.keys(patchedEarly)));
  const isOpen = (patch: Patch): boolean => !matched.has(keyOfPatch(patch));
  for (const cluster of clusters) {
    if (cluster.patches?.some(isOpen)) for (const key of patchTargets(cluster, customize).keys()) matched.add(key);
  }
  return patches.filter(isOpen);
}

function unmatchedBootstrapPatches({ clusters, gitops }: Renderable): Patch[] {
  const { patches = [] } = gitops ?? {};
  if (!patches.length) return [];
  const bootstraps = [...groupBy(clusters.map(buildEntry), (entry) => entry.managementCluster)].flatMap(([name, its]) =>
    bootstrapFiles({ managementCluster: name, clusters: its, former: [] }, gitops),
  );
  const matched = new Set(findTargets(documentsIn(bootstraps), patches).keys());
  for (const cluster of gitops?.flux ? clusters : []) {
    if (matched.size === patches.length) break;
    for (const key of findTargets(unpatchedManifests(cluster, gitops).flux ?? [], patches).keys()) matched.add(key);
  }
  return patches.filter((patch) => !matched.has(keyOfPatch(patch)));
}

/** Looks through the whole fleet, whatever part of it is rendered. */
function requirePatchesMatch(fleet: Renderable, customize?: Customizer): void {
  if (!fleet.clusters.length) return;
  const problems = [
    ...unmatchedPatches(fleet, customize).map((patch) => unmatched(patch, 'of any cluster that gets it')),
    ...unmatchedBootstrapPatches(fleet).map((patch) => unmatched(patch, 'of the bootstrap')),
  ];
  if (problems.length) throw new InvalidFleetError(problems);
}

export function renderFleet(fleet: Renderable, customize?: Customizer): RenderedFleet {
  const { clusters, gitops } = fleet;
  requirePatchesMatch(fleet, customize);
  return {
    clusters: clusters.map((cluster) => ({
      entry: buildEntry(cluster),
      infraID: cluster.infraID,
      defaulted: cluster.defaulted ?? [],
      render: () => renderCluster(cluster, gitops, customize),
    })),
    bootstrap: (managementCluster, entries, earlier = []) =>
      renderBootstrap(managementCluster, entries, earlier, fleet),
  };
}

/** What the management cluster should hold for a cluster: its objects, and the files of its guest bundle by name. */
export function renderExpected(cluster: Cluster): { manifests: Manifest[]; bundle: StringMap; revision: string } {
  const patched = patchCluster(unpatchedManifests(cluster), cluster);
  const { management, guest } = patched;
  return {
    revision: buildKustomization(cluster, patched).revision,
    manifests: documentsIn(management),
    bundle: Object.fromEntries(guest.map(({ path, documents }) => [path.replace('guest/', ''), renderText(documents)])),
  };
}
