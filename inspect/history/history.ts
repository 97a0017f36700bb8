// What has reached some clusters, read from the rendered branch alone.
import { isoTime, SECOND_MS } from '../../core/base/clock.ts';
import { listSome, oneLine } from '../../core/base/text.ts';
import { lastStop, LEDGER_FORMAT, ledgerFile } from '../../core/contract/ledger.ts';
import { parseLedger } from '../../core/contract/stored/ledger.ts';
import type { PastCommit, Repository } from '../../clients/git/repository.ts';
import type { Snapshot } from '../../clients/git/snapshot.ts';
import { readTrailer } from '../../clients/git/trailers.ts';
import { RenderedBranch } from '../../delivery/plan/branch.ts';
import { planNodes, type ClusterPlan } from '../../delivery/plan/cluster-plan.ts';
import { FieldFinder } from '../../delivery/plan/fields.ts';
import type { ChangeAction } from '../../delivery/plan/report.ts';
import { readSourceQuote, SOURCE_TRAILER } from '../../delivery/publish/message.ts';
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import type { Selector } from '../../core/contract/selector.ts';
import { clusterDir, type ClusterEntry } from '../../core/contract/tree.ts';

export interface HistoryEvent {
  readonly at: string;
  /** MANAGEMENT/NAMESPACE/NAME */
  readonly cluster: string;
  readonly action: ChangeAction;
  readonly commit: string;
  /** Absent if it came without the ledger, as by a pull request of `publish`. */
  readonly build?: number;
  readonly source?: { readonly commit: string; readonly subject?: string; readonly author?: string };
  /** The first few fields, each with its old and new value. */
  readonly changes: readonly string[];
  /** What it did to the nodes of the fleet's pools. */
  readonly nodes: string;
  /** `published` is for a change that went through no gate, and `rollback` for the way back from one that failed. */
  outcome: 'published' | 'rollback' | 'under way' | 'passed' | 'failed' | 'rolled back' | 'superseded';
}

const toLedgerKey = (dir: string): string => dir.slice('clusters/'.length);

function describeFates({ pools, causes }: ClusterPlan): string {
  const affected = pools.filter(({ fate }) => fate !== 'kept').map(({ name, fate }) => `${name} ${fate}`);
  return listSome(affected) || (causes.length ? "only tenants' affected" : 'kept');
}

class Reader {
  readonly events: HistoryEvent[] = [];
  /** By cluster: its last event, for as long as a rollout may still say how that ends. */
  readonly #open = new Map<string, { event: HistoryEvent; revision?: string }>();

  constructor(
    private readonly path: string,
    private readonly picks: (key: string) => boolean,
  ) {}

  async read(before: Snapshot, commit: PastCommit): Promise<void> {
    const ledger = toProgress(parseLedger(await commit.tree.text(ledgerFile(this.path))));
    const plans = await planNodes(before, await this.#findChanges(before, commit.tree));
    this.#settle(ledger);
    const fields = new FieldFinder();
    const source = readTrailer(commit.message, SOURCE_TRAILER);
    for (const plan of plans) {
      const { subject: cluster, action, revisions } = plan.change;
      const earlier = this.#open.get(cluster)?.event;
      if (earlier?.outcome === 'under way') earlier.outcome = 'superseded';
      const event: HistoryEvent = {
        at: isoTime(commit.time * SECOND_MS),
        cluster,
        action,
        commit: commit.oid,
        build: ledger(cluster, revisions?.after).build,
        source: source ? { commit: oneLine(source, 64), ...readSourceQuote(commit.message) } : undefined,
        changes: (await fields.describe(before, plan)).lines,
        nodes: describeFates(plan),
        outcome: ledger(cluster, revisions?.after).outcome ?? 'published',
      };
      this.events.push(event);
      this.#open.set(cluster, { event, revision: revisions?.after });
    }
  }

  /** A probe, an order and a new index leave the revision as it is, and are no change of a cluster. */
  async #findChanges(before: Snapshot, after: Snapshot): Promise<ClusterPlan['change'][]> {
    const old = new RenderedBranch(before, this.path);
    const now = new RenderedBranch(after, this.path);
    const changes = [];
    for (const dir of new Set([...(await now.dirs('clusters', 3)), ...(await old.dirs('clusters', 3))])) {
      if (
        !this.picks(toLedgerKey(dir)) ||
        (await before.entry(old.at(dir)))?.oid === (await after.entry(now.at(dir)))?.oid
      )
        continue;
      const unit = await now.read(dir);
      changes.push(
        ...(unit ? await old.write(unit) : await old.remove(dir)).map((change) => ({
          ...change,
          subject: toLedgerKey(dir),
          pruned: [],
        })),
      );
    }
    return changes.filter(({ revisions }) => revisions?.before !== revisions?.after);
  }

  #settle(ledger: ReadProgress): void {
    for (const [key, { event, revision }] of this.#open) {
      const { outcome, isReturning } = ledger(key, revision);
      if (!['under way', 'passed', 'failed'].includes(event.outcome)) continue;
      if (isReturning) event.outcome = 'rolled back';
      else if (outcome && outcome !== 'under way') event.outcome = outcome === 'published' ? 'passed' : outcome;
    }
  }
}

/** What a ledger says of a cluster's change to a revision. Without an outcome, the cluster has another by now. */
type ReadProgress = (
  key: string,
  revision?: string,
) => { build?: number; outcome?: HistoryEvent['outcome']; isReturning?: boolean };

/** By phase, in either format of the ledger. Any other is under way. */
const OUTCOMES: Record<string, HistoryEvent['outcome']> = {
  settled: 'published',
  published: 'published',
  passed: 'passed',
  failed: 'failed',
  returning: 'rollback',
};

const toProgress =
  (ledger: ReturnType<typeof parseLedger>): ReadProgress =>
  (key, revision) => {
    const { phase = 'settled', ...own } = readEntry(ledger, key);
    const isOwn = own.revision === revision;
    return {
      build: isOwn ? own.build : undefined,
      outcome: isOwn ? (OUTCOMES[phase] ?? 'under way') : undefined,
      isReturning: phase === 'returning',
    };
  };

function readEntry(
  ledger: ReturnType<typeof parseLedger>,
  key: string,
): { phase?: string; revision?: string; build?: number } {
  if (ledger?.format !== LEDGER_FORMAT)
    return { phase: ledger?.clusters[key]?.phase, revision: ledger?.clusters[key]?.tried?.revision };
  const entry = ledger.clusters[key];
  return entry ? { ...lastStop(entry), phase: entry.progress.phase } : {};
}

export interface HistoryOptions {
  readonly branch: string;
  /** `gitops.path` */
  readonly path: string;
  /** How many commits to read. */
  readonly limit: number;
  /** Given the keys of all clusters that the branch has had, says which to follow. */
  readonly choose: (entries: readonly ClusterEntry[]) => Selector;
}

/** The newest first. */
export async function readHistory(
  repository: Repository,
  { branch, path, limit, choose }: HistoryOptions,
): Promise<HistoryEvent[]> {
  const { commits, before } = await repository.log(branch, limit);
  const known = new Map<string, ClusterEntry>();
  for (const { tree } of commits)
    for (const entry of await new RenderedBranch(tree, path).clustersOutside(new Set(known.keys())))
      known.set(clusterDir(entry), entry);
  const entries = [...known.values()];
  const chosen = entries.filter(choose(entries)).map(qualifiedName);
  const reader = new Reader(path, (key) => chosen.includes(key));
  let previous = before;
  for (const commit of commits.toReversed()) {
    await reader.read(previous, commit);
    previous = commit.tree;
  }
  return reader.events.reverse();
}
