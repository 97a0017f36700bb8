// Reads what a rollout decides from: the branch, its ledger, and the fleet directory as a build.
import { byText } from '../../../core/base/text.ts';
import { ClusterNames, qualifiedName } from '../../../core/contract/cluster-names.ts';
import { isUnderWay, lastStop, type Build, type Ledger } from '../../../core/contract/ledger.ts';
import { Roster } from '../../../core/contract/roster.ts';
import { clusterDir, type ClusterEntry } from '../../../core/contract/tree.ts';
import type { Repository, Tip } from '../../../clients/git/repository.ts';
import { findRing, resolvePolicy } from '../../../inventory/rollout.ts';
import { completeLedger, readLedger } from '../../builds/ledger-store.ts';
import { newBuild } from '../../builds/record.ts';
import { Shelf } from '../../builds/shelf.ts';
import { sameVersions, type Versions } from '../../builds/versions.ts';
import type { Observe } from '../../observe/observer.ts';
import { RenderedBranch } from '../../plan/branch.ts';
import { fetchRendered, planBootstraps } from '../../plan/changes.ts';
import type { UnitChange } from '../../plan/unit-change.ts';
import type { Job } from '../../publish/job.ts';
import { toBuildSource, type Source } from '../../publish/message.ts';
import type { FleetCluster, Request, RolloutState } from '../model/state.ts';
import { FactStore, type Checker } from './facts.ts';
import { renderSource } from './source.ts';

/** The branch at one commit, and how the fleet directory stands to it. */
export interface BranchState extends Pick<
  RolloutState,
  'ledger' | 'isRestored' | 'newBuild' | 'clusters' | 'refusals'
> {
  readonly tip: Tip;
  /** The changes to bootstraps. */
  readonly otherChanges: readonly UnitChange[];
  /** Whether a run has nothing to give, to watch or to write down. */
  readonly isIdle: boolean;
}

export interface LoaderOptions extends Source {
  /** Without it nothing is rendered, and the fleet directory only says which ring each cluster is in. */
  readonly withSource: boolean;
  readonly checker?: Checker;
  readonly onCluster?: () => void;
}

function listClusters({ fleet, rollout }: Job, departed: readonly ClusterEntry[], ledger: Ledger): FleetCluster[] {
  const wanted = fleet.clusters.map(({ entry }) => entry);
  const movers = new Map(departed.map((entry) => [entry.id, entry]));
  const movedFrom = (entry: ClusterEntry): ClusterEntry | undefined =>
    ledger.clusters[qualifiedName(entry)] ? undefined : movers.get(entry.id);
  const moved = new Set(wanted.map(movedFrom));
  const leaving = departed.filter((entry) => !moved.has(entry));
  const names = new ClusterNames([...wanted, ...leaving]);
  const toCluster = (entry: ClusterEntry): FleetCluster => ({
    key: qualifiedName(entry),
    name: names.of(entry),
    ring: findRing(rollout, entry),
    entry,
  });
  return [
    ...wanted.map((entry) => ({ ...toCluster(entry), movedFrom: movedFrom(entry) })),
    ...leaving.map((entry) => ({ ...toCluster(entry), isLeaving: true })),
  ].sort((a, b) => byText(a.name, b.name));
}

interface Comparison extends Pick<BranchState, 'newBuild' | 'refusals'> {
  readonly differsFromBranch: boolean;
}

/** One run's view of the branch. It remembers what it has rendered and compared, so that a second load is cheap. */
export class BranchLoader {
  readonly shelf: Shelf;
  readonly facts: FactStore;
  #sourceVersions?: Versions;
  #bootstraps?: { readonly of: string; readonly changes: readonly UnitChange[] };

  constructor(
    readonly repository: Repository,
    readonly job: Job,
    private readonly options: LoaderOptions,
  ) {
    this.shelf = new Shelf(repository, job);
    this.facts = new FactStore(this.shelf, options.checker);
  }

  async load(): Promise<BranchState> {
    const { job, shelf, options } = this;
    const tip = await fetchRendered(this.repository, job.branch, job.path);
    const branch = new RenderedBranch(tip.tree, job.path);
    const found = await readLedger(shelf, tip, job.path);
    const ledger = await completeLedger(shelf, tip, job.path, found);
    const departed = await branch.clustersOutside(new Set(job.fleet.clusters.map(({ entry }) => clusterDir(entry))));
    const clusters = listClusters(job, departed, ledger);
    const state = { tip, ledger, isRestored: found.isRestored, clusters };
    if (!options.withSource) return { ...state, refusals: [], otherChanges: [], isIdle: false };
    const { differsFromBranch, ...source } = await this.#compareSource(tip, ledger);
    const otherChanges = await this.#planBootstraps(branch, departed);
    const hasNews = found.isRestored ?? (found.stored && source.newBuild);
    return {
      ...state,
      ...source,
      otherChanges,
      isIdle: !differsFromBranch && !otherChanges.length && !hasNews && !isUnderWay(ledger),
    };
  }

  /** Each selector of a flag has to pick a cluster of the fleet or of the branch. */
  checkSelections({ clusters }: BranchState): void {
    const { selections = {} } = this.job;
    if (Object.values(selections).some((values) => values?.length))
      new Roster(
        clusters.map(({ entry }) => entry),
        'The fleet',
      ).requireAll(selections);
  }

  toState(
    { tip, otherChanges, ...branch }: BranchState,
    request: Request,
    observe: Observe,
  ): Omit<RolloutState, 'facts'> {
    const policy = resolvePolicy(this.job.rollout);
    return {
      ...branch,
      policy,
      request,
      observe,
      hasBranch: !!tip.commit,
      hasOtherChanges: otherChanges.length > 0,
      now: Date.now(),
    };
  }

  async #isSource(last: Build | undefined): Promise<boolean> {
    if (last?.kind !== 'source') return false;
    if (!this.#sourceVersions) return !!last.inputs && last.inputs === this.job.fleet.inputs?.();
    return sameVersions((await this.shelf.open(last.id)).versions, this.#sourceVersions);
  }

  async #compareSource({ tree }: Tip, ledger: Ledger): Promise<Comparison> {
    const last = ledger.builds.at(-1);
    const source = (await this.#isSource(last))
      ? undefined
      : await renderSource(tree, this.job, this.options.onCluster);
    const versions = (this.#sourceVersions = source?.versions ?? (await this.shelf.open(last?.id ?? '')).versions);
    if (!source || (await this.#isSource(last))) {
      const stops = new Map(Object.entries(ledger.clusters).map(([key, entry]) => [key, lastStop(entry).version]));
      const hasBrakes = Object.values(ledger.clusters).some(({ brakes }) => brakes);
      return { refusals: [], differsFromBranch: hasBrakes || !sameVersions(stops, versions) };
    }
    const { build, refusals } = await source.toBuild(this.shelf, ledger);
    const made = {
      ...newBuild(ledger, build, 'source'),
      source: toBuildSource(this.options),
      inputs: this.job.fleet.inputs?.(),
    };
    return { refusals, newBuild: made, differsFromBranch: source.differsFromBranch };
  }

  async #planBootstraps(branch: RenderedBranch, departed: readonly ClusterEntry[]): Promise<readonly UnitChange[]> {
    const of = JSON.stringify([await branch.tree.entry(branch.at('bootstrap')), departed]);
    if (this.#bootstraps?.of !== of)
      this.#bootstraps = { of, changes: await planBootstraps(branch, this.job.fleet, departed) };
    return this.#bootstraps.changes;
  }
}
