// Guarded replacement: lets held nodes go at the pace that the workloads on their successors allow, and carries out a hold.
// The marks on the Nodes and the field `replacement` of the status are all its state, so a kill loses nothing.
import type { Mark } from '../../clients/guest/nodes.ts';
import { isoTime } from '../../core/base/clock.ts';
import type { ReplacementProgress } from '../../core/contract/replacement.ts';
import { getRevision } from '../../core/contract/revision.ts';
import { findFreeze, nextOpening } from '../../core/contract/windows.ts';
import { retiringSince } from '../bundle/retirement.ts';
import { reasonToSkip, type Context } from '../context.ts';
import type { KarpenterHealth } from '../health/karpenter.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { bad, good, type Verdict } from '../verdict.ts';
import type { ClaimedNode } from './guard.ts';
import { liftAllMarks, writeMarks } from './marks.ts';
import { isHeldForChange, OldNodes } from './old-nodes.ts';
import { addToBaseline, decidePace, hasUnprovedChange, isSince, newProgress } from './pace.ts';
import { PodSurvey } from './survey.ts';
import { Waves } from './waves.ts';

/** How many empty nodes are free to go at a time. Each is looked at again in every turn. */
const MAX_EMPTY = 20;

const IDLE = good('NotReplacing', 'No node is being replaced.');

function judge({ state, message }: ReplacementProgress): Verdict {
  if (state === 'Regressed')
    return bad(
      'WorkloadRegressed',
      message,
      'Roll the change back: rollout does that by itself. If the workload recovers, the replacement goes on.',
    );
  if (state === 'Blocked')
    return good(
      'ReplacementBlocked',
      message,
      "Have the pod's or the budget's owner lift that. The node then goes by itself.",
    );
  return state === 'Finished' ? IDLE : good(state, message);
}

const getNodeName = ({ node }: ClaimedNode): string => node.metadata.name;

/** The current nodes that have been launched since the replacement began, the newest first. */
const findSuccessors = ({ startedAt }: ReplacementProgress, all: readonly ClaimedNode[]): ClaimedNode[] =>
  all
    .filter(({ claim }) => !claim.drifted && isSince(claim.since, startedAt))
    .sort((a, b) => b.claim.since - a.claim.since);

export class ReplacementReconciler implements Reconciler {
  readonly name = 'replacement';
  readonly condition = 'ReplacementHealthy';
  readonly #survey: PodSurvey;
  readonly #waves: Waves;
  readonly #oldNodes: OldNodes;
  /** The held nodes that were empty when they were last looked at, and the change that this was for. */
  #empty = { changedAt: '', names: new Set<string>() };
  /** The generation of Karpenter's Deployment for which all nodes have been held. */
  #heldForKarpenter?: number;

  constructor(
    private readonly context: Context,
    karpenter: Pick<KarpenterHealth, 'isAtWork'>,
  ) {
    this.#survey = new PodSurvey(context);
    this.#waves = new Waves(context, this.#survey);
    this.#oldNodes = new OldNodes(context, () => karpenter.isAtWork);
  }

