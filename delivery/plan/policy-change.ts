// How a change of `spec.rollout` weakens the gates.
import type { RolloutPolicy, Ring } from '../../core/contract/rollout-policy.ts';
import type { Notice } from './report.ts';

const PROBE_ORDER = ['never', 'first', 'every'];

const findDroppedGates = (old: Ring, now: Ring): (string | false | undefined)[] => [
  old.waitForNodes && !now.waitForNodes && 'waitForNodes off',
  old.approval && !now.approval && 'no approval',
  ...(old.checks ?? []).map((check) => !now.checks?.includes(check) && `no check ${check}`),
];

function compareRings(old: Ring, now: Ring): string[] {
  const lines = [
    now.soakSeconds < old.soakSeconds && `soakSeconds from ${old.soakSeconds} to ${now.soakSeconds}`,
    now.maxUnhealthy > old.maxUnhealthy && `maxUnhealthy from ${old.maxUnhealthy} to ${now.maxUnhealthy}`,
    (now.batchSize ?? 1) > (old.batchSize ?? 1) &&
      `batchSize from ${old.batchSize ?? 'growing batches'} to ${now.batchSize}`,
    ...findDroppedGates(old, now),
  ];
  return lines.flatMap((line) => (line ? `${line} in the ring ${now.name}` : []));
}

export function findWeakenedGates(old?: RolloutPolicy, now?: RolloutPolicy): Notice[] {
  if (!old || !now) return [];
  const ofRings = old.rings.flatMap((ring, index) => {
    const isLast = index === old.rings.length - 1;
    const after = isLast ? now.rings.at(-1) : now.rings.find(({ name }) => name === ring.name);
    return after ? compareRings(ring, after) : [`no ring ${ring.name}`];
  });
  const lines = [
    ...(PROBE_ORDER.indexOf(now.probe) < PROBE_ORDER.indexOf(old.probe)
      ? [`probe from ${old.probe} to ${now.probe}`]
      : []),
    ...(old.onFailure === 'rollback' && now.onFailure === 'halt' ? ['no rollback after a failure'] : []),
    ...ofRings,
  ];
  return lines.length
    ? [{ kind: 'rollout-settings', message: `Rollouts become less careful: ${lines.join('; ')}.` }]
    : [];
}
