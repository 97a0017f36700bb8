// Refuses a plan that would strand nodes.
import { Failure } from '../base/errors.ts';
import { listSome } from '../base/text.ts';
import { qualifiedName } from '../contract/cluster-names.ts';
import type { NamedEntry, UnitChange } from './plan.ts';

/** The clusters that would lose their Karpenter, less those that the user has allowed to. */
export function guardedRemovals(changes: readonly UnitChange[], allowed: readonly string[]): NamedEntry[] {
  const pruned = changes
    .flatMap((change) => change.pruned)
    .filter((entry) => !allowed.includes(entry.name) && !allowed.includes(qualifiedName(entry)));
  return [...new Map(pruned.map((entry) => [qualifiedName(entry), entry])).values()];
}

/** The clusters that would lose their Karpenter while they may still have nodes. */
export const unsafeRemovals = (changes: readonly UnitChange[], allowed: readonly string[] = []): string[] =>
  guardedRemovals(changes, allowed)
    .filter(({ state }) => state === 'active')
    .map(({ name }) => name);

export function guardRemovals(changes: readonly UnitChange[], allowed: readonly string[]): void {
  const unsafe = unsafeRemovals(changes, allowed);
  if (!unsafe.length) return;
  const leaves = changes.some(({ action, subject }) => action === 'removed' && subject === unsafe[0]);
  const refusal = leaves ? 'Refusing to remove or move' : 'Refusing to drop or move the Argo CD or Flux objects of';
  throw new Failure(
    `${refusal} ${listSome(unsafe, 20)}: that deletes Karpenter there and strands its EC2 instances. Publish it with state: draining first, and wait for its nodes to go; or pass --allow-remove ${unsafe[0]}.`,
  );
}
