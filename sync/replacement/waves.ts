// Chooses the nodes that go next, and clears the way for those of a change that has been rolled back.
import { isTenantsPool } from '../../clients/guest/ownership.ts';
import { NODES, PODS, within, type KubeObject } from '../../clients/kube/resources.ts';
import { groupBy } from '../../core/base/collections.ts';
import { count } from '../../core/base/text.ts';
import type { ReplacementProgress } from '../../core/contract/replacement.ts';
import { allowedDisruptions } from '../../core/karpenter/budgets.ts';
import { DO_NOT_DISRUPT } from '../../core/karpenter/names.ts';
import { findPodBlocker } from '../blockers.ts';
import type { Context } from '../context.ts';
import type { ClaimedNode } from './guard.ts';
import { setFailedTaint } from './marks.ts';
import { addToBaseline, hasUnprovedChange, limitWave, type Candidate } from './pace.ts';
import type { PodSurvey } from './survey.ts';
import { toPodFacts } from './workloads.ts';

/** How many nodes that cannot go one turn looks at. */
const MAX_MISSES = 10;
const MAX_FAILED_NODES = 30;
/** Karpenter puts this taint on a node that it has begun to replace. */
const DISRUPTED_TAINT = 'karpenter.sh/disrupted';

export class Waves {
  /** By node: when it was last found unable to go. The others are tried first. */
  #missedAt = new Map<string, number>();

  constructor(
    private readonly context: Context,
    private readonly survey: PodSurvey,
  ) {}

