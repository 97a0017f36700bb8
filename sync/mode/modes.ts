// The agent's modes: which one the facts put it in, and what it may write in each.
import type { AgentConfig } from '../../contract/config.ts';

export type Mode = 'waiting' | 'standing-down' | 'teardown' | 'paused' | 'active';

export interface ModeFacts {
  /** Whether the agent has read all that the other facts come from. */
  readonly loaded: boolean;
  /** Whether HyperShift or OpenShift runs its own Karpenter for this cluster. */
  readonly builtInRuns: boolean;
  readonly deleting: boolean;
  /** In milliseconds since the epoch; Infinity for no end. */
  readonly pausedUntil: number;
  readonly state: AgentConfig['state'];
}

export function modeOf({ loaded, builtInRuns, deleting, pausedUntil, state }: ModeFacts, now: number): Mode {
  if (!loaded) return 'waiting';
  if (builtInRuns) return 'standing-down';
  // Deletion comes before the pause: otherwise our finalizer would keep a paused cluster from ever being deleted.
  if (deleting) return 'teardown';
  if (pausedUntil > now) return 'paused';
  return state === 'draining' ? 'teardown' : 'active';
}

/** Each kind of write, and the modes that allow it. docs/architecture.md shows this table, and a test compares them. */
export const WRITES = {
  bundle: { what: 'Apply and prune the bundle', modes: ['active'] },
  bootData: { what: 'Put new userData and AMIs on classes', modes: ['active'] },
  token: { what: 'Rotate the ignition token', modes: ['active', 'paused'] },
  access: { what: "Renew Karpenter's tokens", modes: ['active', 'paused', 'teardown'] },
  clientCertificates: { what: 'Approve client certificates', modes: ['active', 'teardown'] },
  servingCertificates: { what: 'Approve serving certificates', modes: ['active', 'paused', 'teardown'] },
  subnets: { what: 'Publish subnets', modes: ['active'] },
  addFinalizer: { what: 'Add the finalizer', modes: ['active'] },
  startKarpenter: { what: 'Start a Karpenter that the agent stopped', modes: ['active', 'teardown'] },
  removeNodes: { what: 'Remove nodes, then release the finalizer', modes: ['teardown'] },
  standDown: { what: 'Stop Karpenter, withdraw its access, release the finalizer', modes: ['standing-down'] },
} satisfies Record<string, { what: string; modes: Mode[] }>;

export type Write = keyof typeof WRITES;

export const allows = (mode: Mode, write: Write): boolean => WRITES[write].modes.some((each) => each === mode);
