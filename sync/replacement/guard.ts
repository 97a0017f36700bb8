// Pins nodes before the agent makes a write that drifts them. `reconciler.ts` then lets them go, a few at a time.
import { Mutex } from 'es-toolkit';
import { isoTime, MINUTE_MS, type Clock } from '../../core/base/clock.ts';
import type { JsonObject } from '../../core/base/json.ts';
import type { AgentConfig } from '../../core/contract/config.ts';
import type { ReplacementProgress } from '../../core/contract/replacement.ts';
import { getRevision } from '../../core/contract/revision.ts';
import { upgradeProgress } from '../../core/contract/stored/replacement.ts';
import { DEFAULT_REPLACEMENT, type Replacement } from '../../core/contract/windows.ts';
import { HASH } from '../../core/karpenter/names.ts';
import { isPinnedForChange, type GuestNode, type Mark } from '../../clients/guest/nodes.ts';
import type { Claim } from '../../clients/guest/objects.ts';
import type { Informer } from '../../clients/kube/informer.ts';
import { fingerprintWithoutToken, recordedHashes } from '../classes/decide.ts';
import type { ConfigObject } from '../config-map.ts';
import type { GuestCache } from '../guest-cache.ts';
import type { Write } from '../mode/modes.ts';
import type { RolloutOrders } from '../orders.ts';
import type { Findings } from '../status/findings.ts';
import { writeMarks } from './marks.ts';
import { newProgress } from './changes.ts';

interface GuardContext {
  readonly guest: GuestCache;
  readonly findings: Findings;
  readonly orders: RolloutOrders;
  readonly clock: Clock;
  readonly configMap: Informer<ConfigObject>;
  readonly config: () => AgentConfig;
  readonly may: (write: Write) => boolean;
}

export interface ClaimedNode {
  readonly claim: Claim;
  readonly node: GuestNode;
}

/** The nodes that a write will drift. Without a class or a pool, all. */
export interface Drifting {
  readonly nodeClass?: string;
  readonly pool?: string;
  readonly launchedBefore?: number;
  /** The class's spec after the write. */
  readonly spec?: JsonObject;
}

export class NodeGuard {
  /** A decision to let nodes go must not cross with the pinning of others. */
  readonly #mutex = new Mutex();
  /** When nodes were last pinned for a write. Karpenter needs a moment after it to mark them as drifted. */
  pinnedAt = 0;

  constructor(private readonly context: GuardContext) {}

  get settings(): Replacement {
    return this.context.config().replacement ?? DEFAULT_REPLACEMENT;
  }

  get hasTimes(): boolean {
    const { windows = [], freezes = [], notBefore } = this.settings;
    return windows.length + freezes.length > 0 || !!notBefore;
  }

  /** Windows, freezes and `notBefore` need the pins too. */
  get isOn(): boolean {
    return this.settings.guard || this.hasTimes;
  }

  async exclusively<T>(work: () => Promise<T>): Promise<T> {
    await this.#mutex.acquire();
    try {
      return await work();
    } finally {
      this.#mutex.release();
    }
  }

  claimedNodes({ nodeClass, pool, launchedBefore = Infinity }: Drifting = {}): ClaimedNode[] {
    const { claims, nodes } = this.context.guest;
    return claims.all().flatMap((claim) => {
      const node = claim.ofProbe ? undefined : nodes.get(claim.node ?? '');
      const isMeant = claim.nodeClass === (nodeClass ?? claim.nodeClass) && claim.pool === (pool ?? claim.pool);
      return node && isMeant && !(claim.since >= launchedBefore) ? [{ claim, node }] : [];
    });
  }

  /** Whether a write has any nodes to pin first. */
  concerns(drifting: Drifting): boolean {
    return this.isOn && this.context.may('pinNodes') && this.claimedNodes(drifting).length > 0;
  }

  /** If a node cannot be pinned this throws, and the write is not made. */
  async pinBefore(drifting: Drifting): Promise<void> {
    const { guest, clock } = this.context;
    if (!this.concerns(drifting)) return;
    await this.exclusively(async () => {
      const own = this.claimedNodes(drifting);
      const { changedAt } = this.beginChange(this.#goesBack(drifting, own));
      // Nodes that were let go for an earlier change would now get this one.
      const released = this.claimedNodes().filter(
        ({ node }) => node.mark?.state === 'released' || node.mark?.state === 'empty',
      );
      const nodes = new Map([...released, ...own].map((each) => [each.node, this.markFor(each, changedAt)]));
      await writeMarks(
        guest.nodes,
        [...nodes].map(([node, mark]) => ({ node, mark })),
      );
      this.pinnedAt = clock.now();
    });
  }

  /** The stored progress. An order of the rollout's may come after the change that it is meant for has begun. */
  progress(): ReplacementProgress | undefined {
    const { findings, configMap, orders } = this.context;
    const { replacement: stored } = findings.facts();
    const ordered = stored?.ignoresOrder ? undefined : orders.getPriority(getRevision(configMap.get()));
    return stored && { ...upgradeProgress(stored), priority: stored.priority ?? ordered };
  }

  /** An order stays on the branch after its revision is applied. It is not meant for what HyperShift or AWS change later. */
  startProgress(changedAt: string, goesBack = false): ReplacementProgress {
    const { findings, configMap, orders, clock } = this.context;
    const { release: fromRelease, revision: applied, revisionAppliedAt = '' } = findings.facts();
    const earlier = this.progress();
    const revision = getRevision(configMap.get());
    const isFromGit = applied !== revision;
    const ordered = orders.getPriority(revision);
    const isLater = earlier?.revision === revision || clock.now() - Date.parse(revisionAppliedAt) > MINUTE_MS;
    const ignoresOrder = !!ordered && !isFromGit && isLater;
    const priority = ignoresOrder ? undefined : ordered;
    return newProgress(
      changedAt,
      { revision, fromRelease, isFromGit, ignoresOrder, priority: goesBack ? 'rollback' : priority },
      earlier,
    );
  }

  /** The writes that bring one revision are one change, until its first node has been let go. */
  beginChange(goesBack = false): ReplacementProgress {
    const { findings, configMap, clock } = this.context;
    const earlier = this.progress();
    const revision = getRevision(configMap.get());
    const isUntouched = earlier && earlier.revision === revision && earlier.state !== 'Finished' && !earlier.hasBegun;
    if (isUntouched && !goesBack && findings.facts().revision !== revision) return earlier;
    const replacement = this.startProgress(isoTime(clock.now()), goesBack);
    findings.note({ replacement });
    return replacement;
  }

  /** The mark keeps what the node's class was when the node was last current. If the class returns to that, the node stays. */
  markFor({ claim, node }: ClaimedNode, changedAt: string): Mark {
    if (isPinnedForChange(node.mark)) return { ...node.mark, state: 'held', changedAt };
    const nodeClass = this.context.guest.classes.get(claim.nodeClass ?? '');
    const hashes = nodeClass ? [nodeClass.metadata.annotations?.[HASH], ...recordedHashes(nodeClass)] : [];
    const isCurrent = !!claim.hash && hashes.includes(claim.hash);
    return { state: 'held', changedAt, spec: isCurrent ? fingerprintWithoutToken(nodeClass?.spec) : undefined };
  }

  #goesBack({ nodeClass = '', spec }: Drifting, own: readonly ClaimedNode[]): boolean {
    const next = spec && fingerprintWithoutToken(spec);
    const present = fingerprintWithoutToken(this.context.guest.classes.get(nodeClass)?.spec);
    return !!next && next !== present && own.some(({ node }) => node.mark?.spec === next);
  }
}
