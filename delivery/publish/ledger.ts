// What `publish` does with the ledger: it makes a build, and gives it out with no steps.
import { Failure } from '../../core/base/errors.ts';
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import { emptyLedger, hasOpenGates, lastStop, settleStops, withoutUnusedBuilds } from '../../core/contract/ledger.ts';
import type { Ledger } from '../../core/contract/ledger.ts';
import type { ClusterEntry } from '../../core/contract/tree.ts';
import type { Tip } from '../../clients/git/repository.ts';
import type { RolloutSettings } from '../../inventory/cluster.ts';
import { resolvePolicy } from '../../inventory/rollout.ts';
import { describeBar, findBar, repeatsFailure, shareMark, type Bar } from '../builds/bars.ts';
import { ChangeFinder } from '../builds/change.ts';
import { completeLedger, LedgerLost, readLedger } from '../builds/ledger-store.ts';
import { enterStop, newBuild } from '../builds/record.ts';
import type { Shelf } from '../builds/shelf.ts';
import { readVersion, type Versions } from '../builds/versions.ts';
import type { RenderedBranch } from '../plan/branch.ts';
import type { ClusterPlan } from '../plan/cluster-plan.ts';
import { toBuildSource, type Source } from './message.ts';

export interface LedgerOptions extends Source {
  /** `gitops.path` */
  readonly path: string;
  /** Ends a rollout that is under way, instead of refusing to publish into it. */
  readonly endRollout?: boolean;
  readonly rollout?: RolloutSettings;
}

export async function openLedger(shelf: Shelf, base: Tip, { path, endRollout }: LedgerOptions): Promise<Ledger> {
  try {
    return await completeLedger(shelf, base, path, await readLedger(shelf, base, path));
  } catch (error) {
    if (!(error instanceof LedgerLost) || !endRollout) throw error;
    return completeLedger(shelf, base, path, { stored: emptyLedger() });
  }
}

/** A change that has failed in a rollout goes to no cluster by this way either. */
export async function refuseFailedChanges(
  ledger: Ledger,
  { before, after }: Record<'before' | 'after', RenderedBranch>,
  plans: readonly ClusterPlan[],
): Promise<string[]> {
  const failures = Object.values(ledger.clusters).flatMap(({ failure }) => failure ?? []);
  const open = failures.filter(({ isOpen }) => isOpen);
  const finder = new ChangeFinder();
  const findFailure = async (plan: ClusterPlan, key: string): Promise<Bar | undefined> => {
    const own = ledger.clusters[key]?.failure;
    if (!own && !open.length && !ledger.bars.length) return undefined;
    if (plan.change.action === 'added') return open[0];
    const change = await finder.describe(before.tree, plan);
    if (own && repeatsFailure(own, await readVersion(after, key), change)) return own;
    return open.find(({ marks }) => shareMark(marks, change.marks)) ?? findBar(ledger, change);
  };
  for (const plan of plans) {
    const { after: entry, subject } = plan.change;
    const failure = entry && (await findFailure(plan, qualifiedName(entry)));
    if (failure)
      return [
        `${subject} would get a change that has failed in a rollout. ${describeBar(failure)}\nTake it out of the fleet directory and run rollout, or try it again with rollout --retry.`,
      ];
  }
  return [];
}

/** Ends a rollout that is under way. What has failed stays failed. */
export function endRollout(ledger: Ledger, options: LedgerOptions): Ledger {
  if (!options.endRollout && ledger.pause)
    throw new Failure(`The rollout is paused: ${ledger.pause.reason}. Run rollout --resume, or pass --end-rollout.`);
  if (!options.endRollout && hasOpenGates(ledger))
    throw new Failure(
      'A rollout is under way on this branch, and publishing would pass by its gates. Run rollout to go on with it, or pass --end-rollout.',
    );
  if (!options.endRollout) return ledger;
  const clusters = Object.entries(ledger.clusters).map(([key, { stops, failure, brakes, onBranch }]) => {
    const progress = { phase: 'settled' } as const;
    return [key, { stops: settleStops(ledger, stops), progress, failure, brakes, onBranch }] as const;
  });
  const ended = { probe: undefined, skip: undefined, pause: undefined, blockedSince: undefined, candidates: {} };
  return { ...ledger, ...ended, clusters: Object.fromEntries(clusters) };
}

export interface Publication {
  /** The branch with the changes. */
  readonly after: RenderedBranch;
  readonly plans: readonly ClusterPlan[];
  /** `picked` clusters have the build ahead of the others, so the next rollout verifies them. A `shard` is one of several runs. */
  readonly reach: 'all' | 'shard' | 'picked';
  readonly inputs?: () => string;
}

function enterChange(
  ledger: Ledger,
  { change: { before, after, revisions }, causes }: ClusterPlan,
  { build, versions }: { build: number; versions: Versions },
  isTrusted: boolean,
): void {
  const key = qualifiedName((after ?? before) as ClusterEntry);
  const stop = { build, version: versions.get(key) ?? '', revision: revisions?.after };
  const own = ledger.clusters[key];
  if (!after) delete ledger.clusters[key];
  else if (own && lastStop(own).version === stop.version)
    ledger.clusters[key] = { ...own, brakes: undefined, onBranch: undefined };
  else
    enterStop(ledger, key, { ...stop, state: after.state, replacesNodes: causes.length > 0 || undefined }, isTrusted);
}

export async function recordPublication(
  shelf: Shelf,
  earlier: Ledger,
  { after, plans, reach, inputs }: Publication,
  options: LedgerOptions,
): Promise<Ledger> {
  const ledger = { ...earlier, builds: [...earlier.builds], clusters: { ...earlier.clusters } };
  const changed = plans.filter(({ change }) => change.before ?? change.after);
  if (!changed.length) return ledger;
  const made = await shelf.make(after);
  const whole = {
    kind: 'source',
    inputs: reach === 'all' ? inputs?.() : undefined,
    passed: resolvePolicy(options.rollout).rings.map(({ name }) => name),
  } as const;
  const build = { ...newBuild(ledger, made, 'partial'), source: toBuildSource(options), ...(reach === 'all' && whole) };
  ledger.builds.push(build);
  for (const plan of changed)
    enterChange(ledger, plan, { build: build.number, versions: made.versions }, reach !== 'picked');
  return withoutUnusedBuilds(ledger);
}
