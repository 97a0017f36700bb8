import { Failure } from '../../core/base/errors.ts';
import type { StringMap } from '../../core/base/json.ts';
import { parseRollout, rolloutFile } from '../../core/contract/rollout.ts';
import type { Selector } from '../../core/contract/selector.ts';
import type { RenderedFleet } from '../../core/contract/tree.ts';
import type { Repository, Tip } from '../../clients/git/repository.ts';
import type { Edits } from '../../clients/git/snapshot.ts';
import {
  findNodeRemovals,
  guardedRemovals,
  guardRemovals,
  refuseUnlessKept,
  refuseWithoutConsent,
} from '../plan/guards.ts';
import { planNodes } from '../plan/cluster-plan.ts';
import { summarizeImpacts } from '../plan/impacts.ts';
import { findRefusals } from '../plan/refusals.ts';
import type { Report } from '../plan/report.ts';
import type { UnitChange } from '../plan/unit-change.ts';
import { changeLists, commitMessage, writeSubject } from './message.ts';
import { fetchRendered, planChanges, type Target } from '../plan/changes.ts';
import { requireNotOlder, type Provenance } from './provenance.ts';
import { pushDraft, type Draft, type Pushed, type PushOptions } from './push.ts';

export interface PublishOptions extends Target, PushOptions, Provenance {
  readonly allowRemove: readonly string[];
  /** The clusters whose nodes may be removed. */
  readonly consent: Selector;
  /** Unless false, a cluster is removed only once its management cluster shows it as drained or detached. */
  readonly requireDrained?: boolean;
  /** How to reach the management clusters for that. */
  readonly contexts?: StringMap;
  readonly kubeconfig?: string;
  readonly context?: string;
  /** Refuses a change that replaces or removes nodes. */
  readonly keepNodes?: boolean;
  /** Ends a rollout that is under way, instead of refusing to publish into it. */
  readonly endRollout?: boolean;
  readonly onCluster?: () => void;
}

export type Published = Pushed<Draft & Pick<Report, 'nodeImpacts'> & { readonly changes: readonly UnitChange[] }>;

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

/** The Kubernetes client is loaded only when a cluster leaves, so that no other publish pays for it. */
async function checkDrained(changes: readonly UnitChange[], options: PublishOptions): Promise<void> {
  const leaving = guardedRemovals(changes, options.allowRemove);
  if (!leaving.length || options.requireDrained === false) return;
  const { managementClients } = await import('../observe/management-clusters.ts');
  const { requireDrained } = await import('../observe/drained.ts');
  await requireDrained(managementClients(options.contexts, options), leaving);
}

async function planPublication(
  repository: Repository,
  fleet: RenderedFleet,
  options: PublishOptions,
): Promise<Published> {
  const base = await fetchRendered(repository, options.branch, options.path);
  const changes = await planChanges(base.tree, fleet, options, options.onCluster);
  guardRemovals(changes, options.allowRemove);
  const plans = await planNodes(base.tree, changes);
  const refusals = [
    ...findRefusals(plans),
    ...(options.keepNodes ? refuseUnlessKept(plans) : refuseWithoutConsent(findNodeRemovals(plans), options.consent)),
  ];
  if (refusals.length) throw new Failure(refusals.join('\n'));
  if (changes.length) await requireNotOlder(repository, base, options);
  const ending = changes.length || options.endRollout ? await editsToEndRollout(base, options) : [];
  await checkDrained(changes, options);
  const subject = changes.length ? writeSubject(changes) : 'End the rollout';
  return {
    base,
    changes,
    nodeImpacts: summarizeImpacts(plans),
    edits: [...changes.flatMap(({ edits }) => edits), ...ending],
    message: commitMessage(subject, changeLists(changes), options.source),
  };
}

/** Commits and pushes what differs. When the branch has moved, it plans again from the new tip. */
export const publish = (repository: Repository, fleet: RenderedFleet, options: PublishOptions): Promise<Published> =>
  pushDraft(repository, options, () => planPublication(repository, fleet, options));
