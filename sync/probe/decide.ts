// How far a probe has come, given what is there now.
import { isoTime, MINUTE_MS, SECOND_MS } from '../../core/base/clock.ts';
import { count, oneLine } from '../../core/base/text.ts';
import { LABELS } from '../../core/contract/names.ts';
import type { Probe, ProbeProgress } from '../../core/contract/probe.ts';
import type { ObjectCondition } from '../../clients/kube/resources.ts';
import type { CsrType } from '../../clients/guest/csr-checks.ts';
import type { CertificateState } from '../csr/reconciler.ts';
import type { Claim, NodeClass } from '../../clients/guest/objects.ts';
import type { Verdict } from '../verdict.ts';

/**
 * Karpenter deletes a claim that has no node after 15 minutes. A trial ends no later, so an agent that was down
 * meanwhile cannot take a claim that has gone for one that it has yet to create.
 */
const TRIAL_LIMIT_MS = 15 * MINUTE_MS;

/** A new class is not Ready for a moment, until Karpenter has resolved all of its selectors. */
const CLASS_GRACE_MS = MINUTE_MS;

/** The faults of boot data that waiting does not mend. */
const LASTING_FAULTS = ['NodePoolRefused', 'AMINotFound', 'AMIWrongArchitecture', 'UserDataTooLarge'];

const CONSOLE = "See the instance's console output: it has to reach the ignition server and the API server.";

const REMEDIES: Record<ProbeProgress['step'], string> = {
  BootData: 'Check the release image, the kubelet configuration and the ConfigMaps that the change names.',
  Class: "Check the class's selectors and its role or instance profile, and Karpenter's log.",
  Launch: "Check the class, the pool's requirements and the role's permissions.",
  ClientCertificate: CONSOLE,
  Registration: "See the kubelet's log on such an instance, and Karpenter's.",
  ServingCertificate: "See the kubelet's log on such an instance.",
  NodeReady: "See the kubelet's log on such an instance, and the pods of the cluster's network.",
  Initialized: 'See the DaemonSet that is meant to remove the startup taint.',
};

export interface TrialFacts {
  /** Whether the candidate's boot data can be used. */
  readonly boot: Verdict;
  readonly nodeClass?: Pick<NodeClass, 'metadata' | 'ready'>;
  readonly claim?: Claim;
  /** Of this trial's claim alone. */
  readonly certificates: CertificateState;
  /** The condition Ready of its Node. */
  readonly nodeReady?: ObjectCondition;
  /** Set if the probe's own taint keeps off a DaemonSet that may have to remove a startup taint. */
  readonly cannotInitialize?: boolean;
}

/** The first step that a trial has not passed. */
export interface FailedStep {
  readonly step: ProbeProgress['step'];
  readonly message: string;
  /** Whether waiting cannot help. */
  readonly final?: boolean;
}

function beforeClaim({ boot, nodeClass }: TrialFacts, now: number): FailedStep {
  if (!nodeClass) {
    if (boot.status === 'True') return { step: 'Class', message: 'The class is being created.' };
    return { step: 'BootData', message: boot.message, final: LASTING_FAULTS.includes(boot.reason) };
  }
  const { ready, metadata } = nodeClass;
  if (ready?.status === 'True') return { step: 'Launch', message: 'The claim is being created.' };
  if (ready?.status !== 'False') return { step: 'Class', message: 'Karpenter has not found the class Ready.' };
  const final = now - Date.parse(metadata.creationTimestamp ?? '') > CLASS_GRACE_MS;
  return { step: 'Class', message: `The class is not Ready (${ready.message}).`, final };
}

function certificateObstacle({ approvals, refusals }: CertificateState, type: CsrType): FailedStep | undefined {
  if (approvals.some((each) => each.type === type)) return undefined;
  const refusal = refusals.find((each) => each.type === type);
  return {
    step: type === 'client' ? 'ClientCertificate' : 'ServingCertificate',
    message: refusal
      ? `Its request for a ${type} certificate is refused: ${refusal.reason}.`
      : `It has not asked for a ${type} certificate.`,
  };
}