  async reconcile(): Promise<Outcome> {
    const { guest, guard, may } = this.context;
    if (may('liftHolds') && guest.current && this.#hasKarpenterStopped()) await liftAllMarks(guest.nodes);
    const skip = reasonToSkip(this.context, 'holdNodes');
    if (skip) return { verdict: skip };
    if (!guest.served) return { verdict: IDLE };
    await this.#holdForNewKarpenter();
    return guard.exclusively(() => this.#advance());
  }

  #hasKarpenterStopped(): boolean {
    return this.context.deployments.karpenter.get()?.podless ?? true;
  }

  /** The engine delivers Karpenter's Deployment, so that write cannot wait. The nodes are held as soon as it shows. */
  async #holdForNewKarpenter(): Promise<void> {
    const { deployments, findings, guard } = this.context;
    const { rolledOut = true, generation, revision } = deployments.karpenter.get() ?? {};
    if (rolledOut || generation === this.#heldForKarpenter || revision === findings.facts().revision) return;
    await guard.holdBefore({});
    this.#heldForKarpenter = generation;
  }

  async #advance(): Promise<Outcome> {
    const { guard, guest, findings, mode } = this.context;
    if (guard.isOn) await this.#holdUnheld();
    // One view serves the whole pass. A node that drifted between two views would count as neither new nor old.
    const all = guard.isOn ? guard.claimedNodes() : [];
    const held = all.filter(isHeldForChange);
    await this.#oldNodes.restampReturned(held);
    const current = new Set(this.#oldNodes.findCurrent(held));
    const old = held.filter((each) => !current.has(each));
    const before = this.#loadProgress(old);
    // Whatever has to be held is held before any pod is read, so that a hold acts within seconds.
    await this.#writeMarks(old, before);
    if (!before || before.state === 'Finished')
      return { verdict: IDLE, retryInMs: held.length ? this.#survey.nextTurnInMs : undefined };
    const progress = this.#survey.takeTurn() ? await this.#look(before, old, all) : before;
    findings.note({ replacement: progress });
    if (progress !== before && mode() !== 'waiting' && guest.served) await this.#writeMarks(old, progress);
    return { verdict: judge(progress), retryInMs: this.#survey.nextTurnInMs };
  }

  async #holdUnheld(): Promise<void> {
    const { guard, guest, findings } = this.context;
    const { replacement } = findings.facts();
    const unheld = this.#oldNodes.findUnheld(guard.claimedNodes(), replacement);
    if (!unheld.length) return;
    const { changedAt } = replacement && replacement.state !== 'Finished' ? replacement : guard.beginChange();
    await writeMarks(
      guest.nodes,
      unheld.map((each) => ({ node: each.node, mark: guard.markFor(each, changedAt) })),
    );
  }

  /** After a kill, the nodes may have been held for a change that the status does not know yet. */
  #loadProgress(old: readonly ClaimedNode[]): ReplacementProgress | undefined {
    const { findings, configMap, orders } = this.context;
    const { replacement: stored, release } = findings.facts();
    const revision = getRevision(configMap.get());
    const ordered = orders.getPriority(revision);
    const changedAt = old.reduce(
      (latest, { node }) => (node.mark?.changedAt && node.mark.changedAt > latest ? node.mark.changedAt : latest),
      '',
    );
    const isUnknown = old.length > 0 && (!stored || stored.state === 'Finished' || changedAt > stored.changedAt);
    if (isUnknown) return newProgress(changedAt, { revision, priority: ordered, earlier: stored, release });
    return stored && ordered && !stored.priority ? { ...stored, priority: ordered } : stored;
  }

  /** Why no node may go now, if a hold or a window says so. */
  #findStop({ priority }: ReplacementProgress): string | undefined {
    const { guard, clock, hold } = this.context;
    if (hold.active()) return 'The cluster is on hold, so no node is replaced.';
    const opensAt = priority ? 0 : nextOpening(guard.settings, clock.now());
    if (opensAt <= clock.now()) return undefined;
    const freeze = findFreeze(guard.settings, clock.now());
    const when = Number.isFinite(opensAt) ? `from ${isoTime(opensAt)}` : 'in a window, of which the next year has none';
    return `Nodes are replaced ${when}${freeze ? `, after the freeze "${freeze.reason ?? freeze.from}"` : ''}.`;
  }

