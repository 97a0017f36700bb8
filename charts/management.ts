import { Chart, Lazy } from 'cdk8s';
import { ConfigMap } from 'cdk8s-plus-28';
import type { Construct } from 'constructs';
import type { StringMap } from '../base/json.ts';
import { toYaml } from '../base/yaml.ts';
import { LABELS, NAMES } from '../contract/names.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { addAgent } from './agent.ts';
import { MANAGED, manifestsOf } from './api-objects.ts';
import type { GuestChart } from './guest.ts';
import { addKarpenter } from './karpenter.ts';
import { layoutOf } from './layout-of.ts';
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

export const labelsOf = (cluster: Cluster): StringMap => ({ ...MANAGED, [LABELS.infraID]: cluster.infraID });

/** Flux must not expand `${…}` in the guest's manifests. */
export const BUNDLE_ANNOTATIONS: StringMap = { 'kustomize.toolkit.fluxcd.io/substitute': 'disabled' };

/** What one cluster needs on its management cluster: the agent, Karpenter, and the source of their boot data. */
export class ManagementChart extends Chart {
  readonly agent: AgentComponent;
  readonly karpenter: KarpenterComponent;
  /** The ConfigMap that holds the guest's manifests. Absent unless `guest` is given. */
  readonly bundle?: ConfigMap;

  constructor(scope: Construct, id: string, { cluster, guest }: ManagementChartProps) {
    super(scope, id, { labels: labelsOf(cluster) });
    const layout = layoutOf(cluster);
    layout.addToManagement(this);
    this.agent = addAgent(new ManifestFile(this, 'operator'), cluster, layout);
    this.karpenter = addKarpenter(new ManifestFile(this, 'karpenter'), cluster, layout);
    if (!guest) return;
    this.bundle = new ConfigMap(this, 'bundle', {
      metadata: { name: NAMES.bundle, namespace: cluster.podNamespace, annotations: BUNDLE_ANNOTATIONS },
      data: { 'guest.yaml': Lazy.any({ produce: () => toYaml(manifestsOf(guest)) }) as string },
    });
  }
}
