// Turns a decision into the edits of one commit: it gives the branch what the new ledger says.
import { sameJson } from '../../../core/base/json.ts';
import type { Manifest } from '../../../core/base/manifest.ts';
import { placeOf, qualifiedName } from '../../../core/contract/cluster-names.ts';
import {
  filesOf,
  lastStop,
  ledgerFile,
  newestBuild,
  type Ledger,
  type LedgerEntry,
} from '../../../core/contract/ledger.ts';
import { ROLLOUT_FILE } from '../../../core/contract/orders.ts';
import { bootstrapDir } from '../../../core/contract/tree.ts';
import type { Edits } from '../../../clients/git/snapshot.ts';
import { applyBrakes, BRAKE_FILES } from '../../builds/brakes.ts';
import { planCluster } from '../../builds/change.ts';
import { ledgerText } from '../../builds/ledger-store.ts';
import { dirOf, readVersion } from '../../builds/versions.ts';
import { RenderedBranch } from '../../plan/branch.ts';
import { planChanges } from '../../plan/changes.ts';
import { probeCandidates } from '../../plan/trials.ts';
import type { UnitChange } from '../../plan/unit-change.ts';
import type { Commit } from '../model/decision.ts';
import type { RolloutState } from '../model/state.ts';
import { describeCommit, type Message } from '../report/commits.ts';
import type { BranchLoader, BranchState } from './load.ts';
import { probeManifests } from './probe-manifests.ts';
import { drainObjects, readAddedObjects, readOrders, writeRolloutFile } from './rollout-file.ts';

export interface StepCommit extends Message {
  readonly ledger: Ledger;
  /** The changes to clusters and bootstraps that a reviewer should see. */
  readonly changes: readonly UnitChange[];
  readonly edits: Edits;
}

const describeFiles = (entry: LedgerEntry): unknown => [lastStop(entry).version, entry.brakes];
const describeOrders = ({ clusters, probe }: Ledger, key: string): unknown => [
  readOrders(clusters[key]),
  probe?.cluster === key && probe.id,
];

export class CommitBuilder {
  readonly #branch: RenderedBranch;

  constructor(
    private readonly loader: BranchLoader,
    private readonly loaded: BranchState,
    private readonly state: Omit<RolloutState, 'facts'>,
    private readonly commit: Commit,
  ) {
    this.#branch = new RenderedBranch(loaded.tip.tree, loader.job.path);
  }

