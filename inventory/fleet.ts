import * as field from './fields.ts';
import { messageOf } from '../base/errors.ts';
import { byText } from '../base/text.ts';
import { ANNOTATIONS } from '../contract/names.ts';
import { crdsFor, type Crd } from '../karpenter/crds.ts';
import { hasBuiltInCrds, SUPPORTED_VERSIONS } from '../karpenter/releases.ts';
import { classifyDocuments, noFleet, type FleetDocuments } from './classify.ts';
import type { Cluster, ClusterFacts, GitOps, Settings } from './cluster.ts';
import { readCrdDir } from './crd-dir.ts';
import type { Origin } from './document.ts';
import { withGuestObjects } from './guest/resolve.ts';
import { Layers, matches, type PlacedLayer } from './layers.ts';
import { Problems, type Problem } from './problems.ts';
import { checkDistinct, checkSettings } from './rules.ts';
import { BUILT_IN, type FleetSpec } from './settings.ts';
import type { Located, Source } from './source.ts';
import { targeting } from './targeting.ts';

export interface Fleet {
  readonly gitops?: GitOps;
  /** In order of id. */
  readonly clusters: readonly Cluster[];
  readonly skipped: readonly { readonly id: string; readonly reason: string }[];
  readonly warnings: readonly Problem[];
}

interface Context {
  readonly root: string;
  readonly problems: Problems;
  readonly documents: FleetDocuments;
  readonly origin: Origin;
  readonly spec: FleetSpec;
  readonly crdDirs: Map<string, readonly Crd[]>;
}

/** Lets the other documents be checked while the Fleet itself has errors. */
const STAND_IN: FleetSpec = { defaults: { images: { agent: 'agent' } }, overrides: [] };

function layersOf(source: Source, lifecycle: PlacedLayer[], { documents, origin, spec }: Context): Layers {
  const overrides = spec.overrides.flatMap(({ match, settings }, i) =>
    matches(match, source) ? [{ settings, origin, path: ['spec', 'overrides', i, 'settings'] }] : [],
  );
  const lent = { nodes: { instanceProfile: documents.profiles.get(source.id)?.profile } };
  const under = [BUILT_IN, lent, source.under ?? {}].map((settings) => ({ settings }));
  const defaults = { settings: spec.defaults, origin, path: ['spec', 'defaults'] };
  return new Layers([...under, defaults, { settings: source.over ?? {} }, ...lifecycle, ...overrides], origin);
}

function crdsOf({ karpenter }: Settings, layers: Layers, { root, problems, crdDirs }: Context): readonly Crd[] {
  const { version, crdDir, featureGates } = karpenter;
  if (!crdDir && hasBuiltInCrds(version)) return crdsFor(version, featureGates);
  if (!crdDir) {
    layers.report(
      'error',
      ['karpenter', 'version'],
      `CRDs are built in for ${SUPPORTED_VERSIONS.join(', ')}, and the other patches of their minors. Choose one, or point karpenter.crdDir at this release's CRD files.`,
    );
    return [];
  }
  try {
    if (!crdDirs.has(crdDir)) crdDirs.set(crdDir, readCrdDir(root, crdDir, problems));
  } catch (error) {
    crdDirs.set(crdDir, []);
    layers.report('error', ['karpenter', 'crdDir'], messageOf(error));
  }
  return crdDirs.get(crdDir) ?? [];
}

/** The role that the cluster's own object names. It counts only if no setting names one. */
function ownRoleOf(source: Source, layers: Layers): Located | undefined {
  return layers.merged.karpenter?.roleARN ? undefined : (source.roleAnnotation ?? source.autoNodeRole);
}

/** Why a cluster gets no Karpenter, if it gets none. */
function skipReason(source: Source, layers: Layers, hasLifecycleObject: boolean): string | undefined {
  if (source.needsLifecycleObject && !hasLifecycleObject) return 'no Karpenter object picks it';
  if (layers.merged.karpenter?.roleARN || ownRoleOf(source, layers)) return undefined;
  return `it has no role ARN: set karpenter.roleARN or the annotation ${ANNOTATIONS.roleARN}`;
}

function checkPartition(role: string, region: string, own: Located | undefined, layers: Layers): void {
  const partition = field.partitionOf(region);
  if (role.startsWith(`arn:${partition}:`)) return;
  const message = `Region ${region} is in the partition ${partition}. Use a role whose ARN starts arn:${partition}:`;
  if (own) own.origin.error(own.path, role, message);
  else layers.report('error', ['karpenter', 'roleARN'], message);
}

