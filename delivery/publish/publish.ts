import { Failure } from '../../core/base/errors.ts';
import type { StringMap } from '../../core/base/json.ts';
import { emptyLedger, findFailure, hasOpenGates, ledgerFile, type Ledger } from '../../core/contract/ledger.ts';
import { EVERY, type Selector } from '../../core/contract/selector.ts';
import type { RenderedFleet } from '../../core/contract/tree.ts';
import type { Repository, Tip } from '../../clients/git/repository.ts';
import type { Edits } from '../../clients/git/snapshot.ts';
import {
  findNodeRemovals,
  findReplacing,
  refuseAllAtOnce,
  guardedRemovals,
  refuseRemovals,
  refuseUnlessKept,
  refuseWithoutConsent,
} from '../plan/guards.ts';
import { planNodes, type ClusterPlan } from '../plan/cluster-plan.ts';
import { summarizeImpacts } from '../plan/impacts.ts';
import { PartFinder } from '../plan/parts.ts';
import { findRefusals } from '../plan/refusals.ts';
import type { Report } from '../plan/report.ts';
import type { UnitChange } from '../plan/unit-change.ts';
import { ledgerText, loadLedger } from './ledger-store.ts';
import { changeLists, commitMessage, writeSubject } from './message.ts';
import { fetchRendered, planChanges, type Target } from '../plan/changes.ts';
import { requireNotOlder, type Provenance } from './provenance.ts';
import { pushDraft, type Draft, type Pushed, type PushOptions } from './push.ts';

export interface PublishOptions extends Target, PushOptions, Provenance {
  readonly allowRemove: Selector;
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
  /** Lets a change replace nodes in several running clusters, although `--only` has not picked them. */
  readonly allAtOnce?: boolean;
  readonly shard?: string;
  /** Ends a rollout that is under way, instead of refusing to publish into it. */
  readonly endRollout?: boolean;
  readonly onCluster?: () => void;
}

export type Published = Pushed<Draft & Pick<Report, 'nodeImpacts'> & { readonly changes: readonly UnitChange[] }>;

/** A change that has failed in a rollout goes to no cluster by this way either. */
async function refuseFailedChanges({ tree }: Tip, ledger: Ledger, plans: readonly ClusterPlan[]): Promise<string[]> {
  const parts = new PartFinder(tree);
  for (const plan of ledger.failures.length ? plans : []) {
    const failure = findFailure(ledger, await parts.describe(plan));
    if (failure)
      return [
        `${plan.change.subject} would get a change that has failed in a rollout. ${failure.message}\nThe change that failed:\n  ${failure.lines.join('\n  ')}\nTake it out of the fleet directory, or try it again with rollout --retry.`,
      ];
  }
  return [];
}

/** The edits that end a rollout which is under way. What has failed stays failed. */
function editsToEndRollout(ledger: Ledger, { path, endRollout }: PublishOptions): Edits {
  if (!hasOpenGates(ledger)) return [];
  if (!endRollout)
    throw new Failure(
      'A rollout is under way on this branch, and publishing would pass by its gates. Run rollout to go on with it, or pass --end-rollout.',
    );
  const clusters = Object.fromEntries(
    Object.entries(ledger.clusters).map(([key, entry]) => [key, entry.phase ? { proved: entry.proved } : entry]),
  );
  return [[ledgerFile(path), ledgerText({ ...ledger, clusters, target: '', underWay: false, probe: undefined })]];
}

/** The Kubernetes client is loaded only when a cluster leaves, so that no other publish pays for it. */
async function checkDrained(changes: readonly UnitChange[], options: PublishOptions): Promise<void> {
  const leaving = guardedRemovals(changes, options.allowRemove);
  if (!leaving.length || options.requireDrained === false) return;
  const { managementClients } = await import('../observe/management-clusters.ts');
  const { requireDrained } = await import('../observe/drained.ts');
  await requireDrained(managementClients(options.contexts, options), leaving);
}

/** A shard sees only its own clusters, so where that decides nothing the others are compared too. */
async function checkReach(
  { tree }: Tip,
  fleet: RenderedFleet,
  plans: readonly ClusterPlan[],
  options: PublishOptions,
): Promise<string[]> {
  if (options.allAtOnce || options.keepNodes || options.selections?.['--only']) return [];
  const own = findReplacing(plans);
  if (own.length !== 1 || !options.shard) return refuseAllAtOnce(own);
  const all = await planChanges(tree, fleet, { path: options.path, scope: EVERY });
  return refuseAllAtOnce(findReplacing(await planNodes(tree, all)));
}

async function planPublication(
  repository: Repository,
  fleet: RenderedFleet,
  options: PublishOptions,
): Promise<Published> {
  const base = await fetchRendered(repository, options.branch, options.path);
  const changes = await planChanges(base.tree, fleet, options, options.onCluster);
  const { ledger } =
    changes.length || options.endRollout ? await loadLedger(repository, base, options.path) : { ledger: emptyLedger() };
  const plans = await planNodes(base.tree, changes);
  const refusals = [
    ...refuseRemovals(changes, options.allowRemove),
    ...(await refuseFailedChanges(base, ledger, plans)),
    ...findRefusals(plans),
    ...(await checkReach(base, fleet, plans, options)),
    ...(options.keepNodes ? refuseUnlessKept(plans) : refuseWithoutConsent(findNodeRemovals(plans), options.consent)),
  ];
  if (refusals.length) throw new Failure(refusals.join('\n'));
  if (changes.length) await requireNotOlder(repository, base, options);
  const ending = editsToEndRollout(ledger, options);
  await checkDrained(changes, options);
  const subject = changes.length ? writeSubject(changes) : 'End the rollout';
  return {
    base,
    changes,
    nodeImpacts: summarizeImpacts(plans),
    edits: [...changes.flatMap(({ edits }) => edits), ...ending],
    message: commitMessage(subject, changeLists(changes), options, ending[0]?.[0]),
  };
}

/** Commits and pushes what differs. When the branch has moved, it plans again from the new tip. */
export const publish = (repository: Repository, fleet: RenderedFleet, options: PublishOptions): Promise<Published> =>
  pushDraft(repository, options, () => planPublication(repository, fleet, options));