  async build(): Promise<StepCommit> {
    const { commit, loader } = this;
    const before = this.loaded.ledger;
    const changes = await this.#planOthers();
    const orders: Edits[number][] = [];
    const touched: string[] = [];
    for (const [key, entry] of Object.entries(commit.ledger.clusters)) {
      const earlier = before.clusters[key];
      const hasNewFiles = !!earlier && earlier !== entry && !sameJson(describeFiles(earlier), describeFiles(entry));
      const mayHaveOrders = earlier !== entry || [before, commit.ledger].some(({ probe }) => probe?.cluster === key);
      const hasNewOrders = mayHaveOrders && !sameJson(describeOrders(before, key), describeOrders(commit.ledger, key));
      if (hasNewFiles) changes.push(...(await this.#giveFiles(key, entry)));
      else if (hasNewOrders) orders.push(...(await this.#giveOrders(key)));
      if (hasNewFiles || hasNewOrders) touched.push(key);
    }
    const edits = [...changes.flatMap((change) => change.edits), ...orders];
    const ledger = await this.#noteVersions(edits, touched);
    const message = await loader.facts.resolve(this.state, (state) => describeCommit(commit, state));
    return { ...message, ledger, changes, edits: [...edits, [ledgerFile(loader.job.path), ledgerText(ledger)]] };
  }

  /** Clusters that join or leave, and bootstraps. A bootstrap goes with the first batch of its management cluster, which may need it. */
  async #planOthers(): Promise<UnitChange[]> {
    const { events } = this.commit;
    const { fleet, path } = this.loader.job;
    const moving = new Set(
      events.flatMap((event) => (event.type === 'added' || event.type === 'removed' ? event.key : [])),
    );
    if (moving.size)
      return planChanges(this.#branch.tree, fleet, { path, scope: (cluster) => moving.has(qualifiedName(cluster)) });
    const dirs = new Set(
      events.flatMap((event) =>
        event.type === 'given' ? this.#branch.at(bootstrapDir(placeOf(event.key).managementCluster)) : [],
      ),
    );
    const finishes = events.some(({ type }) => type === 'finished');
    return this.loaded.otherChanges.filter(({ dir }) => finishes || dirs.has(dir));
  }

  #open(number: number): Promise<RenderedBranch> {
    return this.loader.shelf.openFiles([...this.commit.ledger.builds, ...this.loaded.ledger.builds], number);
  }

  async #giveFiles(key: string, entry: LedgerEntry): Promise<UnitChange[]> {
    const dir = dirOf(key);
    const build = filesOf(lastStop(entry));
    const unit = await (await this.#open(build)).read(dir);
    if (!unit) throw new Error(`Build ${build} lacks ${key}.`);
    const files = new Map(unit.files);
    const newest = newestBuild(this.commit.ledger)?.number ?? build;
    const brakes = entry.brakes
      ? await this.loader.facts.resolve(this.state, ({ facts }) => facts.change(key, build, newest).brakes)
      : undefined;
    const own = new Map(BRAKE_FILES.map((file) => [file, files.get(`${dir}/${file}`) ?? '']));
    for (const [file, text] of applyBrakes(own, brakes)) files.set(`${dir}/${file}`, text);
    const rolloutFile = files.get(`${dir}/${ROLLOUT_FILE}`);
    if (rolloutFile) files.set(`${dir}/${ROLLOUT_FILE}`, await this.#withOrders(key, rolloutFile));
    const subject = this.loaded.clusters.find((cluster) => cluster.key === key)?.name ?? key;
    return (await this.#branch.write({ ...unit, files })).map((change) => ({ ...change, subject, pruned: [] }));
  }

  async #giveOrders(key: string): Promise<Edits> {
    const path = this.#branch.at(`${dirOf(key)}/${ROLLOUT_FILE}`);
    const text = await this.#branch.tree.text(path);
    return text === undefined ? [] : [[path, await this.#withOrders(key, text)]];
  }

  async #withOrders(key: string, text: string): Promise<string> {
    return writeRolloutFile(text, readOrders(this.commit.ledger.clusters[key]), await this.#objectsFor(key));
  }

  async #objectsFor(key: string): Promise<Manifest[]> {
    const { probe, clusters } = this.commit.ledger;
    const entry = clusters[key] as LedgerEntry;
    const read = (file: string): Promise<string | undefined> =>
      this.#branch.tree.text(this.#branch.at(`${dirOf(key)}/${file}`));
    const isStandalone = (): boolean =>
      this.loaded.clusters.some((each) => each.key === key && each.entry.type === 'standalone');
    if (entry.progress.phase === 'draining' && isStandalone())
      return drainObjects(await read('management/access.yaml'));
    if (probe?.cluster !== key) return [];
    const began = this.commit.events.findLast((event) => event.type === 'probeBegan');
    if (!began) return readAddedObjects(await read(ROLLOUT_FILE));
    const plan = await planCluster(key, await this.#open(filesOf(lastStop(entry))), await this.#open(began.build));
    const candidate = probeCandidates(plan)
      .map(({ setup, trials }) => ({
        setup,
        trials: trials.filter((each) => probe.trials.some(({ digest }) => digest === each.change)),
      }))
      .find(({ trials }) => trials.length);
    return candidate ? probeManifests(candidate, probe.id, this.state.policy.timeoutSeconds) : [];
  }

  /** The next run has to tell our own additions to a cluster's files from a change that somebody else has made. */
  async #noteVersions(edits: Edits, keys: readonly string[]): Promise<Ledger> {
    const clusters = { ...this.commit.ledger.clusters };
    const after = new RenderedBranch(
      keys.length ? await this.#branch.tree.edited(edits) : this.#branch.tree,
      this.#branch.root,
    );
    for (const key of keys) {
      const entry = clusters[key] as LedgerEntry;
      const version = await readVersion(after, key);
      clusters[key] = { ...entry, onBranch: version === lastStop(entry).version ? undefined : version };
    }
    return { ...this.commit.ledger, clusters };
  }
}
