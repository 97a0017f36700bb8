// What a cluster's rendered files say of its nodes.
import { isEqual } from 'es-toolkit';
import { valueAt, type JsonObject } from '../../core/base/json.ts';
import { isManifest, type Manifest } from '../../core/base/manifest.ts';
import { once } from '../../core/base/once.ts';
import { readYaml } from '../../core/base/yaml.ts';
import { parseConfig, type AgentConfig } from '../../core/contract/config.ts';
import { GATED_KINDS } from '../../core/contract/gated-kinds.ts';
import { ANNOTATIONS, CONFIG_KEY, NAMES } from '../../core/contract/names.ts';
import type { Architecture } from '../../core/contract/node-class.ts';
import { releaseIdentity, versionInTag } from '../../core/contract/release.ts';

export const AGENT_FILE = 'management/operator.yaml';

/** The files that it is read from, from the cluster's directory. */
export const SETUP_FILES = [
  AGENT_FILE,
  'management/karpenter.yaml',
  'management/node-pools.yaml',
  'guest/node-classes.yaml',
  'guest/node-pools.yaml',
  'guest/overlays-and-buffers.yaml',
  'management/custom.yaml',
  'guest/custom.yaml',
];

/** A file that is missing, or was broken by hand, holds nothing to compare. */
export const manifestsIn = (text = ''): Manifest[] => (readYaml(text) ?? []).filter(isManifest);

const SETUP_KINDS = ['ConfigMap', 'EC2NodeClass', 'NodePool', ...GATED_KINDS.map(({ kind }) => kind)];

/** The kind of a document as we write it. Nothing if only parsing can tell. */
const peekKind = (document: string): string | undefined => /^kind: (\w+)$/m.exec(document)?.[1];

/** Parsing is most of what a plan costs. So other kinds are left out, and Deployments wait until someone asks for them. */
export function parseSides(
  old: readonly string[],
  now: readonly string[],
  parse: (document: string) => Manifest[],
): Sides {
  const isDeployment = (document: string): boolean => peekKind(document) === 'Deployment';
  const isSetup = (document: string): boolean => [undefined, ...SETUP_KINDS].includes(peekKind(document));
  const later = (documents: readonly string[]): (() => Manifest[]) => once(() => documents.flatMap(parse));
  const [before = [], after = []] = [old, now].map((documents) => documents.filter(isDeployment));
  const readBefore = later(before);
  const isSame = isEqual(before, after) && [...old, ...now].every(peekKind);
  return {
    old: new NodeSetup(old.filter(isSetup).flatMap(parse), readBefore),
    now: new NodeSetup(now.filter(isSetup).flatMap(parse), isSame ? readBefore : later(after)),
    hasSameDeployments: isSame,
  };
}

/** The names of the ConfigMaps that a boot pool lists. The first under `config` is our own, with the KubeletConfig. */
export function configNames(bootPool: Manifest, field: 'config' | 'tuningConfig'): string[] {
  const references = valueAt(bootPool, ['spec', field]);
  return (Array.isArray(references) ? references : []).map((each) => String(valueAt(each, ['name'])));
}

/** What HyperShift hashes of a boot pool's release: its version. If that is not known, the image's digest stands for it. */
export const bootPoolRelease = (bootPool: Manifest): string =>
  bootPool.metadata.annotations?.[ANNOTATIONS.releaseVersion] ??
  releaseIdentity(String(valueAt(bootPool, ['spec', 'release', 'image'])));

/** What HyperShift makes one profile's userData from. */
export interface BootInputs {
  /** The first boot pool, and the ConfigMap with its KubeletConfig. */
  readonly pool: Manifest;
  readonly kubelet?: Manifest;
  /** By the name under which the pool lists it: the cluster's copy of each ConfigMap of the fleet. */
  readonly delivered: ReadonlyMap<string, Manifest>;
}

export class NodeSetup {
  readonly config?: AgentConfig;
  readonly classes: ReadonlyMap<string, Manifest>;
  readonly pools: ReadonlyMap<string, Manifest>;
  /** The NodeOverlays and CapacityBuffers, by kind and name. */
  readonly gatedObjects: ReadonlyMap<string, Manifest>;
  readonly #deployments: () => ReadonlyMap<string, Manifest>;
  readonly #bootPools: ReadonlyMap<string, Manifest>;
  readonly #configMaps: ReadonlyMap<string, Manifest>;

