// One cluster on one screen: why pods are pending, why nodes are being replaced, and why a node will not go.
import { count } from '../../core/base/text.ts';
import type { Troubles } from '../../core/contract/census.ts';
import { describeHold } from '../../core/contract/hold.ts';
import type { ClusterStatus } from '../../delivery/observe/rows.ts';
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

function describeNodes({ census, pools = [] }: ClusterStatus, now: number): Section[] {
  const { releases, instanceTypes, capacityTypes, oldestNode } = census ?? {};
  const usage = ({ vcpus, cpuLimit }: (typeof pools)[number]): string =>
    cpuLimit ? `${vcpus} of ${cpuLimit} vCPUs` : `${vcpus ?? '?'} vCPUs`;
  return [
    { title: 'Releases', lines: present([describeShares(releases)]) },
    { title: 'Instances', lines: present([describeShares(instanceTypes), describeShares(capacityTypes)]) },
    {
      title: 'Oldest node',
      lines: present([oldestNode && `${oldestNode.name}, ${formatAge(oldestNode.since, now)} old`]),
    },
    {
      title: 'Pools',
      lines: pools
        .slice(0, 10)
        .map(
          (pool) =>
            `${pool.name}: ${count(pool.nodes, 'node')}, ${usage(pool)}, ${pool.drifted} drifted, ${pool.launching} launching${pool.retiringSince ? ', retiring' : ''}`,
        ),
    },
  ];
}

function describeMovement(row: ClusterStatus, now: number): Section[] {
  const { backlog: { pendingPods, blockedNodes, stuckNodes } = {}, replacement } = row;
  const orNone = (lines: readonly string[]): readonly string[] => (lines.length ? lines : ['none']);
  return [
    { title: 'Pending pods', lines: orNone(listTroubles(pendingPods, '')) },
    {
      title: 'Replacement',
      lines: orNone(present([describeReplacing(row, now), replacement?.state !== 'Finished' && replacement?.message])),
    },
    {
      title: 'Nodes that stay',
      lines: orNone([...listTroubles(stuckNodes, ', draining'), ...listTroubles(blockedNodes, ', drifted')]),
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
