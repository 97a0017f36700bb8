import { Chart } from 'cdk8s';
import type { Construct } from 'constructs';
import { Ec2NodeClass } from '../imports/karpenter.k8s.aws.ts';
import { NodePool, type NodePoolProps } from '../imports/karpenter.sh.ts';
import type { Cluster } from '../inventory/cluster.ts';
import { asGiven, MANAGED, Part } from './part.ts';
import { platformOf } from './platforms.ts';

const [FleetNodeClass, FleetNodePool] = [asGiven<object>(Ec2NodeClass), asGiven(NodePool)];

export interface GuestChartProps {
  readonly cluster: Cluster;
}

/** What the agent applies to a guest: Karpenter's CRDs and rights, the admission policy, the classes and the NodePools. */
export class GuestChart extends Chart {
  constructor(scope: Construct, id: string, { cluster }: GuestChartProps) {
    super(scope, id, { labels: MANAGED });
    platformOf(cluster).addToGuest(this);
    const classes = new Part(this, 'node-classes');
    for (const manifest of cluster.nodeClasses) new FleetNodeClass(classes, manifest.metadata.name, manifest);
    if (!cluster.nodePools.length) return;
    const pools = new Part(this, 'node-pools', JSON.stringify(cluster.nodePools));
    for (const manifest of cluster.nodePools)
      new FleetNodePool(pools, manifest.metadata.name, manifest as unknown as NodePoolProps);
  }
}
