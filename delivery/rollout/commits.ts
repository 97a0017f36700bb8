// Turns a decision into the edits of one commit.
import { sameJson } from '../../core/base/json.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import { ledgerFile, type Ledger } from '../../core/contract/ledger.ts';
import { ROLLOUT_FILE } from '../../core/contract/orders.ts';
import { clusterDir } from '../../core/contract/tree.ts';
import type { Repository, Tip } from '../../clients/git/repository.ts';
import type { Edits } from '../../clients/git/snapshot.ts';
import { resolvePolicy } from '../../inventory/rollout.ts';
import { RenderedBranch } from '../plan/branch.ts';
import { planChanges, renderedDepth } from '../plan/changes.ts';
import { planNodes } from '../plan/cluster-plan.ts';
import { isCluster, type UnitChange } from '../plan/unit-change.ts';
import type { Job } from '../publish/job.ts';
import { ledgerText } from '../publish/ledger-store.ts';
import { probeManifests } from './probe-manifests.ts';
import { drainObjects, readOrders, writeRolloutFile } from './rollout-file.ts';
import type { Commit, FleetCluster } from './state.ts';
import type { Survey } from './survey.ts';
import { probeCandidates } from './trials.ts';

/** The branch at one commit, and what is left to do from there. */
export interface BranchState {
  readonly tip: Tip;
  readonly ledger: Ledger;
  readonly ledgerIsLost?: boolean;
  readonly survey: Survey;
}

export interface StepCommit extends Pick<Commit, 'subject' | 'paragraphs'> {
  /** The changes to clusters and bootstraps that a reviewer should see. */
  readonly changes: readonly UnitChange[];
  readonly edits: Edits;
}

export class CommitBuilder {
  readonly #branch: RenderedBranch;

  constructor(
    private readonly repository: Repository,
    private readonly job: Job,
    private readonly state: BranchState,
  ) {
    this.#branch = new RenderedBranch(state.tip.tree, job.path);
  }

  async build(commit: Commit): Promise<StepCommit> {
    const having = (wanted: string): FleetCluster[] =>
      commit.actions.flatMap(({ type, cluster }) => (type === wanted ? cluster : []));
    const changes = [
      ...(commit.finishes ? this.state.survey.otherChanges : []),
      ...(await this.#publish(having('publish'))),
      ...(await this.#restore(having('restore'))),
    ];
    const edits = new Map(changes.flatMap((change) => change.edits));
    for (const cluster of this.state.survey.clusters) await this.#writeRolloutFile(cluster, commit, edits);
    edits.set(ledgerFile(this.job.path), ledgerText(commit.ledger));
    return { subject: commit.subject, paragraphs: commit.paragraphs, changes, edits: [...edits] };
  }

  /** A bootstrap depends on which clusters there are, so it is planned anew if that changes. */
  async #publish(clusters: readonly FleetCluster[]): Promise<readonly UnitChange[]> {
    const { survey, tip } = this.state;
    const isPlain =
      clusters.every(({ pending }) => pending?.action === 'changed') && survey.otherChanges.every(isCluster);
    if (isPlain || !clusters.length) return clusters.flatMap(({ key }) => survey.changes.get(key) ?? []);
    const keys = new Set(clusters.map(({ key }) => key));
    return planChanges(tip.tree, this.job.fleet, {
      path: this.job.path,
      scope: (cluster) => keys.has(qualifiedName(cluster)),
    });
  }

  async #restore(clusters: readonly FleetCluster[]): Promise<UnitChange[]> {
    const { tip, ledger } = this.state;
    const changes: UnitChange[] = [];
    for (const { key, name, entry } of clusters) {
      const tree = await this.repository.ancestor(
        ledger.clusters[key]?.tried?.base ?? '',
        tip.commit ?? '',
        renderedDepth(this.job.path),
      );
      const unit = await new RenderedBranch(tree, this.job.path).read(clusterDir(entry));
      if (!unit) continue;
      for (const change of await this.#branch.write(unit)) changes.push({ ...change, subject: name, pruned: [] });
    }
    return changes;
  }

  async #writeRolloutFile(
    cluster: FleetCluster,
    { ledger, actions, finishes }: Commit,
    edits: Map<string, string | undefined>,
  ): Promise<void> {
    const { key, entry } = cluster;
    const contentIn = (its: Ledger): unknown => [readOrders(its, key), its.probe?.cluster === key && its.probe.id];
    const path = this.#branch.at(`${clusterDir(entry)}/${ROLLOUT_FILE}`);
    const isTouched = actions.some((action) => action.cluster.key === key) || (finishes && edits.has(path));
    if (!isTouched && sameJson(contentIn(this.state.ledger), contentIn(ledger))) return;
    const text = edits.has(path) ? edits.get(path) : await this.state.tip.tree.text(path);
    if (text !== undefined)
      edits.set(path, writeRolloutFile(text, readOrders(ledger, key), await this.#objectsFor(cluster, ledger)));
  }

  async #objectsFor({ key, entry }: FleetCluster, { probe, clusters }: Ledger): Promise<Manifest[]> {
    const { tip, survey } = this.state;
    if (clusters[key]?.phase === 'draining' && entry.type === 'standalone')
      return drainObjects(await tip.tree.text(this.#branch.at(`${clusterDir(entry)}/management/access.yaml`)));
    const change = survey.changes.get(key);
    if (probe?.cluster !== key || !change) return [];
    const candidates = (await planNodes(tip.tree, [change]))
      .flatMap(probeCandidates)
      .map(({ setup, trials }) => ({
        setup,
        trials: trials.filter((each) => probe.trials.some(({ digest }) => digest === each.change)),
      }));
    const candidate = candidates.find(({ trials }) => trials.length);
    return candidate ? probeManifests(candidate, probe.id, resolvePolicy(this.job.rollout).timeoutSeconds) : [];
  }
}