  constructor(manifests: readonly Manifest[], readMoreDeployments: () => Manifest[] = () => []) {
    const byName = (group: string, kind: string, among = manifests): Map<string, Manifest> =>
      new Map(
        among
          .filter((each) => each.kind === kind && each.apiVersion.startsWith(group))
          .map((each) => [each.metadata.name, each]),
      );
    this.classes = byName('karpenter', 'EC2NodeClass');
    this.pools = byName('karpenter', 'NodePool');
    this.gatedObjects = new Map(
      manifests
        .filter((each) => GATED_KINDS.some(({ kind }) => kind === each.kind))
        .map((each) => [
          `${each.kind} ${[each.metadata.namespace, each.metadata.name].filter(Boolean).join('/')}`,
          each,
        ]),
    );
    this.#bootPools = byName('hypershift', 'NodePool');
    this.#deployments = once(() => byName('apps', 'Deployment', [...manifests, ...readMoreDeployments()]));
    this.#configMaps = byName('v1', 'ConfigMap');
    this.config = parseConfig(valueAt(this.agentConfigMap, ['data', CONFIG_KEY]) as string | undefined);
  }

  get architectures(): Architecture[] {
    const platform = this.config?.platform;
    if (!platform) return [];
    return platform.type === 'hosted'
      ? platform.nodePools.map(({ architecture }) => architecture)
      : platform.architectures;
  }

  /** The name of the class that a pool launches from. */
  getClassName(pool: string): string | undefined {
    return valueAt(this.pools.get(pool), ['spec', 'template', 'spec', 'nodeClassRef', 'name']) as string | undefined;
  }

  /** The boot pools of a class's profile, one for each architecture. A standalone cluster has none. */
  findBootPools(nodeClass: string): { architecture: Architecture; manifest: Manifest }[] {
    const platform = this.config?.platform;
    if (platform?.type !== 'hosted') return [];
    const { nodePools } = platform.profiles?.find(({ classes }) => classes.includes(nodeClass)) ?? platform;
    return nodePools.flatMap(({ name, architecture }) => {
      const manifest = this.#bootPools.get(name);
      return manifest ? [{ architecture, manifest }] : [];
    });
  }

  getBootInputs(nodeClass: string): BootInputs | undefined {
    const pool = this.findBootPools(nodeClass)[0]?.manifest;
    if (!pool) return undefined;
    const [kubeletName = '', ...others] = configNames(pool, 'config').concat(configNames(pool, 'tuningConfig'));
    const delivered = new Map([...this.#configMaps].filter(([name]) => others.includes(name)));
    return { pool, kubelet: this.#configMaps.get(kubeletName), delivered };
  }

  /** The main container of the agent's or of Karpenter's Deployment. */
  getContainer(deployment: string): JsonObject {
    return (valueAt(this.#deployments().get(deployment), ['spec', 'template', 'spec', 'containers', 0]) ??
      {}) as JsonObject;
  }

  getImage(deployment: string): string | undefined {
    return this.getContainer(deployment).image as string | undefined;
  }

  /** The version of a hosted cluster's control plane, which Karpenter's pod names as HyperShift's own pods do. */
  get controlPlaneRelease(): string | undefined {
    const path = ['spec', 'template', 'metadata', 'annotations', 'hypershift.openshift.io/release-image'];
    return versionInTag(String(valueAt(this.#deployments().get(NAMES.karpenter), path)));
  }

  /** The agent's ConfigMap. */
  get agentConfigMap(): Manifest | undefined {
    return this.#configMaps.get(NAMES.agent);
  }
}

/** A cluster before and after a change. */
export interface Sides {
  readonly old: NodeSetup;
  readonly now: NodeSetup;
  /** Set if that is known without parsing them. */
  readonly hasSameDeployments?: boolean;
}

/** The objects that both sides have, less those that are the very same. */
export const pairByName = (
  old: ReadonlyMap<string, Manifest>,
  now: ReadonlyMap<string, Manifest>,
): { name: string; before: Manifest; after: Manifest }[] =>
  [...old].flatMap(([name, before]) => {
    const after = now.get(name);
    return after && after !== before ? [{ name, before, after }] : [];
  });
