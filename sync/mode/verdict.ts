import { isoTime } from '../../base/clock.ts';
import { bad, good, unknown, type Verdict } from '../verdict.ts';
import type { Mode } from './modes.ts';

interface Details {
  readonly pausedUntil: number;
  /** The names of the built-in Karpenter's Deployments. */
  readonly builtIn: readonly string[];
  /** Whether this process has seen that the guest has no claim, and EC2 no instance. */
  readonly drained: boolean;
}

/** The condition `Active`. */
export function activeVerdict(mode: Mode, details: Details): Verdict {
  switch (mode) {
    case 'active':
      return good('Active', 'The agent is at work.');
    case 'waiting':
      return unknown('Waiting', 'Waiting for the management cluster.');
    case 'deleting':
      return bad('Deleting', 'The cluster is being deleted.', 'See the condition TeardownHealthy.');
    case 'draining':
      if (details.drained)
        return bad('Drained', 'The cluster is drained.', 'Remove it from the fleet, or set state: active.');
      return bad('Draining', 'The cluster is draining.', 'See the condition TeardownHealthy.');
    case 'paused': {
      const until = Number.isFinite(details.pausedUntil) ? ` until ${isoTime(details.pausedUntil)}` : '';
      return bad(
        'Paused',
        `The cluster is paused${until}. Only credentials and tokens are renewed, and nodes approved.`,
        'Remove spec.pausedUntil from the HostedCluster.',
      );
    }
    case 'standing-down':
      return bad(
        'BuiltInKarpenter',
        `The built-in Karpenter runs here (Deployment ${details.builtIn.join(' and ')}), and two would launch everything twice. Ours is stopped, and the guest is left alone.`,
        'Turn the built-in one off (spec.autoNode on a HostedCluster), or take this cluster out of the fleet.',
      );
  }
}
