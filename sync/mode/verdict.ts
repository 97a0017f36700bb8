import { isoTime } from '../../base/clock.ts';
import type { TeardownProgress } from '../../contract/status.ts';
import { bad, good, unknown, type Verdict } from '../verdict.ts';
import type { Mode } from './modes.ts';

interface Details {
  readonly deleting: boolean;
  readonly pausedUntil: number;
  /** The names of the built-in Karpenter's Deployments. */
  readonly builtIn: readonly string[];
  readonly teardown?: TeardownProgress;
}

function teardownVerdict({ deleting, teardown }: Details): Verdict {
  if (deleting) return bad('Deleting', 'The cluster is being deleted.', 'See the condition TeardownHealthy.');
  if (teardown?.finished && !teardown.leakedInstances.length) {
    return bad('Drained', 'The cluster is drained.', 'Remove it from the fleet, or set state: active.');
  }
  return bad('Draining', 'The cluster is draining.', 'See the condition TeardownHealthy.');
}

/** The condition `Active`. */
export function activeVerdict(mode: Mode, details: Details): Verdict {
  switch (mode) {
    case 'active':
      return good('Active', 'The agent is at work.');
    case 'waiting':
      return unknown('Waiting', 'Waiting for the management cluster.');
    case 'teardown':
      return teardownVerdict(details);
    case 'paused': {
      const until = Number.isFinite(details.pausedUntil) ? ` until ${isoTime(details.pausedUntil)}` : '';
      return bad(
        'Paused',
        `The cluster is paused${until}. Only credentials and tokens are renewed.`,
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
