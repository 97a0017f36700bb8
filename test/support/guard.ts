// Snapshots for the guard's decision, written as a guest would show them.
import { toPodFacts } from '../../sync/pods.ts';
import { newProgress } from '../../sync/replacement/changes.ts';
import { merged } from './fleet.ts';

export const NOW = Date.parse('2026-01-05T12:00:00Z');
export const at = (secondsAgo) => NOW - secondsAgo * 1000;
export const ago = (seconds) => new Date(at(seconds)).toISOString();

/** A pod of a ReplicaSet that has been Ready for a day, with changes. `DaemonSet/cni` names another kind of owner. */
export function pod(owner, ...changes) {
  const [name, kind = 'ReplicaSet'] = owner.split('/').reverse();
  const ownerReferences = kind === 'Pod' ? [] : [{ kind, name, controller: true }];
  const metadata = {
    name: `${name}-0`,
    namespace: 'shop',
    labels: { app: name },
    creationTimestamp: ago(86_400),
    ownerReferences,
  };
  const status = {
    phase: 'Running',
    conditions: [{ type: 'Ready', status: 'True' }],
    containerStatuses: [{ state: { running: {} } }],
  };
  return toPodFacts(changes.reduce(merged, { metadata, spec: { nodeName: 'any' }, status }), true);
}

export const made = (seconds) => ({ metadata: { creationTimestamp: ago(seconds) } });
const readiness = (status, seconds) => ({
  status: { conditions: [{ type: 'Ready', status, lastTransitionTime: ago(seconds) }] },
});
export const ready = (seconds) => readiness('True', seconds);
export const unready = (seconds) => readiness('False', seconds);
export const waiting = (reason) => ({ status: { containerStatuses: [{ state: { waiting: { reason } } }] } });
export const crashed = (restartCount, seconds, ranSeconds = 5) => ({
  status: {
    containerStatuses: [
      { restartCount, lastState: { terminated: { startedAt: ago(seconds + ranSeconds), finishedAt: ago(seconds) } } },
    ],
  },
});
export const unplaced = (owner, seconds, spec) =>
  pod(owner, made(seconds), {
    spec: { nodeName: undefined, ...spec },
    status: { phase: 'Pending', conditions: [], containerStatuses: [] },
  });

/** The change began two hours ago. An old node is from long before that, and a new one from an hour ago. */
export const old = (name, pods, facts) => ({
  name,
  pool: 'general',
  launchedAt: at(90_000),
  initializedAt: at(89_900),
  isOld: true,
  isDrifted: true,
  pods,
  readAt: NOW,
  ...facts,
});
export const fresh = (name, pods, facts) =>
  old(name, pods, { launchedAt: at(3700), initializedAt: at(3600), isOld: false, isDrifted: false, ...facts });

export const SETTINGS = { guard: true, readySeconds: 300, settleSeconds: 60 };
export const POOL = { isTenants: false, isRetiring: false, budget: 100 };

/** `knows` are the workloads of the stored baseline, and `pools` changes to POOL by name. */
export function snapshot(nodes, { progress, knows = [], pools = { general: {} }, budgets = [], ...rest } = {}) {
  const begun = newProgress(ago(7200), {});
  return {
    now: NOW,
    settings: SETTINGS,
    progress: {
      ...begun,
      oldNodes: nodes.filter(({ isOld }) => isOld).length,
      baseline: knows.map((owner) => pod(owner).workload.id).sort(),
      ...progress,
    },
    isStored: true,
    nodes,
    pools: new Map(Object.entries(pools).map(([name, facts]) => [name, { ...POOL, ...facts }])),
    pending: [],
    budgets: new Map([
      [
        'shop',
        budgets.map(({ app, ...budget }) => ({
          name: app,
          selector: { matchLabels: { app } },
          isSpent: true,
          ...budget,
        })),
      ],
    ]),
    ...rest,
  };
}
