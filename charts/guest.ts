import { Chart } from 'cdk8s';
import { Construct } from 'constructs';
import { groupBy } from '../core/base/collections.ts';
import type { Manifest } from '../core/base/manifest.ts';
import { Ec2NodeClass } from '../imports/karpenter.k8s.aws.ts';
import { NodePool } from '../imports/karpenter.sh.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { MANAGED, Verbatim, withoutSerializer, type ApiObjectClass } from './api-objects.ts';
import { chooseLayout } from './layout-of.ts';
import { ManifestFile } from './manifest-file.ts';

const FleetNodeClass = withoutSerializer(Ec2NodeClass);
const FleetNodePool = withoutSerializer(NodePool);

export interface GuestChartProps {
  readonly cluster: Cluster;
}

/** What the agent applies to a guest: Karpenter's CRDs and rights, the admission policy, the classes and the NodePools. */
export class GuestChart extends Chart {
  /** By name. There is always one named `default`. */
  readonly nodeClasses: ReadonlyMap<string, Ec2NodeClass>;
  /** Karpenter's NodePools, by name. */
  readonly nodePools: ReadonlyMap<string, NodePool>;

  constructor(scope: Construct, id: string, { cluster }: GuestChartProps) {
    super(scope, id, { labels: MANAGED });
    chooseLayout(cluster).addToGuest(this);
    this.nodeClasses = addAll(new ManifestFile(this, 'node-classes'), FleetNodeClass, cluster.nodeClasses);
    const pools = cluster.nodePools;
    this.nodePools = pools.length
      ? addAll(new ManifestFile(this, 'node-pools', JSON.stringify(pools)), FleetNodePool, pools)
      : new Map();
    if (cluster.gatedObjects?.length)
      addGatedObjects(new ManifestFile(this, 'overlays-and-buffers'), cluster.gatedObjects);
  }
}

function addGatedObjects(file: ManifestFile, manifests: readonly Manifest[]): void {
  // Buffers in two namespaces may have one name, so each namespace is a scope of its own.
  for (const [namespace, own] of groupBy(manifests, ({ metadata }) => metadata.namespace ?? '')) {
    const scope = namespace ? new Construct(file, namespace) : file;
    for (const manifest of own) new Verbatim(scope, manifest);
  }
}

/** The manifests have been checked against the cluster's own CRDs, which may be newer than the generated types. */
function addAll<Props, Instance>(
  file: ManifestFile,
  Kind: ApiObjectClass<Props, Instance>,
  manifests: readonly Manifest[],
): Map<string, Instance> {
  return new Map(manifests.map((each) => [each.metadata.name, new Kind(file, each.metadata.name, each as Props)]));
}
