// What a cluster waits for, or has failed on, in words.
import { isoTime, SECOND_MS } from '../../../core/base/clock.ts';
import { count } from '../../../core/base/text.ts';
import type { Cause, FleetCluster } from '../model/state.ts';
import type { Evidence } from '../model/transition.ts';

type CauseOf<Type> = Cause extends infer Each
  ? Each extends { type: infer Own }
    ? Type extends Own
      ? Each
      : never
    : never
  : never;

export function describeCheck({ name, look }: CauseOf<'check'>): string {
  if (!look) return `The check ${name} has yet to run.`;
  return `The check ${name} ${look.result === 'failed' ? 'fails' : 'gives no evidence'}: ${look.detail}`;
}

export const describeOpening = (opensAt: number): string =>
  Number.isFinite(opensAt) ? `Its next window opens at ${isoTime(opensAt)}.` : 'It has no window within a year.';

export interface Words {
  /** Follows "Waiting for", and changes only when the wait is for something else. */
  readonly what: string;
  readonly why: string;
}

const PROBE_GOALS: Record<string, string> = { '': 'begin', removal: 'remove its node' };

/** `names` are the clusters that have this cause, and `now` is the time. */
const WORDS: { [Type in Cause['type']]: (cause: CauseOf<Type>, names: string, now: number) => Words } = {
  paused: () => ({ what: 'the end of the pause', why: 'To go on, run hcp-karpenter rollout DIR --resume.' }),
  consent: (_, names) => ({
    what: `a newer build for ${names}`,
    why: 'This one removes nodes that nobody has agreed to lose.',
  }),
  later: (_, names) => ({ what: `a run for ${names}`, why: 'Its ring comes after that of --until.' }),
  skipped: (_, names) => ({ what: `a run for ${names}`, why: 'It is skipped. To end that, pass --skip none.' }),
  turn: (_, names) => ({ what: `the turn of ${names}`, why: 'It waits its turn.' }),
  approval: ({ ring, build }) => ({
    what: `the approval of build ${build} for the ring ${ring}`,
    why: `To give it, run hcp-karpenter approve DIR --ring ${ring} --build ${build}.`,
  }),
  earlierRing: ({ ring, build }) => ({
    what: `the ring ${ring}`,
    why: `No cluster of the ring ${ring} has shown that build ${build} works.`,
  }),
  window: ({ opensAt }, names) => ({ what: `a window of ${names}`, why: describeOpening(opensAt) }),
  check: (cause, names) => ({ what: `the check ${cause.name} of ${names}`, why: describeCheck(cause) }),
  probe: ({ step = '', why }, names) => ({
    what: `the probe in ${names} to ${PROBE_GOALS[step] ?? `pass the step ${step}`}`,
    why:
      why ??
      "Its agent has reported nothing of the probe. Remedy: See the cluster's Application or Kustomization, and run hcp-karpenter doctor. To probe anew, pass --retry.",
  }),
  held: ({ why }, names) => ({ what: `${names} to be free to go on`, why }),
  unseen: ({ why }, names) => ({ what: `${names} to be seen`, why: `${why} Check the context.` }),
  unready: ({ why }, names) => ({
    what: `${names} to be Ready`,
    why: `It is not Ready, and no other cluster has proved its change. If that change is its cure, pass --only ${names}. ${why}`,
  }),
  ready: ({ why }, names) => ({ what: `${names} to be Ready at the new revision`, why }),
  return: ({ why }, names) => ({ what: `${names} to be Ready at the earlier revision`, why }),
  drain: ({ why }, names) => ({
    what: `${names} to be drained`,
    why: `It is not proved to be drained (${why}). Remedy: See its conditions.`,
  }),
  leave: ({ why }, names) => ({
    what: `${names} to be able to join or leave`,
    why: `${why}. If the cluster is gone, pass --allow-remove ${names}.`,
  }),
  nodes: ({ left, why = '' }, names) => ({
    what: `the nodes of ${names}`,
    why: `${count(left, 'node')} to replace. ${why} Remedy: See the pools' disruption budgets, or raise rollout.timeoutSeconds.`,
  }),
  soak: ({ ring, endsAt }, _, now) => ({
    what: `the soak of ring ${ring}`,
    why: `${Math.ceil((endsAt - now) / SECOND_MS)} s to go`,
  }),
  heldBack: ({ by, build }) => ({ what: `${by.name} to pass`, why: `${by.name} holds build ${build} back.` }),
  barred: ({ bar }, names) => ({ what: `another build for ${names}`, why: bar.message }),
  failure: ({ bar }, names) => ({ what: `${names} to be healthy on a later build`, why: bar.message }),
};

export const describeCause = (cause: Cause, names: string, now: number): Words =>
  (WORDS[cause.type] as (cause: Cause, names: string, now: number) => Words)(cause, names, now);

export function describeEvidence({ name }: FleetCluster, evidence: Evidence): string {
  if (evidence.type === 'person') return 'The change was rolled back by hand.';
  if (evidence.type === 'fault')
    return `In ring ${evidence.ring}, a cluster failed after the change.\n  ${name}: ${describeCause(evidence.cause, name, 0).why}`;
  const { step, message, remedy, instances } = evidence.progress;
  const launched = instances.length ? `It launched ${instances.join(', ')}.` : 'It launched no instance.';
  return `The probe in ${name} (${evidence.trial}) stopped at the step ${step}. ${message} ${launched} Remedy: ${remedy}`;
}
