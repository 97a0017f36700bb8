// The condition KarpenterAvailable, and the image that Karpenter runs.
import { LABELS, NAMES } from '../../core/contract/names.ts';
import { LEADER_LEASE } from '../../core/karpenter/names.ts';
import { LEASES, within, type KubeObject } from '../../clients/kube/resources.ts';
import { reasonToSkip, type Context } from '../context.ts';
import type { DeploymentState } from '../deployments.ts';
import type { Outcome, Reconciler } from '../loop.ts';
import { bad, healthy, unknown, type Verdict } from '../verdict.ts';

/** Karpenter's Lease lasts 15 seconds. This leaves room for a change of leader, and for clocks that differ a little. */
const STALE_LEASE_MS = 45_000;
const RETRY_MS = 2000;

interface Lease extends KubeObject {
  spec?: { renewTime?: string; holderIdentity?: string };
}

/** What the Deployment alone shows to be wrong. */
function deploymentFault(deployment: DeploymentState | undefined, namespace: string): Verdict | undefined {
  const remedy = `See: kubectl -n ${namespace} describe pod -l ${LABELS.name}=${NAMES.karpenter}`;
  if (!deployment) return bad('DeploymentMissing', `The Deployment ${NAMES.karpenter} does not exist.`);
  if (deployment.stalled)
    return bad('RolloutStalled', `Karpenter's rollout has stalled: ${deployment.stalled}`, remedy);
  return deployment.available ? undefined : bad('NoAvailablePod', 'Karpenter has no available pod.', remedy);
}

export async function readLease({ guest, adapter }: Context): Promise<NonNullable<Lease['spec']>> {
  return (await guest.informers.client.get<Lease>(within(adapter.leaseNamespace, LEASES), LEADER_LEASE))?.spec ?? {};
}

/** A holder's identity begins with the name of its pod, unless a patch has given the pod another host name. */
const isEarlierPod = (holder: string, replicaSet?: string): boolean =>
  !!replicaSet && holder.startsWith(`${NAMES.karpenter}-`) && !holder.startsWith(`${replicaSet}-`);

/** A Lease keeps its holder after Karpenter has stopped, so the time of its renewal has to be recent too. */
export function leaseVerdict(
  { renewTime, holderIdentity = '' }: NonNullable<Lease['spec']>,
  now: number,
  replicaSet?: string,
): Verdict {
  if (renewTime && now - Date.parse(renewTime) <= STALE_LEASE_MS)
    return isEarlierPod(holderIdentity, replicaSet)
      ? unknown('AwaitingNewLeader', "Karpenter's Lease is still that of a pod from before the last rollout.")
      : healthy('Available', 'Karpenter runs, and renews its Lease.');
  const since = renewTime ? `has not renewed its Lease since ${renewTime}` : 'holds no Lease';
  return bad('LeaseStale', `Karpenter has a pod, but ${since} in the guest.`);
}

export class KarpenterHealth implements Reconciler {
  readonly name = 'karpenter';
  readonly condition = 'KarpenterAvailable';
  #lease?: { verdict: Verdict; recheckAt: number; replicaSet?: string };

  constructor(private readonly context: Context) {}

  /** Whether no pod of the last rollout has been seen to hold the Lease yet. */
  get awaitsNewLeader(): boolean {
    const replicaSet = this.context.deployments.karpenter.get()?.replicaSet;
    return !!replicaSet && !(this.#lease?.replicaSet === replicaSet && this.#lease.verdict.status === 'True');
  }

  /** Whether the Karpenter that Git asks for runs, and so would have marked any drift. */
  get isAtWork(): boolean {
    return (
      !!this.context.deployments.karpenter.get()?.rolledOut &&
      this.#lease?.verdict.status === 'True' &&
      !this.awaitsNewLeader
    );
  }

  async reconcile(): Promise<Outcome> {
    const { deployments, namespace } = this.context;
    if (!deployments.karpenter.current) return { verdict: unknown('Waiting', 'Waiting for the management cluster.') };
    const deployment = deployments.karpenter.get();
    this.#noteImage(deployment);
    // Karpenter is meant to run in exactly the modes in which it gets tokens.
    const verdict = reasonToSkip(this.context, 'access') ?? deploymentFault(deployment, namespace);
    if (!verdict) return this.#checkLease(deployment?.replicaSet);
    this.#lease = undefined;
    return { verdict };
  }

  /** During a rollout the pods that are available may be the old ones, so the last image that was rolled out stands. */
  #noteImage(deployment?: DeploymentState): void {
    if (!deployment?.available) this.context.findings.note({ karpenterImage: undefined });
    else if (deployment.rolledOut) this.context.findings.note({ karpenterImage: deployment.image });
  }

  /** The Lease is fetched at intervals. It changes every two seconds, so a watch would never let the agent be idle. */
  async #checkLease(replicaSet?: string): Promise<Outcome> {
    const { clock, checkIntervalMs } = this.context;
    if (!this.#lease || this.#lease.recheckAt <= clock.now() || this.#lease.replicaSet !== replicaSet) {
      const verdict = leaseVerdict(await readLease(this.context), clock.now(), replicaSet);
      const awaited = this.awaitsNewLeader;
      this.#lease = {
        replicaSet,
        verdict,
        recheckAt: clock.now() + (verdict.status === 'True' ? checkIntervalMs : Math.min(RETRY_MS, checkIntervalMs)),
      };
      if (awaited && !this.awaitsNewLeader) this.context.management.hooks.onChange();
    }
    return { verdict: this.#lease.verdict, retryInMs: this.#lease.recheckAt - clock.now() };
  }
}
