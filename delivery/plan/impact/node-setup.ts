// What a cluster's rendered files say of its nodes.
import { valueAt } from '../../../core/base/json.ts';
import type { Manifest } from '../../../core/base/manifest.ts';
import { parseConfig, type AgentConfig } from '../../../core/contract/config.ts';
import { CONFIG_KEY, NAMES } from '../../../core/contract/names.ts';
import type { Architecture } from '../../../core/contract/node-class.ts';

export const AGENT_FILE = 'management/operator.yaml';

/** The files that it is read from, from the cluster's directory. */
export const SETUP_FILES = [
  AGENT_FILE,
  'management/node-pools.yaml',
  'guest/node-classes.yaml',
  'guest/node-pools.yaml',
];

/** What HyperShift makes one profile's userData from. */
export interface BootInputs {
  /** The first boot pool, and the ConfigMap with its KubeletConfig. */
  readonly pool: Manifest;
  readonly kubelet?: Manifest;
}

export class NodeSetup {
  readonly config?: AgentConfig;
  readonly classes: ReadonlyMap<string, Manifest>;
  readonly pools: ReadonlyMap<string, Manifest>;
  readonly #bootPools: ReadonlyMap<string, Manifest>;
  readonly #configMaps: ReadonlyMap<string, Manifest>;

  constructor(manifests: readonly Manifest[]) {
    const byName = (group: string, kind: string): Map<string, Manifest> =>
      new Map(
        manifests
          .filter((each) => each.kind === kind && each.apiVersion.startsWith(group))
          .map((each) => [each.metadata.name, each]),
      );
    this.classes = byName('karpenter', 'EC2NodeClass');
    this.pools = byName('karpenter', 'NodePool');
    this.#bootPools = byName('hypershift', 'NodePool');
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
  classOf(pool: string): unknown {
    return valueAt(this.pools.get(pool), ['spec', 'template', 'spec', 'nodeClassRef', 'name']);
  }

  /** The boot pools of a class's profile, one for each architecture. A standalone cluster has none. */
  bootPoolsOf(nodeClass: string): { architecture: Architecture; manifest: Manifest }[] {
    const platform = this.config?.platform;
    if (platform?.type !== 'hosted') return [];
    const { nodePools } = platform.profiles?.find(({ classes }) => classes.includes(nodeClass)) ?? platform;
    return nodePools.flatMap(({ name, architecture }) => {
      const manifest = this.#bootPools.get(name);
      return manifest ? [{ architecture, manifest }] : [];
    });
  }

  bootOf(nodeClass: string): BootInputs | undefined {
    const pool = this.bootPoolsOf(nodeClass)[0]?.manifest;
    return pool && { pool, kubelet: this.#configMaps.get(String(valueAt(pool, ['spec', 'config', 0, 'name']))) };
  }

  /** The agent's ConfigMap. */
  get agentConfigMap(): Manifest | undefined {
    return this.#configMaps.get(NAMES.agent);
  }
}
