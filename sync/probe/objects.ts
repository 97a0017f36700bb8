// The class and the claim of one trial.
import { SECOND_MS } from '../../core/base/clock.ts';
import type { StringMap } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { LABELS } from '../../core/contract/names.ts';
import type { ProbeProgress, Trial } from '../../core/contract/probe.ts';
import { NODE_CLAIMS, NODE_CLASSES } from '../../clients/kube/resources.ts';
import type { BootReading } from '../boot/source.ts';
import { trialName } from '../../clients/guest/ownership.ts';

/**
 * Karpenter launches the cheapest instance type that a claim allows. Without a request that could be one too small
 * for the pods that every OpenShift node runs, and which no pool would ever launch.
 */
const LEAST_MEMORY = '2Gi';

const buildMetadata = ({ id, trial }: ProbeProgress, labels?: StringMap): Manifest['metadata'] => ({
  name: trialName(id, trial),
  labels: { ...labels, [LABELS.probe]: id },
});

export const trialClass = (
  progress: ProbeProgress,
  { classSpec }: Trial,
  { userData, amis = {} }: BootReading,
): Manifest => ({
  apiVersion: NODE_CLASSES.apiVersion,
  kind: NODE_CLASSES.kind,
  metadata: buildMetadata(progress),
  spec: { ...classSpec, userData, amiFamily: 'Custom', amiSelectorTerms: Object.values(amis).map((id) => ({ id })) },
});

/** It has no pool and no owner, so it counts toward no limit. Karpenter removes it when it expires, with or without an agent. */
export function trialClaim(progress: ProbeProgress, trial: Trial, now: number): Manifest {
  const metadata = buildMetadata(progress, trial.labels);
  const seconds = Math.max(Math.floor((Date.parse(progress.expiresAt ?? progress.deadline) - now) / SECOND_MS), 1);
  return {
    apiVersion: NODE_CLAIMS.apiVersion,
    kind: NODE_CLAIMS.kind,
    metadata,
    spec: {
      nodeClassRef: { group: 'karpenter.k8s.aws', kind: NODE_CLASSES.kind, name: metadata.name },
      requirements: trial.requirements,
      resources: { requests: { memory: LEAST_MEMORY } },
      taints: [...trial.taints, { key: LABELS.probe, effect: 'NoSchedule' }],
      startupTaints: trial.startupTaints,
      expireAfter: `${seconds}s`,
      terminationGracePeriod: '1m',
    },
  };
}
