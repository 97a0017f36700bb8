// Enters what a person says, so that later runs need no flag. Also finds what keeps a run from going forward at all.
import { sameJson } from '../../../core/base/json.ts';
import type { Progress } from '../../../core/contract/ledger.ts';
import { shortHash } from '../../../core/contract/names.ts';
import type { Draft } from '../model/draft.ts';
import type { Act, FleetCluster, Refusal } from '../model/state.ts';
import { LEAVING, listLeaving, listNew, needsDrain } from './membership.ts';
import { beginVerifying } from './watch.ts';

/** The same progress with a fresh clock, if it has one that runs. A cluster that has failed is verified anew. */
function restart(draft: Draft, cluster: FleetCluster): Progress | undefined {
  const { progress } = draft.entry(cluster);
  if (progress.phase === 'failed') return beginVerifying(draft, cluster, draft.ledger.batch, 'healthy');
  if (progress.phase === 'draining') return { ...progress, since: draft.nowText };
  return 'clock' in progress && progress.clock.since ? { ...progress, clock: {} } : undefined;
}

/** `--retry`: forgets the failures of the clusters that it picks, and starts their clocks again. */
export function retry(draft: Draft): void {
  const { ledger, state } = draft;
  for (const cluster of state.clusters.filter((each) => ledger.clusters[each.key] && draft.isPicked(each))) {
    const { key } = cluster;
    const progress = restart(draft, cluster);
    if (draft.entry(cluster).failure) draft.emit({ type: 'retried', key });
    if (progress) draft.emit({ type: 'stood', key, progress });
  }
  if (!state.request.only && (ledger.bars.length || (ledger.probe ?? ledger.blockedSince)))
    draft.emit({ type: 'retried' });
}

export function recordSkip(draft: Draft): void {
  const { skip } = draft.state.request;
  if (!skip || sameJson(skip, draft.ledger.skip?.selectors ?? [])) return;
  draft.emit({ type: 'skipped', skip: skip.length ? { selectors: [...skip], build: draft.newest } : undefined });
}

/** `--urgent` and `--only`, for the clusters that have the newest build to come or to pass. */
export function recordWishes(draft: Draft): void {
  const { urgent, only } = draft.state.request;
  const build = draft.newest;
  if (!(urgent || only) || draft.build(build)?.end) return;
  const isAtGate = (cluster: FleetCluster): boolean =>
    ['verifying', 'passed'].includes(draft.entry(cluster).progress.phase) && draft.has(cluster, build);
  for (const cluster of draft.members.filter(
    (each) => draft.isPicked(each) && (isAtGate(each) || draft.isBehind(each, build)),
  )) {
    const { isUrgent, isNamed, ...earlier } = draft.wishFor(cluster, build) ?? {};
    const wish = { build, isUrgent: urgent || isUrgent, isNamed: !!only || isNamed };
    if (!sameJson(wish, { ...earlier, isUrgent, isNamed })) draft.emit({ type: 'wished', key: cluster.key, wish });
  }
}

function findRemoval(draft: Draft, cluster: FleetCluster): string | undefined {
  if (cluster.isLeaving) return needsDrain(draft, cluster) ? LEAVING : undefined;
  return draft.isBehind(cluster, draft.newest) && !draft.isGone(cluster)
    ? draft.changeTo(cluster, draft.newest).removal
    : undefined;
}

/** Consent covers one removal of nodes, and lasts for as long as the newest build has that very removal. */
function recordConsent(draft: Draft): Refusal[] {
  const leaving = listLeaving(draft).filter((each) => draft.entry(each).progress.phase !== 'draining');
  return [...draft.members, ...leaving].flatMap((cluster): Refusal[] => {
    const removal = findRemoval(draft, cluster);
    const stored = draft.entry(cluster).consent;
    const needed = removal && shortHash(removal);
    if (stored === needed) return [];
    const isGiven = draft.state.request.consent(cluster.entry);
    if (stored ?? isGiven) draft.emit({ type: 'consented', key: cluster.key, consent: isGiven ? needed : undefined });
    return removal && !isGiven && draft.isPicked(cluster) && !draft.isSkipped(cluster)
      ? [{ type: 'consent', cluster, removal }]
      : [];
  });
}

/** A branch that lacks running clusters has lost them. Committing the others would have the engine prune these. */
export function refuseLostBranch(draft: Draft): Refusal[] {
  const { hasBranch, observe, request, clusters } = draft.state;
  const added = clusters.filter(({ key, movedFrom }) => !draft.ledger.clusters[key] && !movedFrom);
  return added.flatMap((cluster): Refusal[] => {
    const { row, error } = observe(cluster.entry);
    if (row?.syncedRevision) return [{ type: 'lostFromBranch', cluster }];
    return !hasBranch && (error ?? request.only ?? request.skip?.length) ? [{ type: 'noBranch', cluster }] : [];
  });
}

export function findRefusals(draft: Draft): Refusal[] {
  const { request } = draft.state;
  const isHasty = (cluster: FleetCluster): boolean =>
    draft.isPicked(cluster) &&
    draft.isBehind(cluster, draft.newest) &&
    !!draft.changeTo(cluster, draft.newest).nodeMark &&
    !draft.wishFor(cluster, draft.newest)?.isUrgent;
  const moving = listNew(draft).filter(
    ({ movedFrom }) => movedFrom?.state === 'active' && !request.allowRemove(movedFrom),
  );
  return [
    ...recordConsent(draft),
    ...moving.map((cluster) => ({ type: 'movesActive', cluster }) as const),
    ...(request.only ? draft.members.filter(isHasty) : []).map(
      (cluster) => ({ type: 'needsUrgent', cluster }) as const,
    ),
  ];
}

/** The build that `approve` means without `--build`: the newest that is ready for the ring, or else the newest of all. */
export function findBuildToApprove(draft: Draft, ring: string): number {
  const earlier = draft.state.policy.rings.slice(0, draft.ringIndex(ring));
  const ready = draft.builds.findLast(({ passed, end }) => !end && earlier.every(({ name }) => passed.includes(name)));
  const changesRing = (build: number): boolean =>
    draft.members.some((each) => each.ring === ring && draft.isBehind(each, build));
  return ready && changesRing(ready.number) ? ready.number : draft.newest;
}

function approve(
  draft: Draft,
  { ring, by, build = findBuildToApprove(draft, ring) }: Extract<Act, { type: 'approve' }>,
): Refusal[] {
  const { kind, end, approvals = {} } = draft.build(build) ?? {};
  if (kind !== 'source') return [{ type: 'unknownBuild', build }];
  if (end) return [{ type: 'endedBuild', build }];
  const changesRing = draft.members.some((each) => each.ring === ring && draft.isBehind(each, build));
  if (changesRing && !Object.hasOwn(approvals, ring))
    draft.emit({ type: 'approved', build, ring, by, at: draft.nowText });
  return [];
}

/** A pause, its end, or an approval. */
export function recordAct(draft: Draft, act?: Act): Refusal[] {
  if (!draft.state.hasBranch) return [{ type: 'noLedger' }];
  if (act?.type === 'approve') return approve(draft, act);
  if (act?.type === 'pause')
    draft.emit({ type: 'paused', pause: { reason: act.reason, by: act.by, at: draft.nowText } });
  if (act?.type === 'resume' && draft.ledger.pause) draft.emit({ type: 'paused', pause: undefined });
  return [];
}
