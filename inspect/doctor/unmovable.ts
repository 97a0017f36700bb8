// The workloads on fixed nodes for which Karpenter would launch no node.
import { valueAt, type StringMap } from '../../core/base/json.ts';
import { count, listSome } from '../../core/base/text.ts';
import { NODE_POOL_LABEL } from '../../core/karpenter/names.ts';
import { Allowed, poolRequirements, requirementsAt, type Requirement } from '../../core/karpenter/requirements.ts';
import { toGuestNode } from '../../clients/guest/nodes.ts';
import { NODE_POOLS, NODES, PODS, type KubeObject } from '../../clients/kube/resources.ts';
import { KNOWN_LABELS } from '../../inventory/checks/lookalikes.ts';
import { pass, type Link } from './link.ts';

interface Taint {
  readonly key?: string;
  readonly operator?: string;
  readonly value?: string;
  readonly effect?: string;
}

interface Pod extends KubeObject {
  readonly spec: {
    readonly nodeName?: string;
    readonly nodeSelector?: StringMap;
    readonly tolerations?: readonly Taint[];
  };
}

type Pool = KubeObject & { readonly spec?: unknown };

const tolerates = ({ key, operator, value = '', effect }: Taint, taint: Taint): boolean =>
  (!effect || effect === taint.effect) &&
  (operator === 'Exists' ? !key || key === taint.key : key === taint.key && value === (taint.value ?? ''));

/** A pod needs all requirements of any one of these. */
function listChoices({ spec }: Pod): Requirement[][] {
  const selected = Object.entries(spec.nodeSelector ?? {}).map(([key, value]) => ({
    key,
    operator: 'In',
    values: [value],
  }));
  const terms = (valueAt(spec, [
    'affinity',
    'nodeAffinity',
    'requiredDuringSchedulingIgnoredDuringExecution',
    'nodeSelectorTerms',
  ]) ?? [{}]) as { matchExpressions?: Requirement[] }[];
  return terms.map(({ matchExpressions = [] }) => requirementsAt({ all: [...selected, ...matchExpressions] }, ['all']));
}

/** Why this pool launches no node for the pod. Nothing if it does. */
function findObstacle(pod: Pod, { metadata, spec }: Pool): string | undefined {
  const offered = [...poolRequirements(spec), { key: NODE_POOL_LABEL, operator: 'In', values: [metadata.name] }];
  const isUnmet = (wanted: readonly Requirement[], key: string): boolean =>
    KNOWN_LABELS.includes(key) || new Allowed(offered, key).limited
      ? new Allowed([...offered, ...wanted], key).impossible
      : !new Allowed(wanted, key).mayBeAbsent;
  const unmet = listChoices(pod).map((wanted) => wanted.find(({ key }) => isUnmet(wanted, key)));
  if (unmet[0] && unmet.every(Boolean)) return `selects ${unmet[0].key}`;
  const taints = (valueAt(spec, ['template', 'spec', 'taints']) ?? []) as Taint[];
  const taint = taints.find(
    (each) => each.effect !== 'PreferNoSchedule' && !pod.spec.tolerations?.some((own) => tolerates(own, each)),
  );
  return taint && `does not tolerate ${taint.key}`;
}

function describeUnmovable(pod: Pod, pools: readonly Pool[]): string | undefined {
  const { namespace, name, ownerReferences: [owner] = [] } = pod.metadata;
  if (!owner) return `Pod ${namespace}/${name} (no controller would start it again)`;
  if (['DaemonSet', 'Node'].includes(owner.kind)) return undefined;
  const obstacles = pools.map((pool) => findObstacle(pod, pool));
  return obstacles.every(Boolean)
    ? `${owner.kind} ${namespace}/${owner.name} (${obstacles[0] ?? 'there is no pool'})`
    : undefined;
}

export const workloadsCanMove: Link = async (snapshot) => {
  const guest = await snapshot.guest();
  const fixed = new Set(
    (await guest.list<KubeObject>(NODES)).flatMap((node) => (toGuestNode(node).fixedPool ? node.metadata.name : [])),
  );
  if (!fixed.size) return pass('The cluster has no fixed node.');
  const pools = await guest.list<Pool>(NODE_POOLS);
  const unmovable = new Set<string>();
  for await (const { items } of guest.pages<Pod>(PODS, {
    query: { fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed' },
  }))
    for (const text of items.flatMap((pod) =>
      fixed.has(pod.spec.nodeName ?? '') ? (describeUnmovable(pod, pools) ?? []) : [],
    ))
      unmovable.add(text);
  if (!unmovable.size) return pass(`All that runs on ${count(fixed.size, 'fixed node')} has a pool to move to.`);
  return {
    result: 'warn',
    detail: `These could not move off the fixed nodes: ${listSome([...unmovable], 10)}.`,
    remedy:
      "Before you lower a fixed NodePool, give a pool that label, or change the workload's selector or tolerations.",
  };
};
