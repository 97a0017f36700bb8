// A fleet directory's documents to resolved clusters.
import { groupBy } from '../core/base/collections.ts';
import { describeError } from '../core/base/errors.ts';
import { formatPath, type Path } from '../core/base/json.ts';
import { byText } from '../core/base/text.ts';
import { ClusterNames } from '../core/contract/cluster-names.ts';
import { ANNOTATIONS, VERSION } from '../core/contract/names.ts';
import type { Selectable } from '../core/contract/selector.ts';
import { crdsFor, type Crd } from '../core/karpenter/crds.ts';
import { hasBuiltInCrds, SUPPORTED_VERSIONS } from '../core/karpenter/releases.ts';
import { classifyDocuments, type Drafts, noFleet, type FleetDocuments } from './classify.ts';
import type { Cluster, ClusterFacts, GitOps, Match, Patch, Settings } from './cluster.ts';
import { readCrdDir } from './crd-dir.ts';
import type { Origin } from './document.ts';
import * as field from './fields.ts';
import { withGuestObjects } from './guest/resolve.ts';
import { Layers, placePatches } from './layers.ts';
import { checkNames, placeSource, withoutRepeats, type FleetContext, type PlacedSource } from './placement.ts';
import { readPrices } from './prices.ts';
import { Problems } from './problems.ts';
import type { Fleet } from './resolved-fleet.ts';
import { findRing } from './rollout.ts';
import { checkDistinct, checkSettings } from './rules.ts';
import type { FleetSpec } from './settings.ts';
import type { Located, Source } from './source.ts';

/** What became of one cluster's document. */
export interface Outcome {
  readonly placed: PlacedSource;
  readonly layers: Layers;
  /** The role that the document itself names, if that counts. */
  readonly role?: Located;
  /** The checks that its settings and its own document waive. */
  readonly waived: readonly string[];
  readonly skipped?: string;
  readonly cluster?: Cluster;
}

interface Context extends FleetContext {
  readonly root: string;
  readonly problems: Problems;
  readonly origin: Origin;
  /** By the field of the layer that has them. */
  readonly patches: ReadonlyMap<string, readonly Patch[]>;
  readonly crdDirs: Map<string, readonly Crd[]>;
}

function resolveCrds({ karpenter }: Settings, layers: Layers, { root, problems, crdDirs }: Context): readonly Crd[] {
  const { version, crdDir, featureGates } = karpenter;
  if (!crdDir && hasBuiltInCrds(version)) return crdsFor(version, featureGates);
  if (!crdDir) {
    layers.error(
      'missing-setting',
      ['karpenter', 'version'],
      `CRDs are built in for ${SUPPORTED_VERSIONS.join(', ')}, and the other patches of their minors. Choose one, or point karpenter.crdDir at this release's CRD files.`,
    );
    return [];
  }
  try {
    if (!crdDirs.has(crdDir)) crdDirs.set(crdDir, readCrdDir(root, crdDir, problems));
  } catch (error) {
    crdDirs.set(crdDir, []);
    layers.error('unreadable-file', ['karpenter', 'crdDir'], describeError(error));
  }
  return crdDirs.get(crdDir) ?? [];
}

/** The role that the cluster's own object names. It counts only if no setting names one. */
function findOwnRole(source: Source, layers: Layers): Located | undefined {
  return layers.merged.karpenter?.roleARN ? undefined : (source.roleAnnotation ?? source.autoNodeRole);
}

/** Why a cluster gets no Karpenter, if it gets none. */
function skipReason({ source, hasLifecycleObject }: PlacedSource, layers: Layers): string | undefined {
  if (source.unfit) return source.unfit;
  if (layers.merged.enabled === false) return 'its settings have enabled: false';
  if (source.needsLifecycleObject && !hasLifecycleObject) return 'no Karpenter object picks it';
  if (layers.merged.karpenter?.roleARN || findOwnRole(source, layers)) return undefined;
  return `it has no role ARN: set karpenter.roleARN or the annotation ${ANNOTATIONS.roleARN}`;
}

function checkPartition(role: string, region: string, own: Located | undefined, layers: Layers): void {
  const partition = field.getPartition(region);
  if (role.startsWith(`arn:${partition}:`)) return;
  const message = `Region ${region} is in the partition ${partition}. Use a role whose ARN starts arn:${partition}:`;
  if (own) own.origin.error('conflicting-settings', own.path, role, message);
  else layers.error('conflicting-settings', ['karpenter', 'roleARN'], message);
}

