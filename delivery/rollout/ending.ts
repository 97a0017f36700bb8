// What a rollout does when it has no commit to make for any cluster: it waits, halts, pauses or finishes.
import { omit } from '../../core/base/json.ts';
import { count } from '../../core/base/text.ts';
import { listNames, type Draft } from './draft.ts';
import type { Changing, Standing } from './eligibility.ts';
import type { Returning } from './failure.ts';
import { describeStall, type Gates } from './gate.ts';
import { countOldNodes, describeEach } from './health.ts';
import { checkLeaver } from './membership.ts';
import type { OpenProbe } from './probing.ts';
import { waitFor, type Decision, type Ending, type FleetCluster, type Wait } from './state.ts';

/** What is still open, after all that could be done has been. */
export interface Remainder {
  readonly gates: Gates;
  readonly probe?: OpenProbe;
  readonly returning: readonly Returning[];
  readonly standings: readonly Standing[];
  /** The clusters that are to be added or removed, and cannot be yet. */
  readonly members: readonly Changing[];
}

const clustersIn = (items: readonly { readonly cluster: FleetCluster }[]): FleetCluster[] =>
  items.map(({ cluster }) => cluster);

/** The leavers whose drain or detaching has been published. */
function findLeaving(draft: Draft, { members }: Remainder): Returning[] {
  return members.flatMap((cluster) => {
    const { phase, since } = draft.entry(cluster);
    if (phase !== 'draining') return [];
    const why = `It is not proved to be drained (${checkLeaver(draft, cluster)}). Remedy: See its conditions.`;
    return [{ cluster, why, isStalled: draft.elapsedMs(since) >= draft.timeoutMs }];
  });
}

export function findWait(draft: Draft, remainder: Remainder): Wait | undefined {
  const { gates, probe, returning, standings } = remainder;
  const waitForAll = (items: readonly Returning[], goal: string): Wait | undefined => {
    const open = items.filter(({ cluster, isStalled }) => !isStalled && draft.isPicked(cluster));
    return open[0] && waitFor(`${listNames(clustersIn(open))} to be ${goal}`, open[0].why);
  };
  const [closed] = standings
    .filter(({ state }) => state === 'closed')
    .sort((a, b) => (a.opensAt ?? 0) - (b.opensAt ?? 0));
  const needsProbe =
    probe && !probe.stall && (draft.isPicked(probe.cluster) || standings.some(({ state }) => state === 'ready'));
  const waits = [
    waitForAll(returning, 'Ready at the earlier revision'),
    ...gates.open.filter(({ clusters }) => clusters.some((each) => draft.isPicked(each))).map(({ wait }) => wait),
    needsProbe && probe.wait,
    waitForAll(findLeaving(draft, remainder), 'drained'),
    closed && waitFor(`a window of ${closed.cluster.name}`, closed.why, closed.opensAt),
  ].filter((each) => !!each);
  return waits[0] && { ...waits[0], until: Math.min(...waits.map(({ until = draft.state.now }) => until)) };
}

function describeFailures(draft: Draft, standings: readonly Standing[]): string[] {
  const barred = standings.filter(({ failure }) => failure);
  const left = draft.state.clusters.filter(
    (cluster) => draft.isPicked(cluster) && draft.entry(cluster).phase === 'failed',
  );
  const failures = new Set([
    ...barred.map(({ failure }) => failure),
    left.length ? draft.ledger.failures.at(-1) : undefined,
  ]);
  return [
    ...[...failures].flatMap((failure) =>
      failure ? [`${failure.message}\nThe change that failed:\n  ${failure.lines.join('\n  ')}`] : [],
    ),
    ...(left.length
      ? [
          `${listNames(left)} still ${left.length > 1 ? 'have' : 'has'} the change. To undo it there, run hcp-karpenter rollback.`,
        ]
      : []),
    ...(barred.length
      ? [
          `It is kept from ${listNames(clustersIn(barred))}. Take it out of the fleet directory, or pass --retry to try it again.`,
        ]
      : []),
  ];
}

function findHalts(draft: Draft, remainder: Remainder): string[] {
  const { gates, probe, returning, standings } = remainder;
  const stalledGates = gates.stalled.filter(
    ({ cluster }) => draft.isPicked(cluster) || standings.some(({ state }) => state === 'doubted'),
  );
  const stalled = (items: readonly Returning[], title: string): string[] => {
    const own = items.filter(({ cluster, isStalled }) => isStalled && draft.isPicked(cluster));
    return own.length ? [`After ${draft.state.policy.timeoutSeconds} s, ${title}:${describeEach(own)}`] : [];
  };
  return [
    ...describeFailures(draft, standings),
    ...(stalledGates.length ? [describeStall(draft, stalledGates)] : []),
    ...(probe?.stall && draft.isPicked(probe.cluster) ? [probe.stall] : []),
    ...stalled(returning, 'these are not Ready at their earlier revision'),
    ...stalled(findLeaving(draft, remainder), 'these have not finished their drain'),
  ];
}

