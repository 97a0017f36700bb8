// Refuses a plan that would strand nodes, remove them without consent, or not keep them.
import { listSome } from '../../core/base/text.ts';
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import { NONE, type Selector } from '../../core/contract/selector.ts';
import type { ClusterEntry } from '../../core/contract/tree.ts';
import { removesNodes } from './causes/cause.ts';
import type { ClusterPlan } from './cluster-plan.ts';
import type { NamedEntry, UnitChange } from './unit-change.ts';

/** The clusters that would lose their Karpenter, less those that the user has allowed to. */
export function guardedRemovals(changes: readonly UnitChange[], allowed: Selector): NamedEntry[] {
  const pruned = changes.flatMap((change) => change.pruned).filter((entry) => !allowed(entry));
  return [...new Map(pruned.map((entry) => [qualifiedName(entry), entry])).values()];
}

/** The clusters that would lose their Karpenter while they may still have nodes. */
export const unsafeRemovals = (changes: readonly UnitChange[], allowed = NONE): string[] =>
  guardedRemovals(changes, allowed)
    .filter(({ state }) => state === 'active')
    .map(({ name }) => name);

export function refuseRemovals(changes: readonly UnitChange[], allowed: Selector): string[] {
  const unsafe = unsafeRemovals(changes, allowed);
  if (!unsafe.length) return [];
  const leaves = changes.some(({ action, subject }) => action === 'removed' && subject === unsafe[0]);
  const refusal = leaves ? 'Refusing to remove or move' : 'Refusing to drop or move the Argo CD or Flux objects of';
  return [
    `${refusal} ${listSome(unsafe, 20)}: that deletes Karpenter there and strands its EC2 instances. Publish it with state: draining first, and wait for its nodes to go, or with state: detached, which keeps them; or pass --allow-remove ${unsafe[0]}.`,
  ];
}

/** A cluster that loses nodes. */
export interface NodeRemoval {
  readonly name: string;
  readonly entry: ClusterEntry;
  readonly cause: string;
}

export function findNodeRemovals(plans: readonly ClusterPlan[]): NodeRemoval[] {
  return plans.flatMap(({ change: { subject, after }, causes }) => {
    const removing = causes.filter(removesNodes).map(({ object, field }) => `${object}: ${field}`);
    return after && removing.length ? [{ name: subject, entry: after, cause: listSome(removing, 3) }] : [];
  });
}

/** The one guard of `publish`, `publishFleet` and `rollout`. It gives no message if the user has agreed to every removal. */
export function refuseWithoutConsent(removals: readonly NodeRemoval[], consent: Selector): string[] {
  const unasked = removals.filter(({ entry }) => !consent(entry));
  if (!unasked[0]) return [];
  const causes = listSome(unasked.map(({ name, cause }) => `${name} (${cause})`));
  return [
    `This change removes nodes of ${causes}. To agree, pass --allow-node-removal with a selector, such as ${unasked[0].name}, or '*' for all.`,
  ];
}

/** The running clusters in which a change replaces nodes, or may. */
export const findReplacing = (plans: readonly ClusterPlan[]): string[] =>
  plans.flatMap(({ change, sides, causes }) =>
    sides?.old.config?.state === 'active' && !causes.every(removesNodes) ? change.subject : [],
  );

export function refuseAllAtOnce(replacing: readonly string[]): string[] {
  if (replacing.length < 2) return [];
  return [
    `This change replaces nodes in ${replacing.length} running clusters (${listSome(replacing)}), and publish would give it to all of them at once, with no probe. Run hcp-karpenter rollout, which tries it on one node first. To publish it all the same, pick the clusters with --only, or pass --all-at-once.`,
  ];
}

export function refuseUnlessKept(plans: readonly ClusterPlan[]): string[] {
  const affected = plans.flatMap(({ change, causes: [cause] }) =>
    cause ? [`${change.subject} (${cause.fate}, because of ${cause.object}: ${cause.field})`] : [],
  );
  if (!affected.length) return [];
  return [`--keep-nodes refuses this change to the nodes of ${listSome(affected)}. Run diff to see all of it.`];
}
