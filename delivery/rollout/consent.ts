// What a rollout refuses before it changes anything.
import { listSome } from '../../core/base/text.ts';
import { parseSelector, type Selector } from '../../core/contract/selector.ts';
import type { Member } from './members.ts';
import type { Policy } from './rings.ts';

/** Why this member's nodes go, if they do. */
export function removalOf({ action, leaving, impacts }: Member): string | undefined {
  if (action === 'removed' && leaving?.state === 'active') return 'it has left the fleet, and is drained first';
  const impact = impacts.find(({ nodes }) => nodes === 'removed');
  return impact && `${impact.object}: ${impact.field}`;
}

/** The clusters that the values of `--allow-node-removal` pick. An empty one, as from an unset variable, picks none. */
export function consentOf(selectors: readonly string[]): Selector {
  const all = selectors.filter((each) => each.trim()).map((each) => parseSelector(each === '*' ? '' : each));
  return (cluster) => all.some((picks) => picks(cluster));
}

/** A message for each reason why the rollout cannot begin. */
export function refusalsOf(members: readonly Member[], policy: Policy, consent: Selector): string[] {
  const refusals: string[] = [];
  const namesOf = (some: readonly Member[]): string => listSome(some.map(({ name }) => name));

  const removing = members.filter((member) => removalOf(member) && !consent(member.entry));
  if (removing[0]) {
    const causes = listSome(removing.map((member) => `${member.name} (${removalOf(member)})`));
    refusals.push(
      `This change removes nodes of ${causes}. To agree, pass --allow-node-removal with a selector, such as ${removing[0].name}, or '*' for all.`,
    );
  }
  const moving = members.filter(({ action, leaving }) => action !== 'removed' && leaving?.state === 'active');
  if (moving.length)
    refusals.push(
      `${namesOf(moving)} would move to another management cluster while active, and have two Karpenters. Roll out state: detached first.`,
    );
  const unable = members.filter(({ probes, canProbe }) => policy.probe !== 'never' && probes.length && !canProbe);
  if (unable.length)
    refusals.push(
      `This change replaces nodes of ${namesOf(unable)}, whose files are from a release without probes. Roll out the upgrade of hcp-karpenter alone first, or set rollout.probe: never.`,
    );
  return refusals;
}