  /** By pool: how many of its nodes its budgets let go now. */
  #budgets(): Map<string, number> {
    const { guest, clock } = this.context;
    const byPool = groupBy(guest.claims.all(), ({ pool = '' }) => pool);
    return new Map(
      [...byPool].map(([pool, { length }]) => [
        pool,
        allowedDisruptions(guest.pools.get(pool)?.spec, length, clock.now()),
      ]),
    );
  }

  #describe({ claim, node }: ClaimedNode, blocker: string): string {
    const pool = this.context.guest.pools.get(claim.pool ?? '');
    return `${node.metadata.name} of ${pool && isTenantsPool(pool) ? "the tenant's" : "the fleet's"} pool ${claim.pool}: ${blocker}`;
  }

  /** The nodes of a change that failed or never finished come first, and then those of the pools that have yet to show anything. */
  #order(progress: ReplacementProgress, nodes: readonly ClaimedNode[]): ClaimedNode[] {
    const keys = (each: ClaimedNode): number[] => [
      this.#missedAt.get(each.node.metadata.name) ?? 0,
      // Newest first, since a node that was launched in the second before that change counts as one of them.
      hasUnprovedChange(each.claim.since, progress) ? -each.claim.since : 0,
      Number(progress.provedPools.includes(each.claim.pool ?? '')),
    ];
    const ranked = nodes.map((each) => ({ each, keys: keys(each) }));
    return ranked
      .sort((a, b) => a.keys.map((key, i) => key - (b.keys[i] ?? 0)).find(Boolean) ?? 0)
      .map(({ each }) => each);
  }

  /** Gives the workloads of a node that runs some and that nothing blocks, or else why it is passed over. */
  async #tryNode(
    each: ClaimedNode,
    progress: ReplacementProgress,
  ): Promise<{ workloads?: readonly string[]; blocker?: string }> {
    if (each.node.isKeptByTenant) return { blocker: `it has the annotation ${DO_NOT_DISRUPT}` };
    const { workloads, isEmpty, blocker } = await this.survey.inspect(each, progress, true);
    return blocker || isEmpty ? { blocker } : { workloads };
  }

  /** `drifted` are the held nodes that Karpenter would replace. */
  async choose(progress: ReplacementProgress, drifted: readonly ClaimedNode[]): Promise<ReplacementProgress> {
    const budgets = this.#budgets();
    const wave: Candidate[] = [];
    const workloads: string[] = [];
    const missed: ClaimedNode[] = [];
    const blockers: string[] = [];
    const hasRoom = (pool: string): boolean =>
      wave.filter((each) => each.pool === pool).length < (budgets.get(pool) ?? 0) &&
      (!wave[0] || limitWave(progress, wave[0]).admits(pool));
    const isFull = (): boolean =>
      missed.length >= MAX_MISSES || (!!wave[0] && wave.length >= limitWave(progress, wave[0]).size);
    for (const each of this.#order(progress, drifted)) {
      const { pool = '' } = each.claim;
      if (isFull()) break;
      if (!hasRoom(pool)) continue;
      const found = await this.#tryNode(each, progress);
      if (found.workloads) wave.push({ node: each.node.metadata.name, pool });
      else missed.push(each);
      workloads.push(...(found.workloads ?? []));
      if (found.blocker) blockers.push(this.#describe(each, found.blocker));
    }
    const hasUntried = this.#noteMisses(
      missed,
      drifted.filter(({ claim }) => budgets.get(claim.pool ?? '')),
    );
    if (wave.length)
      return {
        ...progress,
        wave,
        hasBegun: true,
        baseline: addToBaseline(progress, workloads),
        state: 'Replacing',
        message: `Letting ${count(wave.length, 'node')} go.`,
      };
    const closed = drifted
      .filter(({ claim }) => !budgets.get(claim.pool ?? ''))
      .slice(0, 1)
      .map((each) => this.#describe(each, "the pool's disruption budget allows no node to go"));
    return hasUntried ? progress : this.#withoutWave(progress, drifted.length, [...blockers.sort(), ...closed]);
  }

  /** Says whether some nodes have not been tried at all yet. */
  #noteMisses(missed: readonly ClaimedNode[], all: readonly ClaimedNode[]): boolean {
    const now = this.context.clock.now();
    const earlier = this.#missedAt;
    this.#missedAt = new Map(
      all.flatMap((each): [string, number][] => {
        const at = missed.includes(each) ? now : earlier.get(each.node.metadata.name);
        return at ? [[each.node.metadata.name, at]] : [];
      }),
    );
    return this.#missedAt.size < all.length;
  }

  /** The message stays while the number does, so that going round many blocked nodes does not rewrite the status. */
  #withoutWave(progress: ReplacementProgress, nodes: number, [blocker]: readonly string[]): ReplacementProgress {
    if (!blocker) return progress.state === 'Blocked' ? progress : { ...progress, state: 'Replacing' };
    const start = `${count(nodes, 'old node')} cannot go.`;
    if (nodes > MAX_MISSES && progress.state === 'Blocked' && progress.message.startsWith(start)) return progress;
    return { ...progress, state: 'Blocked', message: `${start} One is ${blocker}.` };
  }

  /** Takes the nodes out of the wave that something has come to block before Karpenter began on them. */
  async dropBlocked(progress: ReplacementProgress, waiting: readonly ClaimedNode[]): Promise<ReplacementProgress> {
    const { client } = this.context.guest.informers;
    const budgets = this.#budgets();
    const blocked: string[] = [];
    for (const each of waiting.slice(0, MAX_MISSES)) {
      const { name } = each.node.metadata;
      if (budgets.get(each.claim.pool ?? '') && !(await this.#tryNode(each, progress)).blocker) continue;
      const node = await client.get<KubeObject & { spec?: { taints?: { key: string }[] } }>(NODES, name);
      if (!node?.spec?.taints?.some(({ key }) => key === DISRUPTED_TAINT)) blocked.push(name);
    }
    return { ...progress, wave: progress.wave.filter(({ node }) => !blocked.includes(node)) };
  }

  /** The pods of a controller that are not Ready, and that a budget keeps on this node. */
  async #findStuckPods(node: string): Promise<KubeObject['metadata'][]> {
    const findBlocker = findPodBlocker(this.context.guest.informers.client);
    const stuck: KubeObject['metadata'][] = [];
    for await (const pod of this.survey.podsOn(node)) {
      const mayGo = toPodFacts(pod)?.unreadySince && !pod.metadata.annotations?.[DO_NOT_DISRUPT];
      if (mayGo && (await findBlocker(pod))) stuck.push(pod.metadata);
    }
    return stuck;
  }

  /**
   * Pods that crash use up their disruption budget, and so block their own eviction. In a rollback the agent deletes such a
   * pod, if a controller will start it again, and first taints its node so that the new pod goes elsewhere.
   */
  async unblockFailed(failed: readonly ClaimedNode[]): Promise<void> {
    const { guest, log, may } = this.context;
    const { client } = guest.informers;
    for (const { node } of failed.filter((each) => !each.node.isKeptByTenant).slice(0, MAX_FAILED_NODES)) {
      const { name } = node.metadata;
      const stuck = await this.#findStuckPods(name);
      if (!stuck.length || !may('unblockRollback')) continue;
      if (!node.isTainted) await setFailedTaint(client, name, true);
      await Promise.all(stuck.map((pod) => client.delete(within(pod.namespace, PODS), pod)));
      log.warn({ node: name, pods: stuck.length }, 'deleted pods that a failed change had broken');
    }
  }
}
