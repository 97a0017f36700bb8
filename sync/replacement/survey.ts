// Reads pods while nodes are being replaced. Pods are never watched: they are listed for a few nodes at a time.
import { MINUTE_MS, Schedule } from '../../core/base/clock.ts';
import type { ReplacementProgress } from '../../core/contract/replacement.ts';
import { PODS } from '../../clients/kube/resources.ts';
import { findPodBlocker, isEvicted, type Pod } from '../blockers.ts';
import type { Context } from '../context.ts';
import type { ClaimedNode } from './guard.ts';
import { isSince } from './pace.ts';
import { judgePod, toPodFacts, weighEvidence, type Evidence, type PodFacts } from './workloads.ts';

const NEW_NODES_AT_A_TIME = 30;
const OLD_NODES_AT_A_TIME = 10;
/** A tenant may have any number of pods that are pending, or bound to one node. */
const MAX_PODS = 1000;
/** A workload that is broken on an old node too says nothing of the change, for this long. */
const EXCUSE_MS = 10 * MINUTE_MS;

/** What an old node runs. */
export interface NodeContents {
  /** The workloads that run well there. */
  readonly workloads: readonly string[];
  /** Whether it has no pod that Karpenter would evict. */
  readonly isEmpty: boolean;
  readonly blocker?: string;
}

export class PodSurvey {
  readonly #schedule: Schedule;
  readonly #brokenBefore = new Map<string, number>();
  #evidence?: Evidence & { readonly key: string };
  #turn = 0;

  constructor(private readonly context: Context) {
    this.#schedule = new Schedule(context.clock, context.checkIntervalMs / 3);
  }

  /** Whether the next look at pods is due. Events come far more often than pods should be listed. */
  takeTurn(): boolean {
    if (!this.#schedule.isDue()) return false;
    this.#schedule.markDone();
    this.#turn++;
    return true;
  }

  get nextTurnInMs(): number {
    return Math.max(this.#schedule.remainingMs(), 1);
  }

  /** Each turn takes the next few of these old nodes. */
  pickInTurn<T>(nodes: readonly T[]): T[] {
    const start = (this.#turn * OLD_NODES_AT_A_TIME) % (nodes.length || 1);
    return [...nodes.slice(start), ...nodes.slice(0, start)].slice(0, OLD_NODES_AT_A_TIME);
  }

  /** With an empty name, the pods that have no node. */
  async *podsOn(node: string): AsyncGenerator<Pod> {
    let seen = 0;
    for await (const { items } of this.context.guest.informers.client.pages<Pod>(PODS, {
      fieldSelector: `spec.nodeName=${node}`,
    })) {
      yield* items;
      if ((seen += items.length) >= MAX_PODS) return;
    }
  }

  /** `findsBlocker` costs a request for each namespace of the node's pods. */
  async inspect(
    { node, claim }: ClaimedNode,
    { startedAt }: ReplacementProgress,
    findsBlocker = false,
  ): Promise<NodeContents> {
    const { clock, guard, guest } = this.context;
    const workloads: string[] = [];
    const findBlocker = findPodBlocker(guest.informers.client);
    let isEmpty = true;
    let blocker: string | undefined;
    for await (const pod of this.podsOn(node.metadata.name)) {
      isEmpty &&= !isEvicted(pod);
      if (findsBlocker) blocker ??= await findBlocker(pod);
      const facts = toPodFacts(pod);
      if (!facts) continue;
      const { state } = judgePod(facts, guard.settings.readySeconds, clock.now());
      if (state === 'running') workloads.push(facts.workload);
      // A node that an unfinished change has launched shows nothing of how a workload did before.
      if (state === 'broken' && !isSince(claim.since, startedAt)) this.#excuse(facts.workload);
    }
    return { workloads, isEmpty, blocker };
  }

  #excuse(workload: string): void {
    if (this.#brokenBefore.size >= MAX_PODS) this.#brokenBefore.clear();
    this.#brokenBefore.set(workload, this.context.clock.now());
  }

  /** `newNodes` are the newest first. A node that has been in trouble stays in view. */
  async gather({ startedAt, baseline }: ReplacementProgress, newNodes: readonly string[]): Promise<Evidence> {
    const { clock, guard } = this.context;
    const troubled =
      this.#evidence?.key === startedAt ? this.#evidence.troubledNodes.filter((node) => newNodes.includes(node)) : [];
    const isKnown = (workload: string): boolean =>
      baseline.includes(workload) && clock.now() - (this.#brokenBefore.get(workload) ?? -Infinity) > EXCUSE_MS;
    // A pod that was pending before the change says nothing of it.
    const isTelling = ({ node, createdAt }: PodFacts): boolean => !!node || isSince(createdAt, startedAt);
    const pods: PodFacts[] = [];
    for (const node of [...[...new Set([...troubled, ...newNodes])].slice(0, NEW_NODES_AT_A_TIME), ''])
      for await (const pod of this.podsOn(node)) pods.push(...[toPodFacts(pod) ?? []].flat().filter(isTelling));
    this.#evidence = { ...weighEvidence(pods, isKnown, guard.settings.readySeconds, clock.now()), key: startedAt };
    return this.#evidence;
  }
}