/** `images.agent` is missing only in a fleet that has an error for it. */
function withVersions({ images, karpenter }: Settings): Settings['images'] {
  return {
    ...images,
    agent: images.agent?.replaceAll(field.VERSION_VARIABLE, VERSION),
    karpenter: images.karpenter?.replaceAll(field.VERSION_VARIABLE, karpenter.version),
  };
}

function resolveSettings(facts: ClusterFacts, layers: Layers): Settings {
  const written = field.withClusterName(layers.merged, facts.infraID) as Settings;
  const merged = { ...written, images: withVersions(written) };
  checkSettings(facts, merged, layers);
  const nodes = { ...merged.nodes, architectures: [...new Set(merged.nodes.architectures)].sort() };
  // A standalone cluster's nodes boot with the worker pool's kubelet configuration, so the setting has no effect there.
  if (facts.platform.type === 'standalone') delete nodes.kubelet;
  return { ...merged, nodes };
}

function resolveRing({ rollout }: FleetSpec, cluster: Selectable): string | undefined {
  return rollout?.rings?.length ? findRing(rollout, cluster) : cluster.labels.ring;
}

/** The cluster with every setting resolved; undefined if its own document has errors. */
function resolveCluster(placed: PlacedSource, layers: Layers, context: Context): Cluster | undefined {
  const { source } = placed;
  if (source.autoNode && !layers.merged.adopt) {
    source.origin.warn(
      'auto-node',
      ['spec', 'autoNode'],
      undefined,
      `On the live object this starts HyperShift's built-in Karpenter, and ours stands down. Leave it unset there, and use the annotation ${ANNOTATIONS.roleARN}. To take its nodes over, run adopt.`,
    );
  }
  const own = findOwnRole(source, layers);
  const role = own ? own.origin.read(field.roleARN, own.value, own.path) : layers.merged.karpenter?.roleARN;
  const facts = source.facts();
  if (!facts) return undefined;
  if (role) checkPartition(role, facts.region, own, layers);
  const settings = resolveSettings(facts, layers);
  const cluster = {
    ...facts,
    ring: resolveRing(context.spec, placed),
    issuerURL: facts.issuerURL ?? settings.issuerURL,
    roleARN: field.withClusterName(role ?? '', facts.infraID),
    settings,
    defaulted: (['nodes.edition', 'karpenter.version'] as const).filter((each) => layers.isDefaulted(each.split('.'))),
    crds: resolveCrds(settings, layers, context),
    patches: field.withClusterName(layers.patchesAmong(context.patches), facts.infraID),
  };
  return withGuestObjects(cluster, context.documents, context.problems);
}

function resolveSource(placed: PlacedSource, context: Context): Outcome {
  const layers = new Layers(placed.layers, context.origin);
  const skipped = skipReason(placed, layers);
  const waived = [...layers.waived, ...placed.source.origin.waived];
  const outcome = { placed, layers, skipped, waived, role: findOwnRole(placed.source, layers) };
  if (skipped) return outcome;
  return { ...outcome, cluster: context.problems.waiving(waived, () => resolveCluster(placed, layers, context)) };
}

function reportUnusedMatches({ origin, spec }: Context, outcomes: readonly Outcome[]): void {
  const used = new Set(outcomes.flatMap(({ placed }) => placed.overrides));
  // `init` writes rings by the label `ring`. Until some cluster has that label, they are no mistake.
  const isUnsorted = ({ labels = {} }: Match): boolean =>
    'ring' in labels && !outcomes.some(({ placed }) => placed.labels.ring);
  const rings = new Set(outcomes.flatMap(({ placed, skipped }) => (skipped ? [] : findRing(spec.rollout, placed))));
  const report = (path: Path, isGate: boolean, message: string): void =>
    origin.report({ severity: isGate ? 'hazard' : 'warning', check: 'unused-selector', path, message });
  const advice = "Check it against the clusters' names and labels.";
  for (const [i, { settings }] of spec.overrides.entries()) {
    const { windows, freezes } = settings.replacement ?? {};
    if (!used.has(i))
      report(['spec', 'overrides', i, 'match'], !!(windows ?? freezes), `This matches no cluster. ${advice}`);
  }
  for (const [i, { name, match }] of (spec.rollout?.rings ?? []).entries())
    if (!rings.has(name) && !isUnsorted(match))
      report(
        ['spec', 'rollout', 'rings', i, 'match'],
        true,
        `No cluster is in this ring, so nothing is tried in it first. ${advice}`,
      );
}

