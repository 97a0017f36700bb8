import { isoTime } from '../../core/base/clock.ts';
import { AUTO_NODE_POLICY } from '../../core/contract/auto-node.ts';
import { describeHold, type Hold } from '../../core/contract/hold.ts';
import { NAMES } from '../../core/contract/names.ts';
import type { Adoption } from '../../core/contract/status.ts';
import { describeAdoption } from '../adoption/decide.ts';
import { bad, healthy, unknown, warning, type Verdict } from '../verdict.ts';
import type { Mode } from './modes.ts';

interface Details {
  readonly pausedUntil: number;
  /** The names of the built-in Karpenter's Deployments. */
  readonly builtIn: readonly string[];
  /** Whether this process has seen that the guest has no claim, and EC2 no instance. */
  readonly drained: boolean;
  /** Whether our Karpenter has no pod. */
  readonly stopped: boolean;
  /** With `adopt: true`: what the hand-over waits for. */
  readonly awaited?: string;
  readonly adoption?: Adoption;
  /** Whether the guest has objects that look like AutoNode's. */
  readonly leftovers: boolean;
  readonly hold?: Hold;
}

function handingOver({ awaited }: Details): Verdict {
  if (awaited) return bad('Adopting', `Our Karpenter is stopped for the hand-over, which waits for ${awaited}.`);
  return bad(
    'AutoNodeLeftovers',
    'AutoNode has gone, but its nodes have not been handed over. Our Karpenter stays stopped, since it would replace them all.',
  );
}

function atWork({ adoption, leftovers }: Details): Verdict {
  const message = ['The agent is at work.', describeAdoption(adoption) ?? []].flat().join(' ');
  if (!leftovers) return healthy('Active', message);
  return warning(
    'AutoNodeObjectsIgnored',
    `${message} The guest has AutoNode's admission policy, or a class that one of its objects owns, although AutoNode does not run.`,
    `In the guest, delete the ValidatingAdmissionPolicy ${AUTO_NODE_POLICY}, and the classes' owner references.`,
  );
}

function pausedVerdict({ pausedUntil }: Details): Verdict {
  const until = Number.isFinite(pausedUntil) ? ` until ${isoTime(pausedUntil)}` : '';
  return bad('Paused', `The cluster is paused${until}. Only credentials and tokens are renewed, and nodes approved.`);
}

const VERDICTS: Record<Mode, (details: Details) => Verdict> = {
  active: atWork,
  waiting: () => unknown('Waiting', 'Waiting for the management cluster.'),
  deleting: () => bad('Deleting', 'The cluster is being deleted.'),
  draining: ({ drained }) =>
    drained ? bad('Drained', 'The cluster is drained.') : bad('Draining', 'The cluster is draining.'),
  detached: ({ stopped }) =>
    stopped
      ? bad('Detached', "Karpenter is stopped, and the cluster's nodes run without one.")
      : bad('Detaching', "Karpenter's pods are stopping.", `If this lasts, see the Deployment ${NAMES.karpenter}.`),
  held: ({ hold }) =>
    bad(
      'OnHold',
      `${hold ? describeHold(hold) : 'On hold'}. No change is delivered, and no node is disrupted voluntarily.`,
    ),
  paused: pausedVerdict,
  blocked: handingOver,
  adopting: handingOver,
  'standing-down': ({ builtIn }) =>
    bad(
      'BuiltInKarpenter',
      `The built-in Karpenter runs here (Deployment ${builtIn.join(' and ')}), and two would launch everything twice. Ours is stopped, and the guest is left alone.`,
    ),
};

/** The condition `Active`. */
export const activeVerdict = (mode: Mode, details: Details): Verdict => VERDICTS[mode](details);
