// The status, as metrics.
import { SECOND_MS } from '../../core/base/clock.ts';
import type { AgentConfig } from '../../core/contract/config.ts';
import { listWarnings, type AgentStatus, type Condition, type TeardownProgress } from '../../core/contract/status.ts';
import { metrics } from '../metrics.ts';
import { effectiveStart } from '../teardown/decide.ts';

function setConditions(conditions: readonly Condition[]): void {
  metrics.conditionFailed.reset();
  metrics.conditionWarning.reset();
  for (const condition of conditions) {
    const { type, status, reason } = condition;
    for (const warning of listWarnings(condition)) metrics.conditionWarning.set({ type, reason: warning }, 1);
    const gauge = type === 'Ready' ? metrics.ready : metrics.condition.labels(type);
    gauge.set(Number(status === 'True'));
    if (type !== 'Ready' && status === 'False') metrics.conditionFailed.set({ type, reason }, 1);
  }
}

function setTeardown(teardown: TeardownProgress | undefined): void {
  const underWay = teardown && !teardown.finished && !teardown.pausedAt;
  metrics.teardownStarted.set(underWay ? effectiveStart(teardown) / SECOND_MS : 0);
  metrics.leaked.set(teardown?.leakedInstances.length ?? 0);
}

export function updateGauges(
  { conditions, tokenIssuedAt, teardown, nodes, nodeClaims, vcpus, pools = [], unlistedPools }: AgentStatus,
  config?: AgentConfig,
): void {
  metrics.clusterInfo.reset();
  // Not the label `cluster`, which many Prometheus servers set to the name of the cluster that they run on.
  if (config) metrics.clusterInfo.set({ hosted_cluster: config.cluster, ring: config.ring ?? 'all' }, 1);
  setConditions(conditions);
  setTeardown(teardown);
  metrics.tokenIssued.set(tokenIssuedAt ? Date.parse(tokenIssuedAt) / SECOND_MS : 0);
  metrics.nodes.set(nodes);
  metrics.nodeClaims.set(nodeClaims);
  metrics.vcpus.set(vcpus);
  metrics.poolNodes.reset();
  // No pool can have this name.
  for (const pool of unlistedPools ? [...pools, { ...unlistedPools, name: '(others)' }] : pools) {
    metrics.poolNodes.set({ pool: pool.name, state: 'joined' }, pool.nodes);
    metrics.poolNodes.set({ pool: pool.name, state: 'drifted' }, pool.drifted);
    metrics.poolNodes.set({ pool: pool.name, state: 'launching' }, pool.launching);
  }
}