function reportUnusedDocuments({ documents }: Context): void {
  for (const each of [
    ...documents.classes,
    ...documents.pools,
    ...documents.gated,
    ...documents.policies,
    ...documents.lifecycles,
  ])
    each.warnIfUnused();
  for (const each of documents.configMaps) each.reportIfUndelivered();
}

function declaredPatches(origin: Origin, { defaults, overrides }: FleetSpec): Map<string, Patch[]> {
  const layers = [
    { settings: defaults, path: ['spec', 'defaults'] },
    ...overrides.map(({ settings }, i) => ({ settings, path: ['spec', 'overrides', i, 'settings'] })),
  ];
  return new Map(layers.map(({ settings, path }) => [formatPath(path), placePatches(settings.patches, origin, path)]));
}

function resolveGitOps({ origin, spec: { gitops } }: Context): GitOps | undefined {
  if (!gitops) return undefined;
  const { patches, ...rest } = gitops;
  return patches ? { ...rest, patches: placePatches(patches, origin, ['spec', 'gitops']) } : rest;
}

/** Each cluster adds some 100 KB to the artifact that the Kustomization of every other one unpacks. */
const CLUSTERS_PER_SOURCE = 100;

function checkFluxSources({ origin, spec: { gitops } }: Context, clusters: readonly Cluster[]): void {
  if (!gitops?.flux) return;
  const sizes = [...groupBy(clusters, ({ settings }) => settings.managementCluster).values()].map(
    ({ length }) => length,
  );
  const needed = Math.ceil(Math.max(0, ...sizes) / CLUSTERS_PER_SOURCE);
  if (needed <= 2 * (gitops.flux.sources ?? 1)) return;
  const message = `A management cluster has ${Math.max(...sizes)} clusters, and for each one Flux unpacks the files of all that share its source. Set this to ${needed}.`;
  origin.warn('large-flux-source', ['spec', 'gitops', 'flux', 'sources'], gitops.flux.sources, message);
}

function checkGitOps({ origin, spec: { gitops } }: Context): void {
  if (gitops && (gitops.argocd ?? gitops.flux) && !gitops.repoURL) {
    origin.error(
      'missing-setting',
      ['spec', 'gitops', 'repoURL'],
      undefined,
      'Argo CD and Flux need the URL of the repository. Add it.',
    );
  }
}

/** A fleet, with all that went into it. With `toleratesErrors` it is given as far as it could be read, and has no warnings. */
export function resolveFleet(
  root: string,
  { toleratesErrors, drafts }: { toleratesErrors?: boolean; drafts?: Drafts } = {},
): { fleet: Fleet; outcomes: Outcome[]; documents: FleetDocuments } {
  const problems = new Problems();
  const documents = classifyDocuments(root, problems, drafts);
  const { origin, spec } = documents.fleet ?? {};
  if (!origin || !spec) {
    // Pools, classes and selectors are judged against the settings, so without those any verdict on them could be false.
    for (const source of documents.sources) if (source.roleAnnotation && !source.unfit) source.facts();
    problems.settle();
    throw noFleet(root);
  }
  const context = {
    root,
    problems,
    documents,
    origin,
    spec,
    patches: declaredPatches(origin, spec),
    crdDirs: new Map(),
  };
  const placed = withoutRepeats(documents.sources.map((source) => placeSource(source, context)));
  checkNames(placed, context);
  placed.sort((a, b) => byText(a.id, b.id) || byText(a.managementCluster, b.managementCluster));
  const outcomes = placed.map((each) => resolveSource(each, context));
  const resolved = outcomes.flatMap(({ cluster, waived, placed: { source } }) =>
    cluster ? [{ cluster, source, waived }] : [],
  );
  checkDistinct(resolved);
  reportUnusedMatches(context, outcomes);
  reportUnusedDocuments(context);
  checkGitOps(context);
  const names = new ClusterNames(placed);
  const skipped = outcomes.flatMap((each) =>
    each.skipped ? [{ id: names.of(each.placed), reason: each.skipped }] : [],
  );
  const clusters = resolved.map(({ cluster }) => cluster);
  checkFluxSources(context, clusters);
  return {
    fleet: {
      gitops: resolveGitOps(context),
      rollout: spec.rollout,
      prices: readPrices(root, spec.prices, origin),
      clusters,
      skipped,
      patches: [...context.patches.values()].flat(),
      warnings: toleratesErrors ? [] : problems.settle([...origin.waived, ...(spec.defaults.allow ?? [])]),
    },
    outcomes,
    documents,
  };
}
