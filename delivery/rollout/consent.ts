// What a rollout refuses before it changes anything.
import { listSome } from '../../core/base/text.ts';
import type { Selector } from '../../core/contract/selector.ts';
import { findNodeRemovals, refuseWithoutConsent } from '../plan/guards.ts';
import type { ClusterPlan } from '../plan/cluster-plan.ts';
import { findRefusals } from '../plan/refusals.ts';
import type { Member } from './members.ts';

/** A message for each reason why the rollout cannot begin. */
export function refusalsOf(members: readonly Member[], assessed: readonly ClusterPlan[], consent: Selector): string[] {
  const drained = members
    .filter(({ action, leaving }) => action === 'removed' && leaving?.state === 'active')
    .map(({ name, entry }) => ({ name, entry, cause: 'it has left the fleet, and is drained first' }));
  const refusals = [
    ...findRefusals(assessed),
    ...refuseWithoutConsent([...findNodeRemovals(assessed), ...drained], consent),
  ];
  const moving = members.filter(({ action, leaving }) => action !== 'removed' && leaving?.state === 'active');
  if (moving.length)
    refusals.push(
      `${listSome(moving.map(({ name }) => name))} would move to another management cluster while active, and have two Karpenters. Roll out state: detached first.`,
    );
  return refusals;
}
