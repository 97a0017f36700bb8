// A guest's pod, cut down to what is judged of it.
import type { LabelSelector } from '../core/base/label-selector.ts';
import { sumBy } from 'es-toolkit';
import { MINUTE_MS, SECOND_MS } from '../core/base/clock.ts';
import { durationSeconds } from '../core/base/duration.ts';
import type { StringMap } from '../core/base/json.ts';
import { oneLine } from '../core/base/text.ts';
import { shortHash } from '../core/contract/names.ts';
import { DO_NOT_DISRUPT } from '../core/karpenter/names.ts';
import { findCondition, type KubeObject, type ObjectCondition } from '../clients/kube/resources.ts';

interface Container {
  startupProbe?: { initialDelaySeconds?: number; periodSeconds?: number; failureThreshold?: number };
  readinessProbe?: { initialDelaySeconds?: number };
}

interface ContainerStatus {
  restartCount?: number;
  state?: { waiting?: { reason?: string }; running?: object; terminated?: object };
  lastState?: { terminated?: { startedAt?: string; finishedAt?: string } };
}

export interface Pod extends KubeObject {
  spec?: {
    nodeName?: string;
    restartPolicy?: string;
    containers?: Container[];
    initContainers?: Container[];
    volumes?: object[];
    tolerations?: { key?: string }[];
    schedulingGates?: object[];
  };
  status?: {
    phase?: string;
    reason?: string;
    startTime?: string;
    conditions?: ObjectCondition[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export interface Workload {
  /** A digest of its controller and that controller's version. A new version of a workload is another workload. */
  readonly id: string;
  readonly title: string;
  /** A `task` is a pod that is meant to end, or that no controller would start again. */
  readonly kind: 'service' | 'daemon' | 'task';
  readonly namespace: string;
  readonly labels?: StringMap;
}

/** All times are in milliseconds since the epoch. */
export interface PodFacts {
  readonly workload: Workload;
  readonly name: string;
  readonly state: 'ready' | 'unready' | 'failed';
  /** When it came into that state, or onto its node if that was later. */
  readonly since: number;
  readonly createdAt: number;
  /** When it got its node. */
  readonly scheduledAt: number;
  /** How long its own probes let it take to start. */
  readonly allowanceMs: number;
  readonly hasRestarted?: boolean;
  /** When a container last ended, if that keeps ending soon after it starts. */
  readonly crashedAt?: number;
  /** Whether it waits for a volume, an image or a Secret, which it could as well lack on any other node. */
  readonly lacksInput?: boolean;
  readonly reason?: string;
  /** Until when its do-not-disrupt keeps its node. */
  readonly keptUntil?: number;
  /** For a pod without a node: the keys of the taints that it tolerates. An empty key stands for all. */
  readonly tolerates?: readonly string[];
}

const LOOP_RESTARTS = 3;
/** The kubelet forgets a container's crashes once it has run for this long. */
export const LOOP_MEMORY_MS = 10 * MINUTE_MS;
const INPUT_FAULT = /ImagePull|InvalidImageName|CreateContainerConfigError/;
/** The volumes that depend on nothing but the node. Every pod has a projected one, for its token. */
const LOCAL_VOLUMES = ['emptyDir', 'hostPath', 'downwardAPI', 'projected'];

const toTime = (text?: string): number => Date.parse(text ?? '') || 0;

function findKind(owner: string, { spec }: Pod): Workload['kind'] {
  if (owner === 'DaemonSet') return 'daemon';
  return ['Pod', 'Job'].includes(owner) || ['Never', 'OnFailure'].includes(String(spec?.restartPolicy))
    ? 'task'
    : 'service';
}

function toWorkload(pod: Pod): Workload {
  const { name: own, namespace = '', labels, ownerReferences = [] } = pod.metadata;
  const { kind = 'Pod', name = own } = ownerReferences.find(({ controller }) => controller) ?? {};
  return {
    id: shortHash(JSON.stringify([namespace, kind, name, labels?.['controller-revision-hash']])),
    title: oneLine(`${kind} ${namespace}/${name}`, 300),
    kind: findKind(kind, pod),
    namespace,
    labels,
  };
}

function allowedSeconds({ startupProbe, readinessProbe }: Container): number {
  const { initialDelaySeconds = 0, periodSeconds = 10, failureThreshold = 3 } = startupProbe ?? { failureThreshold: 0 };
  return initialDelaySeconds + periodSeconds * failureThreshold + (readinessProbe?.initialDelaySeconds ?? 0);
}

function findCrash({ restartCount = 0, lastState }: ContainerStatus): number {
  const { startedAt, finishedAt } = lastState?.terminated ?? {};
  const ranMs = toTime(finishedAt) - toTime(startedAt ?? finishedAt);
  return restartCount >= LOOP_RESTARTS && ranMs < LOOP_MEMORY_MS ? toTime(finishedAt) : 0;
}

function lacksInput({ spec }: Pod, waits: readonly (string | undefined)[]): boolean {
  const mounts = spec?.volumes?.some((volume) => !LOCAL_VOLUMES.some((type) => type in volume));
  const isCreating = waits.every((each) => each === 'ContainerCreating' || each === 'PodInitializing');
  return waits.some((each = '') => INPUT_FAULT.test(each)) || (isCreating && !!mounts);
}

function readContainers(pod: Pod): Pick<PodFacts, 'hasRestarted' | 'crashedAt' | 'lacksInput' | 'reason'> {
  const { initContainerStatuses = [], containerStatuses = [], reason: ofPod, conditions } = pod.status ?? {};
  const all = [...initContainerStatuses, ...containerStatuses];
  const waits = all.map(({ state }) => state?.waiting?.reason);
  const reason = waits.find(Boolean) ?? ofPod ?? findCondition(conditions, 'PodScheduled')?.message;
  return {
    hasRestarted: all.some(({ restartCount }) => restartCount),
    crashedAt: Math.max(0, ...all.map(findCrash)) || undefined,
    lacksInput: lacksInput(pod, waits),
    reason: reason && oneLine(reason, 200),
  };
}

/** Karpenter heeds only `true`, and in some releases a duration, which counts from the pod's start. */
function findKeptUntil({ metadata, status }: Pod, readsDurations: boolean): number | undefined {
  const value = metadata.annotations?.[DO_NOT_DISRUPT];
  const seconds = readsDurations ? durationSeconds(value) : NaN;
  if (seconds > 0) return (toTime(status?.startTime) || Infinity) + seconds * SECOND_MS;
  return value === 'true' ? Infinity : undefined;
}

/** A static pod belongs to its node, a pod that is ending says nothing, and a gated one does not want a node yet. */
const isOfNoAccount = ({ metadata, spec, status }: Pod): boolean =>
  !!(metadata.deletionTimestamp ?? spec?.schedulingGates?.length) ||
  status?.phase === 'Succeeded' ||
  !!metadata.ownerReferences?.some(({ kind }) => kind === 'Node');

function readState({ metadata, status = {} }: Pod): Pick<PodFacts, 'state' | 'since' | 'createdAt' | 'scheduledAt'> {
  const createdAt = toTime(metadata.creationTimestamp);
  const [ready, scheduled] = ['Ready', 'PodScheduled'].map((type) => findCondition(status.conditions, type));
  const scheduledAt = Math.max(createdAt, scheduled?.status === 'True' ? toTime(scheduled.lastTransitionTime) : 0);
  const running = ready?.status === 'True' ? 'ready' : 'unready';
  const since = Math.max(scheduledAt, toTime(ready?.lastTransitionTime));
  return { state: status.phase === 'Failed' ? 'failed' : running, since, createdAt, scheduledAt };
}

export function toPodFacts(pod: Pod, readsDurations: boolean): PodFacts | undefined {
  if (isOfNoAccount(pod)) return undefined;
  const { nodeName, containers = [], initContainers = [], tolerations = [] } = pod.spec ?? {};
  // Init containers start one after the other, and the others together.
  const seconds = sumBy(initContainers, allowedSeconds) + Math.max(0, ...containers.map(allowedSeconds));
  return {
    workload: toWorkload(pod),
    name: pod.metadata.name,
    ...readState(pod),
    ...readContainers(pod),
    allowanceMs: seconds * SECOND_MS,
    keptUntil: findKeptUntil(pod, readsDurations),
    tolerates: nodeName ? undefined : tolerations.map(({ key = '' }) => key),
  };
}

/** Karpenter evicts neither a DaemonSet's pod, nor one that has ended. */
export const isEvicted = ({ workload, state }: PodFacts): boolean => workload.kind !== 'daemon' && state !== 'failed';

/** A PodDisruptionBudget. */
export interface PodBudget {
  readonly name: string;
  readonly namespace: string;
  readonly selector?: LabelSelector;
  readonly isSpent: boolean;
  readonly sparesUnready?: boolean;
}

export type BudgetsByNamespace = ReadonlyMap<string, readonly PodBudget[]>;
