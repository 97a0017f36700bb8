// The next step of a rollout. Each step but a wait is one commit, which also holds the new record.
import { MINUTE_MS } from '../../core/base/clock.ts';
import { listSome } from '../../core/base/text.ts';
import { qualifiedName } from '../../core/contract/cluster-names.ts';
import { shortHash } from '../../core/contract/names.ts';
import type { ProbeProgress } from '../../core/contract/probe.ts';
import type { PublishedCluster, RolloutRecord } from '../../core/contract/rollout.ts';
import { checkStateReached } from '../observe/drained.ts';
import { batchesOf, changesOf, isReady, probesFor, type Batch, type ProbeChoice } from './batches.ts';
import { holdAtGate } from './gate.ts';
import { placesOf, type Member } from './members.ts';
import { holdForSight, waitFor, waitOrHalt, type Halt, type Hold, type Situation, type Wait } from './situation.ts';
import { describeTrial } from './trials.ts';

export type Step =
  | Wait
  | { readonly type: 'halt'; readonly record: RolloutRecord; readonly message: string }
  | ({ readonly type: 'probe'; readonly record: RolloutRecord; readonly id: string } & ProbeChoice)
  | ({ readonly type: 'drain' | 'publish'; readonly record: RolloutRecord } & Batch)
  /** The ring of `--until` has passed. Nothing is committed, so the next run looks at its gate again. */
  | { readonly type: 'pause'; readonly next: string }
  | { readonly type: 'finish' };

/** The record with which a rollout begins. It takes over the batch that an earlier one has left unproved. */
export function newRecord(target: string, earlier?: RolloutRecord): RolloutRecord {
  const batch = earlier?.batch?.purpose === 'publish' ? earlier.batch.clusters : [];
  return { format: 1, target, passed: [], probed: [], unproved: [...(earlier?.unproved ?? []), ...batch] };
}

function stepOfHold(hold: Hold, record: RolloutRecord): Step {
  if (hold.type === 'wait') return hold;
  const { message, final = false } = hold;
  return { type: 'halt', message, record: { ...record, probe: undefined, halted: { message, final } } };
}

type ProbeRecord = NonNullable<RolloutRecord['probe']>;

function probeFailure({ name, trials }: ProbeRecord, { step, trial, message, remedy, instances }: ProbeProgress): Halt {
  const launched = instances.length ? ` It launched ${instances.join(', ')}.` : ' It launched no instance.';
  return {
    type: 'halt',
    final: true,
    message: `The probe in ${name} (${trials[trial]}) stopped at the step ${step}. ${message}${launched} Remedy: ${remedy}`,
  };
}

function holdForResult(situation: Situation, probe: ProbeRecord, progress: ProbeProgress): Hold | undefined {
  const { waits, policy } = situation;
  const { result, removed, step, message } = progress;
  if (!result) {
    // The agent ends a probe at its deadline, so this limit is only for an agent that has stopped.
    if (waits.running(`result ${probe.id}`) < policy.timeoutMs + MINUTE_MS)
      return waitFor(`the probe in ${probe.name} to pass the step ${step}`, message);
    return probeFailure(probe, {
      ...progress,
      message: `${message} Its agent has reported no result.`,
      remedy: 'Run hcp-karpenter doctor.',
    });
  }
  if (!removed && waits.running(`removal ${probe.id}`) < policy.timeoutMs)
    return waitFor(`the probe's node in ${probe.name} to be removed`);
  return result === 'Passed' ? undefined : probeFailure(probe, progress);
}

/** Undefined once the probe has passed. */
function holdForProbe(situation: Situation, probe: ProbeRecord): Hold | undefined {
  const progress = situation.look(probe.cluster).row?.probe;
  const unseen = holdForSight(situation, [probe.cluster]);
  if (unseen) return unseen;
  if (progress?.id === probe.id) return holdForResult(situation, probe, progress);
  return waitOrHalt(
    situation,
    `start ${probe.id}`,
    waitFor(`the agent of ${probe.name} to begin the probe`),
    `the agent of ${probe.name} has not begun the probe. Remedy: See the cluster's Application or Kustomization, and check that images.agent is as new as this package.`,
  );
}

