// One cluster on one screen: why pods are pending, why nodes are being replaced, and why a node will not go.
import { valueAt } from '../../core/base/json.ts';
import { count } from '../../core/base/text.ts';
import { describeUsage, type Troubles } from '../../core/contract/census.ts';
import { describeHold } from '../../core/contract/hold.ts';
import type { ClusterStatus } from '../../delivery/observe/rows.ts';
import { listWarnings, type PoolCounts } from '../../core/contract/status.ts';
import { describeCost, describeEstimate, type Cost, type PricedStatus } from './cost.ts';
import { describeReplacing, describeShares, formatAge } from './activity.ts';

export interface Section {
  readonly title: string;
  readonly lines: readonly string[];
}

const present = (lines: readonly (string | false | undefined)[]): string[] =>
  lines.filter((line) => !!line) as string[];

function listTroubles({ count: amount = 0, examples = [] }: Partial<Troubles> = {}, what: string): string[] {
  const more = amount - examples.length;
  return present([...examples.map(({ name, why }) => `${name}${what}: ${why}`), more > 0 && `and ${more} more`]);
}

function describePool(pool: PoolCounts, cost?: Cost): string {
  const { name, nodes, vcpus = '?', cpuLimit, cpuShare, drifted, launching, retiringSince } = pool;
  const usage = `${vcpus}${cpuLimit ? ` of ${cpuLimit}` : ''} vCPUs${cpuShare === undefined ? '' : ` (up to ${cpuShare} within the cluster's limit)`}`;
  const parts = [
    count(nodes, 'node'),
    usage,
    `${drifted} drifted`,
    `${launching} launching`,
    retiringSince && 'retiring',
    cost && describeCost(cost),
  ];
  return `${name}: ${present(parts).join(', ')}`;
}

function describeNodes(row: PricedStatus, now: number): Section[] {
  const { census, pools = [], monthlyCost, fixedNodes } = row;
  const { releases, instanceTypes, capacityTypes, oldestNode } = census ?? {};
  return [
    { title: 'Releases', lines: present([describeShares(releases)]) },
    { title: 'Instances', lines: present([describeShares(instanceTypes), describeShares(capacityTypes)]) },
    {
      title: 'Oldest node',
      lines: present([oldestNode && `${oldestNode.name}, ${formatAge(oldestNode.since, now)} old`]),
    },
    { title: 'Limit', lines: present([describeUsage(row.limits)]) },
    { title: 'Cost', lines: present([monthlyCost && !!row.nodes && describeEstimate(monthlyCost)]) },
    {
      title: 'Pools',
      lines: pools
        .slice(0, 10)
        .map((pool) => describePool(pool, valueAt(monthlyCost?.pools, [pool.name]) as Cost | undefined)),
    },
    {
      title: 'Fixed nodes',
      lines: present([fixedNodes?.map(({ pool, nodes }) => `${pool}: ${count(nodes, 'node')}`).join('; ')]),
    },
  ];
}

function describeMovement(row: ClusterStatus, now: number): Section[] {
  const { backlog: { pendingPods, blockedNodes, stuckNodes, unreadyNodes } = {}, replacement, conditions = [] } = row;
  const orNone = (lines: readonly string[]): readonly string[] => (lines.length ? lines : ['none']);
  // The guard knows of a blocked node long before Karpenter writes an Event about it.
  const passedOver = conditions.find((each) => listWarnings(each).includes('ReplacementBlocked'))?.message;
  return [
    { title: 'Pending pods', lines: orNone(listTroubles(pendingPods, '')) },
    { title: 'Unready nodes', lines: listTroubles(unreadyNodes, '') },
    {
      title: 'Replacement',
      lines: orNone(
        present([
          describeReplacing(row, now),
          replacement?.state !== 'Finished' && replacement?.message !== passedOver && replacement?.message,
        ]),
      ),
    },
    {
      title: 'Nodes that stay',
      lines: orNone(
        present([...listTroubles(stuckNodes, ', draining'), ...listTroubles(blockedNodes, ', drifted'), passedOver]),
      ),
    },
  ];
}

/** Without a living agent only the first part is given, since the rest may be out of date. */
export function describeCluster(row: ClusterStatus, now: number): Section[] {
  const {
    ready,
    reason,
    message,
    ring,
    rollout,
    hold,
    revision,
    agentVersion,
    karpenterVersion,
    conditions = [],
  } = row;
  const remarkable = conditions.filter(
    ({ type, status, remedy }) => type !== 'Ready' && (status === 'False' || remedy),
  );
  const state = [
    { title: 'Ready', lines: [ready ? 'True' : `False, ${reason}: ${message}`] },
    { title: 'Ring', lines: present([ring]) },
    { title: 'Rollout', lines: present([rollout]) },
    { title: 'Hold', lines: present([hold && describeHold(hold)]) },
    {
      title: 'Versions',
      lines: present([
        agentVersion && `agent ${agentVersion}, Karpenter ${karpenterVersion}, revision ${revision ?? 'being applied'}`,
      ]),
    },
  ];
  const toMend = {
    title: 'To mend',
    lines: remarkable.map((each) => `${each.reason}: ${each.message} Remedy: ${each.remedy}`),
  };
  const sections = row.agentAlive
    ? [...state, ...describeMovement(row, now), ...describeNodes(row, now), toMend]
    : state;
  return sections.filter(({ lines }) => lines.length);
}
