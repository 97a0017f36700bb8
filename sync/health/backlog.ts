// The condition NothingStuck: pods that get no node, and nodes that do not go. All of it is a warning, since it is mostly the tenant's to mend.
import { HOUR_MS, MINUTE_MS, Schedule } from '../../core/base/clock.ts';
import { describeError } from '../../core/base/errors.ts';
import { count, byText, oneLine } from '../../core/base/text.ts';
import { describeDrift, type Backlog, type Drift, type Troubles } from '../../core/contract/census.ts';
import { isTenantsClass, isTenantsPool } from '../../clients/guest/ownership.ts';
import { EVENTS, PODS, type KubeObject } from '../../clients/kube/resources.ts';
import type { WarningReason } from '../../core/contract/reasons.ts';
import { DO_NOT_DISRUPT } from '../../core/karpenter/names.ts';
import { findNodeBlocker } from '../blockers.ts';
import { reasonNotToAssess, type Context } from '../context.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import type { ClaimedNode } from '../replacement/guard.ts';
import { healthy, joinWarnings, warning, type Verdict } from '../verdict.ts';
import { countFixedNodes, explainDrift, takeCensus } from './census.ts';
import { findUnreadyNodes } from './unready-nodes.ts';

const MAX_EXAMPLES = 5;
const MAX_LIMITED_POOLS = 20;
/** Events are listed, not watched, and only this many: a tenant can make any number. */
const MAX_EVENTS = 500;
/** Karpenter repeats an Event every few minutes for as long as it holds. */
const EVENT_LIFETIME_MS = 15 * MINUTE_MS;
/** A drain counts as stuck after this many check intervals, which is 15 minutes by default. */
const STUCK_AFTER_CHECKS = 60;
const OLD_DRIFT_MS = 24 * HOUR_MS;
/** A rotation hides drift for a moment. */
const DRIFT_MEMORY_MS = 10_000;

interface RawEvent extends KubeObject {
  message?: string;
  lastTimestamp?: string;
  involvedObject?: { kind?: string; name?: string; namespace?: string };
}

type Example = Troubles['examples'][number] & { readonly namespace?: string };

const toTroubles = (amount: number, examples: readonly Example[]): Troubles | undefined =>
  amount
    ? { count: amount, examples: examples.slice(0, MAX_EXAMPLES).map(({ name, why }) => ({ name, why })) }
    : undefined;

/**
 * Whether an Event DisruptionBlocked names something that a person could lift. Karpenter also writes one for a node that is
 * leaving or about to get a pod, and for the agent's own hold, which the Event outlasts.
 */
export function namesBlocker(message: string, isKeptByTenant: boolean): boolean {
  if (message.includes(DO_NOT_DISRUPT)) return isKeptByTenant || /\bpod\b/i.test(message);
  return !/deleting|marked for deletion|nominated/i.test(message);
}

export function judgeBacklog(
  { pendingPods, blockedNodes, stuckNodes, unreadyNodes, spentBudgets }: Backlog,
  drift: Drift | undefined,
  now: number,
): Verdict {
  const warn = (reason: WarningReason, troubles: Troubles | undefined, words: (amount: number) => string): Verdict[] =>
    troubles
      ? [warning(reason, `${words(troubles.count)} ${troubles.examples[0]?.name}: ${troubles.examples[0]?.why}.`)]
      : [];
  const isOld = drift && now - Date.parse(drift.since) > OLD_DRIFT_MS;
  const spent = spentBudgets
    ? ` They use up the disruption budget of ${spentBudgets.join(', ')}, so no drifted node is replaced there.`
    : '';
  const warnings = [
    ...warn('NodesNotReady', unreadyNodes, (n) => `Not Ready, or never initialized: ${count(n, 'node')}.${spent}`),
    ...warn('PodsUnplaced', pendingPods, (n) => `Karpenter cannot place ${count(n, 'pod')}.`),
    ...warn('NodesStuck', stuckNodes, (n) => `Draining for too long: ${count(n, 'node')}.`),
    ...warn('NodesBlocked', blockedNodes, (n) => `Drifted and blocked: ${count(n, 'node')}.`),
    ...(isOld
      ? [warning('DriftOld', `Nodes have been drifted since ${drift.since}, by ${describeDrift(drift)}.`)]
      : []),
  ];
  return joinWarnings(warnings) ?? healthy('NothingStuck', 'No pod waits in vain for a node, and no node is stuck.');
}

export class BacklogReconciler implements Reconciler {
  readonly name = 'backlog';
  readonly condition = 'NothingStuck';
  readonly #polls: Schedule;
  #backlog: Backlog = {};
  #driftSeenAt: number;

  constructor(private readonly context: Context) {
    this.#polls = new Schedule(context.clock, 4 * context.checkIntervalMs);
    this.#driftSeenAt = context.clock.now();
  }

