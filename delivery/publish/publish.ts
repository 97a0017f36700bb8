import { Failure } from '../../core/base/errors.ts';
import type { StringMap } from '../../core/base/json.ts';
import { ledgerFile, type Ledger } from '../../core/contract/ledger.ts';
import { EVERY, type Selector } from '../../core/contract/selector.ts';
import type { RenderedFleet } from '../../core/contract/tree.ts';
import type { Repository, Tip } from '../../clients/git/repository.ts';
import { ledgerText } from '../builds/ledger-store.ts';
import { Shelf } from '../builds/shelf.ts';
import { RenderedBranch } from '../plan/branch.ts';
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
import { findRefusals } from '../plan/refusals.ts';
import type { Report } from '../plan/report.ts';
import type { UnitChange } from '../plan/unit-change.ts';
import { endRollout, openLedger, recordPublication, refuseFailedChanges, type LedgerOptions } from './ledger.ts';
import { changeLists, commitMessage, writeSubject } from './message.ts';
import { fetchRendered, planChanges, type Target } from '../plan/changes.ts';
import { requireNotOlder, type Provenance } from './provenance.ts';
import { pushDraft, type PlannedCommit, type Pushed, type PushOptions } from './push.ts';

export interface PublishOptions extends Target, PushOptions, Provenance, LedgerOptions {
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
  readonly onCluster?: () => void;
}

export type Published = Pushed<
  PlannedCommit & Pick<Report, 'nodeImpacts'> & { readonly changes: readonly UnitChange[]; readonly ledger?: Ledger }
>;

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

function findReach({ selections, shard = '1/1' }: PublishOptions): 'all' | 'shard' | 'picked' {
  if (selections?.['--only']) return 'picked';
  return shard === '1/1' ? 'all' : 'shard';
}

async function planPublication(shelf: Shelf, fleet: RenderedFleet, options: PublishOptions): Promise<Published> {
  const { branch, path } = options;
  const base = await fetchRendered(shelf.repository, branch, path);
  const changes = await planChanges(base.tree, fleet, options, options.onCluster);
  if (!changes.length && !options.endRollout) return { base, changes, nodeImpacts: [], edits: [], message: '' };
  const stored = await openLedger(shelf, base, options);
  const plans = await planNodes(base.tree, changes);
  const edits = changes.flatMap((change) => change.edits);
  const after = new RenderedBranch(await base.tree.edited(edits), path);
  const refusals = [
    ...refuseRemovals(changes, options.allowRemove),
    ...(await refuseFailedChanges(stored, { before: new RenderedBranch(base.tree, path), after }, plans)),
    ...findRefusals(plans),
    ...(await checkReach(base, fleet, plans, options)),
    ...(options.keepNodes ? refuseUnlessKept(plans) : refuseWithoutConsent(findNodeRemovals(plans), options.consent)),
  ];
  if (refusals.length) throw new Failure(refusals.join('\n'));
  if (changes.length) await requireNotOlder(shelf.repository, base, options);
  const ended = endRollout(stored, options);
  await checkDrained(changes, options);
  const planned = { base, changes, nodeImpacts: summarizeImpacts(plans) };
  const subject = changes.length ? writeSubject(changes) : 'End the rollout';
  // Several pull requests may be open at once, and would conflict over the ledger. The next run finds what they brought.
  if (options.proposal && !options.endRollout)
    return { ...planned, edits, message: commitMessage(subject, changeLists(changes), options) };
  const publication = { after, plans, reach: findReach(options), inputs: fleet.inputs };
  const ledger = await recordPublication(shelf, ended, publication, options);
  await shelf.store(ledger);
  return {
    ...planned,
    ledger,
    edits: [...edits, [ledgerFile(path), ledgerText(ledger)]],
    message: commitMessage(subject, changeLists(changes), options, ledgerFile(path)),
  };
}

/** Commits and pushes what differs. When the branch has moved, it plans again from the new tip. */
export async function publish(
  repository: Repository,
  fleet: RenderedFleet,
  options: PublishOptions,
): Promise<Published> {
  const shelf = new Shelf(repository, options);
  const published = await pushDraft(repository, options, () => planPublication(shelf, fleet, options));
  if (published.ledger && !options.proposal) await shelf.tidy(published.ledger);
  return published;
}
