import { Chart, Lazy } from 'cdk8s';
import { ConfigMap } from 'cdk8s-plus-28';
import type { Construct } from 'constructs';
import type { StringMap } from '../contract/json.ts';
import { LABELS, NAMES } from '../contract/names.ts';
import { toYaml } from '../contract/yaml.ts';
import type { Cluster } from '../inventory/cluster.ts';
import type { GuestChart } from './guest.ts';
import { addKarpenter } from './karpenter.ts';
import { addOperator } from './operator.ts';
import { MANAGED, manifestsOf, Part } from './part.ts';
import { platformOf } from './platforms.ts';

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
  constructor(scope: Construct, id: string, { cluster, guest }: ManagementChartProps) {
    super(scope, id, { labels: labelsOf(cluster) });
    const platform = platformOf(cluster);
    platform.addToManagement(this);
    addOperator(new Part(this, 'operator'), cluster, platform);
    addKarpenter(new Part(this, 'karpenter'), cluster, platform);
    if (!guest) return;
    new ConfigMap(this, 'bundle', {
      metadata: { name: NAMES.bundle, namespace: cluster.podNamespace, annotations: BUNDLE_ANNOTATIONS },
      data: { 'guest.yaml': Lazy.any({ produce: () => toYaml(manifestsOf(guest)) }) as string },
    });
  }
}
