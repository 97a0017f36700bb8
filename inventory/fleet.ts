import { messageOf } from '../contract/failure.ts';
import { byText } from '../contract/json.ts';
import { ANNOTATIONS } from '../contract/names.ts';
import { crdsFor, type Crd } from '../karpenter/crds.ts';
import { SUPPORTED_VERSIONS } from '../karpenter/releases.ts';
import type { Cluster } from './cluster.ts';
import { noFleet, readContents, type Contents } from './contents.ts';
import { readCrdDir } from './crd-dir.ts';
import type { Origin } from './document.ts';
import * as field from './fields.ts';
import { Layers, matches, type PlacedLayer } from './layers.ts';
import { picksFor } from './picks.ts';
import { Problems, type Problem } from './problems.ts';
import { checkDistinct, checkSettings } from './rules.ts';
import { BUILT_IN, type FleetSpec, type GitOps, type Settings } from './settings.ts';
import type { Source } from './source.ts';
import { withClusterName, workloadsFor } from './workloads.ts';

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
  readonly contents: Contents;
  readonly origin: Origin;
  readonly spec: FleetSpec;
  readonly crdDirs: Map<string, readonly Crd[]>;
}

/** Lets the other documents be checked while the Fleet itself has errors. */
const STAND_IN: FleetSpec = { defaults: { images: { agent: 'agent' } }, overrides: [] };

function layersOf(source: Source, lifecycle: PlacedLayer[], { contents, origin, spec }: Context): Layers {
  const overrides = spec.overrides.flatMap(({ match, settings }, i) =>
    matches(match, source) ? [{ settings, origin, path: ['spec', 'overrides', i, 'settings'] }] : [],
  );
  const lent = { nodes: { instanceProfile: contents.profiles.get(source.id)?.profile } };
  const under = [BUILT_IN, lent, source.under ?? {}].map((settings) => ({ settings }));
  const defaults = { settings: spec.defaults, origin, path: ['spec', 'defaults'] };
  return new Layers([...under, defaults, { settings: source.over ?? {} }, ...lifecycle, ...overrides], origin);
}

function crdsOf({ karpenter }: Settings, layers: Layers, { root, problems, crdDirs }: Context): readonly Crd[] {
  const { version, crdDir, featureGates } = karpenter;
  if (!crdDir && SUPPORTED_VERSIONS.includes(version)) return crdsFor(version, featureGates);
  if (!crdDir) {
    layers.report(
      'error',
      ['karpenter', 'version'],
      `CRDs are built in for ${SUPPORTED_VERSIONS.join(', ')}. Choose one, or point karpenter.crdDir at this release's CRD files.`,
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

/** The cluster; or why it is skipped; or undefined if it has errors. */
function resolve(source: Source, context: Context): Cluster | string | undefined {
  if (source.unfit) return source.unfit;
  const lifecycle = picksFor(context.contents.lifecycles, source).map(({ content }) => ({ settings: content }));
  if (source.needsLifecycleObject && !lifecycle.length) return 'no Karpenter object picks it';
  const layers = layersOf(source, lifecycle, context);
  const own = layers.merged.karpenter?.roleARN ? undefined : (source.roleAnnotation ?? source.autoNodeRole);
  if (!own && !layers.merged.karpenter?.roleARN)
    return `it has no role ARN: set karpenter.roleARN or the annotation ${ANNOTATIONS.roleARN}`;
  if (source.autoNode) {
    source.origin.warn(
      ['spec', 'autoNode'],
      undefined,
      `On the live object this starts HyperShift's built-in Karpenter, and ours stands down. Leave it unset there, and use the annotation ${ANNOTATIONS.roleARN}.`,
    );
  }
  const role = own ? own.origin.read(field.roleARN, own.value, own.path) : layers.merged.karpenter?.roleARN;
  const facts = source.facts();
  if (!facts) return undefined;
  const roleARN = withClusterName(role ?? '', facts.infraID);
  const partition = field.partitionOf(facts.region);
  if (role && !role.startsWith(`arn:${partition}:`)) {
    const message = `Region ${facts.region} is in the partition ${partition}. Use a role whose ARN starts arn:${partition}:`;
    if (own) own.origin.error(own.path, role, message);
    else layers.report('error', ['karpenter', 'roleARN'], message);
  }
  const merged = withClusterName(layers.merged, facts.infraID) as Settings;
  checkSettings(facts, merged, layers);
  const architectures = [...new Set(merged.nodes.architectures)].sort();
  const ignored = facts.platform.type === 'standalone' && { kubelet: undefined };
  const settings = { ...merged, nodes: { ...merged.nodes, architectures, ...ignored } };
  const target = {
    ...facts,
    issuerURL: facts.issuerURL ?? settings.issuerURL,
    roleARN,
    settings,
    crds: crdsOf(settings, layers, context),
  };
  return { ...target, ...workloadsFor(target, context.contents) };
}

function checkFleet({ contents, origin, spec }: Context): void {
  const sources = [...contents.sources.values()];
  for (const [i, { match }] of spec.overrides.entries()) {
    if (sources.some((source) => matches(match, source))) continue;
    origin.warn(
      ['spec', 'overrides', i, 'match'],
      undefined,
      "This matches no cluster. Check it against the clusters' names and labels.",
    );
  }
  for (const pick of [...contents.classes, ...contents.pools, ...contents.lifecycles]) pick.warnIfUnused();
  const { gitops } = spec;
  if ((gitops?.argocd ?? gitops?.flux) && !gitops?.repoURL) {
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
  const contents = readContents(root, problems);
  if (!contents.fleet) {
    problems.settle();
    throw noFleet(root);
  }
  const { origin, spec } = contents.fleet;
  const context = { root, problems, contents, origin, spec: spec ?? STAND_IN, crdDirs: new Map() };
  const resolved = [];
  const skipped = [];
  for (const source of [...contents.sources.values()].sort((a, b) => byText(a.id, b.id))) {
    const outcome = resolve(source, context);
    if (typeof outcome === 'string') skipped.push({ id: source.id, reason: outcome });
    else if (outcome) resolved.push({ cluster: outcome, source });
  }
  checkDistinct(resolved);
  checkFleet(context);
  return {
    gitops: spec?.gitops,
    clusters: resolved.map(({ cluster }) => cluster),
    skipped,
    warnings: problems.settle(),
  };
}
