// What a run says when it waits, ends or refuses.
import { groupBy } from '../../../core/base/collections.ts';
import { count, listSome } from '../../../core/base/text.ts';
import { describeBar } from '../../builds/bars.ts';
import { countOldNodes } from '../../observe/health.ts';
import { refuseWithoutConsent } from '../../plan/guards.ts';
import type { Rest } from '../model/decision.ts';
import type { FleetCluster, Obstacle, Refusal, RolloutState } from '../model/state.ts';
import { describeCause, type Words } from './causes.ts';

const SHOWN = 5;

export const listNames = (clusters: readonly FleetCluster[], most?: number): string =>
  listSome([...new Set(clusters.map(({ name }) => name))], most);

const clustersIn = (items: readonly { readonly cluster: FleetCluster }[]): FleetCluster[] =>
  items.map(({ cluster }) => cluster);

/** A cluster that only waits for another says less than that other does. */
const isSecondHand = ({ cause }: Obstacle): boolean =>
  ['turn', 'heldBack', 'earlierRing', 'skipped'].includes(cause.type);
const causesFirst = (obstacles: readonly Obstacle[]): Obstacle[] =>
  obstacles.toSorted((a, b) => Number(isSecondHand(a)) - Number(isSecondHand(b)));

export function describeWait({ obstacles }: Pick<Rest, 'obstacles'>, now: number): Words {
  const [first] = causesFirst(obstacles);
  if (!first) return { what: 'the next step', why: '' };
  const alike = obstacles.filter(({ cause, kind }) => cause.type === first.cause.type && kind === first.kind);
  const { what } = describeCause(first.cause, listNames(clustersIn(alike)), now);
  return { what, why: describeCause(first.cause, first.cluster.name, now).why };
}

/** One line for each of the first few. */
function describeEach(obstacles: readonly Obstacle[], now: number): string {
  const lines = causesFirst(obstacles).map(({ cluster: { name }, cause }) => {
    const why =
      cause.type === 'soak'
        ? 'It did not stay Ready through the soak without a break. Remedy: See the Events of its agent.'
        : describeCause(cause, name, now).why;
    return `\n  ${name}: ${why}`;
  });
  return lines.slice(0, SHOWN).join('') + (lines.length > SHOWN ? `\n  and ${lines.length - SHOWN} more` : '');
}

function describeFailures(obstacles: readonly Obstacle[]): string[] {
  const bars = obstacles.flatMap(({ cause }) => ('bar' in cause ? describeBar(cause.bar) : []));
  if (!bars.length) return [];
  const left = obstacles.filter(({ cause }) => cause.type === 'failure' && cause.hasChange);
  const kept = obstacles.filter(({ cause }) => ['barred', 'heldBack', 'earlierRing'].includes(cause.type));
  const undo = 'To undo it there, run hcp-karpenter rollback, with --allow-node-removal if that removes nodes.';
  return [
    ...[...new Set(bars)].slice(0, SHOWN),
    ...(left.length
      ? [`${listNames(clustersIn(left))} still ${left.length > 1 ? 'have' : 'has'} the change. ${undo}`]
      : []),
    `${kept.length ? `It is kept from ${listNames(clustersIn(kept))}. ` : ''}Take it out of the fleet directory, or pass --retry to try it again.`,
  ];
}

function describeHalt({ obstacles }: Rest, { policy, now, request }: RolloutState): string {
  const after = `After ${policy.timeoutSeconds} s`;
  const overdue = obstacles.filter(({ kind, cause }) => kind === 'halted' && !('bar' in cause));
  const failures = describeFailures(obstacles);
  if (request.goal === 'back')
    return `The change is rolled back, but these are not Ready:${describeEach(overdue, now)}`;
  const stalled = `${after}, ${count(overdue.length, 'cluster')} had made no progress. Nothing shows that a change has failed there, so it is not rolled back.${describeEach(overdue, now)}`;
  const others = obstacles.filter((each) => each.kind !== 'halted' && !('bar' in each.cause));
  const blocked = `${after}, no cluster can get its change:${describeEach(others, now)}\nTo go on without some clusters, pass --skip.`;
  const isOnlyBlocked = obstacles.every(({ kind }) => kind !== 'halted');
  return [
    'The rollout is halted.',
    ...failures,
    ...(overdue.length ? [stalled] : []),
    ...(isOnlyBlocked ? [blocked] : []),
  ].join('\n');
}

