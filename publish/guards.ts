// Refuses a plan that would strand nodes.
import { Failure } from '../base/errors.ts';
import { listSome } from '../base/text.ts';
import type { UnitChange } from './plan.ts';

/** The clusters that would leave their directory while they may still have nodes. */
export const unsafeRemovals = (changes: readonly UnitChange[], allowed: readonly string[] = []): string[] =>
  changes
    .filter(({ action, before }) => action === 'removed' && before?.state === 'active' && !allowed.includes(before.id))
    .map(({ subject }) => subject);

export function guardRemovals(changes: readonly UnitChange[], allowed: readonly string[]): void {
  const unsafe = unsafeRemovals(changes, allowed);
  if (!unsafe.length) return;
  throw new Failure(
    `Refusing to remove or move ${listSome(unsafe, 20)}: that deletes Karpenter there and strands its EC2 instances. Publish it with state: draining first, and wait for its nodes to go; or pass --allow-remove ${unsafe[0]}.`,
  );
}