function settingsOf(facts: ClusterFacts, layers: Layers): Settings {
  const merged = field.withClusterName(layers.merged, facts.infraID) as Settings;
  checkSettings(facts, merged, layers);
  const nodes = { ...merged.nodes, architectures: [...new Set(merged.nodes.architectures)].sort() };
  // A standalone cluster's nodes boot with the worker pool's kubelet configuration, so the setting has no effect there.
  if (facts.platform.type === 'standalone') delete nodes.kubelet;
  return { ...merged, nodes };
}

/** The cluster with every setting resolved; undefined if its own document has errors. */
function resolveCluster(source: Source, layers: Layers, context: Context): Cluster | undefined {
  if (source.autoNode) {
    source.origin.warn(
      ['spec', 'autoNode'],
      undefined,
      `On the live object this starts HyperShift's built-in Karpenter, and ours stands down. Leave it unset there, and use the annotation ${ANNOTATIONS.roleARN}.`,
    );
  }
  const own = ownRoleOf(source, layers);
  const role = own ? own.origin.read(field.roleARN, own.value, own.path) : layers.merged.karpenter?.roleARN;
  const facts = source.facts();
  if (!facts) return undefined;
  if (role) checkPartition(role, facts.region, own, layers);
  const settings = settingsOf(facts, layers);
  const cluster = {
    ...facts,
    issuerURL: facts.issuerURL ?? settings.issuerURL,
    roleARN: field.withClusterName(role ?? '', facts.infraID),
    settings,
    crds: crdsOf(settings, layers, context),
  };
  return withGuestObjects(cluster, context.documents);
}

function resolveSource(source: Source, context: Context): { skipped?: string; cluster?: Cluster } {
  if (source.unfit) return { skipped: source.unfit };
  const lifecycle = targeting(context.documents.lifecycles, source).map(({ content }) => ({ settings: content }));
  const layers = layersOf(source, lifecycle, context);
  const skipped = skipReason(source, layers, lifecycle.length > 0);
  return skipped ? { skipped } : { cluster: resolveCluster(source, layers, context) };
}

function warnOfUnusedSelectors({ documents, origin, spec }: Context, clusters: readonly Cluster[]): void {
  const sources = [...documents.sources.values()];
  for (const [i, { match }] of spec.overrides.entries()) {
    if (sources.some((source) => matches(match, source))) continue;
    origin.warn(
      ['spec', 'overrides', i, 'match'],
      undefined,
      "This matches no cluster. Check it against the clusters' names and labels.",
    );
  }
  for (const each of [...documents.classes, ...documents.pools, ...documents.gated]) each.warnIfUnused(clusters);
  for (const each of documents.lifecycles) each.warnIfUnused(sources.filter(({ unfit }) => !unfit));
}

function checkGitOps({ origin, spec: { gitops } }: Context): void {
  if (gitops && (gitops.argocd ?? gitops.flux) && !gitops.repoURL) {
    origin.error(['spec', 'gitops', 'repoURL'], undefined, 'Argo CD and Flux need the URL of the repository. Add it.');
  }
}

/**
 * Reads and validates a fleet directory.
 *
 * @throws InvalidFleetError with every error found.
 */
export function loadFleet(root: string): Fleet {
  const problems = new Problems();
  const documents = classifyDocuments(root, problems);
  if (!documents.fleet) {
    problems.settle();
    throw noFleet(root);
  }
  const { origin, spec } = documents.fleet;
  const context = { root, problems, documents, origin, spec: spec ?? STAND_IN, crdDirs: new Map() };
  const resolved = [];
  const skipped = [];
  for (const source of [...documents.sources.values()].sort((a, b) => byText(a.id, b.id))) {
    const { skipped: reason, cluster } = resolveSource(source, context);
    if (reason) skipped.push({ id: source.id, reason });
    if (cluster) resolved.push({ cluster, source });
  }
  checkDistinct(resolved);
  const clusters = resolved.map(({ cluster }) => cluster);
  warnOfUnusedSelectors(context, clusters);
  checkGitOps(context);
  return { gitops: spec?.gitops, clusters, skipped, warnings: problems.settle() };
}
