// The guard's shell: it reads a snapshot, and writes the difference from what `decide` says. The marks on the Nodes and the
// field `replacement` of the status are all its state, so a kill loses nothing.
import { isoTime, MINUTE_MS, Schedule } from '../../core/base/clock.ts';
import type { ReplacementProgress } from '../../core/contract/replacement.ts';
import { findFreeze, nextOpening } from '../../core/contract/windows.ts';
import { isPinnedForChange } from '../../clients/guest/nodes.ts';
import { PODS, within } from '../../clients/kube/resources.ts';
import { reasonToSkip, type Context } from '../context.ts';
import type { KarpenterHealth } from '../health/karpenter.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { toPodFacts, type Pod } from '../pods.ts';
import { bad, healthy, warning, type Verdict } from '../verdict.ts';
import { newProgress, recoverProgress } from './changes.ts';
import { chooseMarks, decide, type Decision } from './decide.ts';
import { liftAllMarks, setFailedTaint, writeMarks } from './marks.ts';
import { OldNodes } from './old-nodes.ts';
import { finish } from './pace.ts';
import type { NodeFacts, Snapshot } from './snapshot.ts';
import { SnapshotReader } from './read-snapshot.ts';

const NO_CHANGE = finish(newProgress('', {}));

function toCondition({ state, reason, message }: ReplacementProgress): Verdict {
  if (state === 'Regressed' || state === 'Stalled') return bad(reason ?? 'WorkloadRegressed', message);
  if (state === 'Blocked') return warning('ReplacementBlocked', message);
  return healthy(state === 'Finished' ? 'NotReplacing' : state, message);
}

export class ReplacementReconciler implements Reconciler {
  readonly name = 'replacement';
  readonly condition = 'ReplacementHealthy';
  readonly #reader: SnapshotReader;
  readonly #oldNodes: OldNodes;
  /** Events come far more often than pods should be listed. */
  readonly #turns: Schedule;
  /** The generation of Karpenter's Deployment for which all nodes have been pinned. */
  #pinnedForKarpenter?: number;

  constructor(
    private readonly context: Context,
    karpenter: Pick<KarpenterHealth, 'isAtWork'>,
  ) {
    this.#reader = new SnapshotReader(context);
    this.#oldNodes = new OldNodes(context, () => karpenter.isAtWork);
    this.#turns = new Schedule(context.clock, context.checkIntervalMs / 3);
  }

