// A made-up fleet in the middle of a rollout, for the report's tests and its picture in the README.
import { Prices } from '../../core/ec2/prices.ts';
import { findReason } from '../../core/contract/reasons.ts';
import { CONDITION_TYPES } from '../../core/contract/status.ts';
import { withCost } from '../../inspect/status/cost.ts';

const NOW = Date.parse('2027-01-12T09:30:00Z');
const NAMES = 'staging tools search shop billing media mail maps chat docs ledger forum'.split(' ');
const BUDGET = 'the PodDisruptionBudget shop/db allows no eviction of the pod shop/db-0';
const hoursAgo = (hours) => new Date(NOW - hours * 3_600_000).toISOString();
const share = (name, nodes) => ({ name, nodes, vcpus: nodes * 8 });
const ringOf = (i) => ['canary', 'early', 'rest'][Math.min(Math.floor(i / 3), 2)];

/** Every condition that the agent writes. `troubles` has a status, reason and message for some of their types. */
function conditionsWith(troubles) {
  return CONDITION_TYPES.map((type) => {
    const [status, reason, message] = troubles[type] ?? ['True', type, 'All is well.'];
    return {
      type,
      status,
      reason,
      message,
      remedy: troubles[type] && findReason(reason).remedy,
      lastTransitionTime: hoursAgo(1),
    };
  });
}

function sampleCluster(i, blocker) {
  const nodes = 4 + ((i * 7) % 23);
  const old = i === 3 ? 9 : 0;
  const id = `clusters/${NAMES[i % NAMES.length]}${i < NAMES.length ? '' : `-${i}`}`;
  const troubles = { count: 1, examples: [{ name: 'ip-10-0-7-21.ec2.internal', why: blocker }] };
  return {
    id,
    ring: ringOf(i),
    ready: true,
    reason: 'Ready',
    agentAlive: true,
    managementCluster: i % 2 ? 'west' : 'east',
    conditions: conditionsWith(
      blocker ? { NothingStuck: ['True', 'NodesStuck', `1 node has been draining for too long: ${blocker}.`] } : {},
    ),
    rollout: i > 3 ? 'waits its turn' : undefined,
    nodes,
    vcpus: nodes * 8,
    pools: [{ name: 'general', nodes, vcpus: nodes * 8, drifted: old, launching: 0 }],
    drift: old ? { cause: 'revision', revision: 'r-5f0c2d9e', since: hoursAgo(1.5) } : undefined,
    backlog: blocker && { stuckNodes: troubles },
    census: {
      releases: old
        ? [share('4.20.8', nodes - old), share('4.20.5', old)]
        : [share(i < 3 ? '4.20.8' : '4.20.5', nodes)],
      instanceTypes: [share('m7i.2xlarge', nodes)],
      capacityTypes: [share('on-demand', nodes)],
      instances: [{ pool: 'general', instanceType: 'm7i.2xlarge', capacityType: 'on-demand', nodes }],
      oldestNode: { name: `ip-10-0-${i}-17.ec2.internal`, since: hoursAgo(i < 3 ? 20 : 55 * i) },
    },
  };
}

/** `blocker` is what keeps a node from going, in one cluster of every `blockedEvery`. */
export function sampleFleet(length, blocker = BUDGET, blockedEvery = 12) {
  const rows = Array.from({ length }, (_, i) => sampleCluster(i, (i + 9) % blockedEvery ? undefined : blocker));
  const [reason, message] = ['LaunchFailed', 'Not authorized to perform ec2:RunInstances.'];
  const conditions = conditionsWith({ NodesJoining: ['False', reason, message], Ready: ['False', reason, message] });
  Object.assign(rows[7], { ready: false, reason, message, conditions });
  const window = { days: ['Sat'], start: '02:00', duration: 14_400, timeZone: 'Europe/Berlin' };
  for (const row of rows.slice(9)) row.schedule = { windows: [window] };
  const build = (number, hours, subject, rings) => ({
    build: number,
    at: hoursAgo(hours),
    source: { commit: 'a1b2c3d4e5f6', subject: subject, author: 'renovate[bot]' },
    rings: Object.fromEntries(['canary', 'early', 'rest'].map((name, i) => [name, rings[i]])),
  });
  const ring = (name, current, changing, waiting) => ({ name, current, changing, waiting, failed: 0 });
  return {
    rows: rows.map((row) => withCost(row, new Prices())),
    now: NOW,
    history: [
      build(42, 1.5, 'Import the live clusters', ['passed', 'under way', 'waiting']),
      build(41, 21, 'Raise the limit of general', ['passed', 'passed', 'passed']),
    ],
    rollout: {
      state: 'under way',
      message: 'Waiting for clusters/shop to replace its nodes.',
      rings: [ring('canary', 3, 0, 0), ring('early', 0, 1, 2), ring('rest', 0, 0, length - 6)],
    },
  };
}
