// The steps that move a cluster's workloads. We never write to a fixed NodePool ourselves.
import { PRODUCT } from '../../core/contract/names.ts';
import type { Converted } from './drafts.ts';
import { mostNodes, type FixedPool } from './fixed-pool.ts';

const MOST_AT_ONCE = 3;

/** Lowering `replicas` drains all surplus machines at once, and launches nothing first. */
function describeDescent(pool: FixedPool, namespace: string, check: string): string[] {
  const {
    name,
    spec: { autoScaling },
  } = pool;
  const most = mostNodes(pool);
  const patch = (spec: string): string =>
    `kubectl -n ${namespace} patch nodepools.hypershift.openshift.io ${name} --type merge -p '{"spec":${spec}}'`;
  const step = Math.min(Math.ceil(most / 10), MOST_AT_ONCE);
  const pin = `Fix ${name} at the N nodes that it has now, since without autoScaling and replicas it would drop to none: ${patch('{"autoScaling":null,"replicas":N}')}`;
  const lower = `Lower ${name} to 0, by ${step} at a time: ${patch(`{"replicas":${autoScaling ? 'N' : most - step}}`)}. After each step, wait until ${check}.`;
  const back = `To go back, raise it again: ${patch(autoScaling ? `{"replicas":null,"autoScaling":${JSON.stringify(autoScaling)}}` : `{"replicas":${most}}`)}`;
  if (!most) return [];
  return [...(autoScaling ? [pin] : []), `${lower} ${back}`];
}

export function listSteps(directory: string, { name, fixed: { cluster, pools } }: Converted): string[] {
  const check = `${PRODUCT} status ${name} shows fewer fixed nodes and no pending pod, and your own services are well`;
  return [
    `Let the role use the subnets and the instance profile: apply the output of ${PRODUCT} aws iam ${directory} --cluster ${name}`,
    `Commit, and deliver the pools: ${PRODUCT} rollout ${directory}`,
    `See that every workload can move: ${PRODUCT} doctor ${directory} --cluster ${name}`,
    ...pools.flatMap((pool) => describeDescent(pool, cluster.namespace, check)),
    'Keep two fixed nodes if you can. That a cluster recovers from having no node at all has not been confirmed.',
  ];
}
