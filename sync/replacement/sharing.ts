// Lets pods that are alike share their facts, so that memory grows with a cluster's workloads more than with its pods.
import { LOOP_MEMORY_MS, type PodFacts } from '../pods.ts';

/** Workloads come and go without end. Past this many the sharing begins anew. */
const MAX_SHARED = 10_000;

export class SharedPods {
  /** By workload and labels, since a PodDisruptionBudget may select only some of a workload's pods. */
  readonly #alike = new Map<string, { readonly workload: PodFacts['workload']; steady?: PodFacts }>();

  /** One value stands for all pods that have been Ready since `steadyAt`, and that nothing else sets apart. */
  share(pod: PodFacts, steadyAt: number, now: number): PodFacts {
    if (this.#alike.size >= MAX_SHARED) this.clear();
    const key = pod.workload.id + JSON.stringify(pod.workload.labels);
    const alike = this.#alike.get(key) ?? { workload: pod.workload };
    this.#alike.set(key, alike);
    const own = { ...pod, workload: alike.workload };
    const hasCrashed = now - (pod.crashedAt ?? 0) <= LOOP_MEMORY_MS;
    const isSteady = pod.state === 'ready' && pod.since <= steadyAt && !pod.keptUntil && !hasCrashed;
    return isSteady ? (alike.steady ??= { ...own, since: 0 }) : own;
  }

  clear(): void {
    this.#alike.clear();
  }
}
