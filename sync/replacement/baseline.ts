// What the old nodes show: which workloads are well there, and which pods are failing already.
import { shortHash } from '../../core/contract/names.ts';
import type { ReplacementProgress } from '../../core/contract/replacement.ts';
import { LOOP_MEMORY_MS, type PodFacts } from '../pods.ts';
import { findLimits, isUnproved, type NodeFacts, type Snapshot } from './snapshot.ts';

/** This bounds the size of the status. */
const MAX_DIGESTS = 5000;

export interface Baseline {
  readonly stored: Pick<ReplacementProgress, 'baseline' | 'isPartial' | 'ailing'>;
  /** The workloads that are well on an old node, or were when the change began. Only they are waited for. */
  readonly known: ReadonlySet<string>;
  /** The workloads that are failing on an old node now. */
  readonly failing: ReadonlySet<string>;
  /** By workload: how many of its pods were failing before they had to move. */
  readonly excused: ReadonlyMap<string, number>;
}

const isWell = ({ state, crashedAt = 0 }: PodFacts, { readAt }: NodeFacts): boolean =>
  state === 'ready' && readAt - crashedAt > LOOP_MEMORY_MS;

export function takeBaseline(snapshot: Snapshot): Baseline {
  const { progress } = snapshot;
  const { readyMs } = findLimits(snapshot);
  const old = snapshot.nodes.filter((node) => node.isOld && node.isDrifted && node.pods && !node.leavingSince);
  const isInWave = ({ name }: NodeFacts): number => Number(progress.wave.some(({ node }) => node === name));
  const listPods = (node: NodeFacts, isMeant: (pod: PodFacts, node: NodeFacts) => boolean): PodFacts[] =>
    (node.pods ?? []).filter((pod) => pod.workload.kind !== 'task' && isMeant(pod, node));
  const listWell = (node: NodeFacts): string[] => listPods(node, isWell).map(({ workload }) => workload.id);
  // The workloads that are about to move come first, since only they may have no other pod.
  const known = new Set([...old.filter(isInWave).flatMap(listWell), ...progress.baseline]);
  for (const node of old) for (const id of listWell(node)) known.add(id);

  const isStarting = (pod: PodFacts, { readAt }: NodeFacts): boolean =>
    pod.state === 'unready' && !pod.hasRestarted && readAt - pod.scheduledAt < readyMs + pod.allowanceMs;
  const failing = old
    .filter((node) => !isUnproved(node, progress))
    .flatMap((node) =>
      listPods(node, (pod) => !isWell(pod, node) && !isStarting(pod, node)).map((pod) => ({ node, pod })),
    );
  const inSight = new Set(progress.ailing?.length ? old.map(({ name }) => shortHash(name)) : []);
  const moved = (progress.ailing ?? []).filter((entry) => !inSight.has(entry.slice(entry.indexOf(' ') + 1)));
  const unmoved = failing
    .filter(({ pod }) => known.has(pod.workload.id) && pod.workload.kind === 'service')
    .map(({ node, pod }) => `${pod.workload.id} ${shortHash(node.name)}`);
  const excused = new Map<string, number>();
  for (const [id = ''] of moved.map((entry) => entry.split(' '))) excused.set(id, (excused.get(id) ?? 0) + 1);
  return {
    stored: {
      baseline: [...known].slice(0, MAX_DIGESTS).sort(),
      isPartial: progress.isPartial || known.size > MAX_DIGESTS,
      ailing: [...moved, ...unmoved].slice(0, MAX_DIGESTS),
    },
    known,
    failing: new Set(failing.map(({ pod }) => pod.workload.id)),
    excused,
  };
}
