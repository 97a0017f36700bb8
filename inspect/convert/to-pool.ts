// The Karpenter NodePool for fixed NodePools that differ only in their subnet.
import { sumBy } from 'es-toolkit';
import { durationSeconds } from '../../core/base/duration.ts';
import { canonical, type JsonObject } from '../../core/base/json.ts';
import { allTypes, type Ec2Type } from '../../core/ec2/catalogue.ts';
import { ACCELERATOR_LABEL, CATEGORY_LABEL, GENERATION_LABEL, instanceLabel } from '../../core/ec2/labels.ts';
import {
  ARCHITECTURE_LABEL,
  CAPACITY_TYPE_LABEL,
  INSTANCE_TYPE_LABEL,
  type Requirement,
} from '../../core/karpenter/requirements.ts';
import type { Cluster } from '../../inventory/cluster.ts';
import { mostNodes, type FixedPool } from './fixed-pool.ts';
import type { Remarks } from './remarks.ts';

const among = (key: string, ...values: string[]): Requirement => ({ key, operator: 'In', values });

/** The same category, that generation or later, and the same make of device, since a pod's image is built for one. */
function widen({ labels }: Ec2Type): Requirement[] {
  const kept = [CATEGORY_LABEL, instanceLabel('gpu-manufacturer'), ACCELERATOR_LABEL].flatMap((key) =>
    labels[key] ? among(key, labels[key]) : [],
  );
  return [...kept, { key: GENERATION_LABEL, operator: 'Gt', values: [String(Number(labels[GENERATION_LABEL]) - 1)] }];
}

function toCapacity({ spec }: FixedPool, remarks: Remarks): Requirement[] {
  const { marketType, tenancy, capacityReservation = {} } = spec.platform.aws.placement;
  const { id, preference } = capacityReservation;
  remarks.gap(
    tenancy === 'host',
    'Karpenter cannot launch onto Dedicated Hosts, so the instances will have the default tenancy.',
  );
  remarks.gap(
    !id && ['Open', 'CapacityReservationsOnly'].includes(preference ?? ''),
    "Karpenter uses only the reservations that a class selects. Add them to the class's capacityReservationSelectorTerms.",
  );
  const market = marketType === 'Spot' ? 'spot' : 'on-demand';
  // An instance that targets a reservation is not launched outside it.
  const capacityType = id ? 'reserved' : market;
  return [
    among(CAPACITY_TYPE_LABEL, capacityType),
    ...(tenancy === 'dedicated' ? [among(instanceLabel('tenancy'), tenancy)] : []),
  ];
}

/** Karpenter always launches first, so both of HyperShift's numbers say how many nodes are replaced at a time. */
function toDisruption({ spec: { management } }: FixedPool): JsonObject | undefined {
  const { strategy, rollingUpdate: { maxSurge = 0, maxUnavailable = 0 } = {} } = management.replace ?? {};
  const amounts = [maxSurge, maxUnavailable].map(String);
  const atOnce =
    amounts.find((each) => /^[1-9]\d*%$/.test(each)) ?? String(sumBy(amounts, (each) => Number(each) || 0));
  if (strategy !== 'OnDelete' && atOnce === '0') return undefined;
  return {
    consolidateAfter: '0s',
    budgets: [
      { nodes: strategy === 'OnDelete' ? '0' : atOnce, reasons: ['Drifted'] },
      { nodes: '10%', reasons: ['Empty', 'Underutilized'] },
    ],
  };
}

function remarkOnManagement({ spec, unread }: FixedPool, { settings }: Cluster, remarks: Remarks): void {
  const { autoScaling, management, nodeVolumeDetachTimeout } = spec;
  for (const field of unread) remarks.gap(true, `${field} has no equivalent, so Karpenter's nodes go without it.`);
  remarks.gap(
    autoScaling?.min,
    'Karpenter has no minimum as autoScaling.min is. It removes every node that no pod needs.',
  );
  remarks.gap(
    management.upgradeType === 'InPlace',
    'Karpenter upgrades no node in place. A new release or config replaces the nodes.',
  );
  remarks.gap(
    management.autoRepair && !settings.karpenter.featureGates.NodeRepair,
    'autoRepair is one switch for a whole cluster in Karpenter. Until karpenter.featureGates.NodeRepair is true, a broken node stays.',
  );
  remarks.gap(
    durationSeconds(nodeVolumeDetachTimeout) > 0,
    'nodeVolumeDetachTimeout has no equivalent. Karpenter waits for volumes until terminationGracePeriod ends.',
  );
}

export function toPool(
  pools: readonly [FixedPool, ...FixedPool[]],
  cluster: Cluster,
  exactTypes: boolean,
  remarks: Remarks,
): (className: string) => JsonObject {
  const [first] = pools;
  const {
    arch,
    nodeLabels,
    taints,
    nodeDrainTimeout,
    platform: {
      aws: { instanceType },
    },
  } = first.spec;
  for (const pool of pools) remarkOnManagement(pool, cluster, remarks);
  const type = allTypes().find(({ name }) => name === instanceType);
  const like =
    type?.labels[GENERATION_LABEL] &&
    !exactTypes &&
    !first.spec.platform.aws.placement.capacityReservation?.id &&
    widen(type);
  const requirements = [
    among(ARCHITECTURE_LABEL, arch),
    ...toCapacity(first, remarks),
    ...(like || [among(INSTANCE_TYPE_LABEL, instanceType)]),
  ];
  const most = sumBy(pools, mostNodes);
  // Room to replace as many nodes as the default budget lets go.
  const nodes = most + Math.max(Math.ceil(most / 10), 1);
  const terminationGracePeriod = durationSeconds(nodeDrainTimeout) > 0 ? nodeDrainTimeout : undefined;
  return (name) =>
    canonical({
      limits: type ? { cpu: String(nodes * type.vcpus) } : { nodes: String(nodes) },
      disruption: toDisruption(first),
      template: {
        metadata: nodeLabels && { labels: nodeLabels },
        spec: {
          nodeClassRef: { group: 'karpenter.k8s.aws', kind: 'EC2NodeClass', name },
          requirements,
          taints,
          terminationGracePeriod,
        },
      },
    });
}
