// Keeps Karpenter from creating claims during a drain, so that the tenant's pools can stay.
import { MINUTE_MS, Schedule } from '../../core/base/clock.ts';
import { Failure, describeError } from '../../core/base/errors.ts';
import type { Manifest } from '../../core/base/manifest.ts';
import { DRAIN_POLICY, DRAIN_WEBHOOK, DRAIN_WEBHOOK_NAME, drainPolicy } from '../../core/contract/drain-policy.ts';
import { LABELS, PRODUCT } from '../../core/contract/names.ts';
import { DEFAULT_CLASS } from '../../core/contract/node-class.ts';
import { hasStatus, type KubeClient } from '../../clients/kube/client.ts';
import {
  NODE_CLAIMS,
  NODE_CLASSES,
  toApiPath,
  POLICY_KINDS,
  WEBHOOK_CONFIGURATIONS,
  type KubeObject,
} from '../../clients/kube/resources.ts';
import type { Context } from '../context.ts';

/**
 * - `policy`, `webhook`: the API server refuses claims, by that means.
 * - `open`: it does not yet.
 */
export type GateState = 'policy' | 'webhook' | 'open';

const TRIAL_CLAIM = {
  apiVersion: NODE_CLAIMS.apiVersion,
  kind: NODE_CLAIMS.kind,
  metadata: { generateName: 'trial-' },
  spec: {
    requirements: [],
    nodeClassRef: { group: 'karpenter.k8s.aws', kind: NODE_CLASSES.kind, name: DEFAULT_CLASS },
  },
};

const GATE_KINDS = [...POLICY_KINDS, WEBHOOK_CONFIGURATIONS];
const isOurs = ({ metadata }: KubeObject): boolean => metadata.labels?.[LABELS.managedBy] === PRODUCT;

export class ClaimGate {
  readonly #client: KubeClient;
  readonly #proofs: Schedule;
  #state: GateState = 'open';
  /** An earlier process may have closed it. */
  #mayExist = true;

  constructor(private readonly context: Context) {
    this.#client = context.guest.informers.client;
    this.#proofs = new Schedule(context.clock, MINUTE_MS);
  }

  /** Closes the gate if it is open. It takes effect a moment later, which a later call then proves. */
  async close(): Promise<GateState> {
    const newClaims = this.context.guest.claims.all().some(({ metadata }) => !metadata.deletionTimestamp);
    if (this.#state !== 'open' && !newClaims && !this.#proofs.isDue()) return this.#state;
    this.#state = await this.#tryClaim();
    this.#proofs.markDone();
    // On a standalone cluster the GitOps engine applies the policy.
    if (this.#state === 'open' && this.context.adapter.isGuestAdmin) await this.#install();
    return this.#state;
  }

  async open(): Promise<void> {
    this.#state = 'open';
    if (!this.#mayExist || !this.context.adapter.isGuestAdmin) return;
    for (const kind of GATE_KINDS) {
      const live = await this.#client.get(kind, DRAIN_POLICY);
      if (live && isOurs(live)) await this.#client.delete(kind, live.metadata);
    }
    this.#mayExist = false;
  }

  async #tryClaim(): Promise<GateState> {
    try {
      await this.#client.request({
        method: 'POST',
        path: toApiPath(NODE_CLAIMS),
        query: { dryRun: 'All' },
        body: TRIAL_CLAIM,
      });
      return 'open';
    } catch (error) {
      if (describeError(error).includes(DRAIN_WEBHOOK_NAME)) return 'webhook';
      if (describeError(error).includes(DRAIN_POLICY)) return 'policy';
      throw error;
    }
  }

  async #install(): Promise<void> {
    this.#mayExist = true;
    try {
      for (const manifest of drainPolicy(true)) await this.#put(manifest);
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      await this.#put(DRAIN_WEBHOOK);
    }
  }

  async #put(manifest: Manifest): Promise<void> {
    const resource = GATE_KINDS.find(({ kind }) => kind === manifest.kind) ?? WEBHOOK_CONFIGURATIONS;
    const live = await this.#client.get(resource, DRAIN_POLICY);
    if (live && !isOurs(live)) throw new Failure(`Someone else made the ${resource.kind} ${DRAIN_POLICY}. Rename it.`);
    if (live) await this.#client.replace(resource, { ...manifest, metadata: live.metadata });
    else await this.#client.applyIfAbsent(resource, manifest);
  }
}
