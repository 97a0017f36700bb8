// Decides what the status says, and when it may be written.
import { isoTime } from '../../core/base/clock.ts';
import { sameJson } from '../../core/base/json.ts';
import type { AgentConfig } from '../../core/contract/config.ts';
import { VERSION } from '../../core/contract/names.ts';
import { plainStatus, type AgentStatus, type Condition, type TeardownProgress } from '../../core/contract/status.ts';
import { CHECKING, healthy, gravest, type TypedVerdict } from '../verdict.ts';
import { withoutConsequences } from './consequences.ts';
import { SETTLE_MS, type Facts } from './findings.ts';

const MIN_INTERVAL_MS = 250;
/** How long to wait before overwriting another agent's status, so that two which disagree do not write without pause. */
const CORRECTION_INTERVAL_MS = 10_000;

export interface StatusInput {
  readonly verdicts: readonly TypedVerdict[];
  readonly facts: Facts;
  readonly teardown?: TeardownProgress;
  readonly config?: AgentConfig;
  readonly stored?: AgentStatus;
}

/** `Ready` repeats the first verdict that is False, else the first that is Unknown. */
function readyVerdict(verdicts: readonly TypedVerdict[]): TypedVerdict {
  return { ...(gravest(verdicts) ?? healthy('Ready', 'Karpenter has all that it needs.')), type: 'Ready' };
}

export function composeStatus(input: StatusInput, now: number): AgentStatus {
  const { facts, teardown, config, stored } = input;
  const verdicts = withoutConsequences(input.verdicts);
  const conditions = [readyVerdict(verdicts), ...verdicts].map(({ type, ...verdict }): Condition => {
    const before = stored?.conditions.find((each) => each.type === type && each.status === verdict.status);
    return { type, ...verdict, lastTransitionTime: before?.lastTransitionTime ?? isoTime(now) };
  });
  const { nodes = 0, nodeClaims = 0, vcpus = 0, ...others } = facts;
  return plainStatus({
    format: 1,
    cluster: config?.cluster,
    agentVersion: VERSION,
    karpenterVersion: config?.karpenterVersion,
    conditions,
    nodes,
    nodeClaims,
    vcpus,
    ...others,
    teardown,
  });
}

/** Whether nothing is known to be wrong, but some answers are still to come. */
const isProvisional = ({ conditions }: AgentStatus): boolean =>
  conditions.every(({ status }) => status !== 'False') &&
  conditions.some(({ status, reason }) => status === 'Unknown' || reason === CHECKING);

const withoutTimes = (status: AgentStatus): object => ({
  ...status,
  conditions: status.conditions.map((each) => ({ ...each, lastTransitionTime: undefined })),
});

export interface WriteHistory {
  readonly startedAt: number;
  readonly stored?: AgentStatus;
  /** This process's last write. */
  readonly last?: { readonly at: number; readonly status: AgentStatus };
}

/** The earliest time at which a status that differs from the stored one may be written. */
export function earliestWriteAt(status: AgentStatus, { startedAt, stored, last }: WriteHistory): number {
  // After a restart, wait for the first answers, so that the restart does not show as a loss of readiness.
  if (!last) return stored && isProvisional(status) ? startedAt + SETTLE_MS : 0;
  const overwritten = !!stored && sameJson(withoutTimes(status), withoutTimes(last.status));
  return last.at + (overwritten ? CORRECTION_INTERVAL_MS : MIN_INTERVAL_MS);
}
