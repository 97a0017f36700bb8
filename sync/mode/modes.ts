// The agent's modes: which one the facts put it in, and what it may write in each.
import type { AgentConfig } from '../../core/contract/config.ts';

export type Mode =
  | 'waiting'
  | 'detached'
  | 'standing-down'
  | 'blocked'
  | 'adopting'
  | 'deleting'
  | 'held'
  | 'paused'
  | 'draining'
  | 'active';

export interface ModeFacts {
  /** Whether the agent has read all that the other facts come from. */
  readonly loaded: boolean;
  /** Whether HyperShift or OpenShift runs its own Karpenter for this cluster. */
  readonly builtInRuns: boolean;
  readonly deleting: boolean;
  /** Whether the guest's nodes have yet to be taken over from another Karpenter, and whether that has begun. */
  readonly handOver?: 'due' | 'begun';
  /** In milliseconds since the epoch; Infinity for no end. */
  readonly pausedUntil: number;
  readonly state: AgentConfig['state'];
  /** Whether someone holds the cluster, and no rollback is waiting to be delivered. */
  readonly held?: boolean;
}

export function decideMode(facts: ModeFacts, now: number): Mode {
  const { loaded, builtInRuns, deleting, handOver, pausedUntil, state } = facts;
  if (!loaded) return 'waiting';
  // Before deletion: in a move, the old control plane is deleted while its guest lives on.
  if (state === 'detached') return state;
  if (builtInRuns) return 'standing-down';
  // Nodes that have not been handed over are not ours to remove, and Karpenter must get no tokens, as it does in a pause.
  if (handOver) return handOver === 'begun' && !deleting && pausedUntil <= now ? 'adopting' : 'blocked';
  // Deletion comes before the pause: otherwise our finalizer would keep a paused cluster from ever being deleted.
  if (deleting) return 'deleting';
  return decideLivingMode(facts, now);
}

function decideLivingMode({ held, pausedUntil, state }: ModeFacts, now: number): Mode {
  if (held) return 'held';
  return pausedUntil > now ? 'paused' : state;
}

/** Each kind of write, and the modes that allow it. docs/architecture.md shows this table, and a test compares them. */
export const WRITES = {
  bundle: { what: 'Apply and prune the bundle', modes: ['active', 'adopting'] },
  bootData: { what: 'Put new userData and AMIs on classes', modes: ['active', 'adopting'] },
  token: { what: 'Rotate the ignition token', modes: ['active', 'held', 'paused'] },
  access: { what: "Renew Karpenter's tokens", modes: ['active', 'held', 'paused', 'draining', 'deleting'] },
  certificates: {
    what: "Approve nodes' certificates",
    modes: ['active', 'held', 'paused', 'draining', 'deleting', 'adopting'],
  },
  probe: { what: "Launch a probe's node", modes: ['active'] },
  removeProbe: {
    what: "Remove a probe's node, class and boot pools",
    modes: ['active', 'held', 'paused', 'draining', 'deleting'],
  },
  bootPools: { what: 'Delete boot pools that have left Git, or that have to go back a minor', modes: ['active'] },
  labelNodes: { what: 'Label nodes as HyperShift does its own', modes: ['active'] },
  pinNodes: { what: 'Pin nodes and let them go, and tell the tenant', modes: ['active', 'held'] },
  renewNodes: { what: 'Drift a node for notBefore, or before it expires in a closed time', modes: ['active'] },
  unblockRollback: {
    what: 'Delete a pod that a failed change broke, or a claim of it that never initialized',
    modes: ['active'],
  },
  limitPools: { what: "Set each pool's share of the cluster's limit", modes: ['active', 'held', 'paused'] },
  liftMarks: {
    what: "Take its marks off all nodes, and put the pools' own limits back",
    modes: ['standing-down', 'detached'],
  },
  subnets: { what: 'Publish subnets', modes: ['active'] },
  addFinalizer: { what: 'Add the finalizer', modes: ['active'] },
  startKarpenter: { what: 'Start a Karpenter that the agent stopped', modes: ['active', 'draining', 'deleting'] },
  removeNodes: {
    what: "Delete claims and the fleet's pools and classes, then release the finalizer",
    modes: ['draining', 'deleting'],
  },
  deleteTenantObjects: { what: "Delete the tenant's pools and classes", modes: ['deleting'] },
  terminateInstances: { what: 'Terminate the instances that are left at the deadline', modes: ['deleting'] },
  refuseClaims: {
    what: "Refuse new claims, and take Karpenter's finalizer off the tenant's classes",
    modes: ['draining'],
  },
  allowClaims: { what: 'Stop refusing claims', modes: ['active', 'standing-down'] },
  handOver: { what: "Remove AutoNode's hold on the classes, and carry the claims over", modes: ['adopting'] },
  standDown: {
    what: 'Stop Karpenter, withdraw its access, release the finalizer',
    modes: ['standing-down', 'blocked', 'adopting', 'detached'],
  },
} satisfies Record<string, { what: string; modes: Mode[] }>;

export type Write = keyof typeof WRITES;

export const allows = (mode: Mode, write: Write): boolean => WRITES[write].modes.some((each) => each === mode);
