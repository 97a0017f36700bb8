import { Chart } from 'cdk8s';
import type { Construct } from 'constructs';
import type { Manifest } from '../contract/json.ts';
import { Ec2NodeClass } from '../imports/karpenter.k8s.aws.ts';
import { NodePool, type NodePoolProps } from '../imports/karpenter.sh.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { MANAGED, overlay, Part } from './part.ts';
import { platformOf } from './platforms.ts';

// The generated serializers know one release, and would drop the fields of any other. These keep the validated spec.
class FleetNodeClass extends Ec2NodeClass {
  constructor(
    scope: Construct,
    private readonly source: Manifest,
  ) {
    super(scope, source.metadata.name, { metadata: source.metadata });
  }

  override toJson(): Manifest {
    return overlay(this, this.source);
  }
}

class FleetNodePool extends NodePool {
  constructor(
    scope: Construct,
    private readonly source: Manifest,
  ) {
    super(scope, source.metadata.name, { metadata: source.metadata } as NodePoolProps);
  }

  override toJson(): Manifest {
    return overlay(this, this.source);
  }
}

export interface GuestChartProps {
  readonly cluster: Cluster;
}

/** What the agent applies to a guest: Karpenter's CRDs and rights, the admission policy, the classes and the NodePools. */
export class GuestChart extends Chart {
  constructor(scope: Construct, id: string, { cluster }: GuestChartProps) {
    super(scope, id, { labels: MANAGED });
    platformOf(cluster).addToGuest(this);
    const classes = new Part(this, 'node-classes');
    for (const manifest of cluster.nodeClasses) new FleetNodeClass(classes, manifest);
    if (!cluster.nodePools.length) return;
    const pools = new Part(this, 'node-pools', JSON.stringify(cluster.nodePools));
    for (const manifest of cluster.nodePools) new FleetNodePool(pools, manifest);
  }
}
