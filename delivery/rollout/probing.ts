// Tries a change that replaces nodes on one node, before any cluster gets it.
import { MINUTE_MS } from '../../core/base/clock.ts';
import type { Ledger } from '../../core/contract/ledger.ts';
import { shortHash } from '../../core/contract/names.ts';
import type { ProbeProgress } from '../../core/contract/probe.ts';
import type { Draft } from './draft.ts';
import { recordFailure } from './failure.ts';
import { waitFor, type Commit, type FleetCluster, type Trials, type Wait } from './state.ts';

export interface OpenProbe {
  readonly cluster: FleetCluster;
  readonly wait: Wait;
  /** Set once its time is up with no result. It stays on the branch, since its agent may yet report. */
  readonly stall?: string;
}

/** With `probe: every`, a trial that has passed counts for its own cluster alone. */
const digestFor = ({ state }: Draft, { key }: FleetCluster, digest: string): string =>
  state.policy.probe === 'every' ? `${digest} ${key}` : digest;

/** The trials of the next probe that this cluster's change needs. */
export function findDueTrials(draft: Draft, cluster: FleetCluster): Trials | undefined {
  if (draft.state.policy.probe === 'never') return undefined;
  const isDue = ({ digest }: Trials[number]): boolean =>
    !draft.ledger.probed.includes(digestFor(draft, cluster, digest));
  return cluster.pending?.probes.map((trials) => trials.filter(isDue)).find((due) => due.length);
}

export function beginProbe(draft: Draft, cluster: FleetCluster, trials: Trials): Commit {
  const id = `p${shortHash(JSON.stringify([draft.state.tip, cluster.key, trials]))}`;
  draft.beginRollout();
  draft.ledger.probe = { id, cluster: cluster.key, since: draft.nowText, trials };
  const list = (lines: readonly string[]): string => lines.map((line) => `- ${line}`).join('\n');
  return draft.commit(
    `Ring ${cluster.ring}: probe ${cluster.name}`,
    [{ type: 'probe', cluster }],
    [
      `One node each, in turn:\n${list(trials.map(({ label }) => label))}`,
      `The change:\n${list(cluster.pending?.change.lines ?? [])}`,
    ],
  );
}

type Probe = NonNullable<Ledger['probe']>;

function conclude(draft: Draft, cluster: FleetCluster, { trials }: Probe, progress: ProbeProgress): void {
  const { ledger } = draft;
  const { result, step, trial, message, remedy, instances } = progress;
  ledger.probe = undefined;
  if (result === 'Passed') {
    ledger.probed = [...ledger.probed, ...trials.map(({ digest }) => digestFor(draft, cluster, digest))];
    return draft.note(`The probe in ${cluster.name} passed`);
  }
  const { parts = [], nodeParts = [], lines = [] } = cluster.pending?.change ?? {};
  const launched = instances.length ? `It launched ${instances.join(', ')}.` : 'It launched no instance.';
  const text = `The probe in ${cluster.name} (${trials[trial]?.label}) stopped at the step ${step}. ${message} ${launched} Remedy: ${remedy}`;
  recordFailure(draft, [{ parts: nodeParts.length ? [...nodeParts] : parts, lines }], text);
  draft.note('Halt the rollout', text);
}

function waitForProbe(draft: Draft, cluster: FleetCluster, { since }: Probe, progress?: ProbeProgress): OpenProbe {
  const { name } = cluster;
  // The agent ends a probe at its own deadline, which begins only once the engine has delivered it.
  const limitMs = progress ? 2 * draft.timeoutMs + MINUTE_MS : draft.timeoutMs;
  const stall = `The agent of ${name} has reported no result of its probe. Remedy: See the cluster's Application or Kustomization, and run hcp-karpenter doctor. To probe anew, pass --retry.`;
  const what = progress?.result
    ? `the probe's node in ${name} to be removed`
    : `the probe in ${name} to ${progress ? `pass the step ${progress.step}` : 'begin'}`;
  return {
    cluster,
    wait: waitFor(what, progress?.message),
    stall: draft.elapsedMs(since) >= limitMs ? stall : undefined,
  };
}

function isWanted(draft: Draft, cluster: FleetCluster, { trials }: Probe): boolean {
  const wanted = cluster.pending?.probes.flat().map(({ digest }) => digest) ?? [];
  const isThere = !draft.isSkipped(cluster) && !draft.state.observe(cluster.entry).isGone;
  return isThere && trials.every(({ digest }) => wanted.includes(digest));
}

/** Gives the probe that is on the branch, unless it has ended or is no longer wanted. */
export function reviewProbe(draft: Draft): OpenProbe | undefined {
  const { probe } = draft.ledger;
  if (!probe) return undefined;
  const cluster = draft.state.clusters.find((each) => each.key === probe.cluster && isWanted(draft, each, probe));
  if (!cluster) {
    draft.ledger.probe = undefined;
    draft.note('Withdraw a probe that is no longer wanted');
    return undefined;
  }
  const progress = [draft.state.observe(cluster.entry).row?.probe].find((each) => each?.id === probe.id);
  const open = waitForProbe(draft, cluster, probe, progress);
  if (!progress?.result || !(progress.removed || open.stall)) return open;
  conclude(draft, cluster, probe, progress);
  return undefined;
}