/** A cluster that is merely missing, or held, is put off. Any other that cannot get its change blocks the rollout. */
function findBlocked(draft: Draft, { standings, members }: Remainder): { cluster: FleetCluster; why: string }[] {
  const { observe, clusters } = draft.state;
  const answering = new Set(clusters.flatMap(({ entry }) => (observe(entry).row ? entry.managementCluster : [])));
  const isPutOff = ({ state, cluster }: Standing): boolean =>
    state === 'later' || state === 'held' || (state === 'unseen' && answering.has(cluster.entry.managementCluster));
  const causesFirst = standings.toSorted((a, b) => Number(b.state === 'unseen') - Number(a.state === 'unseen'));
  const explain = (cluster: Changing): string =>
    observe(cluster.entry).error ??
    `${checkLeaver(draft, cluster)}. If the cluster is gone, pass --allow-remove ${cluster.name}.`;
  const blocked = [...standings.filter((each) => !isPutOff(each)), ...members];
  if (!blocked.length) return [];
  return [
    ...causesFirst.filter(({ state }) => state !== 'later'),
    ...members.map((cluster) => ({ cluster, why: explain(cluster) })),
  ];
}

function waitOrHalt(draft: Draft, blocked: readonly { cluster: FleetCluster; why: string }[]): Decision {
  const { blockedSince } = draft.ledger;
  const causes = `No cluster can get its change:${describeEach(blocked)}`;
  if (!blockedSince) {
    draft.ledger.blockedSince = draft.nowText;
    return draft.commit('Wait for a cluster that can take the change', [], [causes]);
  }
  if (draft.elapsedMs(blockedSince) < draft.timeoutMs)
    return waitFor(`${listNames(clustersIn(blocked))} to be able to take the change`, blocked[0]?.why);
  const advice = 'Check the context. To go on without some clusters, pass --skip.';
  return {
    type: 'end',
    outcome: 'halted',
    message: `The rollout is halted. After ${draft.state.policy.timeoutSeconds} s: ${causes}\n${advice}`,
  };
}

/** Keeps only the proofs that a cluster which was put off will need, and enters what runs on the others. */
function finish(draft: Draft): Decision {
  const { ledger, state } = draft;
  const pending = state.clusters.flatMap((cluster) => cluster.pending ?? []);
  const parts = new Set(pending.flatMap(({ change }) => change.parts));
  const digests = new Set(pending.flatMap(({ probes }) => probes.flat().map(({ digest }) => digest)));
  ledger.proofs = omit(ledger.proofs, (part) => !parts.has(part));
  ledger.probed = ledger.probed.filter((digest) => digests.has(digest));
  Object.assign(ledger, { underWay: false, blockedSince: undefined });
  for (const cluster of state.clusters) {
    const { row } = state.observe(cluster.entry);
    const { phase, tried } = draft.entry(cluster);
    // The rollout has gone on without this cluster, so from now on it holds nothing up.
    if (phase && tried) draft.update(cluster, { tried: { ...tried, wasReady: undefined } });
    if (row?.ready && row.revision === cluster.revision && !phase) draft.update(cluster, { proved: cluster.revision });
  }
  return { ...draft.commit('Finish the rollout'), finishes: true };
}

function complete(draft: Draft): Ending {
  const { clusters, observe } = draft.state;
  const putOff = clusters.filter(({ pending }) => pending);
  const unproved = clusters.filter((cluster) => draft.entry(cluster).phase);
  const oldNodes = clusters.reduce((sum, { entry }) => sum + countOldNodes(observe(entry).row), 0);
  const lines = [
    'The rollout is complete.',
    oldNodes ? `Karpenter has yet to replace ${count(oldNodes, 'old node')}.` : 'No node is known to be old.',
    ...(putOff.length ? [`Put off until a later run: ${listNames(putOff, 20)}.`] : []),
    ...(unproved.length ? [`Changed, and not yet Ready: ${listNames(unproved, 20)}.`] : []),
  ];
  return { type: 'end', outcome: 'completed', message: lines.join(' '), putOff: putOff.map(({ name }) => name) };
}

/** With `--only`, the other clusters may be in the middle of a rollout of their own. */
const leavesOthersOpen = ({ ledger, state }: Draft, { gates }: Remainder): boolean =>
  !!state.request.only && (gates.open.length > 0 || !!ledger.probe || state.clusters.some(({ pending }) => pending));

export function endRollout(draft: Draft, remainder: Remainder): Decision {
  const { ledger, state } = draft;
  const halts = findHalts(draft, remainder);
  if (halts.length) return { type: 'end', outcome: 'halted', message: ['The rollout is halted.', ...halts].join('\n') };
  const blocked = findBlocked(draft, remainder);
  if (blocked.length) return waitOrHalt(draft, blocked);
  const later = remainder.standings.find((each) => each.state === 'later');
  if (later)
    return {
      type: 'end',
      outcome: 'paused',
      message: `Ring ${state.request.until} has passed. Run this again to go on.`,
    };
  const isOpen = ledger.underWay || ledger.blockedSince || state.hasOtherChanges;
  return isOpen && !leavesOthersOpen(draft, remainder) ? finish(draft) : complete(draft);
}