function describeCompletion({ obstacles }: Rest, { clusters, ledger, observe }: RolloutState): string {
  const oldNodes = clusters.map(({ entry }) => countOldNodes(observe(entry).row));
  const having = clusters.filter((_, i) => oldNodes[i]);
  const total = oldNodes.reduce((sum, each) => sum + each, 0);
  const aside = clusters.filter(({ key }) => ledger.clusters[key]?.progress.phase === 'aside');
  return [
    'The rollout is complete.',
    total
      ? `${count(total, 'old node')} in ${listNames(having)} ${total > 1 ? 'are' : 'is'} blocked, or not of this rollout: status NAME says what keeps each.`
      : 'No node is known to be old.',
    ...(obstacles.length ? [`Put off until a later run: ${listNames(clustersIn(obstacles), 20)}.`] : []),
    ...(aside.length ? [`Changed, and not yet Ready: ${listNames(aside, 20)}.`] : []),
  ].join(' ');
}

export function describePause({ ledger: { pause } }: Pick<RolloutState, 'ledger'>): string | undefined {
  return (
    pause &&
    `${pause.by} paused the rollout at ${pause.at}: ${pause.reason}\nTo go on, run hcp-karpenter rollout DIR --resume.`
  );
}

export function describeRest(rest: Rest, state: RolloutState): string {
  if (rest.type === 'halted') return describeHalt(rest, state);
  if (rest.type === 'completed') return describeCompletion(rest, state);
  if (rest.type === 'paused')
    return describePause(state) ?? `Ring ${state.request.until} has passed. Run this again to go on.`;
  if (rest.type === 'rolledBack')
    return 'The change is rolled back, and marked as failed. Take it out of the fleet directory.';
  const { what, why } = describeWait(rest, state.now);
  return `Waiting for ${what}${why && ` (${why})`}. Run this again to go on.`;
}

export const NOTHING_TO_ROLL_BACK =
  'Nothing is rolled back. A cluster cannot go back if it is new, has been rolled back already, or has no earlier build that has not failed.';

function describeAlike(own: readonly [Refusal, ...Refusal[]], { observe }: RolloutState): string[] {
  const [first] = own;
  const clusters = own.flatMap((each) => ('cluster' in each ? each.cluster : []));
  const names = listNames(clusters);
  const build = 'build' in first ? first.build : 0;
  const words: Record<Refusal['type'], () => string[]> = {
    source: () => own.flatMap((each) => (each.type === 'source' ? each.message : [])),
    consent: () =>
      refuseWithoutConsent(
        own.flatMap((each) => (each.type === 'consent' ? { ...each.cluster, cause: each.removal } : [])),
        () => false,
      ),
    lostFromBranch: () => [
      `The branch lacks ${names}, which the management cluster runs. If the branch or these directories were deleted, restore them. If these clusters have never been on this branch, add them with publish.`,
    ],
    noBranch: () => [
      `There is no branch yet, so the first commit has to hold every cluster, and every management cluster has to answer. ${clusters.map(({ entry }) => observe(entry).error).find(Boolean) ?? 'Leave out --only and --skip.'}`,
    ],
    movesActive: () => [
      `${names} would move to another management cluster while active, and have two Karpenters. Roll out state: detached first.`,
    ],
    needsUrgent: () => [
      `--only takes ${names} ahead of the rings, with a change that replaces nodes. Pass --urgent too. That skips soaks and windows, and never a probe.`,
    ],
    unknownBuild: () => [
      `${build ? `The branch has no build ${build} that can be used here` : 'No rollout has made a build yet'}. hcp-karpenter history lists the builds.`,
    ],
    endedBuild: () => [
      `Build ${build} has failed, or a later one has taken its place. hcp-karpenter history lists the builds.`,
    ],
    noLedger: () => ['The repository has no rendered branch yet. Check --repo and --branch.'],
  };
  return words[first.type]();
}

export const describeRefusals = (refusals: readonly Refusal[], state: RolloutState): string[] =>
  [...groupBy(refusals, ({ type }) => type).values()].flatMap((own) => describeAlike(own, state));