  async reconcile(): Promise<Outcome> {
    const { guest, guard, may, deployments } = this.context;
    if (may('liftMarks') && guest.current && (deployments.karpenter.get()?.podless ?? true))
      await liftAllMarks(guest.nodes);
    const skip = reasonToSkip(this.context, 'pinNodes');
    if (skip) return { verdict: skip };
    if (!guest.served) return { verdict: toCondition(NO_CHANGE) };
    await this.#pinForNewKarpenter();
    await this.#oldNodes.renew();
    return guard.exclusively(() => this.#advance());
  }

  /** The engine delivers Karpenter's Deployment, so that write cannot wait. The nodes are pinned as soon as it shows. */
  async #pinForNewKarpenter(): Promise<void> {
    const { deployments, findings, guard } = this.context;
    const { rolledOut = true, generation, revision } = deployments.karpenter.get() ?? {};
    if (rolledOut || generation === this.#pinnedForKarpenter || revision === findings.facts().revision) return;
    await guard.pinBefore({});
    this.#pinnedForKarpenter = generation;
  }

  async #advance(): Promise<Outcome> {
    const { findings, guest, guard } = this.context;
    const old = await this.#oldNodes.find();
    const before = this.#takeSnapshot(old);
    const isIdle = before.progress.state === 'Finished';
    // Whatever has to be pinned is pinned before any pod is read, so that a hold acts within seconds.
    const watched = guest.nodes.all().filter(({ mark }) => !isIdle && mark?.state === 'watched');
    await this.#writeMarks(chooseMarks(before, new Set(watched.map(({ metadata }) => metadata.name))), before.progress);
    if (isIdle && !before.isFrozen) {
      this.#reader.forget();
      return { verdict: toCondition(before.progress), retryInMs: guard.hasTimes ? MINUTE_MS : undefined };
    }
    const progress = this.#turns.isDue() ? await this.#takeTurn(before, old) : before.progress;
    if (!isIdle) findings.note({ replacement: progress });
    return { verdict: toCondition(progress), retryInMs: Math.max(this.#turns.remainingMs(), 1) };
  }

  async #takeTurn(before: Snapshot, old: ReadonlySet<string>): Promise<ReplacementProgress> {
    await this.#reader.read(before);
    this.#turns.markDone();
    // A node that has drifted meanwhile is neither new nor pinned, and so would count as neither.
    if (before.progress.state === 'Finished' || this.#oldNodes.findUnpinned().length) return before.progress;
    const decision = decide(this.#takeSnapshot(old));
    if (!this.context.may('pinNodes')) return before.progress;
    await this.#writeMarks(decision.marks, decision.progress);
    await this.#remove(decision);
    return decision.progress;
  }

  #takeSnapshot(old: ReadonlySet<string>): Snapshot {
    const { guard, hold, findings } = this.context;
    const { settings } = guard;
    const described = this.#reader.describe(old);
    const progress = this.#loadProgress(described.nodes);
    const isOnHold = !!hold.active();
    const stop = isOnHold
      ? 'The cluster is on hold, so no node is replaced.'
      : this.#findClosure(progress, described.now);
    const isFrozen = !!findFreeze(settings, described.now);
    return { ...described, settings, progress, isStored: findings.isStored('replacement'), stop, isOnHold, isFrozen };
  }

  /** After a kill, or the loss of the status, the Nodes may have marks of a change that the status does not know. */
  #loadProgress(nodes: readonly NodeFacts[]): ReplacementProgress {
    const { guard, guest } = this.context;
    const stored = guard.progress();
    const marks = nodes.flatMap(({ name, isOld }) => {
      const { mark } = guest.nodes.get(name) ?? {};
      return isOld || (!stored && !isPinnedForChange(mark)) ? (mark?.changedAt ?? []) : [];
    });
    const changedAt = marks.toSorted().at(stored ? -1 : 0);
    if (!changedAt || (stored && stored.state !== 'Finished' && changedAt <= stored.changedAt))
      return stored ?? NO_CHANGE;
    const fresh = guard.startProgress(marks.toSorted().at(-1) ?? changedAt);
    return stored ? fresh : recoverProgress({ ...fresh, startedAt: changedAt }, nodes);
  }

  #findClosure({ priority }: ReplacementProgress, now: number): string | undefined {
    const { settings } = this.context.guard;
    const opensAt = priority ? now : nextOpening(settings, now);
    if (opensAt <= now) return undefined;
    const freeze = findFreeze(settings, now);
    const when = Number.isFinite(opensAt) ? `from ${isoTime(opensAt)}` : 'in a window, of which the next year has none';
    return `Nodes are replaced ${when}${freeze ? `, after the freeze "${freeze.reason ?? freeze.from}"` : ''}.`;
  }

  async #writeMarks(states: Decision['marks'], { startedAt }: ReplacementProgress): Promise<void> {
    const { guest, hold } = this.context;
    const changes = guest.nodes.all().map((node) => {
      // A hold also covers a Node whose claim does not name it yet.
      const state = states.get(node.metadata.name) ?? (node.managed && hold.active() ? 'stopped' : undefined);
      if (state === 'watched') return { node, mark: { state, changedAt: startedAt } };
      return { node, mark: state && (state === 'stopped' ? { state } : { ...node.mark, state }) };
    });
    await writeMarks(guest.nodes, changes);
  }

  async #remove({ stillborn, stuck }: Decision): Promise<void> {
    const { guest, may, log } = this.context;
    const { client } = guest.informers;
    if (!may('unblockRollback')) return;
    for (const { metadata } of guest.claims.all().filter(({ node = '' }) => stillborn.includes(node))) {
      await client.delete(guest.claims.resource, metadata);
      log.warn({ claim: metadata.name }, 'deleted a claim of a failed change that never initialized');
    }
    for (const each of stuck) await this.#deletePod(each);
  }

  async #deletePod({ node, pod }: Decision['stuck'][number]): Promise<void> {
    const { guest, log } = this.context;
    const { client } = guest.informers;
    // The pods were listed from a cache, so each is read again.
    const pods = within(pod.workload.namespace, PODS);
    const live = await client.get<Pod>(pods, pod.name);
    if (live?.spec?.nodeName !== node || toPodFacts(live, false)?.state !== 'unready') return;
    // The taint sends the controller's next pod elsewhere.
    if (!guest.nodes.get(node)?.isTainted) await setFailedTaint(client, node, true);
    await client.delete(pods, live.metadata);
    log.warn({ node, pod: pod.name }, 'deleted a pod that a failed change had broken');
  }
}