function readinessObstacle(ready?: ObjectCondition): FailedStep | undefined {
  if (ready?.status === 'True') return undefined;
  return { step: 'NodeReady', message: `Its Node is not Ready. ${oneLine(ready?.message ?? '', 300)}`.trim() };
}

const initObstacle = ({ uninitialized }: Claim): FailedStep | undefined =>
  uninitialized
    ? { step: 'Initialized', message: `Karpenter has not found it initialized (${uninitialized}).` }
    : undefined;

/** Whether one of these DaemonSets, each given by the keys that it tolerates, is made for a startup taint and shuns the probe. */
export const shunsProbe = (daemons: readonly (readonly string[])[], startupTaints: readonly unknown[]): boolean =>
  daemons.some(
    (keys) =>
      startupTaints.some((taint) => keys.includes(String(taint))) && !keys.includes('') && !keys.includes(LABELS.probe),
  );

function afterClaim(claim: Claim, { certificates, nodeReady, cannotInitialize }: TrialFacts): FailedStep | undefined {
  // Karpenter launches nothing in any pool while one claim has no instance, so the first refusal ends the probe.
  if (claim.launchError) return { step: 'Launch', message: `EC2 refuses it. ${claim.launchError}`, final: true };
  if (!claim.instance) return { step: 'Launch', message: 'The claim has no instance.' };
  if (!claim.node)
    return (
      certificateObstacle(certificates, 'client') ?? {
        step: 'Registration',
        message: 'It has its client certificate, but no Node.',
      }
    );
  return (
    certificateObstacle(certificates, 'serving') ??
    readinessObstacle(nodeReady) ??
    (cannotInitialize ? undefined : initObstacle(claim))
  );
}

function findFailedStep(progress: ProbeProgress, facts: TrialFacts, now: number): FailedStep | undefined {
  const { claim } = facts;
  if (claim && !claim.metadata.deletionTimestamp) return afterClaim(claim, facts);
  if (!claim && !progress.claimed) return beforeClaim(facts, now);
  const message =
    progress.step === 'Launch'
      ? 'Karpenter deleted the claim without a launch, as it does when EC2 has no capacity or no instance type fits.'
      : `${progress.message} Then its claim was deleted.`;
  return { step: progress.step, message, final: true };
}

export const beginProbe = ({ id, timeoutSeconds }: Probe, now: number): ProbeProgress => ({
  id,
  deadline: isoTime(now + timeoutSeconds * SECOND_MS),
  trial: 0,
  step: 'BootData',
  instances: [],
  message: 'Waiting for the boot data.',
});

export const failedProbe = (progress: ProbeProgress, { step, message }: FailedStep): ProbeProgress => ({
  ...progress,
  step,
  message,
  result: 'Failed',
  remedy: REMEDIES[step],
});

function afterTrial({ trials }: Probe, progress: ProbeProgress): ProbeProgress {
  const { id, deadline, instances, trial } = progress;
  if (trial + 1 < trials.length)
    return { id, deadline, instances, trial: trial + 1, step: 'BootData', message: 'Waiting for the boot data.' };
  return {
    ...progress,
    step: 'NodeReady',
    result: 'Passed',
    message: `${count(trials.length, 'node')} became Ready with both certificates.`,
  };
}

export function advanceProbe(probe: Probe, before: ProbeProgress, facts: TrialFacts, now: number): ProbeProgress {
  const instances = [...new Set([...before.instances, facts.claim?.instance ?? []].flat())];
  const progress = { ...before, instances, claimed: facts.claim ? true : before.claimed };
  const obstacle = findFailedStep(progress, facts, now);
  if (!obstacle) return afterTrial(probe, progress);
  return withObstacle(progress, obstacle, now);
}

function withObstacle(progress: ProbeProgress, obstacle: FailedStep, now: number): ProbeProgress {
  const { step, message, final } = obstacle;
  const end = Date.parse(progress.expiresAt ?? progress.deadline);
  if (final) return failedProbe(progress, obstacle);
  if (now >= end) return failedProbe(progress, { step, message: `${message} Its time is up.` });
  const expiresAt =
    progress.expiresAt ?? (step === 'Launch' ? isoTime(Math.min(end, now + TRIAL_LIMIT_MS)) : undefined);
  return { ...progress, step, message, expiresAt };
}
