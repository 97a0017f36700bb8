// The commit that each step of a rollout makes.
import { SECOND_MS } from '../../core/base/clock.ts';
import { prettyJson, sameJson } from '../../core/base/json.ts';
import { listSome } from '../../core/base/text.ts';
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import { rolloutFile, type RolloutRecord } from '../../core/contract/rollout.ts';
import type { Selectable } from '../../core/contract/selector.ts';
import { clusterDir, type Unit } from '../../core/contract/tree.ts';
import type { Tip } from '../../clients/git/repository.ts';
import type { Edits } from '../../clients/git/snapshot.ts';
import { RenderedBranch, type Planned } from '../plan/branch.ts';
import type { UnitChange } from '../plan/unit-change.ts';
import type { Job } from '../publish/job.ts';
import { changeLists, writeSubject } from '../publish/message.ts';
import { planChanges } from '../plan/changes.ts';
import type { Batch } from './batches.ts';
import type { Survey } from './members.ts';
import type { Step } from './next-step.ts';
import { probeManifests } from './probe-manifests.ts';
import type { Policy } from './rings.ts';
import { describeTrial } from './trials.ts';
import { drainingUnit, withProbe } from './unit-edits.ts';

/** The branch at one commit, and what is left to do from there. */
export interface Position {
  readonly base: Tip;
  /** The record that the branch has, which may be another rollout's. */
  readonly stored?: RolloutRecord;
  readonly survey: Survey;
}

export interface StepCommit {
  readonly subject: string;
  readonly paragraphs: readonly string[];
  /** The changes to clusters and bootstraps that a reviewer should see. */
  readonly changes: readonly UnitChange[];
  readonly edits: Edits;
}

export const asChanges = (planned: readonly Planned[], subject: string): UnitChange[] =>
  planned.map((change) => ({ ...change, subject, pruned: [] }));

export class StepCommits {
  readonly #branch: RenderedBranch;

  constructor(
    private readonly position: Position,
    private readonly job: Job,
    private readonly policy: Policy,
  ) {
    this.#branch = new RenderedBranch(position.base.tree, job.path);
  }

  async of(step: Exclude<Step, { type: 'wait' | 'pause' }>): Promise<StepCommit> {
    switch (step.type) {
      case 'probe':
        return this.#probe(step);
      case 'drain':
        return this.#drain(step, step.record);
      case 'publish':
        return this.#publish(step, step.record);
      case 'halt':
        return this.commit('Halt the rollout', step.record, [], [step.message]);
      case 'finish':
        return this.commit('Finish the rollout', undefined, this.position.survey.changes);
    }
  }

  /** A commit of these changes and this record. It also withdraws a probe that the record no longer has. */
  async commit(
    subject: string,
    record: RolloutRecord | undefined,
    changes: readonly UnitChange[],
    paragraphs = changeLists(changes),
  ): Promise<StepCommit> {
    const { stored } = this.position;
    const edits = new Map([...(await this.#withdrawal(record)), ...changes].flatMap((change) => change.edits));
    if (!sameJson(stored, record)) edits.set(rolloutFile(this.job.path), record && prettyJson(record));
    return { subject, paragraphs, changes, edits: [...edits] };
  }

  async #withdrawal(record?: RolloutRecord): Promise<UnitChange[]> {
    const probe = this.position.stored?.probe;
    // The next probe of the same cluster takes the place of the last by itself.
    if (!probe || sameJson(probe.cluster, record?.probe?.cluster)) return [];
    return this.#rewrite(probe.cluster, probe.name, withProbe);
  }

  async #rewrite(
    cluster: Parameters<typeof clusterDir>[0],
    name: string,
    change: (unit: Unit) => Unit,
  ): Promise<UnitChange[]> {
    const unit = await this.#branch.read(clusterDir(cluster));
    return unit ? asChanges(await this.#branch.write(change(unit)), name) : [];
  }

  async #probe({ member, candidate, id, record }: Extract<Step, { type: 'probe' }>): Promise<StepCommit> {
    const manifests = probeManifests(candidate, id, this.policy.timeoutMs / SECOND_MS);
    const changes = await this.#rewrite(member.entry, member.name, (unit) => withProbe(unit, manifests));
    const trials = candidate.trials.map(({ trial }) => `- ${describeTrial(trial)}`).join('\n');
    return this.commit(`Ring ${member.ring}: probe ${member.name}`, record, changes, [
      `One node each, in turn:\n${trials}`,
    ]);
  }

  async #drain({ ring, members }: Batch, record: RolloutRecord): Promise<StepCommit> {
    const changes: UnitChange[] = [];
    for (const { entry, name } of members) changes.push(...(await this.#rewrite(entry, name, drainingUnit)));
    return this.commit(
      `Ring ${ring}: drain ${listSome(
        members.map(({ name }) => name),
        2,
      )}`,
      record,
      changes,
    );
  }

  async #publish({ ring, members }: Batch, record: RolloutRecord): Promise<StepCommit> {
    const names = new Set(members.map(({ entry }) => qualifiedName(entry)));
    const target = { ...this.job, scope: (cluster: Selectable) => names.has(qualifiedName(cluster)) };
    const changes = await planChanges(this.position.base.tree, this.job.fleet, target);
    const what = changes.length
      ? writeSubject(changes).replace(/^./, (first) => first.toLowerCase())
      : 'check what an earlier rollout changed';
    return this.commit(`Ring ${ring}: ${what}`, record, changes);
  }
}
