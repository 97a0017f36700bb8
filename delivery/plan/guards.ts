// Refuses a plan that would strand nodes, or that would not keep them.
import { Failure } from '../../core/base/errors.ts';
import { listSome } from '../../core/base/text.ts';
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import type { Snapshot } from '../../clients/git/snapshot.ts';
import { ConsequenceReader } from './impact/of-change.ts';
import type { NamedEntry, UnitChange } from './changes.ts';
import type { Impact } from './report.ts';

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
    `${refusal} ${listSome(unsafe, 20)}: that deletes Karpenter there and strands its EC2 instances. Publish it with state: draining first, and wait for its nodes to go, or with state: detached, which keeps them; or pass --allow-remove ${unsafe[0]}.`,
  );
}

export const describeImpact = ({ nodes, object, field }: Impact): string => `${nodes}, because of ${object}: ${field}`;

export async function guardNodes(tree: Snapshot, changes: readonly UnitChange[]): Promise<void> {
  const reader = new ConsequenceReader(tree);
  const affected: string[] = [];
  for (const change of changes) {
    const [impact] = (await reader.read(change)).impacts;
    if (impact) affected.push(`${change.subject} (${describeImpact(impact)})`);
  }
  if (affected.length)
    throw new Failure(
      `--keep-nodes refuses this change to the nodes of ${listSome(affected)}. Run diff to see all of it.`,
    );
}
