import { Chart, Lazy } from 'cdk8s';
import { ConfigMap } from 'cdk8s-plus-28';
import type { Construct } from 'constructs';
import type { StringMap } from '../core/base/json.ts';
import { toYaml } from '../core/base/yaml.ts';
import { fileDigest, computeSeal } from '../core/contract/bundle.ts';
import { ANNOTATIONS, LABELS, NAMES, NO_BACKUP } from '../core/contract/names.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { addAgent } from './agent.ts';
import { addAlerts } from './alerts.ts';
import { addUserMetadata, MANAGED, collectManifests, NO_SUBSTITUTION, PlainConfigMap } from './api-objects.ts';
import type { GuestChart } from './guest.ts';
import { addKarpenter } from './karpenter.ts';
import { chooseLayout } from './layout-of.ts';
import { ManifestFile } from './manifest-file.ts';
import type { AgentComponent, KarpenterComponent } from './members.ts';

export interface ManagementChartProps {
  readonly cluster: Cluster;
  /**
   * Packs this chart's objects into the ConfigMap that the agent reads.
   *
   * @default - no ConfigMap; a rendered directory makes it with Kustomize
   */
  readonly guest?: GuestChart;
}

export const buildLabels = (cluster: Cluster): StringMap => ({
  ...MANAGED,
  [LABELS.infraID]: cluster.infraID,
  ...(cluster.platform.type === 'hosted' && NO_BACKUP),
});

const BUNDLE_FILE = 'guest.yaml';

/** What one cluster needs on its management cluster: the agent, Karpenter, and the source of their boot data. */
export class ManagementChart extends Chart {
  readonly agent: AgentComponent;
  readonly karpenter: KarpenterComponent;
  /** The ConfigMap that holds the guest's manifests. Absent unless `guest` is given. */
  readonly bundle?: ConfigMap;

  constructor(scope: Construct, id: string, { cluster, guest }: ManagementChartProps) {
    super(scope, id, { labels: buildLabels(cluster) });
    const layout = chooseLayout(cluster);
    layout.addToManagement(this);
    this.agent = addAgent(new ManifestFile(this, 'operator'), cluster, layout);
    new PlainConfigMap(new ManifestFile(this, 'rollout'), 'orders', {
      metadata: { name: NAMES.rollout, namespace: cluster.podNamespace },
    });
    this.karpenter = addKarpenter(new ManifestFile(this, 'karpenter'), cluster, layout);
    if (cluster.settings.monitoring && cluster.settings.alerts !== 'fleet')
      addAlerts(new ManifestFile(this, 'alerts'), cluster.podNamespace);
    this.bundle = guest && this.#addBundle(cluster, guest);
    addUserMetadata(this, cluster.settings);
  }

  #addBundle(cluster: Cluster, guest: GuestChart): ConfigMap {
    const text = (): string => toYaml(collectManifests(guest));
    const seal = (): string => computeSeal([{ name: BUNDLE_FILE, digest: fileDigest(text()) }]);
    const annotations = { ...NO_SUBSTITUTION, [ANNOTATIONS.files]: Lazy.any({ produce: seal }) as string };
    return new ConfigMap(this, 'bundle', {
      metadata: { name: NAMES.bundle, namespace: cluster.podNamespace, annotations },
      data: { [BUNDLE_FILE]: Lazy.any({ produce: text }) as string },
    });
  }
}