  /** One turn of reading pods, and what follows from it. */
  async #look(
    before: ReplacementProgress,
    old: readonly ClaimedNode[],
    all: readonly ClaimedNode[],
  ): Promise<ReplacementProgress> {
    const { guard, clock } = this.context;
    const stop = this.#findStop(before);
    if (!guard.settings.guard) return decideUnguarded(before, old.length, stop);
    const drifted = old.filter(({ claim }) => claim.drifted && !claim.metadata.deletionTimestamp);
    if (before.priority === 'rollback' && !stop)
      await this.#waves.unblockFailed(drifted.filter(({ claim }) => hasUnprovedChange(claim.since, before)));
    const scanned = await this.#scan(before, drifted);
    const successors = findSuccessors(scanned, all);
    const evidence = await this.#survey.gather(scanned, successors.map(getNodeName));
    const working = successors.filter(
      (each) => !isHeldForChange(each) && evidence.workingNodes.includes(getNodeName(each)),
    );
    const isInWave = (progress: ReplacementProgress) => (each: ClaimedNode) =>
      progress.wave.some(({ node }) => node === getNodeName(each));
    // While pods are on the move, their own budgets block other nodes for a while.
    const isCalm = !evidence.starting && !old.some(({ claim }) => claim.metadata.deletionTimestamp);
    const checked = isCalm ? await this.#waves.dropBlocked(scanned, old.filter(isInWave(scanned))) : scanned;
    const { progress, wantsWave } = decidePace(checked, {
      oldNodes: old.length,
      leaving: old.filter(isInWave(checked)).map(getNodeName),
      evidence,
      hasWorkingSuccessor: (pool) => working.some((each) => this.#standsIn(each, pool)),
      stop,
      settleSeconds: guard.settings.settleSeconds,
      now: clock.now(),
    });
    return wantsWave && drifted.length ? this.#waves.choose(progress, drifted) : progress;
  }

  /** The pods of a retiring pool move to any other. */
  #standsIn({ claim }: ClaimedNode, pool: string): boolean {
    const own = this.context.guest.pools.get(pool);
    return claim.pool === pool || !own || retiringSince(own) !== undefined;
  }

  /** Looks at the next few old nodes, to learn which workloads run well on them, and which nodes are empty. */
  async #scan(progress: ReplacementProgress, drifted: readonly ClaimedNode[]): Promise<ReplacementProgress> {
    const { changedAt } = progress;
    const wasEmpty =
      this.#empty.changedAt === changedAt ? drifted.filter((each) => this.#empty.names.has(getNodeName(each))) : [];
    const workloads: string[] = [];
    const names = new Set<string>();
    for (const each of new Set([...wasEmpty, ...this.#survey.pickInTurn(drifted)])) {
      const contents = await this.#survey.inspect(each, progress);
      workloads.push(...contents.workloads);
      if (contents.isEmpty && names.size < MAX_EMPTY) names.add(getNodeName(each));
    }
    this.#empty = { changedAt, names };
    return { ...progress, baseline: addToBaseline(progress, [], workloads) };
  }

  async #writeMarks(old: readonly ClaimedNode[], progress?: ReplacementProgress): Promise<void> {
    const { guest, hold } = this.context;
    const chooseState = this.#chooseStates(progress);
    const marks = new Map(
      old.map(({ node, claim }) => [
        getNodeName({ node, claim }),
        { ...(guest.nodes.get(node.metadata.name)?.mark as Mark), state: chooseState(node.metadata.name) },
      ]),
    );
    const otherwise: Mark | undefined = hold.active() ? { state: 'stopped' } : undefined;
    const nodes = guest.nodes.all().filter(({ managed, mark }) => mark ?? (managed && otherwise));
    await writeMarks(
      guest.nodes,
      nodes.map((node) => ({ node, mark: marks.get(node.metadata.name) ?? otherwise })),
    );
  }

  #chooseStates(progress?: ReplacementProgress): (node: string) => Mark['state'] {
    const { findings, guard, hold } = this.context;
    if (!progress || progress.state === 'Regressed' || hold.active()) return () => 'held';
    const isOpen = !this.#findStop(progress);
    if (!guard.settings.guard) return () => (isOpen ? 'released' : 'held');
    // A node goes only once the status has its workloads, which a later agent could no longer learn from it.
    const stored = findings.storedFacts().replacement;
    const isStored = (name: string): boolean =>
      stored?.changedAt === progress.changedAt && stored.wave.some(({ node }) => node === name);
    const isReleased = (name: string): boolean =>
      isOpen && isStored(name) && progress.wave.some(({ node }) => node === name);
    // The pods of the first node must not land on an empty one that is free to go.
    const emptyMayGo = this.#empty.changedAt === progress.changedAt && (!!progress.proved || !progress.wave.length);
    return (name) => {
      if (isReleased(name)) return 'released';
      return emptyMayGo && this.#empty.names.has(name) ? 'empty' : 'held';
    };
  }
}

/** With `guard: false`, nodes are held only outside their windows. */
function decideUnguarded(progress: ReplacementProgress, oldNodes: number, stop?: string): ReplacementProgress {
  if (!oldNodes) return { ...progress, state: 'Finished', message: IDLE.message };
  return {
    ...progress,
    proved: !stop,
    state: stop ? 'Waiting' : 'Replacing',
    message: stop ?? "The nodes are replaced within their pools' budgets.",
  };
}
