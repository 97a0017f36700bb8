// What keeps a rollout from going forward at all, and the consent that lifts some of it.
import { shortHash } from '../../core/contract/names.ts';
import { refuseWithoutConsent } from '../plan/guards.ts';
import { listNames, type Draft } from './draft.ts';
import type { Changing } from './eligibility.ts';

const refuse = (clusters: readonly Changing[], message: (names: string) => string): string[] =>
  clusters.length ? [message(listNames(clusters))] : [];

/** A branch that lacks running clusters has lost them. Committing the others would have the engine prune these. */
export function refuseLostBranch(draft: Draft, pending: readonly Changing[]): string[] {
  const { tip, observe, request } = draft.state;
  const added = pending.filter(({ pending: { action, isKnown } }) => action === 'added' && !isKnown);
  const unsure = tip ? [] : added.filter((cluster) => observe(cluster.entry).error ?? request.only ?? request.skip);
  return [
    ...refuse(
      added.filter(({ entry }) => observe(entry).row?.syncedRevision),
      (names) =>
        `The branch lacks ${names}, which the management cluster runs. If the branch or these directories were deleted, restore them. If these clusters have never been on this branch, add them with publish.`,
    ),
    ...refuse(
      unsure,
      () =>
        `There is no branch yet, so the first commit has to hold every cluster, and every management cluster has to answer. ${unsure.map(({ entry }) => observe(entry).error).find(Boolean) ?? 'Leave out --only and --skip.'}`,
    ),
  ];
}

/** Enters the consent of this run in the ledger, so that later runs need no flag. It covers only this very removal. */
function checkConsent(draft: Draft, pending: readonly Changing[]): string[] {
  const { request, observe } = draft.state;
  const removals = pending.flatMap((cluster) => {
    const { removal } = cluster.pending;
    const isNeeded = removal && draft.entry(cluster).consent !== shortHash(removal) && !observe(cluster.entry).isGone;
    return isNeeded ? [{ cluster, name: cluster.name, entry: cluster.entry, cause: removal }] : [];
  });
  const agreed = removals.filter(({ entry }) => request.consent(entry));
  for (const { cluster, cause } of agreed) draft.update(cluster, { consent: shortHash(cause) });
  if (agreed.length)
    draft.note(
      `Agree that ${listNames(
        agreed.map(({ cluster }) => cluster),
        2,
      )} may lose nodes`,
    );
  return refuseWithoutConsent(removals, request.consent);
}

/** `pending` are the clusters that this run may change. */
export function findRefusals(draft: Draft, pending: readonly Changing[]): string[] {
  const { refusals, request } = draft.state;
  return [
    ...refusals,
    ...checkConsent(draft, pending),
    ...refuse(
      pending.filter(({ pending: { action, leaving } }) => action === 'added' && leaving?.state === 'active'),
      (names) =>
        `${names} would move to another management cluster while active, and have two Karpenters. Roll out state: detached first.`,
    ),
    ...refuse(
      pending.filter(({ pending: { change } }) => request.only && !request.urgent && change.replacesNodes),
      (names) =>
        `--only takes ${names} ahead of the rings, with a change that replaces nodes. Pass --urgent too. That skips soaks and windows, and never a probe.`,
    ),
  ];
}