  async reconcile(): Promise<Outcome> {
    const { guard, findings, clock, log } = this.context;
    const skip = reasonNotToAssess(this.context);
    if (skip) return { verdict: skip };
    const nodes = guard.claimedNodes();
    const drift = this.#explainDrift(nodes.filter(({ claim }) => claim.drifted));
    findings.note({ census: takeCensus(nodes), fixedNodes: countFixedNodes(this.context.guest.nodes.all()), drift });
    if (this.#polls.isDue()) {
      this.#polls.markDone();
      // This condition only informs, so a request that fails must not take the cluster's readiness.
      this.#backlog = await this.#findBacklog(nodes).catch((error: unknown) => {
        log.warn({ detail: describeError(error) }, 'cannot tell what is stuck');
        return this.#backlog;
      });
      findings.note({ backlog: this.#backlog });
    }
    return {
      verdict: judgeBacklog(this.#backlog, drift, clock.now()),
      retryInMs: Math.max(this.#polls.remainingMs(), 1),
    };
  }

  #explainDrift(drifted: readonly ClaimedNode[]): Drift | undefined {
    const { findings, guest, clock } = this.context;
    const { drift: earlier, replacement, revision, revisionAppliedAt } = findings.facts();
    const now = clock.now();
    if (!drifted.length) return now - this.#driftSeenAt < DRIFT_MEMORY_MS ? earlier : undefined;
    this.#driftSeenAt = now;
    const isTenants = drifted.every(({ claim }) => {
      const pool = guest.pools.get(claim.pool ?? '');
      const nodeClass = guest.classes.get(claim.nodeClass ?? '');
      return (pool && isTenantsPool(pool)) || (nodeClass && isTenantsClass(nodeClass));
    });
    const isFresh = !this.context.guard.isOn && now - Date.parse(revisionAppliedAt ?? '') < MINUTE_MS;
    return explainDrift({ earlier, replacement, isTenants, freshRevision: isFresh ? revision : undefined, now });
  }

  async #findBacklog(nodes: readonly ClaimedNode[]): Promise<Backlog> {
    const { clock, checkIntervalMs } = this.context;
    const stuck = nodes.filter(
      ({ claim }) =>
        clock.now() - Date.parse(claim.metadata.deletionTimestamp ?? '') > STUCK_AFTER_CHECKS * checkIntervalMs,
    );
    const names = stuck.map(({ node }) => node.metadata.name).sort();
    const examples: Example[] = [];
    for (const name of names.slice(0, MAX_EXAMPLES))
      examples.push({
        name,
        why: (await findNodeBlocker(this.context, name)) ?? "no budget or pod blocks it, so see Karpenter's log",
      });
    return {
      ...(await this.#findPendingPods()),
      ...(await findUnreadyNodes(this.context, nodes, STUCK_AFTER_CHECKS * checkIntervalMs)),
      blockedNodes: await this.#findBlockedNodes(nodes),
      stuckNodes: toTroubles(stuck.length, examples),
    };
  }

  /** The newest message about each object. */
  async #readEvents(fieldSelector: string): Promise<Example[]> {
    const { guest, clock } = this.context;
    const events: (Example & { at: number })[] = [];
    let seen = 0;
    for await (const { items } of guest.informers.client.pages<RawEvent>(EVENTS, { query: { fieldSelector } })) {
      for (const { involvedObject: { name = '', namespace } = {}, message = '', lastTimestamp = '' } of items)
        events.push({
          name: oneLine(name, 253),
          namespace: namespace && oneLine(namespace, 63),
          why: oneLine(message, 300),
          at: Date.parse(lastTimestamp),
        });
      if ((seen += items.length) >= MAX_EVENTS) break;
    }
    const recent = events.filter(({ at }) => clock.now() - at < EVENT_LIFETIME_MS).sort((a, b) => a.at - b.at);
    return [...new Map(recent.map((each) => [`${each.namespace}/${each.name}`, each])).values()].sort((a, b) =>
      byText(a.name, b.name),
    );
  }

  /** An Event outlasts the wait that it reports, so only the pods count that still have no node. */
  async #findPendingPods(): Promise<Pick<Backlog, 'pendingPods' | 'limited'>> {
    const events = await this.#readEvents('involvedObject.kind=Pod,reason=FailedScheduling,source=karpenter');
    if (!events.length) return {};
    const waiting = new Set<string>();
    for await (const { items } of this.context.guest.informers.client.pages<KubeObject>(PODS, {
      query: { fieldSelector: 'spec.nodeName=' },
    })) {
      for (const { metadata } of items) waiting.add(`${metadata.namespace}/${metadata.name}`);
      if (waiting.size >= MAX_EVENTS) break;
    }
    const pods = events
      .map(({ namespace, name, why }) => ({ name: `${namespace}/${name}`, why }))
      .filter(({ name }) => waiting.has(name));
    const limited = pods.filter(({ why }) => /exceed.* limits?/i.test(why));
    const words = new Set(limited.flatMap(({ why }) => why.split(/[^\w.-]+/)));
    const pools = this.context.guest.pools
      .all()
      .map(({ metadata }) => metadata.name)
      .filter((name) => words.has(name));
    return {
      pendingPods: toTroubles(pods.length, pods),
      limited: limited.length ? { pods: limited.length, pools: pools.sort().slice(0, MAX_LIMITED_POOLS) } : undefined,
    };
  }

  /** Karpenter also reports the nodes that it merely cannot consolidate. Those do not count. */
  async #findBlockedNodes(nodes: readonly ClaimedNode[]): Promise<Troubles | undefined> {
    const due = new Map(
      nodes
        .filter(({ claim }) => claim.drifted && !claim.metadata.deletionTimestamp)
        .filter(({ node }) => node.isKeptByTenant || !node.isUndisruptable)
        .map(({ node }) => [node.metadata.name, node]),
    );
    const events = due.size ? await this.#readEvents('involvedObject.kind=Node,reason=DisruptionBlocked') : [];
    const blocked = events.filter(
      ({ name, why }) => due.has(name) && namesBlocker(why, !!due.get(name)?.isKeptByTenant),
    );
    return toTroubles(blocked.length, blocked);
  }
}
