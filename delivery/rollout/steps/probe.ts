// A change that replaces nodes is tried on one node, before any cluster gets it.
import { MINUTE_MS } from '../../../core/base/clock.ts';
import type { Ledger, Trials } from '../../../core/contract/ledger.ts';
import type { ProbeProgress } from '../../../core/contract/probe.ts';
import type { Draft } from '../model/draft.ts';
import type { FleetCluster } from '../model/state.ts';
import { waiting, type Offer, type Waiting } from './step.ts';

/** With `probe: every`, a trial that has passed counts for its own cluster alone. */
export const trialKey = ({ state }: Draft, { key }: FleetCluster, digest: string): string =>
  state.policy.probe === 'every' ? `${digest} ${key}` : digest;

/** The trials of the next probe that this cluster's change needs. */
export function findDueTrials(draft: Draft, { cluster, change }: Offer): Trials | undefined {
  if (draft.state.policy.probe === 'never') return undefined;
  const isDue = ({ digest }: Trials[number]): boolean =>
    !draft.ledger.probed.includes(trialKey(draft, cluster, digest));
  return change.probes.map((trials) => trials.filter(isDue)).find((due) => due.length);
}

/** Whether each of its trials has passed in some cluster, or needs no probe. */
export const isProbedElsewhere = (draft: Draft, offer: Offer): boolean =>
  !findDueTrials(draft, offer) ||
  offer.change.probes.flat().every(({ digest }) => draft.ledger.probed.some((key) => key.split(' ')[0] === digest));

/** The agent's report once the probe has ended and its node is gone. Until then, the wait. */
export function awaitProbe(
  draft: Draft,
  cluster: FleetCluster,
  { id, since }: NonNullable<Ledger['probe']>,
): Waiting | { readonly result: 'ended'; readonly progress: ProbeProgress } {
  const progress = [draft.row(cluster)?.probe].find((each) => each?.id === id);
  // The agent ends a probe at its own deadline, which begins only once the engine has delivered it.
  const isOverdue = draft.elapsedMs(since) >= (progress ? 2 * draft.timeoutMs + MINUTE_MS : draft.timeoutMs);
  const kind = isOverdue ? 'halted' : 'moving';
  if (!progress) return waiting(kind, { type: 'probe' });
  if (progress.result && (progress.removed || isOverdue)) return { result: 'ended', progress };
  return waiting(kind, { type: 'probe', step: progress.result ? 'removal' : progress.step, why: progress.message });
}
