// Whether the workloads that ran on the old nodes also run on the new.
import { SECOND_MS } from '../../core/base/clock.ts';
import { oneLine } from '../../core/base/text.ts';
import { shortHash } from '../../core/contract/names.ts';
import { findCondition } from '../../clients/kube/resources.ts';
import type { Pod } from '../blockers.ts';

/** A container that has restarted this often, the last time within `readySeconds`, keeps restarting. */
const MAX_RESTARTS = 3;

/** A pod, cut down to what is judged. */
export interface PodFacts {
  /** A digest of its controller and that controller's version. A new version of a workload is another workload. */
  readonly workload: string;
  /** Its controller and its own name, in words. */
  readonly title: string;
  readonly node?: string;
  readonly isDaemon: boolean;
  readonly createdAt: number;
  /** Absent while it is Ready. */
  readonly unreadySince?: number;
  readonly reason?: string;
  /** When its container last ended, if that has restarted often. */
  readonly crashedAt?: number;
}

function findCrash({ status }: Pod): Pick<PodFacts, 'crashedAt' | 'reason'> {
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  const crashes = containers.filter(({ restartCount = 0 }) => restartCount >= MAX_RESTARTS);
  const reason =
    containers.map(({ state }) => state?.waiting?.reason).find(Boolean) ??
    findCondition(status?.conditions, 'PodScheduled')?.message;
  const times = crashes.map(({ lastState }) => Date.parse(lastState?.terminated?.finishedAt ?? '') || 0);
  return { crashedAt: times.length ? Math.max(...times) : undefined, reason: reason && oneLine(reason, 200) };
}

/** Gives nothing for a pod that has ended or is ending, and for one that no controller would start again elsewhere. */
export function toPodFacts(pod: Pod): PodFacts | undefined {
  const { metadata, spec, status } = pod;
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  if (
    !owner ||
    owner.kind === 'Node' ||
    metadata.deletionTimestamp ||
    ['Succeeded', 'Failed'].includes(String(status?.phase))
  )
    return undefined;
  return {
    workload: shortHash(
      JSON.stringify([metadata.namespace, owner.kind, owner.name, metadata.labels?.['controller-revision-hash']]),
    ),
    title: oneLine(`${owner.kind} ${metadata.namespace}/${owner.name} (the pod ${metadata.name})`, 300),
    node: spec?.nodeName,
    isDaemon: owner.kind === 'DaemonSet',
    ...readTimes(pod),
    ...findCrash(pod),
  };
}

function readTimes({ metadata, status }: Pod): Pick<PodFacts, 'createdAt' | 'unreadySince'> {
  const createdAt = Date.parse(metadata.creationTimestamp ?? '');
  const ready = findCondition(status?.conditions, 'Ready');
  return {
    createdAt,
    unreadySince: ready?.status === 'True' ? undefined : Date.parse(ready?.lastTransitionTime ?? '') || createdAt,
  };
}

export type PodHealth = { readonly state: 'running' | 'starting' } | { readonly state: 'broken'; readonly how: string };

export function judgePod(
  { node, unreadySince, crashedAt, reason }: PodFacts,
  readySeconds: number,
  now: number,
): PodHealth {
  const limitMs = readySeconds * SECOND_MS;
  const because = reason ? ` (${reason})` : '';
  if (crashedAt && now - crashedAt < limitMs)
    return { state: 'broken', how: `keeps restarting on the new node ${node}${because}` };
  if (unreadySince === undefined) return { state: 'running' };
  if (now - unreadySince < limitMs) return { state: 'starting' };
  const how = node ? `has not been Ready on the new node ${node}` : 'has found no node';
  return { state: 'broken', how: `${how} for ${readySeconds} s${because}` };
}

export interface Evidence {
  /** A sentence on the first workload that has regressed. */
  readonly regression?: string;
  /** The title of a workload that is neither running nor known to be broken yet. */
  readonly starting?: string;
  /** The new nodes on which a pod other than a DaemonSet's runs. */
  readonly workingNodes: readonly string[];
  /** The new nodes that have a pod which does not run. */
  readonly troubledNodes: readonly string[];
}

/** `pods` are those on new nodes, and those that have none. `known` says whether a workload ran well on the old nodes. */
export function weighEvidence(
  pods: readonly PodFacts[],
  known: (workload: string) => boolean,
  readySeconds: number,
  now: number,
): Evidence {
  const judged = pods.map((pod) => ({ ...pod, health: judgePod(pod, readySeconds, now) }));
  const troubled = judged.filter(({ workload, health }) => health.state !== 'running' && known(workload));
  const listNodes = (some: readonly PodFacts[]): string[] => [...new Set(some.flatMap(({ node }) => node ?? []))];
  const [regression] = troubled.flatMap(({ title, health }) =>
    health.state === 'broken' ? `${title} ran on the old nodes, and ${health.how}.` : [],
  );
  return {
    regression,
    starting: troubled[0]?.title,
    workingNodes: listNodes(judged.filter(({ isDaemon, health }) => !isDaemon && health.state === 'running')),
    troubledNodes: listNodes(troubled),
  };
}
