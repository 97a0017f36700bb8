import { Failure } from '../../core/base/errors.ts';
import { parseRollout, rolloutFile } from '../../core/contract/rollout.ts';
import type { ClusterEntry, RenderedFleet } from '../../core/contract/tree.ts';
import type { Repository, Tip } from '../../clients/git/repository.ts';
import type { Edits } from '../../clients/git/snapshot.ts';
import { guardedRemovals, guardNodes, guardRemovals } from '../plan/guards.ts';
import { agentsNotUpgraded } from '../plan/impact/old-agents.ts';
import { changeLists, commitMessage, subjectOf } from './message.ts';
import { fetchRendered, planChanges, type Target, type UnitChange } from '../plan/changes.ts';
import { requireNotOlder, type Provenance } from './provenance.ts';
import { pushDraft, type Draft, type Pushed, type PushOptions } from './push.ts';

export interface PublishOptions extends Target, PushOptions, Provenance {
  readonly allowRemove: readonly string[];
  /** Called with the draining clusters that would lose their Karpenter. It refuses by throwing. */
  readonly checkRemovals?: (clusters: readonly ClusterEntry[]) => Promise<void>;
  /** Refuses a change that replaces or removes nodes. */
  readonly keepNodes?: boolean;
  /** Ends a rollout that is under way, instead of refusing to publish into it. */
  readonly endRollout?: boolean;
  readonly onCluster?: () => void;
  /** Called before a push that would leave these clusters with what may be the agent of 0.1.0. */
  readonly onOldAgents?: (clusters: readonly string[]) => void;
}

export type Published = Pushed<Draft & { readonly changes: readonly UnitChange[] }>;

/** The edits that end a rollout which is under way. A halted one keeps its record, so that the next still gates its batch. */
async function editsToEndRollout({ tree }: Tip, { path, endRollout }: PublishOptions): Promise<Edits> {
  const record = parseRollout(await tree.text(rolloutFile(path)));
  if (!record || (record.halted && !endRollout)) return [];
  if (!endRollout)
    throw new Failure(
      'A rollout is under way on this branch, and publishing would pass by its gates. Run rollout to go on with it, or pass --end-rollout.',
    );
  return [[rolloutFile(path), undefined]];
}

async function planPublication(
  repository: Repository,
  fleet: RenderedFleet,
  options: PublishOptions,
): Promise<Published> {
  const base = await fetchRendered(repository, options.branch, options.path);
  const changes = await planChanges(base.tree, fleet, options, options.onCluster);
  guardRemovals(changes, options.allowRemove);
  if (options.keepNodes) await guardNodes(base.tree, changes);
  if (changes.length) await requireNotOlder(repository, base, options);
  const ending = changes.length || options.endRollout ? await editsToEndRollout(base, options) : [];
  const leaving = guardedRemovals(changes, options.allowRemove);
  if (leaving.length) await options.checkRemovals?.(leaving);
  const oldAgents = await agentsNotUpgraded(base.tree, changes);
  if (oldAgents.length) options.onOldAgents?.(oldAgents);
  const subject = changes.length ? subjectOf(changes) : 'End the rollout';
  return {
    base,
    changes,
    edits: [...changes.flatMap(({ edits }) => edits), ...ending],
    message: commitMessage(subject, changeLists(changes), options.source),
  };
}

/** Commits and pushes what differs. When the branch has moved, it plans again from the new tip. */
export const publish = (repository: Repository, fleet: RenderedFleet, options: PublishOptions): Promise<Published> =>
  pushDraft(repository, options, () => planPublication(repository, fleet, options));
