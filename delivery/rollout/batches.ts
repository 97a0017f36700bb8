// The order in which clusters are changed, and where each change is probed.
import { chunk } from 'es-toolkit';
import { groupBy } from '../../core/base/collections.ts';
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import type { Member } from './members.ts';
import type { Policy } from './rings.ts';
import type { Look } from './situation.ts';
import type { ProbeCandidate } from './trials.ts';

export interface Batch {
  readonly ring: string;
  readonly members: readonly Member[];
}

export interface ProbeChoice {
  readonly member: Member;
  readonly candidate: ProbeCandidate;
}

export const isReady = ({ entry }: Member, look: Look): boolean => !!look(entry).row?.ready;

/** Clusters that are Ready come first, since only they can show that a change works. Those that leave come last. */
export function batchesOf(members: readonly Member[], { rings }: Policy, look: Look): Batch[] {
  const rank = (member: Member): number => (member.action === 'removed' ? 2 : Number(!isReady(member, look)));
  return rings.flatMap(({ name, batchSize }) => {
    const own = members.filter(({ ring }) => ring === name).sort((a, b) => rank(a) - rank(b));
    return own.length ? chunk(own, Math.min(batchSize, own.length)).map((some) => ({ ring: name, members: some })) : [];
  });
}

/** The probes that a batch still needs, given the changes that have passed one. Only a cluster that is Ready can tell. */
export function probesFor({ members }: Batch, { probe }: Policy, probed: readonly string[], look: Look): ProbeChoice[] {
  const covered = new Set(probed);
  const choices: ProbeChoice[] = [];
  for (const member of members.filter((each) => probe !== 'never' && isReady(each, look))) {
    for (const { setup, trials } of member.probes) {
      const keyed = trials.map(({ trial, change }) => ({
        trial,
        change: probe === 'every' ? `${change} ${qualifiedName(member.entry)}` : change,
      }));
      const due = [...groupBy(keyed, ({ change }) => change).values()]
        .map(([first]) => first)
        .filter(({ change }) => !covered.has(change));
      for (const { change } of due) covered.add(change);
      if (due.length) choices.push({ member, candidate: { setup, trials: due } });
    }
  }
  return choices;
}

export const changesOf = ({ candidate }: ProbeChoice): string[] => candidate.trials.map(({ change }) => change);