function probeStep({ record, tip }: Situation, ring: string, choice: ProbeChoice): Step {
  const { name, entry } = choice.member;
  const changes = changesOf(choice);
  const id = `p${shortHash(JSON.stringify([tip, qualifiedName(entry), changes]))}`;
  const cluster = { id: entry.id, managementCluster: entry.managementCluster };
  const trials = choice.candidate.trials.map(({ trial }) => describeTrial(trial));
  return { type: 'probe', id, ...choice, record: { ...record, probe: { id, name, cluster, ring, changes, trials } } };
}

function asPublished({ tip, look }: Situation, member: Member): PublishedCluster {
  const { name, ring, revision, unproved, plan, action } = member;
  const { id, managementCluster, state } = member.entry;
  return {
    name,
    id,
    managementCluster,
    ring,
    state,
    revision,
    // A cluster that an earlier rollout broke was Ready before that one, and has to be so again.
    wasReady: !!unproved?.wasReady || isReady(member, look),
    replacesNodes: !!plan?.causes.length,
    base: unproved?.base ?? (action === 'added' ? undefined : tip),
  };
}

function commitStep(situation: Situation, purpose: 'drain' | 'publish', { ring, members }: Batch): Step {
  const { record } = situation;
  const clusters = members
    .filter(({ action }) => purpose === 'drain' || action !== 'removed')
    .map((member) => asPublished(situation, member));
  const names = new Set(members.map(({ entry }) => qualifiedName(entry)));
  const unproved = record.unproved.filter((each) => !names.has(qualifiedName(each)));
  return { type: purpose, ring, members, record: { ...record, unproved, batch: { ring, purpose, clusters } } };
}

/** A cluster loses its Karpenter only once its agent has said that it may. */
function holdForLeavers(situation: Situation, { members }: Batch): Hold | undefined {
  const doubts = members.flatMap(({ name, leaving }) => {
    const doubt = leaving && checkStateReached(leaving.state, situation.look(leaving).row);
    return doubt ? [{ name, doubt, goal: leaving.state === 'detached' ? 'detached' : 'drained' }] : [];
  });
  if (!doubts[0]) return undefined;
  const names = listSome(doubts.map(({ name }) => name));
  return waitOrHalt(
    situation,
    'leavers',
    waitFor(`${names} to be ${doubts[0].goal}`, doubts[0].doubt),
    `${doubts[0].name} is not proved to be ${doubts[0].goal} (${doubts[0].doubt}). Remedy: See its conditions. If the cluster is gone, pass --allow-remove ${doubts[0].name}.`,
  );
}

function stepForBatch(situation: Situation, batch: Batch): Step {
  const { record, policy, look } = situation;
  const unseen = holdForSight(situation, batch.members.flatMap(placesOf));
  if (unseen) return stepOfHold(unseen, record);
  const [choice] = probesFor(batch, policy, record.probed, look);
  if (choice) return probeStep(situation, batch.ring, choice);
  const active = batch.members.filter(({ leaving }) => leaving?.state === 'active');
  if (active.length) return commitStep(situation, 'drain', { ...batch, members: active });
  const hold = holdForLeavers(situation, batch);
  return hold ? stepOfHold(hold, record) : commitStep(situation, 'publish', batch);
}

function afterGate(situation: Situation): Step {
  const { members, policy, look, until } = situation;
  const [batch] = batchesOf(members, policy, look);
  if (!batch) return { type: 'finish' };
  const indexOf = (ring: string): number => policy.rings.findIndex(({ name }) => name === ring);
  return until && indexOf(batch.ring) > indexOf(until)
    ? { type: 'pause', next: batch.ring }
    : stepForBatch(situation, batch);
}

export function nextStep(situation: Situation): Step {
  const { probe, probed, batch, passed } = situation.record;
  const probing = probe && holdForProbe(situation, probe);
  if (probing) return stepOfHold(probing, situation.record);
  const record = {
    ...situation.record,
    halted: undefined,
    probe: undefined,
    probed: [...probed, ...(probe?.changes ?? [])],
  };

  const hold = holdAtGate({ ...situation, record });
  if (hold) return stepOfHold(hold, record);
  if (batch?.purpose !== 'publish') return afterGate({ ...situation, record });
  return afterGate({ ...situation, record: { ...record, batch: undefined, passed: [...passed, ...batch.clusters] } });
}
